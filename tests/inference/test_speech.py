"""Which audio is speech, and what is left of a clip for the features."""

import tracemalloc

import numpy as np
import pytest
from bundled import conversation, files
from scipy.signal import butter, istft, sosfilt, stft

from intona.audio import rises
from intona.audio.detector import phrases
from intona.audio.level import SMOOTHING
from intona.audio.live import ByEnergy, Cutter
from intona.audio.loading import RATE_HZ, load_audio
from intona.audio.passages import passages, utterance_of
from intona.config.schema import AudioConfig

TRIMMED = AudioConfig(normalize_level=True, trim_silence=True, detector="silero")
TIME = np.arange(3 * RATE_HZ) / RATE_HZ
NOISE = np.random.default_rng(0).standard_normal(len(TIME))
CLICK = np.roll(NOISE * np.exp(-TIME / 0.005), RATE_HZ)
TONE = np.sin(2 * np.pi * 440 * TIME)
STEADY_OR_BRIEF = {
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
NOTES_HZ = 220 * 2 ** (np.array([0, 4, 7, 5, 9, 2])[(2 * TIME).astype(int)] / 12)
CHANGING = {
    "plucked notes": sum(
        np.sin(2 * np.pi * k * NOTES_HZ * TIME) * np.exp(-4 * k * (TIME % 0.5)) for k in (1, 2, 3)
    ),
    "knocks": (np.sin(2 * np.pi * 180 * TIME) + 0.3 * NOISE) * np.exp(-(TIME % 0.3) / 0.025),
    "waves": NOISE * np.sin(np.pi * TIME / 1.5) ** 2,
}


@pytest.mark.parametrize("name", STEADY_OR_BRIEF | CHANGING)
def test_other_sounds_are_not_speech(name):
    samples = (0.2 * (STEADY_OR_BRIEF | CHANGING)[name]).astype(np.float32)
    assert utterance_of(samples, TRIMMED) is None
    assert rises.has_speech(samples) == (name in CHANGING)


def test_the_detector_gives_what_sileros_own_code_gives():
    import torch
    from silero_vad import load_silero_vad

    from intona.audio import detector

    samples = load_audio(files()[0])  # Short enough to have one gain.
    ours, power = detector._listen(samples)
    lead = np.pad(samples, (16 * 512, 0)) * np.float32(0.03 / np.sqrt(power.max()))
    theirs = load_silero_vad(onnx=True).audio_forward(torch.from_numpy(lead), RATE_HZ)[0, 16:]
    np.testing.assert_allclose(ours[: len(theirs)], theirs, atol=1e-3)
    assert ours.max() > 0.9


@pytest.mark.parametrize("count", [1, 2, 70])
def test_the_matrix_products_give_what_the_packaged_graph_gives(count):
    from intona.audio import silero
    from intona.runtime.onnx_graph import session

    samples = np.resize(load_audio(files()[0])[RATE_HZ // 4 :], (count, 576))
    state = np.zeros((1, 1, 128), np.float32)
    inputs = {"input": samples, "h": state, "c": state}
    (theirs,) = session(silero.packaged()).run(["speech_probs"], inputs)
    np.testing.assert_allclose(silero.network()(samples), theirs, atol=1e-5)


def test_every_clip_of_the_demo_is_speech(demo):
    assert all(phrases(load_audio(demo.file(u))) for u in demo.utterances)


def whispered(samples, noise):
    """Noise under the speech's short-time envelope, which is too coarse to hold harmonics."""
    shape, carrier = (stft(signal, nperseg=64)[2] for signal in (samples, noise))
    return istft(np.abs(shape) * carrier / np.abs(carrier), nperseg=64)[1]


@pytest.mark.parametrize(("corpus", "pattern"), [("emodb", "*.wav"), ("ravdess", "*.flac")])
def test_real_speech_passes_however_it_is_degraded(shared, corpus, pattern):
    band = butter(6, [300, 3400], "bandpass", fs=RATE_HZ, output="sos")
    paths = sorted((shared / "corpora" / corpus).rglob(pattern))[::37]
    assert paths
    missed = []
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
        missed += [name for name, x in versions.items() if not phrases(x.astype(np.float32))]
    assert missed in ([], ["whispered"])  # A scream without its voice is a hiss.


def test_screams_are_speech(shared):
    screams = sorted((shared / "corpora" / "ravdess").rglob("03-01-05-02-*-06.flac"))
    assert len(screams) == 4
    assert all(phrases(load_audio(path)) for path in screams)


@pytest.mark.parametrize("seed", range(8))
def test_pauses_clicks_and_gain_leave_the_same_speech(shared, seed):
    random = np.random.default_rng(seed)
    clip = load_audio(random.choice(sorted((shared / "corpora" / "emodb").rglob("*.wav"))))
    quiet = (1e-4 * NOISE[: random.integers(RATE_HZ, 2 * RATE_HZ)]).astype(np.float32)
    click, cut = (
        np.float32(NOISE[:160] / 3),
        RATE_HZ // 2 + int(clip[RATE_HZ // 2 : RATE_HZ].argmax()),
    )
    expected = utterance_of(clip, TRIMMED)
    assert expected.var() * len(expected) > 0.98 * clip.var() * len(clip)
    np.testing.assert_allclose(100 * utterance_of(clip / 100, TRIMMED), expected, atol=1e-6)
    clicked = np.concatenate([click, quiet, clip, quiet, click])
    assert abs(len(utterance_of(clicked, TRIMMED)) - len(expected)) < RATE_HZ // 10
    paused = np.concatenate([clip[:cut], quiet, clip[cut:]])
    assert abs(len(utterance_of(paused, TRIMMED)) - len(expected)) < SMOOTHING


@pytest.mark.parametrize("name", ["03a01Fa", "03a01Nc", "13a01Lb", "13a01Wb"])
def test_a_knock_or_an_offset_just_beside_the_speech_is_left_out(shared, name):
    clip = load_audio(next((shared / "corpora" / "emodb").rglob(f"{name}.wav"))) / 10
    expected, gap = utterance_of(clip, TRIMMED), np.zeros(RATE_HZ // 8, "f")
    knock = np.float32(0.9 * np.sin(2 * np.pi * 200 * TIME) * np.exp(-TIME / 0.01))[:800]
    for parts in [knock, gap, clip, gap, knock], [gap, gap, clip + 0.02, gap, gap]:
        found = utterance_of(np.concatenate(parts), TRIMMED)
        assert found.std() == pytest.approx(expected.std(), rel=0.04)
        assert abs(len(found) - len(expected)) < RATE_HZ // 8


def test_a_much_quieter_speaker_is_heard(shared):
    loud, quiet = map(load_audio, sorted((shared / "corpora" / "emodb").rglob("*a01[WN]*"))[:2])
    samples = np.concatenate([loud, np.zeros(2 * RATE_HZ, "f"), quiet / 56])
    assert phrases(samples)[-1][0] > len(loud) + RATE_HZ


def spans_of(samples, block_s):
    size = int(block_s * RATE_HZ)
    found = passages(samples[i : i + size] for i in range(0, len(samples), size))
    return [(p.offset + a, p.offset + b) for p in found for a, b in p.phrases]


def test_each_phrase_is_found_once_wherever_the_blocks_end():
    samples, times = conversation(files()[:30])
    spans = spans_of(samples, 30)
    np.testing.assert_allclose(np.divide(spans, RATE_HZ), times, atol=0.3)
    assert spans == spans_of(samples, 0.7) == spans_of(samples, 1000)


@pytest.mark.parametrize("block_s", [0.7, 30])
def test_the_energy_detector_finds_each_utterance_once(block_s):
    samples, times = conversation(files()[:10])
    size = int(block_s * RATE_HZ)
    found = Cutter(ByEnergy()).cut(samples[i : i + size] for i in range(0, len(samples), size))
    np.testing.assert_allclose([span[:2] for span in found], times, atol=0.3)


def test_memory_does_not_grow_with_the_recording():
    block = conversation(files()[:4])[0]

    def peak(repeats):
        tracemalloc.start()
        count = sum(len(p.phrases) for p in passages(block.copy() for _ in range(repeats)))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == 4 * repeats
        return most

    assert peak(12) * 1.2 > peak(48)
