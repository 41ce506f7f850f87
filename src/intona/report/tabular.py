"""A table of results, as CSV, Markdown and LaTeX. The page's template renders it as HTML."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from intona.runtime.outputs import csv_text

Value = str | int | float | None

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, LaTeX would read these as options of the line break before them.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",  # The default font encoding has no \textquotedbl.
        "`": r"\textasciigrave{}",
    }
)


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text)


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text))


class PValue(float):
    """A cell that is shown as `<0.001` rather than as 0.000."""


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
    def numeric(self) -> list[bool]:
        """For each column, whether it is aligned to the right."""
        columns = range(len(self.header))
        return [not any(isinstance(row[i], str) for row in self.rows) for i in columns]

    def shown(self, cell: Value) -> str:
        if cell is None or (isinstance(cell, float) and not math.isfinite(cell)):
            return "–"
        if isinstance(cell, PValue):
            return "<0.001" if cell < 0.001 else f"{cell:.3f}"
        return f"{cell:z.{self.digits}f}" if isinstance(cell, float) else str(cell)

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
        def line(cells: Sequence[Value]) -> str:
            return f"| {' | '.join(markdown_text(self.shown(cell)) for cell in cells)} |"

        rule = line(["---:" if numeric else "---" for numeric in self.numeric])
        caption = markdown_text(self.full_caption)
        return "\n".join([caption, "", line(self.header), rule, *map(line, self.rows), ""])

    def latex(self) -> str:
        def line(cells: Sequence[Value]) -> str:
            return " & ".join(latex_text(self.shown(cell)) for cell in cells) + r" \\"

        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [
            r"% Needs \usepackage{booktabs}; other scripts than Latin need XeLaTeX or LuaLaTeX.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(self.full_caption)}}}",
            r"\providecommand{\resizebox}[3]{#3} % With graphicx, a wide table shrinks to fit.",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            line(self.header),
            r"\midrule",
            *map(line, self.rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"
