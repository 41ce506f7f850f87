"""Checkpoints in every layout, in folders and on a hub that changes."""

import fnmatch
import hashlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from bundled import files, tiny
from safetensors.torch import load_file, save_file

import intona
from intona.features.encoders import pooled
from intona.features.encoders.hub import PINNED
from intona.registry import Resolver

SAMPLES = np.random.default_rng(0).normal(0, 0.05, 8000).astype(np.float32)
FIRST, SECOND = "1" * 40, "2" * 40


def using(name):
    return tiny({"encoder.checkpoints.whisper_base": str(name), "encoder.precision": "float32"})


def spec_of(config):
    return Resolver(config).features("whisper_base").spec


def checkpoint(name):
    return spec_of(using(name)).arguments[0]


def features(name):
    pooled.loaded.cache_clear()
    return pooled.extract(SAMPLES, checkpoint(name))


def saved_as(source, folder, file, shards=1, change=lambda tensor: tensor):
    folder.mkdir()
    shutil.copy(source / "config.json", folder)
    state = {k: change(v) for k, v in load_file(source / "model.safetensors").items()}
    names = [file.replace(".", f"-{i + 1:05}-of-{shards:05}.") for i in range(shards)]
    places = {key: names[i % shards] if shards > 1 else file for i, key in enumerate(state)}
    for name in set(places.values()):
        save = torch.save if name.endswith(".bin") else save_file
        save({key: state[key] for key in state if places[key] == name}, folder / name)
    if shards > 1:
        (folder / f"{file}.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch, random_whisper):
    """Stands in for downloads alone: it fills the client's real cache."""
    state = SimpleNamespace(commits={FIRST: random_whisper}, main=FIRST, cache=tmp_path / "hub")

    def download(name, revision, allow_patterns):
        commit = state.main if revision == "main" else revision
        repository = state.cache / f"models--{name.replace('/', '--')}"
        source, folder = state.commits[commit], repository / "snapshots" / commit
        folder.mkdir(parents=True, exist_ok=True)
        for file in source.iterdir():
            if any(fnmatch.fnmatch(file.name, pattern) for pattern in allow_patterns):
                shutil.copy(file, folder)
        if revision == "main":
            (repository / "refs").mkdir(exist_ok=True)
            (repository / "refs/main").write_text(commit)
        return str(folder)

    def upload():
        changed = saved_as(random_whisper, tmp_path / "new", "model.safetensors", change=torch.neg)
        state.commits[SECOND], state.main = changed, SECOND
        shutil.rmtree(state.cache)

    state.upload = upload
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(state.cache))
    return state


@pytest.fixture
def wav2vec2(tmp_path):
    def save(name, dtype=torch.float32, normalize=True):
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}
        settings = transformers.Wav2Vec2Config(**sizes, intermediate_size=8, conv_dim=[8] * 7)
        transformers.Wav2Vec2Model(settings).half().to(dtype).save_pretrained(tmp_path / name)
        inputs = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalize)
        inputs.save_pretrained(tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("file", "shards"),
    [("model.safetensors", 3), ("pytorch_model.bin", 1), ("pytorch_model.bin", 3)],
)
def test_every_layout_gives_the_same_features(file, shards, random_whisper, hub, tmp_path):
    hub.commits[FIRST] = saved_as(random_whisper, tmp_path / "other", file, shards)
    for name in (tmp_path / "other", "someone/whisper"):
        np.testing.assert_array_equal(features(name), features(random_whisper))


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_a_cut_or_missing_shard_is_explained(file, random_whisper, tmp_path):
    folder = saved_as(random_whisper, tmp_path / "cut", file, 2)
    (shard,) = folder.glob("*-00001-*")
    shard.write_bytes(shard.read_bytes()[:-999])
    with pytest.raises(intona.IntonaError, match="cut cannot be read"):
        features(folder)
    shard.unlink()
    with pytest.raises(intona.IntonaError, match="full set of shards"):
        features(folder)


def test_a_bin_file_is_never_run(random_whisper, tmp_path):
    class Call:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    folder = saved_as(random_whisper, tmp_path / "bin", "pytorch_model.bin")
    torch.save({"weight": Call()}, folder / "pytorch_model.bin")
    with pytest.raises(intona.IntonaError, match="other than weights"):
        features(folder)
    assert not (tmp_path / "ran").exists()


def test_float16_weights_give_what_the_same_values_do_in_float32(wav2vec2):
    np.testing.assert_array_equal(features(wav2vec2("a", torch.float16)), features(wav2vec2("b")))


@pytest.mark.parametrize("lost", ["config.json", "preprocessor_config.json", "model.safetensors"])
def test_a_download_that_was_cut_short_is_completed(lost, hub, wav2vec2):
    hub.commits[FIRST] = wav2vec2("upstream")
    folder = checkpoint("someone/model").folder
    (folder / lost).unlink()
    checkpoint("someone/model")
    assert (folder / lost).exists()
    hub.commits.clear()  # Once whole, it needs no hub.
    assert checkpoint("someone/model").commit == FIRST


def test_do_normalize_tells_checkpoints_apart(wav2vec2, tmp_path):
    scaled, raw = using(wav2vec2("scaled")), using(wav2vec2("raw", normalize=False))
    assert spec_of(scaled).key != spec_of(raw).key
    bundle = intona.train("demo", "whisper_base", tmp_path / "bundle", scaled)
    with pytest.raises(intona.IntonaError, match="do_normalize set to False, not True"):
        intona.load(bundle, raw)


def test_the_default_encoders_are_pinned():
    assert set(tiny().encoder.checkpoints.values()) <= PINNED.keys()


def test_a_bundle_outlives_an_upload_to_the_hub(hub, tmp_path):
    bundle = intona.train("demo", "whisper_base", tmp_path / "bundle", using("someone/whisper"))
    expected = intona.load(bundle).predict(files()[0])
    hub.upload()
    assert checkpoint("someone/whisper").commit == SECOND
    for machine in (None, using("someone/whisper")):
        assert intona.load(bundle, machine).predict(files()[0]) == expected
    del hub.commits[FIRST]
    shutil.rmtree(hub.cache)
    with pytest.raises(intona.IntonaError, match=f"@{FIRST}' .* could not be downloaded"):
        intona.load(bundle)


def test_a_bundle_of_the_first_release_finds_its_encoder(hub, tmp_path, monkeypatch):
    """It holds no commit, and a fingerprint of the files' SHA-256 alone."""
    bundle = intona.train("demo", "whisper_base", tmp_path / "bundle", using("someone/whisper"))
    expected = intona.load(bundle).predict(files()[0])
    read = [(hub.commits[FIRST] / n).read_bytes() for n in ("config.json", "model.safetensors")]
    sums = json.dumps([[hashlib.sha256(content).hexdigest() for content in read]])
    revision = hashlib.sha256(sums.encode()).hexdigest()[:32]
    about = json.loads((bundle / "bundle.json").read_text())
    stored = {"name": "someone/whisper", "on_hub": True, "revision": revision}
    (bundle / "bundle.json").write_text(json.dumps(about | {"encoders": {"whisper_base": stored}}))
    assert intona.load(bundle).predict(files()[0]) == expected
    hub.upload()
    with pytest.raises(intona.IntonaError, match="has other weights"):
        intona.load(bundle)
    monkeypatch.setitem(PINNED, "someone/whisper", FIRST)
    assert intona.load(bundle).predict(files()[0]) == expected


def test_prediction_needs_no_cache(random_whisper, tmp_path, monkeypatch):
    bundle = intona.train("demo", "whisper_base", tmp_path / "bundle", using(random_whisper))
    expected = intona.load(bundle).predict(clip := files()[0])
    pooled.loaded.cache_clear()
    monkeypatch.setenv("INTONA_CACHE", str(bundle / "README.md" / "cannot-be-made"))
    assert intona.load(bundle, using(random_whisper)).predict(clip) == expected
