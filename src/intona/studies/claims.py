"""A paper's claims, judged apart for direction and for size by paired differences in UAR."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.marks import marked
from intona.report.tabular import Table, Value, with_interval
from intona.studies.pooling import Estimate, Points

HOLDS, FAILS, UNDECIDED, NOT_TESTABLE = "holds", "fails", "undecided", "not testable"
DIFFERENCE = with_interval("Difference", "Low", "High")
RULE = (
    f"Verdict judges the direction: a claim holds if the whole {CONFIDENCE:.0%} interval of its "
    "difference in UAR lies in the range that it needs, fails if the whole interval lies outside, "
    "and is undecided otherwise. Size asks whether the paper's figure lies in the interval; if 0 "
    "does too, that is no support. A claim against several rivals shows its weakest comparison. "
    "It holds if all of them hold, and fails if one fails after Bonferroni's correction. The "
    "intervals are not corrected for the number of claims."
)


@dataclass(frozen=True)
class Claim:
    text: str
    margin: float | None = None  # For a claim of no difference: the points that count as none.

    @property
    def needs(self) -> str:
        return "over 0" if self.margin is None else f"{-self.margin:g} to {self.margin:g}"

    def verdict(self, difference: Points) -> str:
        _, low, high = difference
        least, most = (0, math.inf) if self.margin is None else (-self.margin, self.margin)
        if least < low and high < most:
            return HOLDS
        return FAILS if high <= least or most <= low else UNDECIDED


@dataclass(frozen=True)
class Comparison:
    """One difference that a claim rests on."""

    against: str
    estimate: Estimate | None  # None where the corpus cannot measure it.
    paper: tuple[float, ...] = ()  # The paper's figure, or the two between which it lies.

    @property
    def size(self) -> str | None:
        if self.estimate is None or not self.paper:
            return None
        _, low, high = self.estimate.interval()
        if high < min(self.paper):
            return "smaller"
        if max(self.paper) < low:
            return "larger"
        return "agrees" if low > 0 else "agrees, but so does 0"

    @property
    def published(self) -> str | None:
        return " to ".join(f"{figure:.1f}" for figure in self.paper) or None


@dataclass(frozen=True)
class Finding:
    claim: Claim
    protocol: str
    comparisons: tuple[Comparison, ...] = ()
    marks: tuple[str, ...] = ()
    reading: str = ""  # What tells it from other findings of this claim and protocol.
    note: str = ""

    @property
    def setting(self) -> str:
        return ", ".join(filter(None, [marked(self.protocol, self.marks), self.reading]))

    @property
    def _measured(self) -> list[tuple[Comparison, Estimate]]:
        return [(c, c.estimate) for c in self.comparisons if c.estimate]

    @property
    def _refuting(self) -> list[tuple[Comparison, Estimate]]:
        """Any one comparison can sink the claim, so they share the chance of doing so wrongly."""
        measured = self._measured
        return [
            (c, e)
            for c, e in measured
            if self.claim.verdict(e.interval(1 - (1 - CONFIDENCE) / len(measured))) == FAILS
        ]

    @property
    def weakest(self) -> Comparison | None:
        candidates = self._refuting or self._measured
        return min(candidates, key=lambda c: c[1].value / c[1].error)[0] if candidates else None

    @property
    def verdict(self) -> str:
        if not self._measured:
            return NOT_TESTABLE
        if self._refuting:
            return FAILS
        held = [self.claim.verdict(e.interval()) == HOLDS for _, e in self._measured]
        return HOLDS if sum(held) == len(self.comparisons) else UNDECIDED

    @property
    def difference(self) -> Points | None:
        weakest = self.weakest
        return weakest.estimate.interval() if weakest and weakest.estimate else None


def spoken(difference: Points) -> str:
    return "{:+z.1f} points ({:+z.1f} to {:+z.1f})".format(*difference)


def claims_table(findings: Sequence[Finding], about: str) -> Table:
    """The weakest of several comparisons is picked by its result, so its size is not judged."""
    header = ["Claim", "Protocol", "Against", "Needs", *DIFFERENCE, "Verdict"]
    rows: list[list[Value]] = []
    for f in findings:
        only = f.comparisons[0] if len(f.comparisons) == 1 else Comparison("", None)
        start = [f.claim.text, f.setting, f.weakest.against if f.weakest else None, f.claim.needs]
        rows.append([*start, *(f.difference or (None,) * 3), f.verdict, only.published, only.size])
    caption = "The paper's claims, in points of UAR"
    return Table("claims", caption, [*header, "Paper", "Size"], rows, about, digits=1)


def comparisons_table(findings: Sequence[Finding], about: str) -> Table:
    header = ["Claim", "Protocol", "Against", *DIFFERENCE, "Paper", "Size"]
    rows = [
        (f.claim.text, f.setting, c.against, *c.estimate.interval(), c.published, c.size)
        for f in findings
        for c in f.comparisons
        if c.estimate
    ]
    caption = "Every comparison behind the claims, in points of UAR"
    return Table("comparisons", caption, header, rows, about, digits=1)
