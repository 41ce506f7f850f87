"""Any model, fitted and calibrated, and its probabilities for new utterances."""

from dataclasses import dataclass, replace

import numpy as np

from intona.models.calibration import fit_temperature, log_softmax
from intona.models.familiarity import doubt, fit_familiarity, novelty
from intona.models.interface import Data, Fit, ModelSpec, Task
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.errors import IntonaError


def _known_emotions_only(data: Data, known: Ints) -> Data:
    return data if data.members is None else replace(data, members=data.members[..., known])


def _probabilities(model: str, scores: Floats, state: Arrays) -> Floats:
    if not np.isfinite(scores).all():
        raise IntonaError(f"{model} gives scores that are not finite, so there is no result.")
    probabilities = np.zeros((len(scores), len(state["known"])))
    probabilities[:, state["known"]] = np.exp(log_softmax(scores / state["temperature"]))
    return probabilities


def fit_model(model: ModelSpec, task: Task, known: Ints | None = None) -> Fit:
    """Fit and calibrate. The result's `scores` are held-out probabilities over all emotions.

    An emotion that the training side lacks is never predicted. `known` is the training side's
    emotions, where `task` holds only a part of it.
    """
    known = np.unique(task.labels) if known is None else known
    if len(known) < 2:
        raise IntonaError(
            f"{task.name} has one emotion to train on. Each emotion needs several speakers: "
            "`intona inspect` shows which have too few."
        )
    labels = np.searchsorted(known, task.labels)
    data = _known_emotions_only(task.data, known)
    own = replace(task, data=data, labels=labels, classes=len(known))
    fit = model.fit(own)
    familiar, novelties = fit_familiarity(own)
    most = model.requests[0].spec.part.most_doubt if model.requests else 1.0
    scores = fit.scores / doubt(novelties[fit.heldout], most)[:, None]
    # A model that holds nothing out stays uncalibrated.
    temperature = fit_temperature(scores, labels[fit.heldout])[0] if len(fit.heldout) else 1.0
    state = fit.state | familiar | {"most_doubt": np.array([most])}
    state |= {
        "known": np.isin(np.arange(task.classes), known),
        "temperature": np.array([temperature]),
    }
    heldout = _probabilities(task.name, scores, state)
    chosen = fit.chosen | {"temperature": temperature}
    return replace(fit, state=state, scores=heldout, chosen=chosen)


@dataclass(frozen=True)
class Prediction:
    probabilities: Floats
    embeddings: Floats
    novelty: Floats | None  # None for a combining model, and for one from Intona 0.1.0.
    doubt: Floats  # By which the novelty has divided the scores.


class Predictor:
    def __init__(self, model: ModelSpec, state: Arrays) -> None:
        self.model, self.state = model.name, state
        self.scorer = model.load(state)

    def __call__(self, data: Data) -> Prediction:
        output = self.scorer(_known_emotions_only(data, np.flatnonzero(self.state["known"])))
        none = np.zeros((len(output.scores), 0), np.float32)
        embeddings = none if output.embeddings is None else output.embeddings
        found = None
        divisors: Floats = np.ones(len(output.scores))
        if "familiar.usual" in self.state:
            found = novelty(data.clips, self.state)
            divisors = doubt(found, self.state["most_doubt"][0])
        probabilities = _probabilities(self.model, output.scores / divisors[:, None], self.state)
        return Prediction(probabilities, embeddings, found, divisors)
