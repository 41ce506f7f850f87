"""What happens to every clip before any feature is taken, in training and in prediction alike."""

import functools

import numpy as np

from intona.config.schema import AudioConfig
from intona.runtime.arrays import RATE_HZ, Floats

LEVEL_RMS = 0.05
SPEECH_RANGE_DB = 35  # The ends of a clip are trimmed where they lie this far below its peak.
NOISY_RANGE_DB = 15  # Steady noise at an end is trimmed too, up to this far below the peak.
FLOOR_DB = 60  # Under the level, a fixed hiss fills digital silence and the holes that codecs cut.
_SMOOTHING = RATE_HZ // 40
_EDGE = RATE_HZ // 4


def speech_span(samples: Floats) -> slice:
    """From the first to the last stretch that is loud enough to be speech."""
    if len(samples) <= _SMOOTHING:
        return slice(0, len(samples))
    # The energy slides by one sample, so the cut does not depend on how much quiet came before.
    total = np.concatenate([[0], np.cumsum(np.square(samples, dtype=np.float64))])
    energy = total[_SMOOTHING:] - total[:-_SMOOTHING]
    peak = energy.max()

    def quiet_run(contour: Floats) -> int:
        edge = contour[:_EDGE]
        threshold = peak * 10 ** (-SPEECH_RANGE_DB / 10)
        if edge.max() < 4 * edge.min():
            threshold = np.clip(2.5 * edge.max(), threshold, peak * 10 ** (-NOISY_RANGE_DB / 10))
        return int(np.argmax(contour >= threshold))

    return slice(quiet_run(energy), len(samples) - quiet_run(energy[::-1]))


@functools.cache
def _hiss() -> Floats:
    return np.random.default_rng(0).standard_normal(4 * RATE_HZ + 1, np.float32)


def prepare(samples: Floats, settings: AudioConfig) -> Floats:
    """Remove the offset and the quiet at both ends, and bring the level to LEVEL_RMS."""
    samples = samples - np.float32(samples.mean(dtype=np.float64))
    if settings.trim_silence:
        samples = samples[speech_span(samples)]
    rms = float(np.sqrt(np.square(samples, dtype=np.float64).mean()))
    if settings.normalize_level and rms > 0:
        samples, rms = samples * np.float32(LEVEL_RMS / rms), LEVEL_RMS
    return samples + np.resize(_hiss(), len(samples)) * np.float32(rms * 10 ** (-FLOOR_DB / 20))
