"""A weighted sum of any models' calibrated log-probabilities, weighted on held-out outputs."""

import numpy as np

from intona.arrays import Arrays, Floats
from intona.config.schema import Config
from intona.models.calibration import fit_temperature, log_softmax, weighted_targets
from intona.models.interface import Data, Fit, Output, Scorer, Task

_LEAST_PROBABILITY = 1e-4  # No member can veto an emotion alone.
_PRIOR_STD = 0.15  # Of each weight around equal shares: validation parts are small.


def _logs(data: Data) -> Floats:
    return np.asarray(np.log(data.member_probabilities + _LEAST_PROBABILITY))


def fit(task: Task) -> Fit:
    from scipy.optimize import minimize

    logs = _logs(task.data)
    members = logs.shape[1]
    equal = np.full(members, 1 / fit_temperature(logs.sum(1), task.labels)[0])
    targets = weighted_targets(task.labels, task.classes) * len(logs)

    def loss(weights: Floats) -> tuple[float, Floats]:
        fused = log_softmax(np.einsum("nmk,m->nk", logs, weights))
        residual = np.exp(fused) * targets.sum(1, keepdims=True) - targets
        shift = (weights - equal) / _PRIOR_STD
        gradient = np.einsum("nmk,nk->m", logs, residual) + shift / _PRIOR_STD
        return float(shift @ shift / 2 - (targets * fused).sum()), gradient

    weights = minimize(loss, equal, jac=True, method="L-BFGS-B", bounds=[(0, None)] * members).x
    named = zip(dict.fromkeys(task.config.fusion.members), weights, strict=True)
    scores = np.einsum("nmk,m->nk", logs, weights)
    chosen = {f"weight_{member}": float(weight) for member, weight in named}
    return Fit({"weights": weights}, np.arange(len(scores)), scores, chosen=chosen)


def load(name: str, state: Arrays, config: Config) -> Scorer:
    return lambda data: Output(np.einsum("nmk,m->nk", _logs(data), state["weights"]))
