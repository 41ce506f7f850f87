import shutil
from dataclasses import replace

import numpy as np
import pytest

from intona.audio.level import prepare
from intona.audio.loading import load_audio
from intona.features import frame35
from intona.features.cache import build_stores
from intona.features.sets import VIEWS, Request
from intona.features.store import Clips
from intona.runtime import keys as digests
from intona.runtime.errors import IntonaError

FRAME35 = [Request("frame35")]


def first(manifest, count):
    return replace(manifest, utterances=manifest.utterances[:count])


def test_a_store_holds_each_clip_under_named_columns(demo, tiny, tmp_path):
    build_stores(first(demo, 5), [*FRAME35, Request("frame32")], tiny(), tmp_path)
    clips, view = Clips.open(tmp_path / "frame35"), Clips.open(tmp_path / "frame32")
    samples = prepare(load_audio(demo.file(demo.utterances[3])), tiny().audio)
    np.testing.assert_allclose(clips[3], frame35.extract(samples, tiny().frames), atol=1e-4)
    np.testing.assert_array_equal(view[3], clips[3][:, :32])
    assert clips.columns == tuple(frame35.COLUMNS)
    some = clips.take(np.array([4, 1]))
    np.testing.assert_array_equal(some.frames(), np.vstack([clips[4], clips[1]]))
    np.testing.assert_array_equal(some.frames(-(-some.lengths.sum() // 3)), some.frames()[::3])


def test_ten_new_files_cost_ten_extractions(demo, tiny, tmp_path, empty_cache):
    assert build_stores(first(demo, 5), FRAME35, tiny(), tmp_path) == 5
    assert build_stores(first(demo, 15), FRAME35, tiny(), tmp_path) == 10
    assert build_stores(first(demo, 15), FRAME35, tiny("model.loss=ce_center"), tmp_path) == 0
    assert build_stores(first(demo, 15), FRAME35, tiny("frames.hop_ms=20"), tmp_path) == 15


def test_the_cache_follows_content_not_names(demo, tiny, tmp_path, empty_cache):
    build_stores(first(demo, 1), FRAME35, tiny(), tmp_path)
    shutil.copy(demo.file(demo.utterances[0]), tmp_path / "moved.wav")
    moved = replace(demo.utterances[0], path="moved.wav")
    renamed = replace(demo, utterances=(moved,), roots={"demo": tmp_path})
    assert build_stores(renamed, FRAME35, tiny(), tmp_path) == 0


def test_the_six_vietnamese_sets_are_views_of_one_extraction(demo, tiny, tmp_path, empty_cache):
    assert build_stores(first(demo, 2), [Request("prm87")], tiny(), tmp_path) == 2
    names = [name for name, (base, _) in VIEWS.items() if base == "prm87"]
    assert build_stores(first(demo, 2), map(Request, names), tiny(), tmp_path) == 0
    assert [Clips.open(tmp_path / n).values.shape[1] for n in names] == [19, 38, 57, 60, 79]


def test_code_key_follows_imports_and_nothing_else(tmp_path, monkeypatch):
    package = shutil.copytree(digests._PACKAGE, tmp_path / "intona")
    monkeypatch.setattr(digests, "_PACKAGE", package)

    def after_editing(file):
        with (package / file).open("a") as stream:
            stream.write("EDITED = 1\n")
        return digests.code_key.__wrapped__("intona.features.frame35")

    before = after_editing("models/svm.py")
    assert after_editing("features/spectrogram.py") == before
    assert len({before, after_editing("features/pitch.py"), after_editing("features/grid.py")}) == 3


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-140], lambda b: b[:99] + b"x" + b[100:]]
)
def test_a_damaged_entry_is_extracted_again(demo, tiny, tmp_path, empty_cache, damage):
    build_stores(first(demo, 3), FRAME35, tiny(), tmp_path / "a")
    for entry in empty_cache.glob("features/*/*"):
        entry.write_bytes(damage(entry.read_bytes()))
    build_stores(first(demo, 3), FRAME35, tiny(), tmp_path / "b")
    a, b = (tmp_path / run / "frame35" / "values.npy" for run in "ab")
    assert a.read_bytes() == b.read_bytes()


def test_audio_that_changed_since_ingest_never_enters_the_cache(demo, tiny, tmp_path, empty_cache):
    swapped = replace(demo.utterances[0], path=demo.utterances[1].path)
    with pytest.raises(IntonaError, match="changed"):
        build_stores(replace(demo, utterances=(swapped,)), FRAME35, tiny(), tmp_path)


def test_adaptation_standardises_each_speaker(demo, tiny, tmp_path):
    build_stores(demo, FRAME35, tiny("adapt.speaker=true"), tmp_path)
    own = [i for i, u in enumerate(demo.utterances) if u.speaker == demo.utterances[0].speaker]
    frames = Clips.open(tmp_path / "frame35").take(np.array(own)).frames()
    np.testing.assert_allclose(frames.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(frames.std(0), 1, atol=1e-3)
    with pytest.raises(IntonaError, match="at least 5 recordings"):
        build_stores(first(demo, 2), FRAME35, tiny("adapt.speaker=true"), tmp_path)
