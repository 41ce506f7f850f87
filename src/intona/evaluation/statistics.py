"""Confidence intervals and paired tests that resample speakers.

Utterances of one speaker are not independent, so the bootstrap draws whole speakers. Its
percentiles are too narrow with the ten or so speakers of a usual corpus. The bootstrap therefore
gives only the standard error, and Student's t with one degree of freedom fewer than there are
speakers gives the interval and the p-value, which always agree with each other.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from intona.arrays import Floats, Ints
from intona.evaluation.results import Evaluation, Predictions
from intona.evaluation.scores import overall

METRICS = {"uar": "UAR", "accuracy": "Accuracy", "macro_f1": "Macro F1"}
CONFIDENCE = 0.95
RESAMPLES = 2000
FEW_SPEAKERS = 6
# More units than this are dealt at random into this many blocks. The blocks are as independent
# as the units, so the standard error stays the same and the cost stops growing.
_MOST_BLOCKS = 1000
_ROUNDING = 1e-12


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
    better: str
    worse: str
    difference: Difference
    p_holm: float  # Corrected for every pair of the evaluation's models.


def grouped_confusions(evaluation: Evaluation, run: Predictions, groups: Ints, count: int) -> Ints:
    """Counts [group, actual, predicted], given the group of each of the run's predictions."""
    classes = len(evaluation.manifest.labels)
    cells = (groups * classes + evaluation.actual[run.rows]) * classes + run.predicted
    return np.bincount(cells, minlength=count * classes**2).reshape(count, classes, classes)


def pooled_confusion(evaluation: Evaluation, model: str) -> Ints:
    """Counts [actual, predicted], summed over the folds and the seeds."""
    runs = evaluation.runs_of(model)
    each = [grouped_confusions(evaluation, run, np.zeros_like(run.rows), 1)[0] for run in runs]
    total: Ints = np.sum(each, 0)
    return total


def ranking(evaluation: Evaluation) -> list[str]:
    """The models by UAR, best first."""
    return sorted(evaluation.models, key=lambda model: -evaluation.scores(model)["uar"])


def chance(evaluation: Evaluation) -> dict[str, float]:
    """What guessing achieves: always the commonest emotion, or for F1 each in its share."""
    counts = np.bincount(evaluation.actual[evaluation.runs[0].rows])
    even = 1 / int(np.count_nonzero(counts))
    return {"accuracy": float(counts.max() / counts.sum()), "uar": even, "macro_f1": even}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in corrected]


class Bootstrap:
    """Resamples of one evaluation's scored speakers, the same for every model."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        rows = np.unique(evaluation.runs[0].rows)
        scored = [evaluation.manifest.utterances[row] for row in rows]
        speakers, units = np.unique(
            [f"{u.corpus}/{u.speaker}" for u in scored], return_inverse=True
        )
        self.by_speaker = len(speakers) > 1 and all(u.speaker for u in scored)
        if not self.by_speaker:
            units = np.arange(len(rows))
        self.units = int(units.max()) + 1
        random = np.random.default_rng(0)
        self._blocks = min(self.units, _MOST_BLOCKS)
        self._block_of_row = np.zeros(len(evaluation.actual), np.int64)
        self._block_of_row[rows] = (random.permutation(self.units) % self._blocks)[units]
        drawn = random.multinomial(self._blocks, np.full(self._blocks, 1 / self._blocks), RESAMPLES)
        self._weights = np.vstack([np.ones(self._blocks), drawn])
        self._own: dict[str, dict[str, Floats]] = {}

    @property
    def description(self) -> str:
        """What the intervals resample, and how far to trust them."""
        start = f"{CONFIDENCE:.0%} intervals resample the {self.units:,}"
        if not self.by_speaker:
            return (
                f"{start} utterances, because the speakers are unknown or there is only one. "
                "They say nothing about new speakers."
            )
        if self.units < FEW_SPEAKERS:
            return f"{start} speakers. With so few, they are wide and rough."
        return f"{start} speakers."

    def resampled(self, evaluation: Evaluation, model: str) -> dict[str, Floats]:
        """Each metric's mean over the seeds: first as observed, then in every resample."""
        each = []
        for run in evaluation.runs_of(model):
            counts = grouped_confusions(evaluation, run, self._block_of_row[run.rows], self._blocks)
            each.append(overall(np.tensordot(self._weights, counts, 1)))
        return {name: np.mean([scores[name] for scores in each], 0) for name in METRICS}

    def _values(self, model: str, metric: str) -> Floats:
        if model not in self._own:
            self._own[model] = self.resampled(self.evaluation, model)
        return self._own[model][metric]

    def infer(self, values: Floats, lowest: float = -1.0) -> Difference:
        """The interval of a quantity shaped like those of `resampled`, and its test against 0."""
        from scipy.special import stdtr, stdtrit

        estimate, freedom = float(values[0]), self._blocks - 1
        if freedom == 0:
            return Difference(estimate, lowest, 1.0, 1.0)
        # The bootstrap's variance divides by n where the unbiased one divides by n - 1.
        error = float(values[1:].std() * np.sqrt(self._blocks / freedom))
        if error > _ROUNDING:
            p = float(2 * stdtr(freedom, -abs(estimate) / error))
        else:  # Every speaker agrees exactly, which leaves t undefined: the sign test stands in.
            p = 0.5**freedom if abs(estimate) > _ROUNDING else 1.0
        reach = error * float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
        return Difference(estimate, max(lowest, estimate - reach), min(1.0, estimate + reach), p)

    def interval(self, model: str, metric: str = "uar") -> Interval:
        return Interval(*self.infer(self._values(model, metric), lowest=0.0)[:3])

    def comparisons(self, metric: str = "uar") -> list[Comparison]:
        """Every pair of models, those of the best model first."""
        values = {model: self._values(model, metric) for model in self.evaluation.models}
        pairs = list(itertools.combinations(sorted(values, key=lambda m: -values[m][0]), 2))
        differences = [self.infer(values[a] - values[b]) for a, b in pairs]
        corrected = holm([difference.p for difference in differences])
        return [
            Comparison(*pair, difference, p)
            for pair, difference, p in zip(pairs, differences, corrected, strict=True)
        ]


def interval(evaluation: Evaluation, model: str, metric: str = "uar") -> Interval:
    """A model's score with its confidence interval."""
    return Bootstrap(evaluation).interval(model, metric)


def paired_difference(
    a: Evaluation, model_a: str, b: Evaluation, model_b: str, metric: str = "uar"
) -> Difference:
    """`model_a` minus `model_b`, for two evaluations that score the same utterances."""
    same = a.manifest.utterances == b.manifest.utterances
    if not (same and np.array_equal(a.runs[0].rows, b.runs[0].rows)):
        raise ValueError("A paired difference needs evaluations that score the same utterances.")
    bootstrap = Bootstrap(a)
    first, second = bootstrap.resampled(a, model_a), bootstrap.resampled(b, model_b)
    return bootstrap.infer(first[metric] - second[metric])
