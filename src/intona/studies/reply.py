"""What a study of one model finds, and the scores that it is told in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import Difference, Interval
from intona.report.charts import Limits
from intona.report.page import Folded, Section
from intona.report.subject import Subject
from intona.report.tabular import Table
from intona.runtime.arrays import Floats

LEAST_VALUES = 3  # Of a t test.
WITH_INTERVALS = f"with {CONFIDENCE:.0%} intervals"


@dataclass(frozen=True, repr=False)
class Reply:
    headline: str  # With the corpus and its marks.
    conclusions: Sequence[str]
    sections: Sequence[Section]
    evaluation: Evaluation  # Its models are the study's cells.

    @property
    def tables(self) -> dict[str, Table]:
        """By the names of their files."""
        blocks = [block for section in self.sections for block in section.blocks]
        blocks += [each for block in blocks if isinstance(block, Folded) for each in block.blocks]
        return {block.name: block for block in blocks if isinstance(block, Table)}

    def __repr__(self) -> str:
        return "\n".join([self.headline, "", *(f"- {line}" for line in self.conclusions)])


def t_test(each: Sequence[float] | Floats) -> Difference:
    """The mean of the finite values, with its interval and p. NaN for too few of them."""
    from scipy.special import stdtr, stdtrit

    values = np.asarray(each)[np.isfinite(each)]
    if (count := len(values)) < LEAST_VALUES:
        return Difference(math.nan, math.nan, math.nan, 1.0)
    mean, error = float(values.mean()), max(float(values.std(ddof=1)) / math.sqrt(count), 1e-9)
    reach = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * error
    p = 2 * float(stdtr(count - 1, -abs(mean) / error))
    return Difference(mean, mean - reach, mean + reach, p)


def said(interval: Interval) -> str:
    return "{:z.3f} ({:z.3f} to {:z.3f})".format(*interval)


def excludes_zero(interval: Interval) -> bool:
    return interval.low > 0 or interval.high < 0


def with_zero(intervals: Iterable[Interval | Difference]) -> Limits:
    """Of an axis for these differences."""
    ends = [0, *(end for interval in intervals for end in (interval.low, interval.high))]
    return min(ends), max(ends)


def _widened(interval: Interval | Difference, repeats: Floats) -> Interval:
    """By the doubt that a few random repeats leave about their mean."""
    mean, low, *_ = t_test(repeats)
    estimate, reach = interval.estimate, 0 if math.isnan(mean) else mean - low
    below, above = (math.hypot(end - estimate, reach) for end in interval[1:3])
    return Interval(estimate, estimate - below, estimate + above)


class Scores(Subject):
    """Headline scores. Several cells are random repeats, such as the draws of one size."""

    def each(self, cells: Sequence[str]) -> Floats:
        return np.array([self.evaluation.scores(cell)[self.scoring.key] for cell in cells])

    def of(self, cells: Sequence[str]) -> Interval:
        score = _widened(self.inference.score(self.inference.mean(cells)), self.each(cells))
        return Interval(*np.clip(score, -1 if self.numeric else 0, 1).tolist())

    def gain(self, cells: Sequence[str], over: Sequence[str]) -> Interval:
        """Paired by speaker and by repeat."""
        gain = self.inference.difference(self.inference.mean(cells), self.inference.mean(over))
        return _widened(gain, self.each(cells) - self.each(over))
