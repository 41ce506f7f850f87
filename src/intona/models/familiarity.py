"""How unlike the training data an utterance is, for any model that reads features.

An utterance's features are pooled into one row, whose Mahalanobis distance from the training rows
is a ridge regression's predictive variance. The *novelty* is the logarithm of that distance, in
standard deviations above that of held-out speakers.
"""

import numpy as np

from intona.features.store import Clips
from intona.models.interface import Task, standardiser
from intona.models.kernel.tuning import utterance_rows
from intona.runtime.arrays import Arrays, Floats

MOST_FAMILIAR = 2.0
_WIDTH = 251  # Longer rows are folded to this, with random signs, which keeps their distances.
_MOST_ROWS = 2000
_RIDGE = 3  # Times the mean variance.
_CLIP_STD = 20
_LEAST_SPREAD = 0.1  # A few validation clips may happen to lie close together.
_DOUBT_FROM, _DOUBT_SLOPE, _MOST_DOUBT = 1.0, 2.0, 4.0


def _folded(clips: Clips, state: Arrays) -> Floats:
    mean, scale = state["familiar.mean"], state["familiar.scale"]
    rows = (utterance_rows(clips, len(mean) > len(clips.columns)) - mean) * scale
    width = min(_WIDTH, len(mean))
    rows = np.pad(rows.clip(-_CLIP_STD, _CLIP_STD), ((0, 0), (0, -len(mean) % width)))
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
    sample = clips.take(random.permutation(task.final_rows)[:_MOST_ROWS])
    mean, scale = standardiser(utterance_rows(sample, bool(clips.lengths.max() > 1)))
    state = {
        "familiar.mean": mean,
        "familiar.scale": scale * random.choice(np.array([-1, 1], "f"), len(mean)),
    }
    batches = np.array_split(np.arange(len(clips)), len(clips) // _MOST_ROWS + 1)
    rows = np.vstack([_folded(clips.take(batch), state) for batch in batches])
    for fit, validation in task.inner:
        held_out[validation] = _log_distances(rows[validation], _whitening(rows[fit]))
    validated = np.concatenate([validation for _, validation in task.inner])
    usual = np.array([held_out[validated].mean(), max(held_out[validated].std(), _LEAST_SPREAD)])
    held_out[validated] = (held_out[validated] - usual[0]) / usual[1]
    return state | _whitening(rows[task.final_rows]) | {"familiar.usual": usual}, held_out


def novelty(clips: Clips, state: Arrays) -> Floats:
    mean, spread = state["familiar.usual"]
    return np.asarray((_log_distances(_folded(clips, state), state) - mean) / spread)


def doubt(novelty: Floats | float) -> Floats:
    """What the scores are divided by. Unfamiliar speech is guessed better than by chance alone,
    so there is a limit.
    """
    return np.asarray(np.clip(1 + _DOUBT_SLOPE * (novelty - _DOUBT_FROM), 1, _MOST_DOUBT))
