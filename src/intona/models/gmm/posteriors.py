"""The E step of a Gaussian mixture, block by block, for NumPy and torch alike.

A Gaussian's log density is linear in a frame's terms (see `covariances`), so one matrix product
scores a block of frames against every component, and a second, with the posteriors, sums the
moments that the M step needs.
Scores are [components, frames], so that sums and maxima over components combine whole rows.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from intona.runtime.arrays import Floats, Ints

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


def blocks(
    frames: Floats, count: int, device: str, rows: Ints | None = None
) -> Iterator[tuple[slice, Any]]:
    """Each block's place among the frames, or among `rows`, and its `count` terms for each frame.

    The next block reuses the space.
    """
    xp, width = _library(device), frames.shape[1]
    step, length = _CPU_BLOCK if xp is np else _DEVICE_BLOCK, len(frames if rows is None else rows)
    space = xp.empty((min(step, length), count), dtype=xp.float32, device=device)
    space[:, -1] = 1
    for start in range(0, length, step):
        span = slice(start, start + step)
        picked = frames[span].copy() if rows is None else frames.take(rows[span], 0)
        block = xp.asarray(picked, dtype=xp.float32, device=device)
        terms, end = space[: len(block)], 2 * width
        terms[:, :width] = block
        for gap in range(1, width if count > end + 1 else 1):
            xp.multiply(block[:, :-gap], block[:, gap:], out=terms[:, end : end + width - gap])
            end += width - gap
        block *= block
        terms[:, width : 2 * width] = block
        yield span, terms


def _shares(xp: Any, scores: Any, best: Any) -> Any:
    """In place: each density over that of the frame's best component."""
    scores -= best
    xp.clip(scores, _LOWEST_SCORE, 0.0, out=scores)
    return xp.exp(scores, out=scores)


def dense_posteriors(xp: Any, scores: Any, best: Any) -> tuple[Any, Any]:
    """The posteriors, in place of the scores, and each frame's likelihood over its best score's."""
    totals = _shares(xp, scores, best).sum(0)
    scores *= 1 / totals
    return scores, totals


def _sparse_shares(scores: Floats, best: Floats, places: Ints) -> tuple[Ints, Floats, Floats]:
    """For these places in the flattened scores: their frames, their shares, and frames' totals."""
    length = scores.shape[1]
    frame = places - places // length * length
    shares = np.exp(scores.take(places) - best.take(frame))
    return frame, shares, np.bincount(frame, shares, length).astype(np.float32)


def _sparse_posteriors(scores: Floats, best: Floats, places: Ints) -> tuple[Any, Any]:
    from scipy.sparse import csr_array

    frame, shares, totals = _sparse_shares(scores, best, places)
    shares /= totals.take(frame)
    starts = np.searchsorted(places, np.arange(len(scores) + 1) * len(best))
    return csr_array((shares, frame, starts), shape=scores.shape), totals


def _scored(xp: Any, matrix: Any, terms: Any) -> tuple[Any, Any, Ints | None]:
    """The scores, each frame's best, and the places of those that matter if they are few."""
    scores = matrix @ terms.T
    best = xp.amax(scores, 0)
    kept = scores >= best - _NEGLIGIBLE if xp is np else None
    if kept is not None and np.count_nonzero(kept) < _SPARSE_SHARE * kept.size:
        return scores, best, np.flatnonzero(kept)
    return scores, best, None


def frame_log_likelihoods(mixtures: Sequence[Floats], frames: Floats, device: str) -> Floats:
    """[mixtures, frames], from each mixture's coefficients [M, terms]."""
    xp = _library(device)
    matrices = [xp.asarray(coefficients, device=device) for coefficients in mixtures]
    logs = xp.empty((len(mixtures), len(frames)), dtype=xp.float32, device=device)
    for span, terms in blocks(frames, mixtures[0].shape[1], device):
        for i, matrix in enumerate(matrices):
            scores, best, places = _scored(xp, matrix, terms)
            if places is None:
                totals = _shares(xp, scores, best).sum(0)
            else:
                *_, totals = _sparse_shares(scores, best, places)
            logs[i, span] = best + xp.log(totals)
    return _to_numpy(logs)


def posterior_sums(coefficients: Floats, frames: Floats, device: str) -> tuple[Floats, float]:
    """Each component's posterior-weighted sum of the terms, and the total log-likelihood."""
    xp = _library(device)
    matrix = xp.asarray(coefficients, device=device)
    sums, total = xp.zeros(coefficients.shape, dtype=xp.float64, device=device), 0.0
    for _, terms in blocks(frames, coefficients.shape[1], device):
        scores, best, places = _scored(xp, matrix, terms)
        if places is None:
            posteriors, totals = dense_posteriors(xp, scores, best)
        else:
            posteriors, totals = _sparse_posteriors(scores, best, places)
        sums += posteriors @ terms
        total += (best + xp.log(totals)).sum(dtype=xp.float64)
    return _to_numpy(sums), float(total)
