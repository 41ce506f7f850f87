"""What the support vector machine and the encoders' ridge head share: both work on one row per
utterance, through a kernel, and are tuned on the inner folds.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from intona.features.store import Clips
from intona.models.calibration import fit_temperature
from intona.models.interface import Task, class_weights, standardiser
from intona.runtime.arrays import Arrays, Floats, Ints

MOST_ROWS = 5000  # The largest kernel matrix. A training side with more rows is cut into parts.
_CLIP_STD = 4  # One wild value must not outweigh a thousand ordinary ones.

Setting = TypeVar("Setting")
# (kernel [rows, rows], labels, classes, strength) -> coefficients [rows + 1, classes], bias last.
Solver = Callable[[Floats, Ints, int, float], Floats]


def _rows(clips: Clips, pooled: bool) -> Floats:
    """One per utterance. Frames are pooled into their means and deviations."""
    if not pooled:
        return clips.frames()
    return np.array([np.r_[clips[i].mean(0), clips[i].std(0)] for i in range(len(clips))])


def fit_scaler(task: Task) -> Arrays:
    clips, pooled = task.final().data.clips, bool(task.data.clips.lengths.max() > 1)
    sample = clips.take(np.arange(0, len(clips), -(-len(clips) // MOST_ROWS)))
    mean, scale = standardiser(_rows(sample, pooled))
    return {"mean": mean, "scale": scale}


def scaled(clips: Clips, state: Arrays) -> Floats:
    rows = _rows(clips, len(state["mean"]) > len(clips.columns))
    rows -= state["mean"]
    rows *= state["scale"]
    return np.clip(rows, -_CLIP_STD, _CLIP_STD, out=rows)


def penalised_solution(kernel: Floats, penalties: Floats | float, targets: Floats) -> Floats:
    """The x of (kernel + diag(penalties)) x = targets."""
    from scipy.linalg import cho_factor, cho_solve

    system = kernel.copy()
    system[np.diag_indices_from(system)] += penalties
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, targets, check_finite=False))


def least_squares(kernel: Floats, labels: Ints, classes: int, penalty: Floats | float) -> Floats:
    """Class-weighted kernel ridge regression with a free bias: the least-squares SVM."""
    penalties = penalty / class_weights(labels, classes)[labels]
    duals = penalised_solution(kernel, penalties, np.eye(classes, dtype=np.float32)[labels])
    constant = duals.sum(1)  # The solution for a target of 1, since each row of targets sums to 1.
    bias = duals.sum(0) / constant.sum()
    return np.vstack([duals - np.outer(constant, bias), bias])


@dataclass(frozen=True)
class Tuned(Generic[Setting]):
    setting: Setting
    strength: float
    heldout: Ints
    scores: Floats


def tune(
    task: Task,
    scaler: Arrays,
    kernels: Callable[[Floats], Iterable[tuple[Setting, Floats]]],
    solve: Solver,
    strengths: Iterable[float],
) -> Tuned[Setting]:
    """The kernel and strength whose held-out scores, once calibrated, have the least loss."""
    rng = np.random.default_rng(task.seed)
    drawn = rng.permutation(len(task.labels))[: MOST_ROWS // 2]
    heldout = np.concatenate([validation for _, validation in task.inner])
    rows = np.union1d(drawn, heldout[: MOST_ROWS // 2])
    inner = [tuple(np.flatnonzero(np.isin(rows, side)) for side in split) for split in task.inner]
    labels, held = task.labels[rows], np.concatenate([validation for _, validation in inner])
    tried = []
    for setting, kernel in kernels(scaled(task.data.clips.take(rows), scaler)):
        blocks = [(kernel[np.ix_(f, f)], labels[f], kernel[np.ix_(v, f)]) for f, v in inner]
        for strength in strengths:
            parts = []
            for within, fit_labels, across in blocks:
                coefficients = solve(within, fit_labels, task.classes, strength)
                parts.append(across @ coefficients[:-1] + coefficients[-1])
            scores = np.concatenate(parts)
            loss = fit_temperature(scores, labels[held])[1]
            tried.append((loss, Tuned(setting, strength, rows[held], scores)))
    return min(tried, key=lambda pair: pair[0])[1]


def part_count(task: Task) -> int:
    return -(-len(task.labels) * len(task.data.copies) // MOST_ROWS)


def training_parts(task: Task, scaler: Arrays) -> Iterator[tuple[Floats, Ints, float]]:
    """The training side with its altered copies: rows, labels, and the part's share of a score."""
    copies, count = task.data.copies.values(), part_count(task)
    by_emotion = np.argsort(task.labels, kind="stable")
    for part in range(count):
        own = by_emotion[part::count]
        rows = np.concatenate([scaled(clips.take(own), scaler) for clips in copies])
        yield rows, np.tile(task.labels[own], len(copies)), 1 / count
