"""Any model, fitted and calibrated, and its probabilities or ratings for new utterances."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from intona.models.calibration import fit_temperature, log_softmax
from intona.models.familiarity import doubt, fit_familiarity, novelty
from intona.models.interface import Data, Fit, ModelSpec, Task
from intona.models.rating_scale import fit_stretch, on_scale, scale_of, standardised
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.errors import IntonaError


def _as_learned(answers: Floats, state: Arrays) -> Floats:
    """Ratings standardised, or shares of those emotions that the training side has."""
    if "rating_scale" in state:
        return standardised(answers, state["rating_scale"])
    return answers[..., np.flatnonzero(state["known"])]


def _inputs(data: Data, state: Arrays) -> Data:
    if "selected" in state:
        return Data({copy: c.take_columns(state["selected"]) for copy, c in data.copies.items()})
    return data if data.members is None else replace(data, members=_as_learned(data.members, state))


def _answers(model: str, scores: Floats, state: Arrays) -> Floats:
    if not np.isfinite(scores).all():
        raise IntonaError(f"{model} gives scores that are not finite, so there is no result.")
    if "rating_scale" in state:
        return on_scale(scores / state["temperature"], state["rating_scale"])
    probabilities = np.zeros((len(scores), len(state["known"])))
    probabilities[:, state["known"]] = np.exp(log_softmax(scores / state["temperature"]))
    return probabilities


def _learnable(model: ModelSpec, task: Task, seen: Ints | Floats) -> tuple[Task, Arrays]:
    """The task as a model gets it, and the state that leads back to emotions or ratings."""
    if len(distinct := np.unique(seen)) < 2:
        raise IntonaError(
            f"{task.name} has one rating to train on. The ratings must vary, in several speakers."
            if task.numeric and task.graded is not None
            else f"{task.name} has one emotion to train on. Each emotion needs several speakers: "
            "`intona inspect` shows which have too few."
        )
    known = np.zeros(1, int) if task.numeric else distinct
    state: Arrays = {"known": np.isin(np.arange(task.classes), known)}
    if model.selected:
        state["selected"] = np.array(model.selected)
    if task.numeric:
        state["rating_scale"] = scale_of(np.asarray(seen, float))
    graded = None if task.graded is None else _as_learned(task.graded, state)
    if graded is not None and not task.numeric:
        graded = graded / graded.sum(1, keepdims=True)
    data, labels = _inputs(task.data, state), np.searchsorted(known, task.labels)
    task = replace(task, names=tuple(itertools.compress(task.names, state["known"])))
    return replace(task, data=data, labels=labels, classes=len(known), graded=graded), state


def fit_model(model: ModelSpec, task: Task, seen: Ints | Floats | None = None) -> Fit:
    """Fit and calibrate. The result's `scores` are held-out ratings or probabilities.

    An emotion that the training side lacks is never predicted, nor a rating outside its range.
    `seen` is the training side's labels or ratings, where `task` holds only a part of it.
    """
    if seen is None:
        seen = task.graded if task.numeric and task.graded is not None else task.labels
    own, state = _learnable(model, task, seen)
    fit = model.fit(own)
    familiar, novelties = fit_familiarity(own)
    # Doubt evens probabilities out. It would only pull a rating towards the mean.
    most = model.requests[0].spec.part.most_doubt if model.requests and not task.numeric else 1.0
    scores = fit.scores / doubt(novelties[fit.heldout], most)[:, None]
    if task.numeric:
        stretch = fit_stretch(scores, own.targets[fit.heldout])
        temperature, chosen = 1 / stretch, {"stretch": stretch}
    else:  # A model that holds nothing out stays uncalibrated.
        temperature = fit_temperature(scores, own.labels[fit.heldout])[0] if len(scores) else 1.0
        chosen = {"temperature": temperature}
    calibration = {"most_doubt": np.array([most]), "temperature": np.array([temperature])}
    state = fit.state | familiar | state | calibration
    heldout = _answers(task.name, scores, state)
    return replace(fit, state=state, scores=heldout, chosen=fit.chosen | chosen)


@dataclass(frozen=True)
class Prediction:
    probabilities: Floats  # [utterances, emotions], or [utterances, 1] in a rating's own units.
    embeddings: Floats
    novelty: Floats | None  # None for a combining model, and for one from Intona 0.1.0.
    doubt: Floats  # By which the novelty has divided the scores.


class Predictor:
    def __init__(self, model: ModelSpec, state: Arrays) -> None:
        self.model, self.state = model.name, state
        self.scorer = model.load(state)

    def __call__(self, data: Data) -> Prediction:
        output = self.scorer(data := _inputs(data, self.state))
        none = np.zeros((len(output.scores), 0), np.float32)
        embeddings = none if output.embeddings is None else output.embeddings
        found = None
        divisors: Floats = np.ones(len(output.scores))
        if "familiar.usual" in self.state:
            found = novelty(data.clips, self.state)
            divisors = doubt(found, self.state["most_doubt"][0])
        probabilities = _answers(self.model, output.scores / divisors[:, None], self.state)
        return Prediction(probabilities, embeddings, found, divisors)
