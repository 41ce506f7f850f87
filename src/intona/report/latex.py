"""Text and tables as LaTeX. A table fits the page of a plain article, with booktabs alone."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from intona.report.table_layout import Column, Fitted, parts, widths_em
from intona.report.wrapping import one_line, pieces, wrapped

# An em of \small type is 9.25 pt. The text of an article is 345 pt wide, and 550 pt high.
_ROOM_EM, _GAP_EM, _MOST_LINES = 37.2, 0.87, 42
_FLOATS_AT_ONCE = 10  # LaTeX stops with an error when too many wait for a page.
# Of Computer Modern's characters, rounded up.
_WIDTHS_EM = {
    character: width
    for characters, width in (
        (".,:;[]il", 0.28),
        (" -fj", 0.34),
        ("()rst", 0.4),
        ("0123456789acegoz_/–", 0.505),
        ("bdhknpquvxy", 0.56),
        ("m%#", 0.84),
        ("MW", 1.03),
    )
    for character in characters
}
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


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))


def _ems(text: str) -> float:
    def ems(character: str) -> float:
        if unicodedata.category(character) == "Mn":
            return 0.0
        return _WIDTHS_EM.get(character, 0.79 if character.isascii() else 1.0)

    return sum(map(ems, unicodedata.normalize("NFD", text)))


def _cell(text: str, column: Column, wrap_em: float | None) -> str:
    if wrap_em is None:
        return latex_text(text)
    broken = r"\allowbreak{}".join(map(latex_text, pieces(text, wrap_em, _ems)))
    side = r"\raggedleft" if column.right else r"\raggedright"
    return side + " " + broken.replace(r" \allowbreak{}", " ")


def _tabulars(part: Sequence[Fitted]) -> Iterator[list[str]]:
    """The lines of one tabular for each page that these columns fill."""
    columns, widths = [fitted.column for fitted in part], widths_em(part, _ROOM_EM, _GAP_EM)
    wraps = [w if w < fitted.most_em else None for fitted, w in zip(part, widths, strict=True)]
    alignment = "".join(
        f"p{{{wrap:.2f}em}}" if wrap else "r" if column.right else "l"
        for column, wrap in zip(columns, wraps, strict=True)
    )
    end = r" \tabularnewline" if wraps[-1] else r" \\"  # \raggedright redefines the latter.

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_cell, cells, columns, wraps, strict=True)) + end

    def height(cells: Sequence[str]) -> int:
        each = zip(cells, wraps, strict=True)
        return max(len(wrapped(text, wrap, _ems)) if wrap else 1 for text, wrap in each)

    header = [column.heading for column in columns]
    pages: list[list[str]] = [[]]
    free = room = _MOST_LINES - height(header)
    for row in zip(*(column.cells for column in columns), strict=True):
        if height(row) > free and pages[-1]:
            pages.append([])
            free = room
        pages[-1].append(line(row))
        free -= height(row)
    for rows in pages:
        start = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", line(header), r"\midrule"]
        yield [*start, *rows, r"\bottomrule", r"\end{tabular}}"]


def latex_table(caption: str, columns: Sequence[Column]) -> str:
    """One float, or several with the same number if the table is too wide or long for a page."""
    lines = [r"% Needs \usepackage{booktabs}; other scripts than Latin need XeLaTeX or LuaLaTeX."]
    tabulars = (t for part in parts(columns, _ROOM_EM, _GAP_EM, _ems) for t in _tabulars(part))
    for index, tabular in enumerate(tabulars):
        again = r"\addtocounter{table}{-1}\caption[]{Continued. " if index else r"\caption{"
        lines += [r"\clearpage"] * (index > 0 and index % _FLOATS_AT_ONCE == 0)
        lines += [
            r"\begin{table}",
            r"\centering",
            f"{again}{latex_text(caption)}}}",
            r"\smallskip\small\setlength{\tabcolsep}{4pt}",
            r"\providecommand{\resizebox}[3]{#3} % With graphicx, it shrinks to a narrower column.",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *tabular,
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"
