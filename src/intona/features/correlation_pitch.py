"""F0 by forward cross-correlation (Boersma 1993), with the values of Praat's `To Pitch (cc)`.

Praat sums each lag of each frame in turn, and searches for each peak's top by trial. Here the
correlations come from FFTs, and the tops from polynomials, for many frames at once.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import chebyshev, polynomial

from intona.runtime.arrays import RATE_HZ, Floats, Ints

# Praat's standard settings. The last two costs are for frames 10 ms apart.
_CANDIDATES = 15
_SILENCE, _VOICING = 0.03, 0.45
_OCTAVE_COST, _JUMP_COST, _SWITCH_COST = 0.01, 0.35, 0.14
LEAST_PEAK = _VOICING / 2

_SAMPLE_S = 1 / RATE_HZ
_SINC_DEPTH = 70  # Lags on each side. Near the Nyquist frequency, all are used.
_DEGREE = 7  # Of the polynomial that stands for the interpolated curve between two lags.
_FIRST_TRY = 5**0.5 - 2  # From a peak's lag to the golden sections of the two lags around it.
_NEWTON_STEPS = 4
_FLAT = 1e-12  # Digital silence has one correlation at every lag, and rounding must not make peaks.
_BLOCK = 128  # Frames, so that memory does not grow with the clip.


@dataclass(frozen=True, eq=False)
class Pitch:
    first_s: float  # The centre of the first frame.
    f0_hz: Floats  # NaN where the frame is unvoiced.
    peaks: Floats  # The highest correlation at any F0, or 0 if none is above LEAST_PEAK.


def _sample_before(times_s: Floats) -> Ints:
    """In Praat's order of operations, since a time often falls on a sample."""
    return np.asarray(np.floor((times_s - 0.5 / RATE_HZ) / _SAMPLE_S + 1) - 1, np.intp)


def _correlations(spans: Floats) -> Floats:
    """[frames, lags]: the first half of each span against itself moved by 0 to a whole half."""
    from scipy.fft import irfft, next_fast_len, rfft

    window, size = spans.shape[1] // 2, next_fast_len(spans.shape[1], real=True)
    products = irfft(rfft(spans, size) * rfft(spans[:, :window], size).conj(), size)
    energies = np.cumsum(spans**2, 1)
    least = 1e-12 * energies[:, -1:]  # Below it, the FFT's rounding would pass for correlation.
    energies[:, window:] -= energies[:, :window]
    floored: Floats = energies[:, window - 1 :].clip(least)
    scales = np.sqrt(floored)
    both = scales * scales[:, :1]
    divisors = np.maximum(both, 1e-300)
    correlations: Floats = products[:, : window + 1] / divisors
    correlations[:, 0] = 1
    return correlations


def _kernel(fractions: Floats, depth: int) -> Floats:
    """[2 depth, fractions]: the weights of the values around an interval, for places within it."""
    signed = fractions - np.arange(1 - depth, depth + 1)[:, None]
    gaps: Floats = np.abs(signed)
    if depth == 1:
        return 1 - gaps
    if depth == 2:  # Catmull-Rom.
        near, far = np.polyval([1.5, -2.5, 0, 1], gaps), np.polyval([-0.5, 2.5, -4, 2], gaps)
        return np.asarray(np.where(gaps < 1, near, far))
    reach = np.where(signed > 0, gaps[0], gaps[-1]) + 1
    return np.asarray(np.sinc(gaps) * (1 + np.cos(np.pi * gaps / reach)) / 2)


@functools.cache
def _interpolator(window: int) -> Floats:
    """[lags, intervals x powers]: from correlations to a polynomial between each lag and the next.

    The correlation is taken as even, and the kernel is shortened where the lags end.
    """
    fractions = (chebyshev.chebpts2(_DEGREE + 1) + 1) / 2
    fitted = np.linalg.inv(polynomial.polyvander(fractions, _DEGREE)).T
    matrix = np.zeros((window + 1, window, _DEGREE + 1))
    for lag in range(window):
        depth = window - lag if lag <= 2 else min(_SINC_DEPTH, window - lag)
        around = np.abs(np.arange(lag + 1 - depth, lag + depth + 1))
        np.add.at(matrix[:, lag], around, _kernel(fractions, depth) @ fitted)
    return matrix.reshape(window + 1, -1)


def _peaks(correlations: Floats) -> tuple[Ints, Floats, Floats]:
    """The frame, frequency and height of each local maximum, refined between the lags."""
    count, window = len(correlations), correlations.shape[1] - 1
    before, at, after = (correlations[:, k : window - 2 + k] for k in (1, 2, 3))
    frames, lags = np.nonzero((at > LEAST_PEAK) & (at > before + _FLAT) & (at >= after - _FLAT))
    sides = lags + np.array([[1], [2]])  # The intervals that end and start at the peak's lag.
    curves = (correlations @ _interpolator(window)).reshape(count, window, -1)[frames, sides]
    curves = np.ascontiguousarray(np.moveaxis(curves, -1, 0))
    slopes, bends = polynomial.polyder(curves), polynomial.polyder(curves, 2)
    places = np.broadcast_to([[1 - _FIRST_TRY], [_FIRST_TRY]], sides.shape)
    tried = polynomial.polyval(places, curves, tensor=False)
    for _ in range(_NEWTON_STEPS):
        slope, bend = (polynomial.polyval(places, each, tensor=False) for each in (slopes, bends))
        places = np.clip(places - slope / np.minimum(bend, -1e-12), 0, 1)
    heights = polynomial.polyval(places, curves, tensor=False)
    # Where each side has a top of its own, Praat's search follows the better of its first tries.
    side = np.where((places % 1 > 0).all(0), tried, heights).argmax(0)
    tops, height = np.choose(side, sides + places), np.choose(side, heights)
    return frames, RATE_HZ / tops, np.minimum(height, 1 / np.maximum(height, 1))


def _candidates(correlations: Floats, most: int) -> tuple[Floats, Floats]:
    """[frames, most] frequencies and heights of the best peaks. The first column, and any other
    without a peak, has an infinite frequency.
    """
    frames, hz, heights = _peaks(correlations)
    order = np.argsort(4 * frames - heights - _OCTAVE_COST * np.log2(hz))
    ranks = 1 + np.arange(len(frames)) - np.searchsorted(frames, frames)
    kept, shape = ranks < most, (len(correlations), most)
    all_hz, all_heights = np.full(shape, np.inf), np.zeros(shape)
    places, chosen = (frames[kept], ranks[kept]), order[kept]
    all_hz[places], all_heights[places] = hz[chosen], heights[chosen]
    return all_hz, all_heights


def _best_path(octaves: Floats, gains: Floats, hop_s: float) -> Ints:
    """Each frame's candidate, by Viterbi's method. An unvoiced one has NaN for its octave."""
    unvoiced, states = np.isnan(octaves), np.arange(gains.shape[1])
    sources, totals = np.zeros(gains.shape, np.intp), gains[0]
    for start in range(1, len(gains), _BLOCK):
        now = np.arange(start, min(start + _BLOCK, len(gains)))
        jumps = _JUMP_COST * np.abs(octaves[now, :, None] - octaves[now - 1, None])
        switches = _SWITCH_COST * (unvoiced[now, :, None] != unvoiced[now - 1, None])
        steps = gains[now, :, None] - np.fmax(jumps, switches) * (0.01 / hop_s)
        for step, source in zip(steps, sources[start:], strict=False):
            step += totals
            totals = step[states, step.argmax(1, out=source)]
    path = np.full(len(gains), totals.argmax())
    for frame in range(len(gains) - 1, 0, -1):
        path[frame - 1] = sources[frame, path[frame]]
    return path


def pitch_of(samples: Floats, hop_s: float, floor_hz: float, ceiling_hz: float) -> Pitch:
    """`samples` are float64, and at least two periods of `floor_hz` long."""
    duration_s, period_s = _SAMPLE_S * len(samples), 1 / floor_hz
    count = int((duration_s - 2 * period_s) / hop_s) + 1
    first_s = 0.5 * duration_s - 0.5 * (count * hop_s) + 0.5 * hop_s
    times_s = first_s + np.arange(count) * hop_s
    period, half = int(1 / _SAMPLE_S / floor_hz), int(period_s / _SAMPLE_S) // 2 - 1
    middles, starts = _sample_before(times_s) + 1, np.maximum(_sample_before(times_s - period_s), 0)
    most = max(_CANDIDATES, int(ceiling_hz / floor_hz))
    blocks = []
    for at in np.split(np.arange(count), range(_BLOCK, count, _BLOCK)):
        around = sliding_window_view(samples, 2 * period)[middles[at] - period]
        means = around.mean(1, keepdims=True)
        levels = np.abs(around[:, period - half : period + half] - means).max(1)
        correlations = _correlations(sliding_window_view(samples, 4 * half)[starts[at]] - means)
        correlations[levels == 0] = 0
        blocks.append((levels, *_candidates(correlations, most)))
    levels, hz, heights = map(np.concatenate, zip(*blocks, strict=True))
    levels /= np.abs(samples - samples.mean()).max() or 1
    quiet = _VOICING + np.maximum(0, 2 - levels * (1 + _VOICING) / _SILENCE)
    hz[hz >= ceiling_hz] = np.nan
    octaves = np.log2(hz / ceiling_hz)
    gains = np.where(np.isnan(hz), quiet[:, None], heights + _OCTAVE_COST * octaves)
    return Pitch(first_s, hz[np.arange(count), _best_path(octaves, gains, hop_s)], heights.max(1))
