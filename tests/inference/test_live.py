"""A stream's timeline: in Python, and from standard input."""

import io
import itertools
import os
import pty
import signal
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from bundled import conversation, files, rating_bundle, svm_bundle, tiny
from encoded import after, beside, encode, two_voices
from hypothesis import given, settings
from hypothesis import strategies as st

import intona
from intona.audio.decoders.piped import piped_blocks
from intona.audio.live import ByEnergy, ByPauses, Cutter
from intona.audio.loading import RATE_HZ, load_audio, to_mono_16k
from intona.cli import main

RULES = {"silero": ByPauses(1.6, 10, True), "energy": ByEnergy()}


@pytest.fixture(scope="module")
def recognizer():
    return intona.load(svm_bundle())


@pytest.fixture(scope="module")
def talk():
    """Three sentences. The last runs to the very end."""
    return conversation(files()[:3], 1)[0][:-RATE_HZ]


def wav(samples, rate_hz=RATE_HZ, subtype="PCM_16", format="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate_hz, subtype, format=format)
    return file.getvalue()


def in_blocks(whole, sizes):
    start = 0
    for size in itertools.cycle(sizes):
        if start >= len(whole):
            return
        yield whole[start : (start := start + size)]


@settings(max_examples=6)
@given(
    st.lists(st.integers(0, 30_000), max_size=4),
    st.sampled_from([8000, 16000, 44100]),
    st.sampled_from([(1,), (1, 0.5), (1, -1)]),
)
def test_any_blocks_give_the_timeline_of_the_whole(recognizer, talk, sizes, rate_hz, gains):
    samples = np.outer(soxr.resample(talk, RATE_HZ, rate_hz), gains).astype("f")
    stream = recognizer.stream(rate_hz)
    found = [s for block in in_blocks(samples, [*sizes, 333]) for s in stream.feed(block)]
    assert len(found) == 2
    assert found + stream.finish() == list(recognizer.timeline(samples, rate_hz))


@pytest.mark.parametrize("rule", RULES)
def test_each_sentence_comes_once_and_soon(rule):
    (samples, times), cutter, found = conversation(files()[:8]), Cutter(RULES[rule]), []
    for count, block in enumerate(in_blocks(samples, [160]), 1):
        found += [(start_s, end_s, count / 100) for start_s, end_s, _ in cutter.feed(block)]
    found = np.array(found)
    np.testing.assert_allclose(found[:, :2], times, atol=0.3)
    assert (found[:, 2] - found[:, 1]).max() < 0.8
    assert [s[:2] for s in Cutter(RULES[rule]).cut([samples])] == list(map(tuple, found[:, :2]))


def test_unbroken_speech_comes_in_time_too():
    samples = np.concatenate([load_audio(file)[3000:-3000] for file in files()[:20]])
    cutter, found = Cutter(RULES["silero"]), []
    for count, block in enumerate(in_blocks(samples, [160]), 1):
        found += [(count / 100 - end, end - start) for start, end, _ in cutter.feed(block)]
    delays_s, lengths_s = np.transpose(found)
    assert len(found) >= 2 and delays_s.max() < 1 and lengths_s.max() <= 10


@pytest.mark.parametrize("gain", [0, 1])
def test_memory_does_not_grow_in_speech_or_silence(talk, gain):
    def peak(repeats):
        tracemalloc.start()
        count = sum(1 for _ in Cutter(RULES["silero"]).cut(gain * talk for _ in range(repeats)))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == 3 * repeats * gain
        return most

    assert peak(3) * 1.2 > peak(9)


def test_a_buffer_may_be_filled_again(recognizer, talk):
    stream, buffer, found = recognizer.stream(RATE_HZ), np.zeros(800, "f"), []
    for block in in_blocks(talk, [800]):
        buffer[: len(block)] = block
        found += stream.feed(buffer[: len(block)])
    assert found + stream.finish() == list(recognizer.timeline(talk, RATE_HZ))
    with pytest.raises(intona.IntonaError, match="is finished"):
        stream.feed(buffer)


def test_a_rating_is_streamed(talk):
    stream = (rated := intona.load(rating_bundle())).stream(RATE_HZ)
    values = [s.value for s in stream.feed(talk) + stream.finish()]
    assert values == [s.value for s in rated.timeline(talk, RATE_HZ)] and all(values)


def test_two_voices_are_pointed_out_and_one_can_be_chosen(recognizer, caplog):
    left, right = two_voices()
    both = beside(left, after(left, right))
    for channel, warned in (2, False), (None, True):
        found = list(recognizer.stream(channel=channel).follow([(RATE_HZ, both)]))
        assert found == list(recognizer.timeline(both, RATE_HZ, channel=channel or "mix"))
        assert ("different voices" in caplog.text) == warned
    with pytest.raises(intona.IntonaError, match="no channel 3"):
        recognizer.stream(RATE_HZ, channel=3).feed(both)


def test_what_cannot_stream_is_refused(recognizer, talk, tmp_path):
    with pytest.raises(intona.IntonaError, match=r"stream\(16000\)"):
        recognizer.stream().feed(talk)
    adapted = intona.train("demo", "svm", tmp_path / "adapted", tiny({"adapt.speaker": True}))
    with pytest.raises(intona.IntonaError, match="cannot follow a stream"):
        intona.load(adapted).stream(RATE_HZ)


def decoded(data, size=1001, rate_hz=None):
    """The samples, and the bytes that were read before the first of them."""
    pieces, read = in_blocks(data, [size]), []
    blocks = piped_blocks(Path("It"), lambda: read.append(next(pieces, b"")) or read[-1], rate_hz)
    rate_hz, first = next(blocks)
    needed = sum(map(len, read))
    return to_mono_16k(np.concatenate([first, *(block for _, block in blocks)]), rate_hz), needed


def saved(data, folder):
    (folder / "saved").write_bytes(data)
    return load_audio(folder / "saved", channel="mix")


@pytest.mark.parametrize("stated", [0, 1000, 1001, 2**31 - 1, 2**32 - 1, 10**6])
@pytest.mark.parametrize("both", [False, True])
def test_a_wav_is_read_to_its_end_whatever_length_it_states(talk, stated, both, tmp_path):
    data = bytearray(true := wav(talk))
    data[40:44] = struct.pack("<I", stated)
    if both:
        data[4:8] = struct.pack("<I", min(stated + 36, 2**32 - 1))
    samples, needed = decoded(bytes(data))
    np.testing.assert_array_equal(samples, saved(true, tmp_path))
    assert needed == 1001


@pytest.mark.parametrize("format", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "PCM_32", "FLOAT", "ULAW"])
def test_every_kind_of_wav_gives_the_samples_of_its_file(talk, format, subtype, tmp_path):
    data = wav(np.outer(talk[:30_001], [1, 0.5]), 44100, subtype, format)
    np.testing.assert_array_equal(decoded(data)[0], saved(data, tmp_path))


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16"])
def test_tags_behind_the_samples_are_not_heard(talk, subtype, tmp_path):
    data = (plain := wav(talk[:30_001], subtype=subtype)) + b"LIST\4\0\0\0INFO"
    data = data[:4] + struct.pack("<I", len(data) - 8) + data[8:]
    np.testing.assert_array_equal(decoded(data)[0], saved(plain, tmp_path))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("format", "codec"),
    [
        ("flac", "flac"),
        ("mp3", "libmp3lame"),
        ("webm", "libopus"),
        ("adts", "aac"),
        ("au", "pcm_s16be"),
    ],
)
def test_other_formats_start_soon_and_give_the_samples_of_their_file(talk, format, codec, tmp_path):
    data = encode(
        io.BytesIO(), codec, soxr.resample(talk, RATE_HZ, 48_000), format=format
    ).getvalue()
    (samples, needed), expected = decoded(data), saved(data, tmp_path)
    np.testing.assert_allclose(samples[: len(expected) - 500], expected[:-500], atol=1e-6)
    assert abs(len(samples) - len(expected)) < 800 and needed < len(data) / 3


def test_a_compressed_wav_is_read_beyond_its_stated_length(talk):
    data = wav(talk, subtype="IMA_ADPCM")
    field = data.index(b"data") + 4
    understated = data[:field] + struct.pack("<I", 1024) + data[field + 4 :]
    assert len(decoded(understated)[0]) == pytest.approx(len(talk), abs=1024)


@pytest.mark.parametrize("first", [4, 0x404, 0xC04])
def test_samples_without_a_header_pass_for_no_rare_format(talk, first):
    """With these first samples, FFmpeg finds the audio of a video game."""
    with pytest.raises(intona.IntonaError, match="--rate 16000"):
        decoded(struct.pack("<h", first) + wav(talk)[44:])


def test_samples_without_a_header_need_their_rate(talk, tmp_path):
    data = wav(talk, 22050)
    np.testing.assert_array_equal(decoded(data[44:], rate_hz=22050)[0], saved(data, tmp_path))
    faults = (data[44:], None, "--rate 16000"), (data, 8000, "Leave out"), (b"", None, "is empty")
    for given_bytes, rate_hz, fix in (*faults, (data[:44], None, "holds no samples")):
        with pytest.raises(intona.IntonaError, match=fix):
            decoded(given_bytes, rate_hz=rate_hz)


@pytest.mark.parametrize(
    ("sample", "rate_hz", "cause"),
    [(np.nan, 8000, "non-finite"), (1e30, 8000, "non-finite"), (0, 2000, "a sample rate of 2000")],
)
def test_a_stream_is_refused_in_the_words_for_its_file(sample, rate_hz, cause, tmp_path):
    data = wav(np.r_[np.zeros(999), sample], rate_hz, "FLOAT")
    with pytest.raises(intona.IntonaError, match=f"It has {cause}"):
        decoded(data)
    with pytest.raises(intona.IntonaError, match=f"saved has {cause}"):
        saved(data, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("-", "Add --timeline"),
        ("- a.wav --timeline", "no other audio"),
        ("- --timeline --write elan", "--write"),
        ("- --timeline --rate 16", "from 4000"),
        ("a.wav --rate 16000", "states its own rate"),
        ("- --timeline", "none is piped in"),
    ],
)
def test_a_mistaken_command_names_its_fix(arguments, fix, capsys, monkeypatch):
    leader, follower = pty.openpty()
    with os.fdopen(leader), os.fdopen(follower) as terminal:
        monkeypatch.setattr(sys, "stdin", terminal)
        with pytest.raises(SystemExit) as ending:
            main(["predict", "bundle", *arguments.split()])
    assert fix in f"{ending.value}{capsys.readouterr().err}"


@pytest.mark.parametrize("ending", ["end of input", "Ctrl-C", "closed pipe"])
def test_rows_come_while_the_input_is_open(talk, ending, tmp_path, capsys):
    (tmp_path / "talk.wav").write_bytes(data := wav(talk))
    arguments = ["predict", str(svm_bundle()), "--timeline"]
    capsys.readouterr()
    main([*arguments, str(tmp_path / "talk.wav")])
    expected = capsys.readouterr().out.replace(str(tmp_path / "talk.wav"), "stdin").encode()
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [Path(sys.executable).with_name("intona"), *arguments, "-"], **pipes
    ) as process:
        process.stdin.write(data)
        process.stdin.flush()
        early = [process.stdout.readline() for _ in range(3)]
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
        elif ending == "closed pipe":
            process.stdout.close()
        if ending != "Ctrl-C":
            process.stdin.close()
        assert process.wait(60) == 0
        assert process.stderr.read().endswith(b"This model is marked: synthetic.\n")
        if ending != "closed pipe":
            assert b"".join(early) + process.stdout.read() == expected
