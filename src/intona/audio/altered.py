"""Altered copies of a clip, for the training side: noise, a channel, a speed, or a busy room."""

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


def _coloured(count: int, spread_db: float, rng: np.random.Generator) -> Floats:
    """Noise with a random level in each octave, and a power of 1."""
    from scipy.fft import irfft

    size, hz = _frequencies_hz(count)
    levels_db = np.interp(np.log2(hz / 62.5), np.arange(8), rng.normal(0, spread_db, 8).cumsum())
    spectrum = rng.standard_normal(2 * len(hz), np.float32).view(np.complex64)
    noise: Floats = irfft(spectrum * 10 ** (levels_db / 20).astype(np.float32), size)[:count]
    noise /= noise.std()
    return noise


def _echoing(samples: Floats, rng: np.random.Generator) -> Floats:
    """The direct sound, and a tail that fades by 60 dB in 0.3 to 3 s, sooner in the treble."""
    from scipy.fft import irfft, rfft

    fading_s, tail_db = np.exp(rng.uniform(np.log(0.3), np.log(3))), rng.uniform(-3, 15)
    time_s = np.arange(round(0.7 * fading_s * RATE_HZ), dtype=np.float32) / RATE_HZ
    size, hz = _frequencies_hz(len(samples) + len(time_s))
    noise, treble = _coloured(len(time_s), 3, rng), hz**2 / (hz**2 + 2500**2)
    decay = time_s * np.float32(np.log(1e-3) / fading_s)
    slow, fast = rfft(noise * np.exp([decay, decay / 0.6]), size)
    spectrum = rfft(samples, size)
    tail = spectrum * (slow + treble * (fast - slow))
    tail *= 10 ** (tail_db / 20) * np.sqrt(
        np.sum(np.abs(spectrum) ** 2) / np.sum(np.abs(tail) ** 2)
    )
    heard: Floats = irfft(spectrum + tail, size)[: len(samples) + RATE_HZ // 3]
    return heard


def _with_sounds(samples: Floats, rng: np.random.Generator) -> Floats:
    """A rumble, a hiss or a whine that comes and goes, at 5 to 20 dB under the clip."""

    def wandering(rate_hz: float) -> Floats:
        steps = np.arange(len(samples)) * rate_hz / RATE_HZ
        points = int(steps[-1]) + 2
        return np.interp(steps, np.arange(points), rng.standard_normal(points))

    sound = _coloured(len(samples), 6, rng)
    if rng.random() < 0.4:
        pitch_hz = 100 * 2 ** (rng.uniform(0, 3) + rng.uniform(0, 0.3) * wandering(4))
        phase = (np.cumsum(pitch_hz) / RATE_HZ % 1 * 2 * np.pi).astype(np.float32)
        count = min(16, int(RATE_HZ / 2 / pitch_hz.max()))
        tone = sum(rng.random() ** 2 * np.sin(k * phase) for k in range(1, count + 1))
        sound = tone + rng.uniform(0, 0.5) * sound
    sound = sound * np.exp(rng.uniform(0, 2) * wandering(2 ** rng.uniform(0, 5)))
    gain = samples.std() / (sound.std() + 1e-12) * 10 ** (-rng.uniform(5, 20) / 20)
    return np.asarray(samples + gain * sound)


def _room(samples: Floats, rng: np.random.Generator) -> Floats:
    """With an echo, with other sounds, or with both."""
    draw = rng.random()
    samples = _echoing(samples, rng) if draw < 0.7 else samples
    return _with_sounds(samples, rng) if draw > 0.5 else samples


COPIES: dict[str, Callable[[Floats, np.random.Generator], Floats]] = {
    "noise": _noise,
    "channel": _channel,
    "speed": _speed,
    "room": _room,
}


def altered(samples: Floats, copy: str, audio_digest: str) -> Floats:
    """The named copy. Its random choices follow from the audio, so it can be cached."""
    rng = np.random.default_rng(list(f"{copy}{audio_digest}".encode()))
    return COPIES[copy](samples, rng).astype(np.float32)
