"""Intervals for scores of utterances that come in independent units, usually speakers.

The variance is the delete-one-unit jackknife's. A few units can agree by luck, and three
utterances can all be right, so each emotion adds whatever its part of that variance lacks of a
binomial one. Student's t allows for the number of units, counting unequal ones as fewer.

Leading axes, written `...`, hold separate sets of predictions for the same utterances.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from intona.runtime.arrays import Floats, Ints
from intona.runtime.concordance import concordance, products

CONFIDENCE = 0.95
ROUNDING = 1e-12  # Scores that are closer than this are equal.
# The least correlation assumed between two utterances of a unit. Near a score of 1 most mistakes
# come from a few speakers, and a sample that lacks them shows no correlation.
_LEAST_CORRELATION = 0.01
# A few speakers make most of a squared error, and a sample without them understates its variance
# too. So the RMSE's interval reaches this many times as far up as down.
_RMSE_ABOVE = 2
_UPPER = (1 + CONFIDENCE) / 2
_Z = NormalDist().inv_cdf(_UPPER)


@dataclass(frozen=True)
class Measure:
    """A score, or a mean or difference of scores, with what its interval needs."""

    values: Floats  # [..., 1 + units]: as observed, then without each unit.
    right: Floats  # [..., utterances]: 1 where the prediction is right. See RatingJackknife.

    def __sub__(self, other: Measure) -> Measure:
        return Measure(self.values - other.values, self.right - other.right)

    @staticmethod
    def mean(each: Sequence[Measure]) -> Measure:
        return Measure(np.mean([m.values for m in each], 0), np.mean([m.right for m in each], 0))


def _sums(values: Floats, bins: Ints, count: int) -> Floats:
    """The sums [..., count] of values [..., utterances], each in its bin."""
    sets = values.size // values.shape[-1]
    apart = bins.reshape(-1, values.shape[-1]) + count * np.arange(sets)[:, None]
    sums = np.bincount(apart.ravel(), values.ravel(), sets * count).astype(float, copy=False)
    return sums.reshape(*values.shape[:-1], count)


def _shares(top: Floats, bottom: Floats, sizes: Floats) -> Floats:
    """Ratios of counts [..., units, emotions]: over all units, then without each.

    An emotion keeps its ratio when its only unit is left out, and is 0 with nothing to divide by.
    """
    gone = np.vstack([np.zeros(sizes.shape[1]), sizes < sizes.sum(0)])
    top, bottom = (
        c.sum(-2, keepdims=True) - gone * np.concatenate([c[..., :1, :], c], -2)
        for c in (top, bottom)
    )
    shares: Floats = top / np.maximum(bottom, 1)
    return shares


def _spread(values: Floats) -> Floats:
    """The jackknife's variance, from values [..., 1 + units]."""
    units = values.shape[-1] - 1
    variance: Floats = np.square(values[..., 1:] - values[..., :1]).sum(-1) * (units - 1) / units
    return variance


def _effective(weights: Floats) -> float:
    """How many equal weights these are worth."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _exact(share: Floats, size: Floats) -> Floats:
    """Clopper and Pearson's interval [2, ...] for a share of `size` trials."""
    from scipy.special import betaincinv

    hits, misses = size * share, size * (1 - share)
    low = np.where(hits > 0, betaincinv(hits, misses + 1, 1 - _UPPER), 0)
    return np.stack([low, np.where(misses > 0, betaincinv(hits + 1, misses, _UPPER), 1)])


def _student(weights: Floats, sizes: Floats) -> tuple[float, float]:
    """The degrees of freedom, and t, for units of these weights in the score and these sizes."""
    from scipy.special import stdtrit

    # Kish's count of the units by their weight, or Satterthwaite's by their size.
    freedom = max(1.0, min(_effective(weights), _effective(sizes**2)) - 1)
    return freedom, float(stdtrit(freedom, _UPPER))


def _t_test(difference: Measure, error: Floats, freedom: float, t: float) -> Floats:
    """Estimate, low, high and the two-sided p-value."""
    from scipy.special import stdtr

    estimate = difference.values[..., 0]
    estimate = np.where(np.abs(estimate) > ROUNDING, estimate, 0)
    p = 2 * stdtr(freedom, -np.abs(estimate) / np.maximum(error, ROUNDING))
    return np.stack([estimate, estimate - t * error, estimate + t * error, p])


class Jackknife:
    """One metric on utterances of the emotions `actual`, from `units` numbered without gaps."""

    def __init__(self, actual: Ints, units: Ints, metric: str) -> None:
        self._actual, self._units, self._metric = actual, units, metric
        self._count = int(units.max()) + 1
        # Accuracy is the recall of one emotion that holds every utterance.
        self._emotion = np.unique(actual * (metric != "accuracy"), return_inverse=True)[1]
        self._sizes = self._by_unit(np.ones(len(actual)), self._emotion)
        weights, sizes = (self._sizes / self._sizes.sum(0)).mean(1), self._sizes.sum(1)
        self.freedom, self._t = _student(weights, sizes)
        # One unit shows nothing of how units differ, so its own emotion counts as one utterance.
        self._clips = self._sizes.sum(0)
        self._evidence = np.where((self._sizes > 0).sum(0) > 1, self._clips, 1)
        others = len(actual) / _effective(sizes) - 1  # In the unit of an average utterance.
        self._most = len(actual) / (1 + _LEAST_CORRELATION * others)

    def _by_unit(self, values: Floats, emotion: Ints, emotions: int = 0) -> Floats:
        """Sums [..., units, emotions]."""
        emotions = emotions or int(emotion.max()) + 1
        sums = _sums(values, self._units * emotions + emotion, self._count * emotions)
        return sums.reshape(*values.shape[:-1], self._count, emotions)

    def _by_emotion(self, values: Floats) -> Floats:
        return _sums(values, self._emotion, len(self._clips))

    def _recalls(self, right: Floats) -> Floats:
        return _shares(self._by_unit(right, self._emotion), self._sizes, self._sizes)

    def measure(self, predicted: Ints) -> Measure:
        right = (predicted == self._actual).astype(float)
        if self._metric != "macro_f1":
            return Measure(self._recalls(right).mean(-1), right)
        emotions = int(max(self._actual.max(), predicted.max())) + 1
        hits = self._by_unit(right, self._actual, emotions)
        sizes = self._by_unit(np.ones(len(self._actual)), self._actual, emotions)
        named = sizes + self._by_unit(np.ones(right.shape), predicted, emotions)
        in_use = np.count_nonzero(named.sum(-2), -1, keepdims=True)
        return Measure(_shares(2 * hits, named, sizes).sum(-1) / in_use, right)

    def _variance(self, measure: Measure, reach: Floats) -> Floats:
        """`reach` [..., emotions] is the least half-width that each emotion's recall may have."""
        floors = np.square(reach / self._t)
        seen = _spread(self._recalls(measure.right).swapaxes(-1, -2))
        squared = len(self._clips) ** 2
        raised = _spread(measure.values) + np.maximum(0, floors - seen).sum(-1) / squared
        variance: Floats = np.maximum(raised, floors.sum(-1) / squared)
        return variance

    def interval(self, score: Measure) -> Floats:
        """Estimate, low and high: Korn and Graubard's interval, at the effective sample size."""
        estimate = score.values[..., 0]
        recalls = self._by_emotion(score.right) / self._clips
        ends = _exact(recalls, self._evidence)
        reach = np.abs(ends - recalls)
        if self._metric == "macro_f1":  # At full precision, F1 is 2r / (1 + r) for a recall r.
            reach *= np.maximum(1, 2 / (1 + ends) / (1 + recalls))
        variance = self._variance(score, reach.max(0))
        # As Agresti and Coull do, add two right and two wrong, so that no score looks certain.
        centre = estimate + (2 * (1 - 2 * estimate[..., None]) / (self._evidence + 4)).mean(-1)
        size = np.minimum(centre * (1 - centre) / variance, self._most) * (_Z / self._t) ** 2
        low, high = _exact(estimate, size * (self._count > 1))
        # That interval leans towards 0.5, but a rare emotion's doubt may lie on the other side.
        below, above = np.linalg.norm(reach, axis=-1) / len(self._clips)
        low, high = np.minimum(low, estimate - below), np.maximum(high, estimate + above)
        return np.stack([estimate, low, high]).clip(0, 1)

    def test(self, difference: Measure) -> Floats:
        # McNemar's variance, with one more disagreement so that it is never 0.
        disputed = self._by_emotion(np.square(difference.right)) / self._clips
        of_one = (disputed * self._evidence + 1) / (self._evidence + 1)
        error = np.sqrt(self._variance(difference, _Z * np.sqrt(of_one / self._evidence)))
        return _t_test(difference, error, self.freedom, self._t).clip(-1, 1)


class RatingJackknife:
    """One of the scores of ratings, with the methods of `Jackknife`.

    A measure's `right` is how far the score moves without each utterance. The variance which that
    gives for independent utterances is the floor. Intervals are made in Fisher's z, or in the
    logarithm of the RMSE.
    """

    def __init__(self, actual: Floats, units: Ints, metric: str) -> None:
        self._actual, self._units, self._metric = actual, units, metric
        sizes = np.bincount(units).astype(float)
        self._count, (self.freedom, self._t) = len(sizes), _student(sizes, sizes)

    def measure(self, predicted: Floats) -> Measure:
        each = products(self._actual, predicted)
        total = each.sum(-1, keepdims=True)
        gone = np.concatenate([0 * total, _sums(each, self._units, self._count), each], -1)
        rest = np.where(
            gone[0] < total[0], total - gone, total
        )  # The only unit cannot be left out.
        scores = concordance(rest)[self._metric]
        values, singly = np.split(scores, [1 + self._count], -1)
        return Measure(values, singly - values[..., :1])

    def _error(self, measure: Measure) -> Floats:
        floor = np.square(measure.right).sum(-1)
        variance = np.maximum(_spread(measure.values), floor)
        return np.asarray(np.sqrt(variance))

    def interval(self, score: Measure) -> Floats:
        estimate, reach = score.values[..., 0], self._t * self._error(score)
        if self._metric == "rmse":
            sides = np.stack([-reach, _RMSE_ABOVE * reach])
            ends = estimate * np.exp(sides / np.maximum(estimate, ROUNDING))
        else:
            inside = estimate.clip(ROUNDING - 1, 1 - ROUNDING)
            ends = np.tanh(np.arctanh(inside) + np.stack([-reach, reach]) / (1 - inside**2))
        return np.stack([estimate, np.minimum(ends[0], estimate), np.maximum(ends[1], estimate)])

    def test(self, difference: Measure) -> Floats:
        return _t_test(difference, self._error(difference), self.freedom, self._t)
