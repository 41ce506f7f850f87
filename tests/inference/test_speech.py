import tracemalloc

import numpy as np
import pytest
from bundled import conversation, files
from scipy.signal import butter, istft, sosfilt, stft

from intona.audio.loading import RATE_HZ, load_audio
from intona.audio.speech import has_speech, utterances

TIME = np.arange(3 * RATE_HZ) / RATE_HZ
NOISE = np.random.default_rng(0).standard_normal(len(TIME))
CLICK = np.roll(NOISE * np.exp(-TIME / 0.005), RATE_HZ)
TONE = np.sin(2 * np.pi * 440 * TIME)
NOT_SPEECH = {
    "silence": 0 * TIME,
    "offset": 0 * TIME + 1,
    "white noise": NOISE,
    "rumble": sosfilt(butter(2, 150, fs=RATE_HZ, output="sos"), NOISE),
    "noise between silences": np.pad(NOISE, RATE_HZ),
    "hum": sum(np.sin(2 * np.pi * 50 * k * TIME) / k for k in range(1, 9)),
    "buzz": np.sign(np.sin(2 * np.pi * 60 * TIME)),
    "tone": TONE,
    "beep in a room": TONE * (abs(TIME - 1.5) < 0.5) + 0.01 * NOISE,
    "click": CLICK,
    "click in a room": CLICK + 0.002 * NOISE,
    "ten samples": NOISE[:10],
}


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_other_sounds_are_not_speech(name):
    samples = (0.2 * NOT_SPEECH[name]).astype(np.float32)
    assert not has_speech(samples)
    assert not list(utterances([samples]))


def whispered(samples, noise):
    """Noise under the speech's short-time envelope, which is too coarse to hold harmonics."""
    shape, carrier = (stft(signal, nperseg=64)[2] for signal in (samples, noise))
    return istft(np.abs(shape) * carrier / np.abs(carrier), nperseg=64)[1]


@pytest.mark.parametrize(("corpus", "pattern"), [("emodb", "*.wav"), ("ravdess", "*.flac")])
def test_real_speech_passes_however_it_is_degraded(shared, corpus, pattern):
    band = butter(6, [300, 3400], "bandpass", fs=RATE_HZ, output="sos")
    paths = sorted((shared / "corpora" / corpus).rglob(pattern))[::37]
    assert paths
    for path in paths:
        clean = load_audio(path)
        noise = np.resize(NOISE, len(clean))
        versions = {
            "clean": clean,
            "quiet": np.round(clean * 0.1 * 2**15) / 2**15,
            "5 dB SNR": clean + noise * clean.std() * 10 ** (-5 / 20),
            "telephone": sosfilt(band, clean),
            "whispered": whispered(clean, noise),
        }
        for name, samples in versions.items():
            assert has_speech(samples.astype(np.float32)), (path.name, name)


@pytest.mark.parametrize("block_s", [0.7, 4, 30])
def test_each_utterance_is_found_once_wherever_the_blocks_end(block_s):
    samples, times = conversation(files()[:10])
    size = int(block_s * RATE_HZ)
    found = list(utterances(samples[i : i + size] for i in range(0, len(samples), size)))
    np.testing.assert_allclose([span[:2] for span in found], times, atol=0.3)
    for start_s, end_s, part in found:
        assert np.array_equal(part, samples[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)])


def test_speech_without_pauses_is_cut_up_and_none_is_lost():
    clips = [load_audio(path) for path in files()]
    samples = np.concatenate([clip[np.argmax(clip > 0.01) : -RATE_HZ // 10] for clip in clips])
    spans = np.array([span[:2] for span in utterances(np.array_split(samples, 5))])
    assert np.diff(spans).max() <= 6.001
    assert (spans[1:, 0] >= spans[:-1, 1]).all()
    assert np.diff(spans).sum() > 0.97 * len(samples) / RATE_HZ


def test_memory_does_not_grow_with_the_recording():
    block = conversation(files()[:4])[0]

    def peak(repeats):
        tracemalloc.start()
        count = sum(1 for _ in utterances(block.copy() for _ in range(repeats)))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == 4 * repeats
        return most

    assert peak(3) * 1.2 > peak(40)
