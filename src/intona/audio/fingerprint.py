"""A clip's fingerprint: bits that survive a change of gain, rate or codec, and trimming.

Each bit says whether a random mix of the autocorrelation at lags of 35 to 100 ms rises over the
next tenth of a second. Such long lags depend on the exact timing of every pitch period, which a
codec keeps and a speaker who says the sentence again does not.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from intona.runtime.arrays import RATE_HZ, Floats

Fingerprint = NDArray[np.uint64]  # 64 bits every 24 ms, and 0 where the clip is quiet.

BITS = 64
_STEP = 4  # The band lies under 2 kHz, so a quarter of the rate is enough.
_WINDOW, _HOP = 1024, 96  # At that rate.
_RISE_FRAMES = 4
_BAND_HZ = (200, 1800)  # A telephone keeps most of it.
_LAGS_S = (0.035, 0.1)
_LOUD_RANGE_DB = 33  # Further under the peak, a codec or another noise floor changes the bits.
_LEAST_COHERENCE = 0.75


@functools.cache
def _analysis() -> tuple[Floats, slice, Floats]:
    """The window, the band's bins, and a matrix from their power to the mixes and the level."""
    rate_hz = RATE_HZ // _STEP
    low, high = _BAND_HZ
    band = slice(low * _WINDOW // rate_hz, high * _WINDOW // rate_hz)
    hz = np.fft.rfftfreq(_WINDOW, 1 / rate_hz)[band]
    lags_s = np.arange(*_LAGS_S, 1 / rate_hz)
    weights = np.random.default_rng(0).standard_normal((len(lags_s), BITS))
    mixes = np.cos(2 * np.pi * np.outer(hz, lags_s)) @ weights
    # Soft edges, and a tilt that keeps the lowest harmonic from deciding every bit.
    gain = np.clip(np.minimum(hz - low, high - hz) / 100, 0, 1) * np.sqrt(hz / low)
    matrix = np.column_stack([mixes, np.ones(len(hz))]) * gain[:, None]
    return np.hanning(_WINDOW).astype(np.float32), band, matrix.astype(np.float32)


def fingerprint(samples: Floats) -> Fingerprint:
    from scipy.fft import rfft

    window, band, matrix = _analysis()
    steps = samples[: len(samples) // _STEP * _STEP].reshape(-1, _STEP)
    ramp = np.arange(_STEP, dtype=np.float32)
    signal = np.zeros(max(len(steps) + _WINDOW // 2, _WINDOW + _RISE_FRAMES * _HOP), np.float32)
    inside = signal[_WINDOW // 4 :][: max(0, len(steps) - 1)]
    np.add(steps[:-1] @ (ramp + 1), steps[1:] @ ramp[::-1].copy(), out=inside)  # A low-pass filter.
    power = np.abs(rfft(sliding_window_view(signal, _WINDOW)[::_HOP] * window)[:, band])
    power *= power
    mixes = power @ matrix
    before, after = mixes[:-_RISE_FRAMES], mixes[_RISE_FRAMES:]
    words = np.packbits(after[:, :BITS] > before[:, :BITS]).view(np.uint64)
    level = np.maximum(after[:, BITS], before[:, BITS])
    words[level < level.max() * 10 ** (-_LOUD_RANGE_DB / 10)] = 0
    return words


def _envelope(samples: Floats) -> Floats:
    from scipy.ndimage import uniform_filter1d

    power = uniform_filter1d(np.square(samples), _HOP * _STEP)
    return np.asarray(np.maximum(power, power.max() * 10 ** (-_LOUD_RANGE_DB / 10) + 1e-20))


def same_waveform(one: Floats, other: Floats, shift_frames: int) -> bool:
    """Whether two clips agree in the band, where `other` starts about this many frames later.

    This settles what a fingerprint of a single word is too short to tell.
    """
    from scipy.fft import ifft, next_fast_len, rfft

    shift = shift_frames * _HOP * _STEP
    one, other = one[max(0, shift) :], other[max(0, -shift) :]
    count = min(len(one), len(other))
    size = next_fast_len(count + 1, real=True)
    band = slice(*(hz * size // RATE_HZ for hz in _BAND_HZ))
    # Compressed, so that a loud beep which both clips have does not outweigh their speech.
    one, other = (x[:count] / np.sqrt(_envelope(x[:count])) for x in (one, other))
    cross = rfft(one, size)[band] * rfft(other, size)[band].conj()
    # The root evens out the spectrum, so that one strong harmonic cannot agree by chance.
    cross /= np.sqrt(np.abs(cross)) + 1e-20
    return bool(
        np.abs(ifft(cross, size, norm="forward")).max() > _LEAST_COHERENCE * np.abs(cross).sum()
    )
