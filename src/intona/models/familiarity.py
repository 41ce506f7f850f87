"""How unlike the training data an utterance is, for any model that reads features.

An utterance's features are pooled into one row, whose Mahalanobis distance from the training rows
is a ridge regression's predictive variance. The *novelty* is the logarithm of that distance, in
standard deviations above that of held-out speakers.
"""

import numpy as np

from intona.features.store import Clips
from intona.models.interface import Task, standardiser
from intona.runtime.arrays import Arrays, Floats

MOST_FAMILIAR = 2.0
_WIDTH = 251  # Longer rows are folded to this, with random signs, which keeps their distances.
_QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_MOST_ROWS = 2000  # Of each side of the first inner split. More would change little.
_RIDGE = 3  # Times the mean variance.
CLIP_STD = 20
_LEAST_SPREAD = 0.1  # A few validation clips may happen to lie close together.
DOUBT_FROM, DOUBT_SLOPE = 1.0, 2.0


def _rows(clips: Clips, pooled: bool) -> Floats:
    """One per utterance. Frames are pooled into each column's mean, deviation and quantiles."""

    def row(frames: Floats) -> Floats:
        ordered = np.sort(np.ascontiguousarray(frames.T))
        quantiles = ordered[:, np.round(_QUANTILES * (len(frames) - 1)).astype(int)]
        return np.concatenate([ordered.mean(1), ordered.std(1), quantiles.ravel()])

    return np.array([row(clips[i]) for i in range(len(clips))]) if pooled else clips.frames()


def _folded(rows: Floats, state: Arrays) -> Floats:
    rows = (rows - (mean := state["familiar.mean"])) * state["familiar.scale"]
    width = min(_WIDTH, len(mean))
    rows = np.pad(rows.clip(-CLIP_STD, CLIP_STD), ((0, 0), (0, -len(mean) % width)))
    return np.asarray(rows.reshape(len(rows), -1, width).sum(1))


def _whitening(rows: Floats) -> Arrays:
    centred = rows - rows.mean(0)
    covariance = centred.T @ centred / len(rows)
    covariance[np.diag_indices_from(covariance)] += _RIDGE * covariance.diagonal().mean() + 1e-6
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    return {"familiar.centre": rows.mean(0), "familiar.whitening": whitening}


def _log_distances(rows: Floats, state: Arrays) -> Floats:
    # A stack of single rows, so that not even rounding depends on the other utterances.
    white = (rows - state["familiar.centre"])[:, None] @ state["familiar.whitening"].T
    return np.asarray(np.log(np.square(white).sum((1, 2), np.float64) + 1e-6))


def fit_familiarity(task: Task) -> tuple[Arrays, Floats]:
    """What `novelty` needs, and each training utterance's novelty while it was held out."""
    held_out = np.zeros(len(task.labels))
    if not task.inner:
        return {}, held_out
    clips, random = task.data.clips, np.random.default_rng(task.seed)
    pooled = bool(clips.lengths.max() > 1)
    # One draw serves every split, so that no utterance is pooled twice.
    drawn = [random.permutation(side)[:_MOST_ROWS] for side in task.inner[0]]
    used = np.union1d(*drawn)
    rows, final = _rows(clips.take(used), pooled), np.isin(used, task.final_rows)
    mean, scale = standardiser(rows[final])
    signs = random.choice(np.array([-1, 1], np.float32), len(mean))
    state = {"familiar.mean": mean, "familiar.scale": scale * signs}
    rows = _folded(rows, state)
    distances: dict[int, float] = {}
    for split in task.inner:
        fit, validation = (np.isin(used, side) for side in split)
        found = _log_distances(rows[validation], _whitening(rows[fit]))
        distances |= dict(zip(used[validation].tolist(), found.tolist(), strict=True))
    values = np.array(list(distances.values()))
    usual = np.array([values.mean(), max(values.std(), _LEAST_SPREAD)])
    held_out[list(distances)] = (values - usual[0]) / usual[1]
    return state | _whitening(rows[final]) | {"familiar.usual": usual}, held_out


def novelty(clips: Clips, state: Arrays) -> Floats:
    (mean, spread), pooled = (
        state["familiar.usual"],
        len(state["familiar.mean"]) > len(clips.columns),
    )
    distances = _log_distances(_folded(_rows(clips, pooled), state), state)
    return np.asarray((distances - mean) / spread)


def doubt(novelty: Floats, most: float) -> Floats:
    """What the scores are divided by. Even unfamiliar speech is guessed better than by chance."""
    return np.asarray(np.clip(1 + DOUBT_SLOPE * (novelty - DOUBT_FROM), 1, most))
