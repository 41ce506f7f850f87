import pickle
import tracemalloc

import numpy as np
import pytest
import soundfile
from encoded import after, beside, call, encode, two_voices

from intona.audio.channels import Voices
from intona.audio.loading import RATE_HZ, ChannelError, load_audio, load_clip, stream_audio


def hiss(count, level=1.0):
    return np.random.default_rng(count).normal(0, level, count)


def room(voice):
    echoes = hiss(8000) * np.logspace(0, -3, 8000)
    return voice + np.convolve(voice, echoes / np.linalg.norm(echoes))[: len(voice)]


def leaking(samples):
    return samples + samples[:, ::-1] / 8


ONE_VOICE = {
    "quieter": lambda a: a / 10,
    "inverted": lambda a: -a / 2,
    "late": lambda a: np.pad(a, (300, 0)),
    "very late": lambda a: np.pad(a, (4000, 0)),
    "reverberant": room,
    "clipped": lambda a: np.clip(8 * a, -1, 1),
    "noisy": lambda a: a + hiss(len(a), 0.02),
    "silent": lambda a: 0 * a,
    "noise": lambda a: hiss(len(a), 0.1),
    "hum": lambda a: np.sign(np.sin(np.arange(len(a)) / 51)) / 10,
}
TWO_VOICES = {
    "in turn": lambda a, b: beside(a, after(a, b)),
    "in turn, one quiet": lambda a, b: beside(a, after(a, b / 10)),
    "in turn, leaking": lambda a, b: leaking(beside(a, after(a, b))),
    "at once": lambda a, b: beside(a, b[::-1]),
    "third of three": lambda a, b: beside(a, a / 2, after(a, b)),
}


@pytest.mark.parametrize("kind", ONE_VOICE)
@pytest.mark.parametrize("zeros", [0, RATE_HZ])
def test_ordinary_stereo_is_averaged(tmp_path, kind, zeros):
    voice = two_voices()[0]
    stereo = np.pad(beside(voice, ONE_VOICE[kind](voice)) / 4, [(zeros, zeros), (0, 0)])
    soundfile.write(path := tmp_path / "a.wav", stereo, RATE_HZ)
    np.testing.assert_array_equal(load_audio(path), load_audio(path, channel="mix"))


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.opus", "libopus")])
def test_joint_stereo_keeps_the_verdict(tmp_path, name, codec):
    a, b = two_voices()
    one = encode(tmp_path / name, codec, beside(a, room(a) / 2), rate_hz=RATE_HZ)
    assert load_clip(one).channels == 2
    with pytest.raises(ChannelError):
        load_audio(encode(tmp_path / name, codec, beside(a, after(a, b)), rate_hz=RATE_HZ))


@pytest.mark.parametrize("kind", TWO_VOICES)
def test_different_voices_are_a_question(tmp_path, kind):
    soundfile.write(path := tmp_path / "a.wav", TWO_VOICES[kind](*two_voices()), RATE_HZ)
    with pytest.raises(ChannelError, match=r"column.*ingest\.channel.*--channel") as caught:
        load_audio(path)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.raises(ChannelError):
        next(stream_audio(path, 0.1))


def test_a_chosen_channel_is_that_channel_alone(tmp_path):
    samples, _ = soundfile.read(path := call(tmp_path / "a.wav"), dtype="float32")
    for channel, expected in ("1", samples[:, 0]), ("2", samples[:, 1]), ("mix", samples.mean(1)):
        clip = load_clip(path, channel=channel)
        np.testing.assert_array_equal(clip.samples, expected)
        np.testing.assert_array_equal(np.concatenate([*stream_audio(path, 1, channel)]), expected)
        assert clip.channels == 2


def test_a_segment_of_one_speaker_needs_no_choice(tmp_path):
    left = two_voices()[0]
    segment = load_audio(call(tmp_path / "a.wav"), 0, len(left) / RATE_HZ)
    np.testing.assert_allclose(segment, left / 2, atol=1e-4)


def test_a_mono_file_has_only_the_first_channel(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", two_voices()[0], RATE_HZ)
    for channel in "1", "mix":
        np.testing.assert_array_equal(load_audio(path, channel=channel), load_audio(path))
    with pytest.raises(ChannelError, match=r"no channel 2\. Choose 1 or mix"):
        load_audio(path, channel="2")


def test_channels_are_numbered_through_the_tracks(tmp_path):
    def tracks(*each):
        return encode(tmp_path / "a.mkv", "pcm_f32le", *each, rate_hz=RATE_HZ)

    a, b = two_voices()
    np.testing.assert_array_equal(load_audio(tracks(a, b[:0:-1] * 0, a / 2)), a)
    for first in beside(a, a), beside(0 * a, 0 * a):
        with pytest.raises(ChannelError, match=r"2 audio tracks.*Choose 1 to 3"):
            load_audio(path := tracks(first, after(a, b)))
        clip = load_clip(path, channel="3")
        np.testing.assert_array_equal(clip.samples, after(a, b))
        assert clip.channels == 3


def test_a_late_second_voice_is_found_in_flat_memory():
    a, b = (np.resize(voice, 60 * 8000) for voice in two_voices())
    first, second, voices = beside(a, a / 100), beside(b / 100, b), Voices()
    tracemalloc.start()
    try:
        for _ in range(40):
            voices.hear(first, 8000)
        assert not voices.differ()
        for _ in range(10):
            voices.hear(second, 8000)
        assert voices.differ()
        assert tracemalloc.get_traced_memory()[0] < 5 * 2**20
    finally:
        tracemalloc.stop()
