"""A weighted sum of any models' calibrated log-probabilities, weighted on held-out outputs."""

from dataclasses import dataclass, field

import numpy as np

from intona.models.calibration import fit_temperature, log_softmax, weighted_targets
from intona.models.interface import Data, Fit, Model, Output, Scorer, Task
from intona.runtime.arrays import Arrays, Floats

_LEAST_PROBABILITY = 1e-4  # No member can veto an emotion alone.
# Validation parts are small, so each weight is drawn towards a prior, in which a member with a
# lower held-out loss has a larger share.
_PRIOR_STD = 0.1
_LOSS_POWER = -3


@dataclass(frozen=True)
class FusionSettings:
    members: tuple[str, ...] = field(metadata={"min_length": 2})


def _logs(data: Data) -> Floats:
    return np.asarray(np.log(data.member_probabilities + _LEAST_PROBABILITY))


def fit(task: Task, settings: FusionSettings) -> Fit:
    from scipy.optimize import minimize

    logs = _logs(task.data)
    targets = weighted_targets(task.labels, task.classes) * len(logs)
    losses = -np.einsum("nmk,nk->m", log_softmax(logs), targets)
    shares = (losses / losses.min()) ** _LOSS_POWER
    prior = shares / fit_temperature(np.einsum("nmk,m->nk", logs, shares), task.labels)[0]

    def loss(weights: Floats) -> tuple[float, Floats]:
        fused = log_softmax(np.einsum("nmk,m->nk", logs, weights))
        residual = np.exp(fused) * targets.sum(1, keepdims=True) - targets
        shift = (weights - prior) / _PRIOR_STD
        gradient = np.einsum("nmk,nk->m", logs, residual) + shift / _PRIOR_STD
        return float(shift @ shift / 2 - (targets * fused).sum()), gradient

    weights = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(prior)).x
    named = zip(dict.fromkeys(settings.members), weights, strict=True)
    scores = np.einsum("nmk,m->nk", logs, weights)
    chosen = {f"weight_{member}": float(weight) for member, weight in named}
    return Fit({"weights": weights}, np.arange(len(scores)), scores, chosen=chosen)


def load(state: Arrays, settings: FusionSettings) -> Scorer:
    return lambda data: Output(np.einsum("nmk,m->nk", _logs(data), state["weights"]))


FUSION = Model(
    "fusion",
    fit,
    load,
    members="fusion.members",
    settings=FusionSettings,
    about="a weighted sum of other models' log-probabilities",
)
