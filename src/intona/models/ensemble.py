"""The paper's ensemble: the members' probabilities are added (eq. 10) and feed a softmax layer."""

import numpy as np

from intona.runtime.arrays import Arrays, Floats
from intona.config.schema import Config
from intona.models.interface import Data, Fit, Output, Scorer, Task
from intona.models.softmax_layer import apply_layer, fit_and_score


def _summed(data: Data) -> Floats:
    return np.asarray(data.member_probabilities.sum(1))


def fit(task: Task) -> Fit:
    weights, scores = fit_and_score(_summed(task.data), task.labels, np.eye(task.classes))
    return Fit({"weights": weights}, np.arange(len(scores)), scores)


def load(name: str, state: Arrays, config: Config) -> Scorer:
    return lambda data: Output(apply_layer(state["weights"], _summed(data)))
