"""A softmax layer over a few numbers per utterance, fitted on held-out outputs.

There are often fewer held-out utterances than weights, so the layer is drawn towards a prior:
the plain reading of its inputs, at the temperature that fits best.
"""

import numpy as np

from intona.models.calibration import fit_temperature, log_softmax, weighted_targets
from intona.runtime.arrays import Floats, Ints

_PRIOR_STD = 0.5  # Of each weight around the prior, for inputs from 0 to 1.
_PARTS = 4


def apply_layer(weights: Floats, inputs: Floats) -> Floats:
    scores: Floats = np.einsum("ni,ik->nk", inputs, weights[:-1]) + weights[-1]
    return scores


def fit_layer(inputs: Floats, labels: Ints, prior: Floats) -> Floats:
    """Weights [inputs + 1, emotions], the last row being the bias."""
    from scipy.optimize import minimize

    classes = prior.shape[1]
    centre = np.vstack([prior / fit_temperature(inputs @ prior, labels)[0], np.zeros(classes)])
    design = np.column_stack([inputs, np.ones(len(inputs))])
    targets = weighted_targets(labels, classes) * len(labels)

    def loss(flat: Floats) -> tuple[float, Floats]:
        shift = flat.reshape(centre.shape)
        logs = log_softmax(design @ (centre + shift))
        gradient = design.T @ (np.exp(logs) * targets.sum(1, keepdims=True) - targets)
        penalty = flat @ flat / (2 * _PRIOR_STD**2)
        return float(penalty - (targets * logs).sum()), gradient.ravel() + flat / _PRIOR_STD**2

    best = minimize(loss, np.zeros(centre.size), jac=True, method="L-BFGS-B")
    weights: Floats = centre + best.x.reshape(centre.shape)
    return weights


def fit_and_score(inputs: Floats, labels: Ints, prior: Floats) -> tuple[Floats, Floats]:
    """The layer's weights, and each utterance's scores from a layer fitted without it."""
    weights = fit_layer(inputs, labels, prior)
    scores = apply_layer(weights, inputs)
    part = np.arange(len(labels)) % _PARTS
    for held in np.unique(part) if len(labels) > 1 else ():
        without = fit_layer(inputs[part != held], labels[part != held], prior)
        scores[part == held] = apply_layer(without, inputs[part == held])
    return weights, scores
