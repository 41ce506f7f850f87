"""The E step of a diagonal Gaussian mixture, block by block, for NumPy and torch alike.

A Gaussian's log density is linear in [x, x^2, 1], so one matrix product scores a block of frames
against every component, and a second, with the posteriors, sums the moments that the M step needs.
Scores are [components, frames], so that sums and maxima over components combine whole rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.runtime.arrays import Floats

_CPU_BLOCK = 1000  # Frames: enough for a fast product, few enough for the cache.
_DEVICE_BLOCK = 8192

# In nats below a frame's best component. Beyond it a posterior is under 1e-5, which is less than
# the rounding error of a float32 log density.
_NEGLIGIBLE = 12.0
# Lower scores are raised to this, since their posteriors would be denormal, which is slow.
_LOWEST_SCORE = -40.0
# With fewer than this share of the posteriors left, listing them beats a dense product.
_SPARSE_SHARE = 0.15


def _library(device: str) -> Any:
    """NumPy for "cpu", which spares importing torch; torch for any other of its device names."""
    if device == "cpu":
        return np
    import torch

    return torch


def _to_numpy(values: Any) -> Floats:
    host: Floats = values if isinstance(values, np.ndarray) else values.cpu().numpy()
    return host


def _dense(xp: Any, scores: Any, best: Any) -> tuple[Any, Any]:
    scores -= best
    xp.clip(scores, _LOWEST_SCORE, 0.0, out=scores)
    xp.exp(scores, out=scores)
    totals = scores.sum(0)
    scores *= 1 / totals
    return scores, totals


def _sparse(scores: Floats, best: Floats, kept: NDArray[np.bool_]) -> tuple[Any, Any]:
    from scipy.sparse import csr_array

    size, length = scores.shape
    places = np.flatnonzero(kept)
    frame = places - places // length * length
    shares = np.exp(scores.take(places) - best.take(frame))
    totals = np.bincount(frame, shares, length).astype(np.float32)
    shares /= totals.take(frame)
    starts = np.searchsorted(places, np.arange(size + 1) * length)
    return csr_array((shares, frame, starts), shape=scores.shape), totals


def _posteriors(xp: Any, scores: Any) -> tuple[Any, Any]:
    """The posteriors, which may overwrite the scores, and each frame's log-likelihood."""
    best = xp.amax(scores, 0)
    kept = scores >= best - _NEGLIGIBLE if xp is np else None
    if kept is not None and np.count_nonzero(kept) < _SPARSE_SHARE * kept.size:
        posteriors, totals = _sparse(scores, best, kept)
    else:
        posteriors, totals = _dense(xp, scores, best)
    return posteriors, best + xp.log(totals)


def _blocks(coefficients: Floats, frames: Floats, device: str) -> Iterator[tuple[Any, Any, Any]]:
    """Each block's [x, x^2, 1], posteriors and log-likelihoods. The next block reuses the space."""
    xp = _library(device)
    step, width = _CPU_BLOCK if xp is np else _DEVICE_BLOCK, frames.shape[1]
    matrix = xp.asarray(coefficients, device=device)
    for start in range(0, len(frames), step):
        block = xp.asarray(np.array(frames[start : start + step], np.float32), device=device)
        if start == 0 or len(block) < step:
            terms = xp.ones((len(block), 2 * width + 1), dtype=xp.float32, device=device)
            scores = xp.empty((len(matrix), len(block)), dtype=xp.float32, device=device)
        terms[:, :width] = block
        block *= block
        terms[:, width:-1] = block
        xp.matmul(matrix, terms.T, out=scores)
        yield terms, *_posteriors(xp, scores)


def frame_log_likelihoods(coefficients: Floats, frames: Floats, device: str) -> Floats:
    """[frames], from coefficients [M, 2 D + 1] that turn [x, x^2, 1] into joint log densities."""
    parts = [_to_numpy(logs) for _, _, logs in _blocks(coefficients, frames, device)]
    return np.concatenate([np.empty(0, np.float32), *parts])


def posterior_sums(coefficients: Floats, frames: Floats, device: str) -> tuple[Floats, float]:
    """Each component's posterior-weighted sum of [x, x^2, 1], and the total log-likelihood."""
    xp = _library(device)
    sums = xp.zeros(coefficients.shape, dtype=xp.float64, device=device)
    total = 0.0
    for terms, posteriors, logs in _blocks(coefficients, frames, device):
        sums += posteriors @ terms
        total += logs.sum(dtype=xp.float64)
    return _to_numpy(sums), float(total)
