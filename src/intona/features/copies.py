"""Altered copies of a clip, for the training side: added noise, another channel, another speed."""

from collections.abc import Callable

import numpy as np

from intona.arrays import RATE_HZ, Floats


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
    """A band-limited line, a telephone's two times in three, with a gentle tilt."""
    from scipy.fft import irfft, rfft

    size, hz = _frequencies_hz(len(samples))
    narrow = rng.random() < 2 / 3
    low_hz = rng.uniform(150, 400) if narrow else rng.uniform(40, 200)
    high_hz = rng.uniform(3200, 3900) if narrow else rng.uniform(4500, 8000)
    gain = (1 + (low_hz / hz) ** 8) ** -0.5 * (1 + (hz / high_hz) ** 32) ** -0.5
    gain *= (hz / 1000) ** rng.uniform(-0.2, 0.2)
    filtered: Floats = irfft(rfft(samples, size) * gain, size)[: len(samples)]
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
