"""A support vector machine with a radial kernel on utterance statistics, one per emotion."""

import numpy as np

from intona.arrays import Arrays, Floats, Ints
from intona.config.schema import Config
from intona.models.interface import Data, Fit, Output, Scorer, Task, class_weights
from intona.models.kernels import fit_scaler, least_squares, scaled, training_parts, tune

GAMMA = 0.25  # Over the number of columns.
COSTS = (2.0, 5.0, 12.0)


def _kernel(left: Floats, right: Floats, right_norms: Floats | None = None) -> Floats:
    norms = np.einsum("nd,nd->n", left, left)
    kernel: Floats = 2 * (left @ right.T)
    kernel -= norms[:, None]
    kernel -= norms if right_norms is None else right_norms
    kernel *= GAMMA / left.shape[1]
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


def fit(task: Task) -> Fit:
    scaler = fit_scaler(task)
    solve = _hinge if task.config.svm.loss == "hinge" else _squared
    best = tune(task, scaler, lambda rows: [(None, _kernel(rows, rows))], solve, COSTS)
    supports, duals, bias = [], [], np.zeros(task.classes, np.float32)
    for rows, labels, share in training_parts(task, scaler):
        coefficients = share * solve(_kernel(rows, rows), labels, task.classes, best.strength)
        used = coefficients[:-1].any(1)
        supports.append(rows[used])
        duals.append(coefficients[:-1][used])
        bias += coefficients[-1]
    state = {"supports": np.concatenate(supports), "duals": np.concatenate(duals), "bias": bias}
    return Fit(scaler | state, best.heldout, best.scores, chosen={"cost": best.strength})


def load(name: str, state: Arrays, config: Config) -> Scorer:
    supports = state["supports"]
    norms = np.einsum("nd,nd->n", supports, supports)

    def score(data: Data) -> Output:
        # Row by row, so that not even rounding depends on the other utterances.
        rows = scaled(data.clips, state)
        sums = [_kernel(row[None], supports, norms) @ state["duals"] for row in rows]
        return Output(np.concatenate(sums) + state["bias"])

    return score
