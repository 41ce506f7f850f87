"""A support vector machine with a radial kernel on utterance statistics, one per emotion."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from intona.config.schema import Copy
from intona.models.interface import Data, Fit, Model, Output, Scorer, Task, class_weights
from intona.models.kernel.tuning import (
    Solver,
    fit_scaler,
    least_squares,
    part_count,
    penalised_solution,
    scaled,
    training_parts,
    tune,
)
from intona.runtime.arrays import Arrays, Floats, Ints

GAMMA = 0.25  # The kernel's gamma is this over the number of columns.
COSTS = (2.0, 5.0, 12.0)
# A large training side is cut into parts, whose machines are averaged. With more parts than
# MOST_PARTS, one machine with SUPPORTS support vectors validates better.
MOST_PARTS = 4
SUPPORTS = 2500
_JITTER = 1e-3  # Equal supports would leave its system singular.
_TILE = 128  # Supports that stay in a core's cache while all rows pass by.


@dataclass(frozen=True)
class SvmSettings:
    features: str
    loss: Literal["squared", "hinge"]
    copies: tuple[Copy, ...]


def _norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("...d,...d->...", rows, rows))


def _kernel(left: Floats, right: Floats, left_norms: Floats | None = None) -> Floats:
    """[..., rows of `right`]"""
    kernel: Floats = 2 * (left @ right.T)
    kernel -= (_norms(left) if left_norms is None else left_norms)[..., None]
    kernel -= _norms(right)
    kernel *= GAMMA / left.shape[-1]
    return np.exp(kernel, out=kernel)


def _squared(kernel: Floats, labels: Ints, classes: int, cost: float) -> Floats:
    return least_squares(kernel, labels, classes, 1 / cost)


def _hinge(kernel: Floats, labels: Ints, classes: int, cost: float) -> Floats:
    import sklearn
    from sklearn.svm import SVC

    kernel = kernel.astype(np.float64)
    weights = class_weights(labels, classes)[labels]
    coefficients = np.zeros((len(labels) + 1, classes), np.float32)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for emotion in range(classes):
            inside = labels == emotion
            if inside.all() or not inside.any():
                coefficients[-1, emotion] = 1 if inside.all() else -1
                continue
            machine = SVC(C=cost, kernel="precomputed", tol=1e-2).fit(kernel, inside, weights)
            coefficients[machine.support_, emotion] = machine.dual_coef_[0]
            coefficients[-1, emotion] = machine.intercept_[0]
    return coefficients


def _averaged(task: Task, scaler: Arrays, solve: Solver, cost: float) -> Arrays:
    supports, duals, bias = [], [], np.zeros(task.classes, np.float32)
    for rows, labels, share in training_parts(task, scaler):
        coefficients = share * solve(_kernel(rows, rows), labels, task.classes, cost)
        used = coefficients[:-1].any(1)
        supports.append(rows[used])
        duals.append(coefficients[:-1][used])
        bias += coefficients[-1]
    return {"supports": np.concatenate(supports), "duals": np.concatenate(duals), "bias": bias}


def _fixed_size(task: Task, scaler: Arrays, cost: float) -> Arrays:
    """The least-squares machine for all rows, on a sample of them as supports (Nyström's method).

    Training time then grows as the rows do, and the model's size and scoring time not at all.
    """
    copies = list(task.data.copies.values())
    drawn = np.random.default_rng(task.seed).permutation(len(task.labels) * len(copies))
    row, copy = np.divmod(drawn[:SUPPORTS], len(copies))
    supports = np.vstack([scaled(c.take(row[copy == i]), scaler) for i, c in enumerate(copies)])
    # The normal equations, whose last unknown is the bias. They need float64.
    system = np.pad(_kernel(supports, supports).astype(np.float64) / cost, (0, 1))
    targets = np.zeros((len(system), task.classes))
    roots = np.sqrt(class_weights(task.labels, task.classes))
    for rows, labels, _ in training_parts(task, scaler):
        design = np.pad(_kernel(rows, supports), ((0, 0), (0, 1)), constant_values=1)
        design = design * roots[labels, None]
        system += design.T @ design
        targets += design.T @ np.diag(roots)[labels]
    solution = penalised_solution(system, _JITTER / cost, targets).astype(np.float32)
    return {"supports": supports, "duals": solution[:-1], "bias": solution[-1]}


def fit(task: Task, settings: SvmSettings) -> Fit:
    scaler = fit_scaler(task)
    solve = _hinge if settings.loss == "hinge" else _squared
    best = tune(task, scaler, lambda rows: [(None, _kernel(rows, rows))], solve, COSTS)
    task = task.final()
    if solve is _squared and part_count(task) > MOST_PARTS:
        state = _fixed_size(task, scaler, best.strength)
    else:
        state = _averaged(task, scaler, solve, best.strength)
    return Fit(scaler | state, best.heldout, best.scores, chosen={"cost": best.strength})


def load(state: Arrays, settings: SvmSettings) -> Scorer:
    supports, duals = state["supports"], state["duals"]

    def score(data: Data) -> Output:
        # A stack of single rows, so that not even rounding depends on the other utterances.
        rows = scaled(data.clips, state)[:, None]
        norms, scores = _norms(rows), np.tile(state["bias"], (len(rows), 1, 1))
        for tile in (slice(start, start + _TILE) for start in range(0, len(supports), _TILE)):
            scores += _kernel(rows, supports[tile], norms) @ duals[tile]
        return Output(scores[:, 0])

    return score


SVM = Model(
    "svm",
    fit,
    load,
    features="svm.features",
    copies="svm.copies",
    settings=SvmSettings,
    about="a support vector machine on one row of features per utterance",
)
