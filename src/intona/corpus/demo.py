"""The synthetic corpus: tonal sentences spoken by the WORLD vocoder.

Emotion moves pitch, tempo, loudness contour and voice quality. Speakers differ in the same
properties, and each take strays from its emotion's centre, so the classes overlap.
"""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.audio.world import pyworld
from intona.config.schema import DemoConfig
from intona.corpus.manifest import SYNTHETIC_MARK
from intona.runtime.arrays import RATE_HZ, Floats
from intona.runtime.outputs import csv_text
from intona.runtime.storage import write_text

TABLE = "demo.csv"

_HOP_MS = 10.0
_BINS_HZ = np.linspace(0, RATE_HZ / 2, 513)
_SYLLABLES = 5
_SYLLABLE_FRAMES = 23
_PAUSE_FRAMES = 5
_FORMANTS_HZ = {
    "a": (750, 1250, 2600),
    "e": (480, 1900, 2600),
    "i": (300, 2250, 3000),
    "o": (480, 880, 2550),
    "u": (330, 800, 2350),
}
_NOISE_PEAK_HZ = {"s": 6000, "k": 2200, "t": 4000, "h": 1200}
# Semitones at the start, middle and end of a syllable: level, rising, dipping and falling.
_TONES = {"1": (2, 2, 2), "2": (-1, 0, 3), "3": (-1, -3, 0), "4": (3, 0, -3)}

# Each emotion's centre, in the order: pitch, pitch range, tempo, brightness, breath, tremor,
# final rise. The units are arbitrary; `_speak` gives them a size.
_EMOTIONS = {
    "anger": (0.7, 0.7, 0.5, 1.2, -0.8, 0.0, -0.8),
    "fear": (1.1, -0.5, 0.9, 0.0, 0.6, 1.2, 0.4),
    "happiness": (0.9, 1.1, 0.2, 0.5, 0.0, 0.0, 0.8),
    "neutral": (-0.3, -0.1, 0.0, -0.1, -0.3, -0.5, -0.1),
    "sadness": (-0.7, -0.9, -1.1, -1.0, 0.9, 0.3, -0.5),
}
_SPEAKER_SPREAD = 0.25
_TAKE_SPREAD = 0.45


@dataclass(frozen=True)
class _Voice:
    f0_hz: float
    formant_scale: float
    habits: Floats  # Added to every emotion's centre.


def _sentence(rng: np.random.Generator) -> list[str]:
    parts = (list(_NOISE_PEAK_HZ), list(_FORMANTS_HZ), list(_TONES))
    return ["".join(rng.choice(options) for options in parts) for _ in range(_SYLLABLES)]


def _resonance(centre_hz: float, width_hz: float) -> Floats:
    return 1 / (1 + ((_BINS_HZ - centre_hz) / width_hz) ** 2)


def _vowel_power(vowel: str, scale: float) -> Floats:
    peaks = zip((*_FORMANTS_HZ[vowel], 3600), (1, 0.4, 0.1, 0.03), (70, 90, 130, 180), strict=True)
    resonances = [gain * _resonance(hz * scale, width) for hz, gain, width in peaks]
    return np.asarray(np.sum(resonances, axis=0))


def _speak(syllables: list[str], voice: _Voice, style: Floats, rng: np.random.Generator) -> Floats:
    pitch, span, tempo, brightness, breath, tremor, rise = style
    stretch = -0.03 * tempo + rng.uniform(-0.1, 0.12)  # Length alone must not give emotion away.
    pause = np.full((_PAUSE_FRAMES, len(_BINS_HZ)), 1e-9)
    power, tones = [pause], [np.full(_PAUSE_FRAMES, np.nan)]
    for consonant, vowel, tone in map(tuple, syllables):
        frames = round(_SYLLABLE_FRAMES * np.exp(stretch + rng.normal(0, 0.08)))
        onset = frames // 5
        time = np.linspace(0, 1, frames - onset)
        swell = (0.05 + np.sin(np.pi * time ** np.exp(-0.35 * brightness))) * rng.uniform(0.6, 1)
        power.append(np.tile(0.004 * _resonance(_NOISE_PEAK_HZ[consonant], 900), (onset, 1)))
        power.append(np.outer(swell**2, _vowel_power(vowel, voice.formant_scale)))
        tones += [np.full(onset, np.nan), np.interp(time, (0, 0.5, 1), _TONES[tone])]
    semitones = np.concatenate([*tones, tones[0]])  # NaN where unvoiced.
    time_s = np.arange(len(semitones)) * _HOP_MS / 1000
    shake = np.sin(2 * np.pi * 11 * time_s + rng.uniform(0, 2 * np.pi))
    semitones = (
        3 * pitch
        + semitones * np.exp(0.5 * span)
        + (3 * rise - 1) * (time_s / time_s[-1] - 0.5)
        + 0.3 * np.exp(tremor) * shake
    )
    f0_hz = np.nan_to_num(np.clip(voice.f0_hz * 2 ** (semitones / 12), 65, 650))
    spectrum = np.concatenate([*power, pause]) * (1 + _BINS_HZ / 500) ** (brightness - 0.5)
    noise_share = np.clip(np.exp(0.9 * breath) * (0.05 + 0.5 * _BINS_HZ / _BINS_HZ[-1]), 0, 0.99)
    aperiodicity = np.where(f0_hz[:, None] > 0, noise_share, 1.0)
    samples = pyworld().synthesize(f0_hz, spectrum, aperiodicity, RATE_HZ, _HOP_MS)
    samples *= rng.uniform(0.3, 0.8) / np.abs(samples).max()
    return np.asarray(samples + rng.normal(0, 3e-4, len(samples)))


def generate(folder: Path, settings: DemoConfig) -> None:
    """Write the clips, and the table `TABLE` that lists them, into `folder`."""
    import soundfile

    words = np.random.default_rng([settings.seed, 0])
    sentences = [_sentence(words) for _ in range(settings.sentences)]
    rows = [("path", "emotion", "speaker", "text", "gender")]
    for number in range(1, settings.speakers + 1):
        rng = np.random.default_rng([settings.seed, number])
        speaker = f"s{number:02}"
        gender, f0_hz, scale = ("female", 205, 1.13) if number % 2 else ("male", 120, 1.0)
        voice = _Voice(
            f0_hz * np.exp(rng.normal(0, 0.07)),
            scale * np.exp(rng.normal(0, 0.03)),
            rng.normal(0, _SPEAKER_SPREAD, len(_EMOTIONS["neutral"])),
        )
        (folder / speaker).mkdir(parents=True)
        for index, syllables in enumerate(sentences, 1):
            for emotion, centre in _EMOTIONS.items():
                style = rng.normal(centre + voice.habits, _TAKE_SPREAD)
                path = f"{speaker}/{speaker}_{emotion}_{index:02}.wav"
                wav = io.BytesIO()  # libsndfile would report a full disk as "System error".
                soundfile.write(wav, _speak(syllables, voice, style, rng), RATE_HZ, format="WAV")
                (folder / path).write_bytes(wav.getvalue())
                rows.append((path, emotion, speaker, " ".join(syllables), gender))
    write_text(folder / TABLE, csv_text(rows))
    write_text(folder / SYNTHETIC_MARK, "This speech is synthetic. No person spoke it.\n")
