"""Whole exported files against `predict`, and the examples of docs/export.md."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from bundled import conversation, demo, files, svm_bundle, tiny

import intona
from intona.audio.loading import MAX_UTTERANCE_S, load_audio
from intona.cli import main
from intona.inference.bundle import read_bundle, save_bundle
from intona.inference.card import Terms
from intona.inference.export import onnx_file
from intona.runtime.arrays import RATE_HZ
from intona.runtime.onnx_graph import session

ROOT = Path(__file__).parents[3]
RELEASED = ROOT / "tests" / "inference" / "format1"
NOISE = np.random.default_rng(0).standard_normal(2 * RATE_HZ, "f")


@pytest.fixture(scope="module")
def trained(random_whisper, tmp_path_factory):
    def train(changes=None, corpus="demo", model="whisper_base"):
        own = {"encoder.checkpoints.whisper_base": str(random_whisper), "encoder.copies": []}
        out = tmp_path_factory.mktemp("export") / "bundle"
        return intona.train(corpus, model, out, tiny(own | (changes or {})))

    return train


@pytest.fixture(scope="module")
def bundle(trained):
    return trained()


@pytest.fixture(scope="module")
def file(bundle):
    assert main(["export", str(bundle), "--out", str(bundle.with_name("model.onnx"))]) == 0
    return bundle.with_name("model.onnx")


def opened(path):
    model = session(path.read_bytes())
    names = [output.name for output in model.get_outputs()]
    return lambda x: dict(zip(names, model.run(None, {"samples": np.asarray(x, "f")}), strict=True))


def changed(bundle, out, state=None, **about):
    stored = read_bundle(bundle)
    states = {"whisper_base": stored.states["whisper_base"] | (state or {})}
    save_bundle(replace(stored, about=replace(stored.about, **about), states=states), out)
    return out


def assert_agrees(bundle, folder, config=None, long=False):
    run = opened(intona.export(bundle, folder / "model.onnx", config))
    recognizer, clips = intona.load(bundle, config), files()[::7]
    talks = [conversation(clips[:3], pause_s)[0] for pause_s in (0.3, 1, 2)]
    talks += [conversation(clips * 3, 1.2)[0][: 35 * RATE_HZ]] * long
    answers = []
    for samples in [
        *map(load_audio, clips),
        *talks,
        talks[0] + 0.02 * np.resize(NOISE, len(talks[0])),
    ]:
        found, expected = run(samples), recognizer.predict(samples, RATE_HZ)
        answers.append(list(expected.probabilities.values()) or [expected.value])
        assert next(iter(found.values())) == pytest.approx(answers[-1], abs=1e-3)
        assert found["speech"].tolist() == [True]
        assert found.get("familiar", [None])[0] == expected.familiar
    assert np.ptp(answers, axis=0).max() > 0.02
    assert not run(NOISE)["speech"][0]
    return run


def test_the_file_gives_predicts_answers(bundle, tmp_path):
    assert_agrees(bundle, tmp_path, long=True)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)


@pytest.mark.parametrize("detector", ["silero", "energy"])
def test_it_follows_the_audio_settings(bundle, detector, tmp_path):
    audio = replace(read_bundle(bundle).about.audio, trim_silence=False, detector=detector)
    run = assert_agrees(changed(bundle, tmp_path / "b", audio=audio), tmp_path, long=True)
    too_long = np.pad(load_audio(files()[0]), (MAX_UTTERANCE_S * RATE_HZ, 0))
    assert np.isnan(run(too_long)["probabilities"]).all() == (detector == "energy")


def test_an_emotion_that_training_lacked_and_unfamiliar_speech(bundle, tmp_path):
    state = read_bundle(bundle).states["whisper_base"]
    mean, spread = state["familiar.usual"]
    own = {"known": np.arange(5) != 1, "familiar.usual": np.array([mean - 3 * spread, spread])}
    own |= {name: np.delete(state[name], 1, -1) for name in ("weights", "bias")}
    run = assert_agrees(changed(bundle, tmp_path / "b", own), tmp_path)
    found = [run(load_audio(clip)) for clip in files()[::7]]
    assert not any(each["probabilities"][1] for each in found)
    assert not all(each["familiar"][0] for each in found)


def test_a_rating(trained, tmp_path):
    rows = [f"{demo().file(u)},{u.speaker},{len(u.emotion)}\n" for u in demo().utterances]
    (tmp_path / "rated.csv").write_text("".join(["path,speaker,arousal\n", *rows]))
    found = assert_agrees(trained({"target": "arousal"}, tmp_path / "rated.csv"), tmp_path)(NOISE)
    assert np.isnan(found["value"]).tolist() == [True]
    assert found["labels"].tolist() == ["arousal"]


def test_general_from_a_start_of_ones_own(trained, table_of, tmp_path):
    first, second = (table_of(demo(), demo().utterances[i : i + 20], f"from{i}") for i in (0, 20))
    own = {"general.start": str(trained(corpus=first))}
    assert_agrees(trained(own, second, "general"), tmp_path)


def test_released_bundles(tmp_path):
    folder = shutil.copytree(RELEASED / "variants", tmp_path / "bundle")
    about = json.loads((folder / "bundle.json").read_bytes())
    places = {"whisper_base": "whisper", "whisper_small": "wav2vec2"}
    config = tiny({f"encoder.checkpoints.{k}": str(RELEASED / v) for k, v in places.items()})
    (folder / "bundle.json").write_text(json.dumps(about | {"model": "whisper_base"}))
    assert "familiar" not in assert_agrees(folder, tmp_path, config)(NOISE)
    (folder / "bundle.json").write_text(json.dumps(about | {"model": "whisper_small"}))
    with pytest.raises(intona.IntonaError, match="wav2vec2 family, which cannot be exported"):
        intona.export(folder, tmp_path / "model.onnx", config)


def test_what_is_not_speech_gets_no_emotion(file):
    run, voice = opened(file), load_audio(files()[0])
    for samples in [], [0.5], voice[5000:5300], 0 * voice, 0 * voice + 0.3, NOISE, 1e9 * NOISE / 2:
        found = run(samples)
        assert not any(found[name].any() for name in ("probabilities", "speech", "familiar"))
    for bad in np.nan, np.inf, -np.inf, 1e30, -1e30:
        for at in 0, 777, len(voice):
            found = run(np.insert(voice, at, bad))
            assert np.isnan(found["probabilities"]).all()
            assert not found["speech"][0]
    assert run(voice * 2**15)["probabilities"] == pytest.approx(run(voice)["probabilities"])


def test_the_metadata_carries_labels_marks_and_terms(bundle, tmp_path):
    about, labels = read_bundle(bundle).about, ("ཁོང་ཁྲོ", 'a, "b"', "c", "d", "e")
    card = replace(about.card, terms=Terms("Not for sale.", ("A corpus.",)))
    out = intona.export(
        changed(bundle, tmp_path / "b", card=card, labels=labels), tmp_path / "m.onnx"
    )
    found = session(out.read_bytes()).get_modelmeta().custom_metadata_map
    assert json.loads(found["labels"]) == opened(out)([])["labels"].tolist() == list(labels)
    assert json.loads(found["marks"]) == ["synthetic"]
    assert (found["licence"], found["target"]) == ("Not for sale.", "emotion")
    corpus, _, silero = json.loads(found["credits"])
    assert corpus == "A corpus."
    assert "MIT License" in silero
    assert "Silero Team" in silero


def test_refusals_name_what_works_and_leave_the_old_file(bundle, tmp_path, monkeypatch):
    (out := tmp_path / "model.onnx").write_text("old")
    adapt = replace(read_bundle(bundle).about.adapt, speaker=True)
    cases = [
        (svm_bundle(), out, "holds svm, which cannot be exported.*general.*whisper_small"),
        (changed(bundle, tmp_path / "a", adapt=adapt), out, "without adapt.speaker"),
        (changed(bundle, tmp_path / "b", {"mean": np.zeros(3, "f")}), out, "is damaged"),
        (tmp_path / "none", out, "is not a bundle"),
        (bundle, bundle, "is a folder"),
        (bundle, bundle / "weights.safetensors", "does not end in .onnx"),
        (bundle, bundle / "model.onnx", "inside the bundle"),
        (bundle, out / "model.onnx", "model.onnx"),
    ]
    for source, place, message in cases:
        with pytest.raises(SystemExit, match=message):
            main(["export", str(source), "--out", str(place)])
    monkeypatch.setattr(onnx_file, "_MOST_BYTES", onnx_file._BESIDE_LAYERS + 1000)
    with pytest.raises(intona.IntonaError, match="holds less than 2"):
        intona.export(bundle, out)
    assert out.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "model.onnx"]


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)[1]


def assert_prints_predicts_answer(command, bundle, folder):
    samples = conversation(files()[:2])[0]
    samples.tofile(folder / "clip.f32")
    label, shares = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    expected = intona.load(bundle).predict(samples, RATE_HZ)
    assert label == expected.predicted
    assert json.loads(shares) == pytest.approx(list(expected.probabilities.values()), abs=0.02)


def test_the_python_example_needs_onnxruntime_alone(bundle, file):
    barred = "import sys; sys.modules |= dict.fromkeys(['intona', 'onnx', 'torch', 'scipy'])\n"
    command = [sys.executable, "-c", barred + example("python")]
    assert_prints_predicts_answer(command, bundle, file.parent)


@pytest.mark.parametrize("package", ["onnxruntime-web", "onnxruntime-node"])
def test_the_node_example(bundle, file, package, tmp_path):
    modules = Path(os.environ.get("NODE_PATH", ROOT / ".venv-node" / "node_modules"))
    if not shutil.which("node") or not (modules / package).is_dir():
        pytest.skip(f"needs Node, and `npm install --prefix .venv-node {package}`")
    (tmp_path / "node_modules").symlink_to(modules)
    shutil.copy(file, tmp_path)
    (tmp_path / "predict.mjs").write_text(example("js").replace("onnxruntime-web", package))
    assert_prints_predicts_answer(["node", "predict.mjs"], bundle, tmp_path)
