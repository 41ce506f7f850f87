"""The paper's ensemble: the members' probabilities are added (eq. 10) and feed a softmax layer."""

import numpy as np

from intona.models.interface import Data, Fit, Model, Output, Scorer, Task
from intona.models.softmax_layer import apply_layer, fit_and_score
from intona.runtime.arrays import Arrays, Floats


def _summed(data: Data) -> Floats:
    return np.asarray(data.member_probabilities.sum(1))


def fit(task: Task) -> Fit:
    weights, scores = fit_and_score(_summed(task.data), task.labels, np.eye(task.classes))
    return Fit({"weights": weights}, np.arange(len(scores)), scores)


def load(state: Arrays) -> Scorer:
    return lambda data: Output(apply_layer(state["weights"], _summed(data)))


ENSEMBLE = Model(
    "ensemble", fit, load, members=("rnn", "wrn"), about="a softmax layer on rnn and wrn"
)
