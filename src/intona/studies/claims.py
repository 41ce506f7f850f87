"""A paper's claims, each judged by the interval of a paired difference in UAR."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from intona.evaluation.jackknife import CONFIDENCE
from intona.report.tabular import Table

Points = tuple[float, float, float]  # Estimate, low and high, in percentage points.

RULE = (
    "Each claim needs a difference in UAR within a stated range. It holds if the whole "
    f"{CONFIDENCE:.0%} interval of the paired difference lies inside that range, fails if the "
    "whole interval lies outside, and is undecided otherwise. "
    "The intervals are not corrected for the number of claims."
)


@dataclass(frozen=True)
class Claim:
    text: str
    least: float  # The range of differences that make it true, in points.
    most: float = math.inf

    @property
    def needs(self) -> str:
        if math.isinf(self.most):
            return f"over {self.least:g}"
        return f"{self.least:g} to {self.most:g}"


@dataclass(frozen=True)
class Finding:
    claim: Claim
    setting: str  # The protocol with its marks, and whatever else tells it from its neighbours.
    difference: Points | None  # None where the corpus cannot test the claim.
    note: str = ""

    @property
    def verdict(self) -> str:
        if self.difference is None:
            return "not testable"
        _, low, high = self.difference
        if self.claim.least < low and high < self.claim.most:
            return "holds"
        return "fails" if high <= self.claim.least or self.claim.most <= low else "undecided"


def spoken(difference: Points) -> str:
    return "{:+z.1f} points ({:+z.1f} to {:+z.1f})".format(*difference)


def claims_table(findings: Sequence[Finding], about: str) -> Table:
    header = ["Claim", "Protocol", "Needs", "Difference", "Low", "High", "Verdict"]
    rows = [
        (f.claim.text, f.setting, f.claim.needs, *(f.difference or (None,) * 3), f.verdict)
        for f in findings
    ]
    return Table("claims", "The paper's claims, in points of UAR", header, rows, about, digits=1)


def claims_text(findings: Sequence[Finding], about: str) -> str:
    """The findings for a terminal."""
    lines = [about]
    for claim in dict.fromkeys(finding.claim for finding in findings):
        lines.append(f"{claim.text} (needs {claim.needs})")
        for f in (finding for finding in findings if finding.claim == claim):
            measured = [spoken(f.difference)] if f.difference else []
            lines.append(f"  {f.verdict:<13}{f.setting}: {' '.join([*measured, f.note]).strip()}")
    return "\n".join([*lines, RULE])
