"""What the support vector machine and the encoders' heads share: they work on one row per
utterance, through a kernel, and are validated on the inner folds.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from intona.features.store import Clips
from intona.models.calibration import fit_temperature
from intona.models.interface import Output, Task, row_weights, standardiser
from intona.models.kernel.levels import rating_of, with_levels
from intona.models.rating_scale import fit_stretch
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.concordance import ccc

MOST_ROWS = 5000  # The largest kernel matrix. A training side with more rows is cut into parts.
COPY_WEIGHT = 0.3  # Of an altered copy's error in a head. At 1, clean speech validates lower.
CLIP_STD = 4  # One wild value must not outweigh a thousand ordinary ones.

# (kernel [rows, rows], Task.targets, strength) -> coefficients [rows + 1, outputs], bias last.
Solver = Callable[[Floats, Floats, float], Floats]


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


def bounded(rows: Floats, mean: Floats, scale: Floats) -> Floats:
    """The rows, standardised and clipped in place."""
    rows -= mean
    rows *= scale
    return np.clip(rows, -CLIP_STD, CLIP_STD, out=rows)


def scaled(clips: Clips, state: Arrays) -> Floats:
    rows = _rows(clips, len(state["mean"]) > len(clips.columns))
    return bounded(rows, state["mean"], state["scale"])


def factored(kernel: Floats, penalties: Floats | float) -> Callable[[Floats], Floats]:
    """From targets to the x of (kernel + diag(penalties)) x = targets."""
    from scipy.linalg import cho_factor, cho_solve

    system = kernel.copy()
    system[np.diag_indices_from(system)] += penalties
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    return lambda targets: np.asarray(cho_solve(factor, targets, check_finite=False))


def least_squares(kernel: Floats, targets: Floats, penalty: Floats | float) -> Floats:
    """Class-weighted kernel ridge regression with a free bias: the least-squares SVM.

    A rating gets several outputs, which `answers` joins.
    """
    duals = factored(kernel, penalty / row_weights(targets))(with_levels(targets))
    # The solution for a target of 1, since each row's shares of the emotions or levels sum to 1.
    constant = (duals if targets.shape[1] > 1 else duals[:, 1:]).sum(1)
    bias = duals.sum(0) / constant.sum()
    return np.vstack([duals - np.outer(constant, bias), bias])


def answers(outputs: Floats, state: Arrays) -> Output:
    """What a scorer returns for a machine's outputs."""
    return Output(rating_of(outputs) if "rating_scale" in state else outputs)


def _calibrated_loss(task: Task, rows: Ints, scores: Floats) -> float:
    if task.numeric:
        targets = task.targets[rows, 0]
        return 1 - ccc(targets, scores[:, 0] * fit_stretch(scores, targets))
    return fit_temperature(scores, task.labels[rows])[1]


@dataclass(frozen=True)
class Tuned[Setting]:
    setting: Setting
    strength: float
    heldout: Ints
    scores: Floats


def inner_sample(task: Task) -> tuple[Ints, list[tuple[Ints, Ints]]]:
    """As many rows as one kernel matrix holds, and the inner splits as positions among them."""
    drawn = np.random.default_rng(task.seed).permutation(len(task.labels))[: MOST_ROWS // 2]
    heldout = np.concatenate([validation for _, validation in task.inner])
    rows = np.union1d(drawn, heldout[: MOST_ROWS // 2])
    return rows, [
        (np.flatnonzero(np.isin(rows, fit)), np.flatnonzero(np.isin(rows, validation)))
        for fit, validation in task.inner
    ]


def tune[Setting](
    task: Task,
    scaler: Arrays,
    kernels: Callable[[Floats], Iterable[tuple[Setting, Floats]]],
    solve: Solver,
    strengths: Iterable[float],
) -> Tuned[Setting]:
    """The kernel and strength whose held-out scores, once calibrated, have the least loss."""
    rows, inner = inner_sample(task)
    targets, held = task.targets[rows], np.concatenate([validation for _, validation in inner])
    tried = []
    for setting, kernel in kernels(scaled(task.data.clips.take(rows), scaler)):
        blocks = [(kernel[np.ix_(f, f)], targets[f], kernel[np.ix_(v, f)]) for f, v in inner]
        for strength in strengths:
            parts = []
            for within, wanted, across in blocks:
                coefficients = solve(within, wanted, strength)
                parts.append(across @ coefficients[:-1] + coefficients[-1])
            scores = rating_of(np.concatenate(parts)) if task.numeric else np.concatenate(parts)
            loss = _calibrated_loss(task, rows[held], scores)
            tried.append((loss, Tuned(setting, strength, rows[held], scores)))
    return min(tried, key=lambda pair: pair[0])[1]


def part_count(task: Task) -> int:
    return -(-len(task.labels) * len(task.data.copies) // MOST_ROWS)


def training_parts(task: Task, scaler: Arrays) -> Iterator[tuple[Floats, Floats, float]]:
    """The training side with its altered copies: rows, targets, and the part's share of a score."""
    copies, count = task.data.copies.values(), part_count(task)
    ordered = np.argsort(task.targets[:, 0] if task.numeric else task.labels, kind="stable")
    for part in range(count):
        own = ordered[part::count]
        rows = np.concatenate([scaled(clips.take(own), scaler) for clips in copies])
        yield rows, np.tile(task.targets[own], (len(copies), 1)), 1 / count


def copy_weights(task: Task, rows: int) -> Floats:
    """For the rows of one of `training_parts`, in which the clean ones come first."""
    return np.where(np.arange(rows) < rows // len(task.data.copies), 1, COPY_WEIGHT)
