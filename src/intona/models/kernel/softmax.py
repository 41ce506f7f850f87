"""A frozen encoder's head for emotions: softmax regression, which may start from another head."""

import functools

import numpy as np

from intona.models.calibration import fit_temperature, log_softmax
from intona.models.interface import Fit, Task, row_weights
from intona.models.kernel.tuning import (
    copy_weights,
    factored,
    fit_scaler,
    inner_sample,
    scaled,
    training_parts,
)
from intona.runtime.arrays import Arrays, Floats

# Against a kernel whose diagonal is about 1. From nothing, the penalty and the weight of the
# deviations over time grow with the utterances, and reach these values at FULL_SIZE.
PENALTY, DEVIATION_WEIGHT, FULL_SIZE = 0.1, 0.25, 1000
STEPS = 30
# How much of a start's scores, once standardised, is taken over, and their weight in the kernel.
_GAIN, _KERNEL_WEIGHT = 2.2, 0.03
TRUSTS = (1.0, 0.4, 0.0)  # Inner validation may scale both down,
_PRIOR_ODDS = 4  # where its log-likelihood outweighs these log odds for full trust.
_EVIDENCE = 1.5  # Log odds that two emotions match, for each standard error of the start's score.
_SAME_NAME = 4  # Log odds that they do, if their names are equal.
_START_CLIPS = 10  # For how many utterances the start's own spread of each column counts.


def softmax_duals(kernel: Floats, targets: Floats, penalties: Floats, offsets: Floats) -> Floats:
    """The x that minimises the cross-entropy of `offsets + kernel @ x`, each row's divided by its
    penalty, plus half the squared norm of the weights.

    That loss never curves by more than 1/2 (Böhning's bound). So each step is a ridge regression
    with one and the same matrix, and Nesterov's momentum makes a few dozen steps enough.
    """
    ridge = 2 * penalties[:, None].astype(kernel.dtype)
    solve = factored(kernel, ridge[:, 0])
    duals = scores = earlier = np.zeros_like(targets, kernel.dtype)
    for step in range(STEPS):
        ahead, earlier = scores + step / (step + 3) * (scores - earlier), scores
        wanted = ahead + 2 * (targets - np.exp(log_softmax(ahead + offsets)))
        duals = solve(wanted.astype(kernel.dtype))
        scores = wanted - ridge * duals
    return duals


def _matches(known: Floats, targets: Floats, same_name: Floats) -> Floats:
    """[the start's emotions, ours]: how likely each of ours is each of the start's.

    With more clips, what they sound like counts for more, and their label's name for less.
    """
    counts = np.maximum(targets.sum(0), 1e-6)
    odds = _EVIDENCE * known.T @ targets / np.sqrt(counts) + _SAME_NAME * same_name
    return np.exp(log_softmax(odds.T).T) if len(odds) else odds


def _solved(
    kernel: Floats,
    known: Floats,
    targets: Floats,
    weights: Floats,
    same_name: Floats,
    size: float,
    trust: float,
) -> tuple[Floats, Floats, Floats]:
    """The duals, the weights of the start's scores `known`, and the bias."""
    balance = weights * row_weights(targets)
    centre = np.average(known.T, 1, balance) if known.size else known[0]
    spread = np.sqrt(np.square(known - centre).mean() + 1e-12) if known.size else 1
    known = ((known - centre) / spread).astype(np.float32)
    mix = trust * _GAIN * _matches(known, targets * weights[:, None], same_name)
    # A constant in the kernel is the bias.
    whole = kernel + 1 + (trust * _KERNEL_WEIGHT * known) @ known.T
    duals = softmax_duals(whole, targets, PENALTY * max(size, trust) / balance, known @ mix)
    mix = (mix + trust * _KERNEL_WEIGHT * known.T @ duals) / spread
    return duals, mix, duals.sum(0) - centre @ mix


def _from_start(task: Task) -> tuple[Arrays, Floats, Floats]:
    """The scaler, the start's weights for rows scaled by it, and which emotions share a name."""
    scaler, start = fit_scaler(task), task.start
    if start is None:
        return scaler, np.zeros((len(scaler["mean"]), 0), np.float32), np.zeros((0, task.classes))
    scales = np.array([scaler["scale"], start.state["scale"]], np.float64)
    variances = np.divide(1, scales**2, out=np.zeros_like(scales), where=scales > 0)
    # A few clips give a poor spread, so it is drawn towards the start's.
    std = np.sqrt(np.average(variances, 0, [len(task.final_rows), _START_CLIPS]))
    scaler["scale"] = np.divide(1, std, out=np.zeros_like(std), where=std > 0).astype(np.float32)
    weights = start.state["weights"] * (scales[1] * std)[:, None]
    shared = np.array(start.labels)[:, None] == task.names
    return scaler, weights.astype(np.float32), shared.astype(float)


def fit_softmax(task: Task) -> Fit:
    scaler, start, same_name = _from_start(task)
    size = min(1, len(task.labels) / FULL_SIZE)
    shares = np.where(["_std_" in c for c in task.data.clips.columns], size * DEVIATION_WEIGHT, 1)
    solved = functools.partial(_solved, same_name=same_name, size=size)
    roots = np.sqrt(shares / shares.sum()).astype(np.float32)

    def kernel_of(rows: Floats) -> Floats:
        weighted = rows * roots
        return np.asarray(weighted @ weighted.T)

    sample, inner = inner_sample(task)
    rows, targets = scaled(task.data.clips.take(sample), scaler), task.targets[sample]
    kernel, known = kernel_of(rows), rows @ start
    heldout = sample[np.concatenate([held for _, held in inner])]

    def validated(trust: float) -> tuple[float, float, Floats]:
        parts = []
        for fit, held in inner:
            within, ones = kernel[np.ix_(fit, fit)], np.ones(len(fit))
            duals, mix, offset = solved(within, known[fit], targets[fit], ones, trust=trust)
            parts.append(kernel[np.ix_(held, fit)] @ duals + known[held] @ mix + offset)
        loss = fit_temperature(scores := np.concatenate(parts), task.labels[heldout])[1]
        return len(heldout) * loss - _PRIOR_ODDS * trust, trust, scores

    _, trust, scores = min(map(validated, TRUSTS if task.start else TRUSTS[-1:]))
    weights = np.zeros((len(roots), task.classes), np.float32)
    bias = np.zeros(task.classes, np.float32)
    for rows, targets, share in training_parts(task.final(), scaler):
        kernel, counts = kernel_of(rows), copy_weights(task, len(rows))
        duals, mix, offset = solved(kernel, rows @ start, targets, counts, trust=trust)
        weights += share * (np.square(roots)[:, None] * (rows.T @ duals) + start @ mix)
        bias += share * offset
    state = scaler | {"weights": weights, "bias": bias}
    return Fit(state, heldout, scores, chosen={"trust": trust} if task.start else {})
