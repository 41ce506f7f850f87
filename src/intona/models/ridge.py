"""The head of a pretrained encoder: ridge regression onto the emotions, over chosen layers."""

import itertools
from collections.abc import Iterator

import numpy as np

from intona.arrays import Arrays, Floats, Ints
from intona.config.schema import Config
from intona.models.interface import Data, Fit, Output, Scorer, Task, class_weights
from intona.models.kernels import fit_scaler, scaled, training_parts, tune

PENALTIES = (0.03, 0.2, 1.0)  # Against a kernel whose diagonal is about 1.


def _solve(kernel: Floats, labels: Ints, classes: int, penalty: float) -> Floats:
    from scipy.linalg import cho_factor, cho_solve

    system = kernel + 1  # The constant stands for a bias.
    system[np.diag_indices_from(system)] += penalty / class_weights(labels, classes)[labels]
    targets = np.eye(classes, dtype=np.float32)[labels] - 1 / classes
    duals = cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), targets)
    return np.vstack([duals, duals.sum(0)])


def _layer_edges(columns: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """The layers' numbers, and the columns where each starts and the last ends."""
    runs = itertools.groupby(int(name.split("_")[0].removeprefix("layer")) for name in columns)
    sizes = {layer: len(list(run)) for layer, run in runs}
    return list(sizes), [0, *itertools.accumulate(sizes.values())]


def fit(task: Task) -> Fit:
    layers, edges = _layer_edges(task.data.clips.columns)
    count, half = len(layers), (len(layers) + 1) // 2
    middle = (count - half) // 2
    spans = dict.fromkeys([(0, count), (0, half), (middle, middle + half), (count - half, count)])

    def kernels(rows: Floats) -> Iterator[tuple[tuple[int, int], Floats]]:
        each = [rows[:, a:b] @ rows[:, a:b].T for a, b in itertools.pairwise(edges)]
        for first, end in spans:
            yield (first, end), np.sum(each[first:end], 0) / (edges[end] - edges[first])

    scaler = fit_scaler(task)
    best = tune(task, scaler, kernels, _solve, PENALTIES)
    first, end = best.setting
    weights = np.zeros((edges[-1], task.classes), np.float32)
    bias = np.zeros(task.classes, np.float32)
    for rows, labels, share in training_parts(task, scaler):
        used = rows[:, edges[first] : edges[end]]
        duals = share * _solve(used @ used.T / used.shape[1], labels, task.classes, best.strength)
        weights[edges[first] : edges[end]] += used.T @ duals[:-1] / used.shape[1]
        bias += duals[-1]
    chosen = {"penalty": best.strength, "first_layer": layers[first], "last_layer": layers[end - 1]}
    return Fit(scaler | {"weights": weights, "bias": bias}, best.heldout, best.scores, {}, chosen)


def load(name: str, state: Arrays, config: Config) -> Scorer:
    def score(data: Data) -> Output:
        rows = scaled(data.clips, state)
        return Output(np.array([row @ state["weights"] for row in rows]) + state["bias"])

    return score
