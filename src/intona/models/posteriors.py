"""The E step of a diagonal Gaussian mixture, block by block, for NumPy and torch alike.

A Gaussian's log density is linear in [x, x^2, 1], so one matrix product scores a block of frames
against every component, and a second, with the posteriors, sums the moments that the M step needs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from intona.arrays import Floats

_CPU_ROWS = 1024  # Keeps a block in cache, and is enough for an efficient product.
_DEVICE_ROWS = 8192

# In nats below a frame's best component. Beyond it a posterior is under float32's resolution.
_NEGLIGIBLE = 16.0
# Lower scores are raised to this, since their posteriors would be denormal, which is slow.
_LOWEST_SCORE = -40.0
# With fewer than this share of the posteriors left, listing them beats a dense product.
_SPARSE_SHARE = 0.08


def _library(device: str) -> Any:
    """NumPy for "cpu", which spares importing torch; torch for any other of its device names."""
    if device == "cpu":
        return np
    import torch

    return torch


def _to_numpy(values: Any) -> Floats:
    host: Floats = values if isinstance(values, np.ndarray) else values.cpu().numpy()
    return host


def _scored_blocks(coefficients: Floats, frames: Floats, device: str) -> Iterator[tuple[Any, Any]]:
    """Each block's [x, x^2, 1] and scores. The next block overwrites both."""
    xp = _library(device)
    rows = max(1, min(len(frames), _CPU_ROWS if xp is np else _DEVICE_ROWS))
    width = frames.shape[1]
    matrix = xp.asarray(coefficients, device=device)
    terms = xp.ones((rows, len(matrix)), dtype=xp.float32, device=device)
    scores = xp.empty((rows, matrix.shape[1]), dtype=xp.float32, device=device)
    for start in range(0, len(frames), rows):
        block = xp.asarray(np.array(frames[start : start + rows], np.float32), device=device)
        terms, scores = terms[: len(block)], scores[: len(block)]
        terms[:, :width] = block
        terms[:, width:-1] = block * block
        xp.matmul(terms, matrix, out=scores)
        yield terms, scores


def _dense(xp: Any, scores: Any, best: Any) -> tuple[Any, Any]:
    scores -= best[:, None]
    xp.clip(scores, _LOWEST_SCORE, 0.0, out=scores)
    xp.exp(scores, out=scores)
    return scores, scores @ xp.ones_like(scores[0])


def _sparse(scores: Floats, best: Floats, kept: Any) -> tuple[Any, Any]:
    from scipy.sparse import csr_array

    rows, size = scores.shape
    places = np.flatnonzero(kept)
    row = places // size
    shares = np.exp(scores.ravel()[places] - best[row])
    starts = np.searchsorted(places, np.arange(rows + 1) * size)
    matrix = csr_array((shares, places - row * size, starts), shape=scores.shape)
    return matrix, np.add.reduceat(shares, starts[:-1])


def _shares(xp: Any, scores: Any) -> tuple[Any, Any, Any]:
    """exp(score - the frame's best), its sum for each frame, and each frame's log-likelihood."""
    best = xp.amax(scores, 1)
    kept = scores >= (best - _NEGLIGIBLE)[:, None] if xp is np else None
    if kept is not None and np.count_nonzero(kept) < _SPARSE_SHARE * kept.size:
        shares, totals = _sparse(scores, best, kept)
    else:
        shares, totals = _dense(xp, scores, best)
    return shares, totals, best + xp.log(totals)


def frame_log_likelihoods(coefficients: Floats, frames: Floats, device: str) -> Floats:
    """[frames], from coefficients [2 D + 1, M] that turn [x, x^2, 1] into joint log densities."""
    xp = _library(device)
    blocks = _scored_blocks(coefficients, frames, device)
    parts = [_to_numpy(_shares(xp, scores)[2]) for _, scores in blocks]
    return np.concatenate([np.empty(0, np.float32), *parts])


def posterior_sums(coefficients: Floats, frames: Floats, device: str) -> tuple[Floats, float]:
    """Each component's posterior-weighted sum of [x, x^2, 1], and the total log-likelihood."""
    xp = _library(device)
    sums = xp.zeros(coefficients.shape[::-1], dtype=xp.float64, device=device)
    total = 0.0
    for terms, scores in _scored_blocks(coefficients, frames, device):
        shares, totals, log_likelihoods = _shares(xp, scores)
        sums += shares.T @ (terms / totals[:, None])
        total += log_likelihoods.sum(dtype=xp.float64)
    return _to_numpy(sums), float(total)
