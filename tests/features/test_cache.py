import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import intona
from intona.audio.level import prepare
from intona.audio.loading import load_audio
from intona.audio.passages import utterance_of
from intona.features import frame35, prm87
from intona.features.cache import build_stores
from intona.features.store import Clips
from intona.registry import Resolver
from intona.runtime.errors import IntonaError


def build(manifest, config, out, sets=("frame35",)):
    return build_stores(manifest, map(Resolver(config).features, sets), config, out)


def first(manifest, count):
    return replace(manifest, utterances=manifest.utterances[:count])


def test_a_store_holds_each_clip_under_named_columns(demo, tiny, tmp_path):
    build(first(demo, 5), tiny(), tmp_path, ["frame35", "frame32"])
    clips, view = Clips.open(tmp_path / "frame35"), Clips.open(tmp_path / "frame32")
    samples = load_audio(demo.file(demo.utterances[3]))
    samples = prepare(utterance_of(samples, tiny().audio), tiny().audio)
    np.testing.assert_allclose(clips[3], frame35.extract(samples, tiny().frames), atol=1e-4)
    np.testing.assert_array_equal(view[3], clips[3][:, :32])
    assert clips.columns == tuple(frame35.COLUMNS)
    some = clips.take(np.array([4, 1]))
    np.testing.assert_array_equal(some.frames(), np.vstack([clips[4], clips[1]]))
    np.testing.assert_array_equal(some.frames(-(-some.lengths.sum() // 3)), some.frames()[::3])


def test_ten_new_files_cost_ten_extractions(demo, tiny, tmp_path, empty_cache):
    assert build(first(demo, 5), tiny(), tmp_path) == 5
    assert build(first(demo, 15), tiny(), tmp_path) == 10
    assert build(first(demo, 15), tiny("model.loss=ce_center"), tmp_path) == 0
    assert build(first(demo, 15), tiny("frames.hop_ms=20"), tmp_path) == 15


def test_the_cache_follows_content_not_names(demo, tiny, tmp_path, empty_cache):
    build(first(demo, 1), tiny(), tmp_path)
    shutil.copy(demo.file(demo.utterances[0]), tmp_path / "moved.wav")
    moved = replace(demo.utterances[0], path="moved.wav")
    renamed = replace(demo, utterances=(moved,), roots={"demo": tmp_path})
    assert build(renamed, tiny(), tmp_path) == 0


def test_the_six_vietnamese_sets_are_views_of_one_extraction(demo, tiny, tmp_path, empty_cache):
    assert build(first(demo, 2), tiny(), tmp_path, ["prm87"]) == 2
    names = list(prm87.PRM87.views)
    assert build(first(demo, 2), tiny(), tmp_path, names) == 0
    assert [Clips.open(tmp_path / n).values.shape[1] for n in names] == [19, 38, 57, 60, 79]


def test_a_sets_key_follows_its_imports_and_nothing_else(tmp_path):
    package = shutil.copytree(Path(intona.__file__).parent, tmp_path / "intona")
    code = "from intona.registry import Registry; print(Registry().sets['frame35'].code)"

    def after_editing(file):
        with (package / file).open("a") as stream:
            stream.write("assert True\n")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", code], env=environment)

    before = after_editing("models/kernel/svm.py")
    assert after_editing("features/spectrogram.py") == before
    assert len({before, after_editing("features/pitch.py"), after_editing("features/grid.py")}) == 3


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-140], lambda b: b[:99] + b"x" + b[100:]]
)
def test_a_damaged_entry_is_extracted_again(demo, tiny, tmp_path, empty_cache, damage):
    build(first(demo, 3), tiny(), tmp_path / "a")
    for entry in empty_cache.glob("features/*/*"):
        entry.write_bytes(damage(entry.read_bytes()))
    build(first(demo, 3), tiny(), tmp_path / "b")
    a, b = (tmp_path / run / "frame35" / "values.npy" for run in "ab")
    assert a.read_bytes() == b.read_bytes()


def test_audio_that_changed_since_ingest_never_enters_the_cache(demo, tiny, tmp_path, empty_cache):
    swapped = replace(demo.utterances[0], path=demo.utterances[1].path)
    with pytest.raises(IntonaError, match="changed"):
        build(replace(demo, utterances=(swapped,)), tiny(), tmp_path)


def test_adaptation_standardises_each_speaker(demo, tiny, tmp_path):
    build(demo, tiny("adapt.speaker=true"), tmp_path)
    own = [i for i, u in enumerate(demo.utterances) if u.speaker == demo.utterances[0].speaker]
    frames = Clips.open(tmp_path / "frame35").take(np.array(own)).frames()
    np.testing.assert_allclose(frames.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(frames.std(0), 1, atol=1e-3)
    with pytest.raises(IntonaError, match="at least 5 recordings"):
        build(first(demo, 2), tiny("adapt.speaker=true"), tmp_path)


def test_a_labelled_clip_without_speech_is_named_and_kept(demo, tiny, tmp_path, caplog):
    soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 16000), 16000)
    (tmp_path / "t.csv").write_text(
        f"path,emotion\nhiss.wav,joy\n{demo.file(demo.utterances[0])},joy\n"
    )
    for _ in "cold", "cached":
        caplog.clear()
        intona.extract_features(tmp_path / "t.csv", ["frame35"], tmp_path / "out", tiny())
        assert "No speech was found in hiss.wav." in caplog.text.replace("'", "")
    assert np.diff(np.load(tmp_path / "out" / "frame35" / "offsets.npy"))[0] > 90
