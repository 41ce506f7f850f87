import pickle
import struct
import tracemalloc

import numpy as np
import pytest
import soundfile
from encoded import encode

from intona.audio import loading
from intona.audio.loading import (
    RATE_HZ,
    AudioError,
    load_audio,
    load_clip,
    stream_audio,
    to_mono_16k,
)

# File name: codec and container options. "live" is WebM as browsers record it, with no length.
ENCODED = {
    "a.mp3": ("libmp3lame", {}),
    "a.m4a": ("aac", {"movflags": "faststart"}),
    "fragments.mp4": ("aac", {"movflags": "empty_moov", "frag_duration": "500000"}),
    "a.webm": ("libopus", {}),
    "live.webm": ("libopus", {"live": "1"}),
    "untagged.mp3": ("libmp3lame", {"write_xing": "0"}),
    "a.aac": ("aac", {}),
    "a.3gp": ("aac", {}),
    "a.mkv": ("flac", {}),
    "a.avi": ("libmp3lame", {}),
    "a.wma": ("wmav2", {}),
    "a.flv": ("aac", {}),
    "a.ts": ("mp2", {}),
    "a.wv": ("wavpack", {}),
    "flac.oga": ("flac", {}),
    "mp3.wav": ("libmp3lame", {}),
}
STATE_THEIR_LENGTH = ["a.wav", "a.FLAC", "a.ogg", "a.opus", "a.aiff", "a.au", "rf64.wav"]
STATE_THEIR_LENGTH += ["a.mp3", "a.m4a", "a.webm", "a.3gp", "a.mkv", "a.wv", "flac.oga"]
STATE_THEIR_LENGTH += ["a.caf", "a.w64", "a.sph"]
DELAYED = ["a.avi", "a.wma", "a.flv", "mp3.wav"]  # They state a length, but not the codec's delay.
EVERY_FORMAT = sorted({*STATE_THEIR_LENGTH, *ENCODED})


def sweep(rate_hz, seconds=4.0):
    time_s = np.arange(round(rate_hz * seconds)) / rate_hz
    return (0.4 * np.sin(2 * np.pi * (100 + 20 * time_s) * time_s)).astype(np.float32)


def write(path, samples, rate_hz=48_000):
    if path.name not in ENCODED:
        kinds = {"a.opus": {"format": "OGG", "subtype": "OPUS"}, "rf64.wav": {"format": "RF64"}}
        kinds["a.sph"] = {"format": "NIST"}
        soundfile.write(path, samples, rate_hz, **kinds.get(path.name, {}))
        return path
    codec, options = ENCODED[path.name]
    return encode(path, codec, samples, rate_hz=rate_hz, options=options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    stereo = np.c_[sweep(48_000) * 1.5, sweep(48_000) * 0.5]
    return {name: write(folder / name, stereo) for name in EVERY_FORMAT}


def error_of(found, wanted):
    return np.linalg.norm(found[: len(wanted)] - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize("name", [*STATE_THEIR_LENGTH, "live.webm"])
def test_every_format_gives_the_signal_in_time(files, name):
    samples = load_audio(files[name])
    assert samples.dtype == np.float32
    assert len(samples) == pytest.approx(4 * RATE_HZ, abs=400)
    assert error_of(samples, sweep(RATE_HZ)) < 0.15


@pytest.mark.parametrize("name", EVERY_FORMAT)
@pytest.mark.parametrize("start_s", [0.25, 2.5])
def test_a_segment_is_that_part_of_the_whole(files, name, start_s):
    whole, part = load_audio(files[name]), load_audio(files[name], start_s, start_s + 1)
    assert len(part) == RATE_HZ
    start = round(start_s * RATE_HZ)
    slack = (
        range(-16, 17) if name.endswith(("webm", "mkv")) else [0]
    )  # Their times are in milliseconds.
    assert min(error_of(whole[start + shift :], part) for shift in slack) < 0.05


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_streamed_blocks_make_up_the_whole(files, name):
    blocks = list(stream_audio(files[name], 1.5))
    assert [len(block) for block in blocks[:-1]] == [24_000, 24_000]
    np.testing.assert_array_equal(np.concatenate(blocks), load_audio(files[name]))


@pytest.mark.parametrize("name", [*STATE_THEIR_LENGTH, *DELAYED])
def test_a_truncated_file_is_refused(files, name, tmp_path):
    data = files[name].read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(AudioError, match="truncated"):
        load_audio(tmp_path / name)


@pytest.mark.parametrize("name", EVERY_FORMAT)
@pytest.mark.parametrize("times", [(3.0, 4.5), (5.0, 6.0), (9.0, None)])
def test_a_segment_past_the_end_is_refused(files, name, times):
    with pytest.raises(AudioError, match="past the file's end"):
        load_audio(files[name], *times)


@pytest.mark.parametrize("name", ["a.wav", "a.m4a", "live.webm"])
def test_the_length_limit_spares_segments_and_streams(files, name, monkeypatch):
    monkeypatch.setattr(loading, "MAX_UTTERANCE_S", 2)
    with pytest.raises(AudioError, match="limit of 2 s"):
        load_audio(files[name])
    assert len(load_audio(files[name], 1, 3)) == 2 * RATE_HZ
    assert sum(map(len, stream_audio(files[name], 1))) >= 4 * RATE_HZ


def wav_header(data_bytes, rate_hz=16_000):
    fields = (b"fmt ", 16, 1, 1, rate_hz, 2 * rate_hz, 2, 16, b"data", data_bytes)
    size = min(36 + data_bytes, 2**32 - 1)
    return struct.pack("<4sI4s4sIHHIIHH4sI", b"RIFF", size, b"WAVE", *fields)


def test_an_hour_is_refused_cut_and_streamed_in_little_memory(tmp_path):
    path = tmp_path / "hour.wav"
    with path.open("wb") as stream:
        stream.write(wav_header(3600 * 32_000))
        stream.truncate(44 + 3600 * 32_000)
    tracemalloc.start()
    try:
        with pytest.raises(AudioError, match="limit of 300 s"):
            load_audio(path)
        assert len(load_audio(path, 3500, 3501)) == RATE_HZ
        assert tracemalloc.get_traced_memory()[1] < 2**20
        assert sum(map(len, stream_audio(path, 10))) == 3600 * RATE_HZ
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()


def test_a_wav_written_to_a_pipe_is_not_truncated(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_header(2**32 - 1) + b"\x00\x40" * 800)
    np.testing.assert_array_equal(load_audio(tmp_path / "a.wav"), np.full(800, 0.5))


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW"])
@pytest.mark.parametrize("rate_hz", [8000, 16_000, 44_100])
def test_wav_of_any_depth_and_rate(tmp_path, subtype, rate_hz):
    soundfile.write(tmp_path / "a.wav", sweep(rate_hz, 1), rate_hz, subtype)
    clip = load_clip(tmp_path / "a.wav")
    assert (clip.rate_hz, clip.clipped, len(clip.samples)) == (rate_hz, 0, RATE_HZ)
    assert error_of(clip.samples, sweep(RATE_HZ, 1)) < 0.03


def test_an_array_and_its_file_give_the_same_samples(tmp_path):
    stereo = np.c_[sweep(44_100, 15), 0.3 * np.roll(sweep(44_100, 15), 40)]
    soundfile.write(tmp_path / "a.wav", stereo, 44_100, "FLOAT")
    np.testing.assert_allclose(
        to_mono_16k(stereo, 44_100), load_audio(tmp_path / "a.wav"), atol=1e-6
    )


def test_channels_that_cancel_do_not_become_silence():
    voice = sweep(RATE_HZ)
    np.testing.assert_array_equal(to_mono_16k(np.c_[voice, -voice], RATE_HZ), voice)
    np.testing.assert_array_equal(to_mono_16k(np.c_[0 * voice, voice], RATE_HZ), voice / 2)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.wav", None, "is missing"),
        ("a.wav", b"", "is empty"),
        ("a.wav", wav_header(0), "is empty"),
        ("a.wav", wav_header(200, rate_hz=1) + bytes(200), "sample rate of 1 Hz"),
        ("a.wav", b"not audio at all", "not audio"),
        ("a.m4a", b"not audio at all", "not audio"),
        ("a.au", b"not audio at all" * 99, "not audio"),
        ("a.raw", b"not audio at all" * 99, "not audio"),
        ("a.ogg", b"OggS", "truncated"),
        ("a.wav", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        ("a.wav", b"/annex/objects/SHA256E-s60000--0.wav\n", "git annex get"),
        ("a.wav", b"outs:\n- md5: 0\n  path: a.wav\n", "dvc pull"),
        ("a.mp3", b"\n<!DOCTYPE html><title>404</title>", "web page"),
        ("a.mp3", b'{"error": "quota"}', "server's message"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, content, reason):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(AudioError, match=f"{name} .*{reason}") as caught:
        load_audio(tmp_path / name)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_file_that_was_not_fetched_names_the_command(tmp_path):
    (tmp_path / "a.wav").symlink_to(".git/annex/objects/x/y")
    (tmp_path / "b.wav.dvc").write_text("outs:")
    for name, command in ("a.wav", "git annex get"), ("b.wav", "dvc pull"):
        with pytest.raises(AudioError, match=command):
            load_audio(tmp_path / name)


@pytest.mark.parametrize("name", ["list.mp3", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile a.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.mp3", sweep(48_000, 1))
    (tmp_path / name).write_text(text)
    with pytest.raises(AudioError, match="is a playlist"):
        load_audio(tmp_path / name)


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_the_suffix_does_not_matter(files, name, tmp_path, capfd):
    expected = load_audio(files[name])
    assert len(expected) == pytest.approx(4 * RATE_HZ, abs=1600)
    for other in "none", "b.wav", "b.mp3", "b.raw", "b.png", "c:d.txt":
        (tmp_path / other).write_bytes(files[name].read_bytes())
        np.testing.assert_array_equal(load_audio(tmp_path / other), expected)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("name", ["a.wav", "a.FLAC", "a.ogg", "a.opus", "a.aiff", "a.au"])
def test_plain_files_keep_the_samples_and_speed_of_libsndfile(files, name, monkeypatch):
    monkeypatch.setattr("av.open", None)
    expected = to_mono_16k(*soundfile.read(files[name], dtype="float32"))
    np.testing.assert_array_equal(load_audio(files[name]), expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_non_finite_samples_are_refused(tmp_path, value):
    soundfile.write(tmp_path / "a.wav", np.r_[sweep(8000, 1), value], 8000, "FLOAT")
    with pytest.raises(AudioError, match="non-finite"):
        load_audio(tmp_path / "a.wav")


def test_the_test_files_of_scipy_and_cpython(shared):
    folder = shared / "audio-formats"
    reference = load_audio(folder / "cpython/pluck-pcm32.wav")
    plucks, others = list(folder.glob("cpython/pluck-*")), list(folder.glob("scipy/*.wav"))
    assert plucks and others
    for path in plucks:
        assert error_of(load_audio(path), reference) < 0.05, path
    for path in others:
        assert len(load_audio(path)) / RATE_HZ == pytest.approx(soundfile.info(path).duration, 0.01)
