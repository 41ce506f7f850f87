"""Segments of a long recording: the same samples in any order, and no part read twice."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from encoded import encode

from intona.audio.decoders import kept, opening
from intona.audio.loading import RATE_HZ, AudioError, duration_of, load_audio
from intona.corpus.ingest import ingest
from intona.features.cache import build_stores
from intona.registry import Resolver
from intona.settings import load_config

CODECS = {
    "mp3": "libmp3lame",
    "m4a": "aac",
    "aac": "aac",
    "webm": "libopus",
    "mka": "ac3",
    "wma": "wmav2",
    "ts": "mp2",
    "opus": "libopus",
    "flac": "flac",
    "gsm.wav": None,
}
LENGTH_S = 20


def recording(folder, suffix, length_s=LENGTH_S, seed=0):
    """Noise, which makes AAC use its own generator of noise."""
    path, rate_hz = folder / f"long.{suffix}", 48_000 if suffix == "mka" else RATE_HZ
    noise = np.random.default_rng(seed).normal(0, 0.1, length_s * rate_hz)
    if CODECS[suffix]:
        return encode(path, CODECS[suffix], noise, rate_hz=rate_hz)
    soundfile.write(path, noise, rate_hz, "GSM610")
    return path


def alone(path, start_s, end_s):
    kept.close_kept()
    return load_audio(path, start_s, end_s)


@pytest.mark.parametrize("suffix", CODECS)
def test_a_segment_does_not_depend_on_those_read_before_it(suffix, tmp_path):
    path, random = recording(tmp_path, suffix), np.random.default_rng(1)
    spans = [(s, s + random.uniform(0.1, 3)) for s in [0, 0.51, *random.uniform(0, 16, 8)]]
    expected = {span: alone(path, *span) for span in spans}
    for order in (sorted(spans), spans, sorted(spans)[::-1]):
        for span in order:
            assert np.array_equal(load_audio(path, *span), expected[span])
    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(lambda span: load_audio(path, *span), spans))
    assert all(map(np.array_equal, found, expected.values(), strict=True))


@pytest.mark.parametrize("suffix", ["wma", "ts", "gsm.wav"])
def test_segments_from_one_pass_are_slices_of_the_whole(suffix, tmp_path):
    whole = load_audio(path := recording(tmp_path, suffix))
    for start, end in [(1, 12), (2, 3), (2, 2.5), (11, 19), (18, 19.5)]:
        part = whole[start * RATE_HZ : round(end * RATE_HZ)]
        assert np.array_equal(load_audio(path, start, end), part)


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "wma"])
def test_a_corpus_of_segments_opens_its_recording_once_a_step(suffix, tmp_path, monkeypatch):
    path = recording(tmp_path, suffix)
    starts = np.random.default_rng(0).permutation(np.arange(1, 19))
    rows = [f"{path.name},{s},{s + 1.5},{'ab'[s % 2]}" for s in starts]
    (table := tmp_path / "table.csv").write_text("\n".join(["path,start,end,emotion", *rows]))
    opened, original = [], opening.ffmpeg_recording
    monkeypatch.setattr(opening, "ffmpeg_recording", lambda *a: opened.append(a) or original(*a))
    config = load_config(["run.workers=1"])
    manifest = ingest(table, config)
    assert [u.start_s for u in manifest.utterances] == list(starts)
    build_stores(manifest, [Resolver(config).features("frame35")], config, tmp_path / "features")
    assert 1 <= len(opened) <= 3


@pytest.mark.parametrize("suffix", ["mp3", "wma"])
def test_a_kept_recording_is_not_mistaken_for_its_replacement(suffix, tmp_path):
    before = load_audio(recording(tmp_path, suffix, 4), 1, 2)
    after = load_audio(path := recording(tmp_path, suffix, 5, seed=1), 1, 2)
    assert np.array_equal(after, alone(path, 1, 2))
    assert not np.array_equal(after, before)


@pytest.mark.parametrize("suffix", ["m4a", "wma"])
def test_a_refused_segment_leaves_the_next_as_it_is(suffix, tmp_path):
    expected = alone(path := recording(tmp_path, suffix, 4), 3, 3.5)
    with pytest.raises(AudioError, match="past the file's end"):
        load_audio(path, 2, 9)
    assert np.array_equal(load_audio(path, 3, 3.5), expected)


@pytest.mark.parametrize("suffix", ["flac", "aac"])
def test_the_duration_is_known_with_a_header_and_without(suffix, tmp_path):
    assert duration_of(recording(tmp_path, suffix, 4)) == pytest.approx(4, abs=0.1)
