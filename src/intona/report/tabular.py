"""A table of results, as CSV, Markdown and LaTeX. The page's template renders it as HTML."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from intona.report.latex import latex_table
from intona.report.table_layout import Column
from intona.report.wrapping import one_line
from intona.runtime.outputs import csv_text

Value = str | int | float | None
_UNDEFINED = "–"
# An interval and an underscore within a word are no markup, and read better in a terminal as is.
_PLAIN = r"\[[-\d.–]+, [-\d.–]+\](?![(:])|(?<=[^\W_])_(?=[^\W_])"
_MARKUP = re.compile(rf"(?P<plain>{_PLAIN})|[\\`*_\[\]<>|&~$#]")


def markdown_text(text: str) -> str:
    return _MARKUP.sub(lambda found: found["plain"] or f"\\{found[0]}", one_line(text))


class PValue(float):
    """A cell that is shown as `<0.001` rather than as 0.000."""


class Setting(float):
    """A cell that is shown to four significant digits, so that 1e-05 is not 0.000."""


class _End(str):
    """The heading of one end of an interval. Only the CSV gives it a column of its own."""

    of: str  # The heading of the estimate.


def ends_of(heading: str, low: str = "", high: str = "") -> list[str]:
    """Headings for the two ends of the interval of an earlier column."""
    ends = [_End(low or f"{heading} low"), _End(high or f"{heading} high")]
    for end in ends:
        end.of = heading
    return [*ends]


def with_interval(heading: str, low: str = "", high: str = "") -> list[str]:
    """Headings for three numbers, which people see as one cell: `0.81 [0.75, 0.86]`."""
    return [heading, *ends_of(heading, low, high)]


@dataclass(frozen=True)
class Table:
    name: str  # Of its files, without the suffix.
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]  # None and NaN are undefined.
    about: str = ""  # The data and its marks, so that they travel with the table.
    digits: int = 3

    @property
    def full_caption(self) -> str:
        return f"{self.caption}. Data: {self.about}." if self.about else f"{self.caption}."

    @property
    def columns(self) -> list[Column]:
        """What the page, the Markdown and the LaTeX show."""
        found: list[Column] = []
        each = ((name, [row[i] for row in self.rows]) for i, name in enumerate(self.header))
        for heading, cells in each:
            if isinstance(heading, _End):
                of = one_line(heading.of)
                at = max(i for i, column in enumerate(found) if column.heading == of)
                both = list(map(self._bounded, found[at].cells, cells, next(each)[1], strict=True))
                # On the right, an estimate without an interval would stand under the upper ends.
                right = all(cell.endswith("]") or cell == _UNDEFINED for cell in both)
                found[at] = replace(found[at], cells=both, right=right)
            else:
                numeric = not any(isinstance(cell, str) for cell in cells)
                shown = list(map(self.shown, cells))
                found.append(Column(one_line(heading), shown, numeric, right=numeric))
        return found

    def _bounded(self, estimate: str, low: Value, high: Value) -> str:
        ends = self.shown(low), self.shown(high)
        return estimate if {*ends} == {_UNDEFINED} else "{} [{}, {}]".format(estimate, *ends)

    def shown(self, cell: Value) -> str:
        if cell is None or (isinstance(cell, float) and not math.isfinite(cell)):
            return _UNDEFINED
        if isinstance(cell, Setting):
            return f"{cell:.4g}"
        if isinstance(cell, PValue):
            return "<0.001" if cell < 0.001 else f"{cell:.3f}"
        return f"{cell:z.{self.digits}f}" if isinstance(cell, float) else one_line(str(cell))

    def csv(self) -> str:
        """Unrounded. A last column, `Data`, repeats `about`."""

        def exact(cell: Value) -> Value:
            if isinstance(cell, float):
                return float(cell) if math.isfinite(cell) else None
            return cell

        heading, about = (["Data"], [self.about]) if self.about else ([], [])
        rows = ([*map(exact, row), *about] for row in self.rows)
        return csv_text([[*self.header, *heading], *rows])

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return f"| {' | '.join(map(markdown_text, cells))} |"

        columns = self.columns
        rule = ["---:" if column.right else "---" for column in columns]
        header, *rows = zip(*([column.heading, *column.cells] for column in columns), strict=True)
        caption = markdown_text(self.full_caption)
        return "\n".join([caption, "", *map(line, [header, rule, *rows]), ""])

    def latex(self) -> str:
        return latex_table(self.full_caption, self.columns)
