"""A support vector machine with a radial kernel on utterance statistics, one per output."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from intona.config.schema import Copy
from intona.models.interface import (
    ANY_TARGET,
    Data,
    Fit,
    Model,
    Output,
    Scorer,
    Task,
    class_weights,
    row_weights,
)
from intona.models.kernel.levels import with_levels
from intona.models.kernel.tuning import (
    Solver,
    answers,
    factored,
    fit_scaler,
    least_squares,
    part_count,
    scaled,
    training_parts,
    tune,
)
from intona.runtime.arrays import Arrays, Floats

GAMMA = 0.25  # The kernel's gamma is this over the number of columns.
COSTS = (2.0, 5.0, 12.0)
# A large training side is cut into parts, whose machines are averaged. With more parts than
# MOST_PARTS, one machine with SUPPORTS support vectors validates better.
MOST_PARTS = 4
SUPPORTS = 2500
_TUBE = 0.1  # With the hinge loss, an error in a standardised rating is free up to this.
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


def _emphasised(rows: Floats, state: Arrays) -> Floats:
    return rows * state["emphasis"] if "emphasis" in state else rows


def _squared(kernel: Floats, targets: Floats, cost: float) -> Floats:
    return least_squares(kernel, targets, 1 / cost)


def _hinge(kernel: Floats, targets: Floats, cost: float) -> Floats:
    import sklearn
    from sklearn.svm import SVC, SVR

    kernel, weights, outputs = kernel.astype(np.float64), row_weights(targets), targets.shape[1]
    coefficients = np.zeros((len(targets) + 1, outputs), np.float32)
    machine = SVC() if outputs > 1 else SVR(epsilon=_TUBE)
    machine.set_params(C=cost, kernel="precomputed", tol=1e-2)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for own, wanted in zip(coefficients.T, targets.T, strict=True):
            if outputs > 1 and not np.ptp(wanted):
                own[-1] = 1 if wanted[0] else -1
                continue
            machine.fit(kernel, wanted, weights)
            own[machine.support_], own[-1] = machine.dual_coef_[0], machine.intercept_[0]
    return coefficients


def _averaged(task: Task, scaler: Arrays, solve: Solver, cost: float) -> Arrays:
    supports, duals, biases = [], [], []
    for rows, targets, share in training_parts(task, scaler):
        rows = _emphasised(rows, scaler)
        coefficients = share * solve(_kernel(rows, rows), targets, cost)
        used = coefficients[:-1].any(1)
        supports.append(rows[used])
        duals.append(coefficients[:-1][used])
        biases.append(coefficients[-1])
    bias = np.sum(biases, 0).astype(np.float32)
    return {"supports": np.concatenate(supports), "duals": np.concatenate(duals), "bias": bias}


def _fixed_size(task: Task, scaler: Arrays, cost: float) -> Arrays:
    """The least-squares machine for all rows, on a sample of them as supports (Nyström's method).

    Training time then grows as the rows do, and the model's size and scoring time not at all.
    """
    copies = list(task.data.copies.values())
    drawn = np.random.default_rng(task.seed).permutation(len(task.labels) * len(copies))
    row, copy = np.divmod(drawn[:SUPPORTS], len(copies))
    supports = np.vstack([scaled(c.take(row[copy == i]), scaler) for i, c in enumerate(copies)])
    supports = _emphasised(supports, scaler)
    # The normal equations, whose last unknown is the bias. They need float64.
    system = np.pad(_kernel(supports, supports).astype(np.float64) / cost, (0, 1))
    sums = np.zeros((len(system), with_levels(task.targets[:1]).shape[1]))
    weights = class_weights(task.targets.argmax(1), task.classes)
    for rows, targets, _ in training_parts(task, scaler):
        roots = np.sqrt(weights)[targets.argmax(1), None]
        design = _kernel(_emphasised(rows, scaler), supports)
        design = np.pad(design, ((0, 0), (0, 1)), constant_values=1) * roots
        system += design.T @ design
        sums += design.T @ (with_levels(targets) * roots)
    solution = factored(system, _JITTER / cost)(sums).astype(np.float32)
    return {"supports": supports, "duals": solution[:-1], "bias": solution[-1]}


def _fit(task: Task, settings: SvmSettings, scaler: Arrays) -> Fit:
    def kernels(rows: Floats) -> list[tuple[None, Floats]]:
        rows = _emphasised(rows, scaler)
        return [(None, _kernel(rows, rows))]

    solve = _hinge if settings.loss == "hinge" else _squared
    if solve is _hinge and not task.numeric:  # A margin has two sides, and no place for shares.
        task = replace(task, graded=None)
    best = tune(task, scaler, kernels, solve, COSTS)
    task = task.final()
    if solve is _squared and part_count(task) > MOST_PARTS:
        state = _fixed_size(task, scaler, best.strength)
    else:
        state = _averaged(task, scaler, solve, best.strength)
    return Fit(scaler | state, best.heldout, best.scores, chosen={"cost": best.strength})


def fit(task: Task, settings: SvmSettings) -> Fit:
    return _fit(task, settings, fit_scaler(task))


def fit_families(task: Task, settings: SvmSettings) -> Fit:
    """Columns whose names start with the same word are a family, and each family counts equally."""
    families = np.unique([c.split("_")[0] for c in task.data.clips.columns], return_inverse=True)[1]
    by_family = class_weights(families, int(families.max()) + 1)
    emphasis = np.sqrt(by_family[families], dtype=np.float32)
    return _fit(task, settings, fit_scaler(task) | {"emphasis": emphasis})


def load(state: Arrays, settings: SvmSettings) -> Scorer:
    supports, duals = state["supports"], state["duals"]

    def score(data: Data) -> Output:
        # A stack of single rows, so that not even rounding depends on the other utterances.
        rows = _emphasised(scaled(data.clips, state), state)[:, None]
        norms, scores = _norms(rows), np.tile(state["bias"], (len(rows), 1, 1))
        for tile in (slice(start, start + _TILE) for start in range(0, len(supports), _TILE)):
            scores += _kernel(rows, supports[tile], norms) @ duals[tile]
        return answers(scores[:, 0], state)

    return score


SVM = Model(
    "svm",
    fit,
    load,
    features="svm.features",
    copies="svm.copies",
    settings=SvmSettings,
    learns=ANY_TARGET,
    about="a support vector machine on one row of features per utterance",
)
SVM_DYNAMICS = replace(
    SVM,
    name="svm_dynamics",
    fit=fit_families,
    features="dynamics",
    about="a support vector machine on how pitch, loudness and spectrum move in an utterance",
)
