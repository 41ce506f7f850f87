"""F0 and the strength of voicing on the frame grid.

The default tracker reads F0 from the autocorrelation, where the harmonics show the period even if a
telephone has removed the fundamental. WORLD's DIO needs the fundamental itself.
"""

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
_VOICED, _CLEAR = 0.45, 0.6  # Of the normalised autocorrelation.
# Levels are under the loudest frame. A voice rings on after the vocal folds have stopped, so a
# quiet frame must be more periodic to count as voiced.
_LOUD_DB, _AUDIBLE_DB, _VOICED_PER_DB = 10, 35, 0.01
# Every multiple of a period is a period too, so each octave down costs a little. An octave away
# from the neighbouring frames costs more.
_OCTAVE_COST, _JUMP_COST = 0.06, 0.25
_NEIGHBOURS_MS = 120
_MOST_STEP = 0.15  # Of log F0 in 10 ms. Emotional speech moves faster than DIO's default of 0.1.


def _decimated(samples: Floats) -> Floats:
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
        allowed_range=_MOST_STEP,
    )
    return np.asarray(contour)


def _by_dio(low: Floats, grid: Grid, settings: FrameSettings) -> Floats:
    # DIO's frames stand at multiples of the hop: shift the signal so that they meet our centres.
    hop, centre = grid.hop // _STEP, grid.window // 2 // _STEP
    lead = -(-centre // hop)
    signal = _from(low, centre - lead * hop, (lead + grid.count + 2) * hop).astype(np.float32)
    return _dio(signal.tobytes(), settings)[lead : lead + grid.count].astype(np.float32)


def _periods(f0_floor_hz: float, f0_ceiling_hz: float) -> Floats:
    return np.arange(_LOW_RATE_HZ / f0_ceiling_hz, _LOW_RATE_HZ / f0_floor_hz, 0.5)


@functools.cache
def _correlation_basis(f0_floor_hz: float, f0_ceiling_hz: float) -> Floats:
    """Takes a power spectrum to its autocorrelation at lag 0 and at every half-sample period."""
    periods = _periods(f0_floor_hz, f0_ceiling_hz)
    bins = np.arange(_VOICING_FFT // 2 + 1)
    basis = np.cos(2 * np.pi * np.outer(bins, [0, *periods]) / _VOICING_FFT)
    basis[[0, -1]] /= 2
    window = np.abs(np.fft.rfft(np.hamming(_VOICING_WINDOW), _VOICING_FFT)) ** 2 @ basis
    # The window's own decay is divided out, but not so far that noise passes for a long period.
    return np.asarray(basis / np.maximum(window / window[0], 0.5), np.float32)


def _correlation(low: Floats, grid: Grid, settings: FrameSettings) -> Floats:
    """[frames, 1 + periods]"""
    from scipy.fft import rfft

    hop, start = grid.hop // _STEP, grid.window // 2 // _STEP - _VOICING_WINDOW // 2
    signal = _from(low, start, (grid.count - 1) * hop + _VOICING_WINDOW)
    frames = sliding_window_view(signal, _VOICING_WINDOW)[::hop]
    frames = frames - frames.mean(1, keepdims=True)
    power = np.abs(rfft(frames * np.hamming(_VOICING_WINDOW).astype(np.float32), _VOICING_FFT)) ** 2
    return np.asarray(power @ _correlation_basis(settings.f0_floor_hz, settings.f0_ceiling_hz))


def _running_median(values: Floats, reach: int) -> Floats:
    """Over the values within reach that are not NaN, or over all where fewer than three are."""
    padded = np.pad(values, reach, constant_values=np.nan)
    ordered = np.sort(sliding_window_view(padded, 2 * reach + 1))
    counts = np.isfinite(ordered).sum(1)
    return np.where(counts > 2, ordered[np.arange(len(values)), counts // 2], np.nanmedian(values))


def _by_correlation(normalised: Floats, power: Floats, settings: FrameSettings) -> Floats:
    periods = _periods(settings.f0_floor_hz, settings.f0_ceiling_hz)[1:-1]
    before, height, after = normalised[:, :-2], normalised[:, 1:-1], normalised[:, 2:]
    octaves, frames = np.log2(periods, dtype=np.float32), np.arange(len(power))
    peaks = np.where((height > before) & (height >= after), np.minimum(height, 1), -1)
    under_db = -10 * np.log10(np.maximum(power / power.max(initial=1e-20), 1e-9))
    merit, audible = peaks - _OCTAVE_COST * octaves, under_db < _AUDIBLE_DB
    best = merit.argmax(1)
    if (clear := audible & (peaks[frames, best] > _CLEAR)).any():
        reach = max(1, _NEIGHBOURS_MS // settings.hop_ms)
        usual = _running_median(np.where(clear, octaves[best], np.nan), reach)
        best = (merit - _JUMP_COST * np.abs(octaves - usual[:, None])).argmax(1)
    # The top of a parabola through the peak and its neighbours, which are half a sample away.
    before, height, after = before[frames, best], height[frames, best], after[frames, best]
    shift = (before - after) / np.minimum(before - 2 * height + after, -1e-9) / 4
    contour_hz = _LOW_RATE_HZ / (periods[best] + shift.clip(-0.25, 0.25))
    least = _VOICED + _VOICED_PER_DB * np.maximum(under_db - _LOUD_DB, 0)
    voiced = audible & (peaks[frames, best] > least)
    # A voiced frame lies in a smooth run of at least three.
    smooth = np.abs(np.diff(np.log(contour_hz))) < _MOST_STEP * max(1, settings.hop_ms / 10)
    steps = np.pad(smooth & voiced[1:] & voiced[:-1], 2)
    runs = steps[1:] & steps[:-1]
    return np.asarray(contour_hz * (runs[2:] | runs[1:-1] | runs[:-2]), np.float32)


def track(samples: Floats, grid: Grid, settings: FrameSettings) -> tuple[Floats, Floats]:
    """At each frame's centre: F0, which is 0 where unvoiced, and the voicing from 0 to 1."""
    low = _decimated(samples)
    correlation = _correlation(low, grid, settings)
    normalised = correlation[:, 1:] / np.maximum(correlation[:, :1], 1e-20)
    voicing = np.clip(normalised.max(1), 0, 1)
    if settings.f0_tracker == "dio":
        return _by_dio(low, grid, settings), voicing
    return _by_correlation(normalised, correlation[:, 0], settings), voicing


def bridged(contour_hz: Floats, fallback_hz: float) -> Floats:
    """The contour with straight lines across its unvoiced gaps."""
    voiced = np.flatnonzero(contour_hz)
    if not len(voiced):
        return np.full_like(contour_hz, fallback_hz)
    return np.interp(np.arange(len(contour_hz)), voiced, contour_hz[voiced]).astype(np.float32)
