"""What happens to every clip before any feature is taken, in training and in prediction alike."""

import functools

import numpy as np

from intona.config.schema import AudioConfig
from intona.runtime.arrays import RATE_HZ, Floats

LEVEL_RMS = 0.05
SPEECH_RANGE_DB = 35  # The ends of a clip are trimmed where they lie this far below its peak.
NOISY_RANGE_DB = 15  # Steady noise at an end is trimmed too, up to this far below the peak.
FLOOR_DB = 60  # Under the level, a fixed hiss fills digital silence and the holes that codecs cut.
SMOOTHING = RATE_HZ // 40
EDGE = RATE_HZ // 4
STEADY, ABOVE_NOISE = 4, 2.5  # Ratios of energy: within steady noise, and of speech to it.


def sliding_energy(samples: Floats) -> Floats:
    """It slides by one sample, so a cut does not depend on how much quiet came before."""
    total = np.concatenate([[0], np.cumsum(np.square(samples, dtype=np.float64))])
    return total[SMOOTHING:] - total[:-SMOOTHING] if len(samples) > SMOOTHING else total[-1:]


def loud_span(energy: Floats, peak: float | np.floating) -> slice:
    """From the first to the last point that is loud enough to be speech."""

    def quiet_run(contour: Floats) -> int:
        edge = contour[:EDGE]
        threshold = peak * 10 ** (-SPEECH_RANGE_DB / 10)
        if edge.max() < STEADY * edge.min():
            most = peak * 10 ** (-NOISY_RANGE_DB / 10)
            threshold = np.clip(ABOVE_NOISE * edge.max(), threshold, most)
        return int(np.argmax(contour >= threshold))

    return slice(quiet_run(energy), len(energy) - quiet_run(energy[::-1]))


@functools.cache
def hiss() -> Floats:
    return np.random.default_rng(0).standard_normal(4 * RATE_HZ + 1, np.float32)


def prepare(samples: Floats, settings: AudioConfig) -> Floats:
    """Remove the offset and the quiet at both ends, and bring the level to LEVEL_RMS."""
    samples = samples - np.float32(samples.mean(dtype=np.float64))
    if settings.trim_silence:
        span = loud_span(energy := sliding_energy(samples), energy.max())
        samples = samples[span.start : span.stop + SMOOTHING - 1]
    rms = float(np.sqrt(np.square(samples, dtype=np.float64).mean()))
    if settings.normalize_level and rms > 0:
        samples, rms = samples * np.float32(LEVEL_RMS / rms), LEVEL_RMS
    return samples + np.resize(hiss(), len(samples)) * np.float32(rms * 10 ** (-FLOOR_DB / 20))
