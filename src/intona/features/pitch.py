"""F0 and the strength of voicing on the frame grid."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intona.audio.world import pyworld
from intona.features.grid import FrameSettings, Grid
from intona.runtime.arrays import RATE_HZ, Floats

_STEP = 4  # Periodicity lies under 2 kHz, so both measures work at a quarter of the rate.
_LOW_RATE_HZ = RATE_HZ // _STEP
_VOICING_WINDOW = 160  # 40 ms
_VOICING_FFT = 320


def decimated(samples: Floats) -> Floats:
    import soxr

    padded = np.concatenate([samples, np.zeros(8 * _STEP, samples.dtype)])
    return np.asarray(soxr.resample(padded, RATE_HZ, _LOW_RATE_HZ, "MQ"))


def _from(low: Floats, start: int, count: int) -> Floats:
    """`count` samples from `start`, with zeros outside the signal."""
    part = np.zeros(count, low.dtype)
    inside = low[max(start, 0) : start + count]
    part[max(-start, 0) :][: len(inside)] = inside
    return part


@functools.lru_cache(maxsize=4)  # Several sets need the F0 of a clip and of its three copies.
def _dio(signal: bytes, settings: FrameSettings) -> Floats:
    contour, _ = pyworld().dio(
        np.frombuffer(signal, np.float32).astype(np.float64),
        _LOW_RATE_HZ,
        f0_floor=settings.f0_floor_hz,
        f0_ceil=settings.f0_ceiling_hz,
        frame_period=settings.hop_ms,
        allowed_range=0.15,  # Emotional speech moves faster than the default of 0.1 lets it.
    )
    return np.asarray(contour)


def f0_hz(
    samples: Floats, grid: Grid, settings: FrameSettings, low: Floats | None = None
) -> Floats:
    """WORLD's DIO at each frame's centre; 0 where unvoiced. `low` is `decimated(samples)`."""
    low = decimated(samples) if low is None else low
    # DIO's frames stand at multiples of the hop: shift the signal so that they meet our centres.
    hop, centre = grid.hop // _STEP, grid.window // 2 // _STEP
    lead = -(-centre // hop)
    signal = _from(low, centre - lead * hop, (lead + grid.count + 2) * hop).astype(np.float32)
    return _dio(signal.tobytes(), settings)[lead : lead + grid.count].astype(np.float32)


@functools.cache
def _correlation_basis(f0_floor_hz: float, f0_ceiling_hz: float) -> Floats:
    """Takes a power spectrum to its autocorrelation at lag 0 and at every half-sample period."""
    periods = np.arange(_LOW_RATE_HZ / f0_ceiling_hz, _LOW_RATE_HZ / f0_floor_hz, 0.5)
    bins = np.arange(_VOICING_FFT // 2 + 1)
    basis = np.cos(2 * np.pi * np.outer(bins, [0, *periods]) / _VOICING_FFT)
    basis[[0, -1]] /= 2
    window = np.abs(np.fft.rfft(np.hamming(_VOICING_WINDOW), _VOICING_FFT)) ** 2 @ basis
    # The window's own decay is divided out, but not so far that noise passes for a long period.
    return np.asarray(basis / np.maximum(window / window[0], 0.5), np.float32)


def voicing(low: Floats, grid: Grid, settings: FrameSettings) -> Floats:
    """The highest normalised autocorrelation within the F0 range, from 0 to 1."""
    from scipy.fft import rfft

    hop, start = grid.hop // _STEP, grid.window // 2 // _STEP - _VOICING_WINDOW // 2
    signal = _from(low, start, (grid.count - 1) * hop + _VOICING_WINDOW)
    frames = sliding_window_view(signal, _VOICING_WINDOW)[::hop]
    frames = frames - frames.mean(1, keepdims=True)
    power = np.abs(rfft(frames * np.hamming(_VOICING_WINDOW).astype(np.float32), _VOICING_FFT)) ** 2
    correlation = power @ _correlation_basis(settings.f0_floor_hz, settings.f0_ceiling_hz)
    strength: Floats = correlation[:, 1:].max(1) / np.maximum(correlation[:, 0], 1e-20)
    return np.clip(strength, 0, 1)


def bridged(contour_hz: Floats, fallback_hz: float) -> Floats:
    """The contour with straight lines across its unvoiced gaps."""
    voiced = np.flatnonzero(contour_hz)
    if not len(voiced):
        return np.full_like(contour_hz, fallback_hz)
    return np.interp(np.arange(len(contour_hz)), voiced, contour_hz[voiced]).astype(np.float32)
