import shutil

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import intona
from intona.audio.fingerprint import fingerprint
from intona.audio.loading import RATE_HZ, load_audio
from intona.audio.matching import linked, same_sounds
from intona.corpus.audit import audit
from intona.corpus.ingest import ingest


def encoded(suffix, codec, rate_hz):
    def write(stem, samples):
        with av.open(f"{stem}{suffix}", "w") as container:
            stream = container.add_stream(codec, rate=rate_hz, layout="mono")
            stream.cctx.bit_rate = 32_000
            frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = RATE_HZ, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])

    return write


def wav(change, rate_hz=RATE_HZ, subtype=None):
    return lambda stem, samples: soundfile.write(f"{stem}.wav", change(samples), rate_hz, subtype)


COPIES = {
    "quieter": wav(lambda x: x / 10),
    "inverted": wav(lambda x: -x),
    "44.1 kHz": wav(lambda x: soxr.resample(x, RATE_HZ, 44_100), 44_100),
    "telephone": wav(lambda x: soxr.resample(x, RATE_HZ, 8000), 8000, "ULAW"),
    "trimmed": wav(lambda x: x[2011:-1500]),
    "padded": wav(lambda x: np.pad(x, (7777, 300))),
    "mp3": encoded(".mp3", "libmp3lame", 16_000),
    "opus": encoded(".webm", "libopus", 48_000),
}


def with_copies(manifest, rows, write, folder, labels=None):
    """A table of these rows, followed by a copy of each under another speaker."""
    lines = [[], []]
    for i, u in enumerate(rows):
        write(folder / f"copy{i}", load_audio(manifest.file(u)))
        (copy,) = folder.glob(f"copy{i}.*")
        label = u.emotion if labels is None else labels[i]
        lines[0].append(f"{manifest.file(u)},{label},{u.speaker}")
        lines[1].append(f"{copy.name},{label},x{i % 7}")
    (folder / "t.csv").write_text("\n".join(["path,emotion,speaker", *lines[0], *lines[1]]))
    return folder / "t.csv"


@pytest.mark.parametrize("kind", COPIES)
def test_each_copy_is_found_by_its_sound_and_nothing_else_is(kind, demo, tiny, tmp_path):
    manifest = ingest(with_copies(demo, demo.utterances[::3], COPIES[kind], tmp_path), tiny())
    sounds = [u.sound for u in manifest.utterances]
    assert sounds[:20] == sounds[20:]
    assert len(set(sounds)) == len(audit(manifest).duplicates) == 20


@pytest.mark.parametrize("protocol", ["speaker", "random"])
def test_random_labels_with_copies_score_at_chance(protocol, demo, tiny, tmp_path):
    labels = np.random.default_rng(0).permutation([u.emotion for u in demo.utterances])
    table = with_copies(demo, demo.utterances, COPIES["mp3"], tmp_path, labels)
    config = tiny(f"split.protocol={protocol}", "svm.copies=[]")
    assert intona.evaluate(table, ["svm"], config).scores("svm")["uar"] < 0.35


def test_copies_in_another_corpus_stay_off_the_training_side(demo, tiny, tmp_path, empty_cache):
    table = with_copies(demo, demo.utterances[:10], COPIES["mp3"], tmp_path)
    lines = table.read_text().splitlines()
    others = [f"{demo.file(u)},{u.emotion},y{u.speaker}" for u in demo.utterances[10:]]
    table.write_text("\n".join(lines[:11]))
    (tmp_path / "other.csv").write_text("\n".join([lines[0], *lines[11:], *others]))
    config = tiny("split.protocol=cross_corpus", f"split.train_on=[{tmp_path / 'other.csv'}]")
    for _ in range(2):  # The second time, the fingerprints have left the cache.
        (fold,) = intona.evaluate(table, ["svm"], config).folds
        assert fold.train.tolist() == list(range(20, 70))
        shutil.rmtree(empty_cache / "fingerprints")


def groups(clips):
    return len(set(same_sounds(list(map(fingerprint, clips)), clips.__getitem__)))


def test_a_shared_beep_or_a_steady_pitch_makes_no_copies(demo):
    beep = np.pad(0.9 * np.sin(np.arange(4800, dtype="f") * np.pi / 8), (800, 3000))
    clips = [np.r_[beep, load_audio(demo.file(u)) / 4] for u in demo.utterances]
    assert groups(clips) == len(clips)
    tones = np.sin(np.outer(np.arange(200, 240, 2), np.arange(RATE_HZ) * 2 * np.pi / RATE_HZ))
    noise = np.random.default_rng(0).standard_normal(tones.shape) / 50
    assert groups(list((tones + noise).astype("f"))) == 20


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=5))
def test_clips_of_any_shortness_are_accepted(sizes):
    random = np.random.default_rng(0)
    assert groups([random.standard_normal(size, "f") for size in sizes]) == len(sizes)


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_linked_equals_scipys_components(pairs):
    first, second = np.array(pairs, np.int64).reshape(-1, 2).T
    parts = connected_components(coo_array((np.ones(len(first)), (first, second)), (30, 30)))[1]
    assert linked(30, first, second).tolist() == [parts.tolist().index(part) for part in parts]


def test_two_takes_of_a_sentence_are_not_copies(shared):
    found = audit(ingest(shared / "corpora/ravdess", intona.load_config())).duplicates
    assert found == (("Actor_07/03-01-03-01-02-01-07.flac", "Actor_07/03-01-03-01-02-02-07.flac"),)
