"""An evaluation's ranking, confidence intervals and paired tests.

Utterances of one speaker are not independent, so the speakers are the units of the jackknife.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from intona.evaluation.jackknife import CONFIDENCE, ROUNDING, Jackknife, Measure, RatingJackknife
from intona.evaluation.results import Evaluation
from intona.evaluation.scores import OF_EMOTIONS
from intona.runtime.arrays import Ints
from intona.training.predictions import Predictions

METRICS = OF_EMOTIONS.titles
FEW_SPEAKERS = 6
# More units than this are dealt at random into this many blocks. The blocks are as independent
# as the units, so the standard error stays the same and the cost stops growing.
_MOST_BLOCKS = 1000


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Difference(NamedTuple):
    estimate: float
    low: float
    high: float
    p: float  # Two-sided.


@dataclass(frozen=True)
class Comparison:
    models: tuple[str, str]  # The first scores at least as high as the second.
    difference: Difference
    p_holm: float  # Corrected for every pair of the evaluation's models.

    @property
    def tied(self) -> bool:
        return self.difference.estimate == 0


def pooled_confusion(evaluation: Evaluation, model: str) -> Ints:
    """Counts [actual, predicted], summed over the folds and the seeds."""
    return np.asarray(np.sum([evaluation.confusion(run) for run in evaluation.runs_of(model)], 0))


def places(evaluation: Evaluation) -> list[list[str]]:
    """The models by the headline score, best first. Ties share a place, in the order given."""
    key, found = evaluation.scoring.key, []
    left = {model: evaluation.scores(model)[key] for model in evaluation.models}
    while left:
        top = max(left.values())
        found.append([model for model, score in left.items() if top - score <= ROUNDING])
        left = {model: score for model, score in left.items() if model not in found[-1]}
    return found


def ranking(evaluation: Evaluation) -> list[str]:
    return [model for place in places(evaluation) for model in place]


def chance(evaluation: Evaluation) -> dict[str, float]:
    """What guessing gets: the mean rating, the commonest emotion, or for F1 each in its share."""
    actual = evaluation.actual[evaluation.runs[0].rows]
    if evaluation.manifest.numeric:
        return {"ccc": 0.0, "pearson": 0.0, "rmse": float(actual.std())}
    counts = np.bincount(actual)
    even = 1 / int(np.count_nonzero(counts))
    return {"accuracy": float(counts.max() / counts.sum()), "uar": even, "macro_f1": even}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in corrected]


def numbered(units: Ints) -> Ints:
    """Units numbered without gaps, as the jackknife takes them."""
    names, numbers = np.unique(units, return_inverse=True)
    blocks: Ints = np.random.default_rng(0).permutation(len(names)) % _MOST_BLOCKS
    return blocks[numbers]


def jackknife(
    evaluation: Evaluation, rows: Ints, units: Ints, metric: str
) -> Jackknife | RatingJackknife:
    """Over some rows of the manifest, given the unit of each."""
    kind = RatingJackknife if evaluation.manifest.numeric else Jackknife
    return kind(evaluation.actual[rows], numbered(units), metric)


def about_intervals(units: int, by_speaker: bool) -> str:
    """What the intervals rest on, and how far to trust them."""
    start = f"{CONFIDENCE:.0%} intervals are over the {units:,}"
    if not by_speaker:
        return (
            f"{start} utterances, because the speakers are unknown or there is only one. "
            "They say nothing about new speakers."
        )
    if units < FEW_SPEAKERS:
        return f"{start} speakers. With so few, they are wide."
    return f"{start} speakers."


class Inference:
    """Intervals and tests over one evaluation's scored speakers, the same for every model.

    Without a `metric`, the score is the headline.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        rows = evaluation.runs[0].rows
        units, named = evaluation.voices[rows], evaluation.manifest.utterances
        self.by_speaker = bool(np.ptp(units)) and all(named[row].speaker for row in rows)
        self.unit_of: Ints = units if self.by_speaker else rows  # For each scored row.
        self.units = len(np.unique(self.unit_of))
        self._headline = evaluation.scoring.key
        self._jackknives = {
            metric: jackknife(evaluation, rows, self.unit_of, metric)
            for metric in evaluation.scoring.titles
        }
        self._intervals: dict[tuple[str, str], Interval] = {}

    @property
    def description(self) -> str:
        return about_intervals(self.units, self.by_speaker)

    @property
    def freedom(self) -> float:
        """The degrees of freedom of a paired test of the headline score."""
        return self._jackknives[self._headline].freedom

    @property
    def method(self) -> str:
        """For the methods paragraph."""
        kind, floor = "Korn-Graubard intervals", "a binomial floor for each emotion"
        if self.evaluation.manifest.numeric:
            kind = "t intervals on Fisher's z and on the logarithm of the RMSE (doubled upwards)"
            floor = "a floor at that of independent utterances"
        text = (
            f"The {CONFIDENCE:.0%} intervals are {kind}, with the variance from a delete-one "
            f"jackknife over the {'speakers' if self.by_speaker else 'utterances'} and {floor}."
        )
        if len(self.evaluation.models) > 1:
            text += " Models were compared by paired jackknife t tests, with Holm's correction."
        return text

    def measure(self, runs: Sequence[Predictions], metric: str = "") -> Measure:
        """The mean score of some runs on this evaluation's utterances."""
        measure = self._jackknives[metric or self._headline].measure
        return Measure.mean([measure(self.evaluation.predicted(run)) for run in runs])

    def mean(self, models: Sequence[str], metric: str = "") -> Measure:
        """The mean score of some models, each over its seeds."""
        return Measure.mean([self.measure(self.evaluation.runs_of(m), metric) for m in models])

    def score(self, measure: Measure, metric: str = "") -> Interval:
        return Interval(*self._jackknives[metric or self._headline].interval(measure).tolist())

    def difference(self, first: Measure, second: Measure, metric: str = "") -> Difference:
        return Difference(*self._jackknives[metric or self._headline].test(first - second).tolist())

    def interval(self, model: str, metric: str = "") -> Interval:
        if (key := (model, metric or self._headline)) not in self._intervals:
            self._intervals[key] = self.score(self.mean([model], metric), metric)
        return self._intervals[key]

    def comparisons(self) -> list[Comparison]:
        """Every pair of models, in the order of the ranking."""
        scores = {model: self.mean([model]) for model in ranking(self.evaluation)}
        pairs = list(itertools.combinations(scores, 2))
        differences = [self.difference(scores[a], scores[b]) for a, b in pairs]
        corrected = holm([difference.p for difference in differences])
        return [Comparison(*each) for each in zip(pairs, differences, corrected, strict=True)]


def interval(evaluation: Evaluation, model: str, metric: str = "") -> Interval:
    """A model's score with its confidence interval."""
    return Inference(evaluation).interval(model, metric)


def paired_difference(
    a: Evaluation, model_a: str, b: Evaluation, model_b: str, metric: str = ""
) -> Difference:
    """`model_a` minus `model_b`, for two evaluations that score the same utterances."""
    same = a.manifest.utterances == b.manifest.utterances
    if not (same and np.array_equal(a.runs[0].rows, b.runs[0].rows)):
        raise ValueError("A paired difference needs evaluations that score the same utterances.")
    inference = Inference(a)
    first, second = (inference.measure(r, metric) for r in (a.runs_of(model_a), b.runs_of(model_b)))
    return inference.difference(first, second, metric)
