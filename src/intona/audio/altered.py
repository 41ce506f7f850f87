"""Altered copies of a clip, for the training side: added noise, another channel, another speed."""

from collections.abc import Callable

import numpy as np

from intona.runtime.arrays import RATE_HZ, Floats


def _frequencies_hz(count: int) -> tuple[int, Floats]:
    """A quick FFT size with room for a filter's ringing, and its bins' frequencies."""
    from scipy.fft import next_fast_len

    size = next_fast_len(count + 512, real=True)
    return size, np.maximum(np.fft.rfftfreq(size, 1 / RATE_HZ), 20).astype(np.float32)


def _noise(samples: Floats, rng: np.random.Generator) -> Floats:
    """Between white and pink, at 15 to 30 dB under the clip."""
    from scipy.fft import irfft

    size, hz = _frequencies_hz(len(samples))
    snr_db, slope = rng.uniform(15, 30), rng.uniform(0, 0.5)
    spectrum = rng.standard_normal(2 * len(hz), np.float32).view(np.complex64) * hz**-slope
    noise = irfft(spectrum, size)[: len(samples)]
    gain = np.sqrt(np.mean(samples**2) / np.mean(noise**2)) * 10 ** (-snr_db / 20)
    noisy: Floats = samples + np.float32(gain) * noise
    return noisy


def _channel(samples: Floats, rng: np.random.Generator) -> Floats:
    """A narrow line, like a telephone's: soft edges, a slight tilt, and nothing above 4 kHz."""
    from scipy.fft import irfft, rfft

    size, hz = _frequencies_hz(len(samples))
    low_hz, high_hz, wall_hz = rng.uniform([150, 3200, 3650], [400, 4000, 4000])
    low_order, high_order = rng.uniform(2, 6, 2)
    gain = (
        (1 + (low_hz / hz) ** (2 * low_order)) * (1 + (hz / high_hz) ** (2 * high_order))
    ) ** -0.5
    gain *= (hz / 1000) ** rng.uniform(-0.2, 0.2) * np.clip((wall_hz - hz) / 200 + 0.5, 0, 1)
    filtered: Floats = irfft(rfft(samples, size) * gain.astype(np.float32), size)[: len(samples)]
    return filtered


def _speed(samples: Floats, rng: np.random.Generator) -> Floats:
    """5 to 12% faster or slower. Pitch and formants move too, as in another speaker."""
    import soxr

    factor = (1 + rng.uniform(0.05, 0.12)) ** rng.choice([-1, 1])
    return np.asarray(soxr.resample(samples, round(RATE_HZ * factor, -2), RATE_HZ))


COPIES: dict[str, Callable[[Floats, np.random.Generator], Floats]] = {
    "noise": _noise,
    "channel": _channel,
    "speed": _speed,
}


def altered(samples: Floats, copy: str, audio_digest: str) -> Floats:
    """The named copy. Its random choices follow from the audio, so it can be cached."""
    rng = np.random.default_rng(list(f"{copy}{audio_digest}".encode()))
    return COPIES[copy](samples, rng).astype(np.float32)
