"""A difference with its uncertainty, and the random-effects mean of one over a few corpora."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from intona.evaluation.jackknife import CONFIDENCE

Points = tuple[float, float, float]  # Estimate, low and high, in percentage points.


def student_t(freedom: float, confidence: float = CONFIDENCE) -> float:
    """How many standard errors an interval reaches to each side."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + confidence) / 2))


@dataclass(frozen=True)
class Estimate:
    """A difference in percentage points."""

    value: float
    error: float  # The standard error.
    freedom: float

    def interval(self, confidence: float = CONFIDENCE) -> Points:
        reach = self.error * student_t(self.freedom, confidence)
        return self.value, self.value - reach, self.value + reach


def spread(estimates: Sequence[Estimate]) -> float:
    """Paule and Mandel's standard deviation of the true difference between corpora."""
    from scipy.optimize import brentq

    values, variances = np.array([(e.value, e.error**2) for e in estimates]).T

    def excess(between: float) -> float:
        weights = 1 / (variances + between)
        scatter = weights @ np.square(values - np.average(values, weights=weights))
        return float(scatter - (len(values) - 1))

    if len(values) == 1 or excess(0) <= 0:
        return 0.0
    return float(np.sqrt(brentq(excess, 0, 2 * values.var(ddof=1))))


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """The mean difference over corpora like these, with Hartung and Knapp's interval.

    That interval rests on how the corpora scatter, and a few can agree by luck. So it gives way
    to the one from their own errors, with Satterthwaite's degrees of freedom, if that is wider.
    """
    if len(estimates) == 1:
        return estimates[0]
    values, errors, freedoms = np.array([(e.value, e.error, e.freedom) for e in estimates]).T
    weights = 1 / (errors**2 + spread(estimates) ** 2)
    shares, others = weights / weights.sum(), len(values) - 1
    mean = float(shares @ values)
    scatter = Estimate(mean, float(np.sqrt(shares @ np.square(values - mean) / others)), others)
    own = Estimate(mean, float(weights.sum() ** -0.5), float(1 / (shares**2 / freedoms).sum()))
    return max(scatter, own, key=lambda estimate: estimate.interval()[2])
