"""Grids of shaded numbers, which grow to keep their names and cells readable."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from intona.report.axes import Heading, canvas_for, row_edges
from intona.report.svg import INK, LINE_PX, MARGIN, MUTED, RULE, WIDTH, Figure, Label, text_width
from intona.runtime.arrays import Floats

_PALE, _BLUE, _ORANGE = (244, 248, 252), (0, 76, 140), (160, 60, 0)
_CELL_PX, _WIDEST_CELL_PX = 27, 84
_MOST_WITH_ZEROS = 10  # Columns. Among more, the zeros would hide the other numbers.
_SLANT = math.sqrt(0.5)
_FAINT = "#7d8795"
_Cell = tuple[str, str, str] | None  # Its text, fill and ink. None is blank.


def _shade(depth: float) -> str:
    """From orange at -1 to blue at 1."""
    ends = zip(_PALE, _BLUE if depth >= 0 else _ORANGE, strict=True)
    return "#" + "".join(f"{round(pale + abs(depth) * (dark - pale)):02x}" for pale, dark in ends)


def _cell(text: str, depth: float, clear: bool) -> _Cell:
    if not math.isfinite(depth):
        return "–", RULE, INK
    if not clear:
        return text, _shade(0), _FAINT
    return text, _shade(depth), "white" if abs(depth) > 0.62 else INK


def _column_labels(names: Sequence[str], cell_px: float) -> tuple[list[Label], int]:
    """And their angle: level if each word fits, slanted if each takes a line, or else upright."""
    if all(text_width(word) <= cell_px - 4 for name in names for word in name.split()):
        return [Label(name, cell_px - 4) for name in names], 0
    labels = list(map(Label, names))
    return labels, 45 if all(len(label.lines) == 1 for label in labels) else 90


def _grid(
    heading: Heading,
    rows: Sequence[str],
    columns: Sequence[str],
    cells: Sequence[Sequence[_Cell]],
    row_label: str = "",
    column_label: str = "",
) -> Figure:
    names = list(map(Label, rows))
    edges = row_edges(0, names, _CELL_PX)
    side = Label(row_label, max(edges[-1], 80))
    left = MARGIN + 8 + side.height * bool(row_label) + max(name.width for name in names)
    cell_px = min(_WIDEST_CELL_PX, (WIDTH - MARGIN - left) / len(columns))
    cell_px = max(cell_px, _CELL_PX, *(text_width(c[0]) + 3 for row in cells for c in row if c))
    labels, degrees = _column_labels(columns, cell_px)
    widest, highest = max(n.width for n in labels), max(n.height for n in labels)
    if degrees == 45:
        left = max(left, *(MARGIN + _SLANT * n.width - j * cell_px for j, n in enumerate(labels)))
    elif degrees == 90:
        cell_px = max(cell_px, highest + 4)
    across = cell_px * len(columns)
    canvas = canvas_for(heading, max(WIDTH, left + across + MARGIN))
    top, bottom = canvas.y, canvas.y + edges[-1]
    canvas.add("rect", x=left, y=top, width=across, height=edges[-1], fill=_shade(0))
    for name, row, (above, below) in zip(names, cells, itertools.pairwise(edges), strict=True):
        middle, size = top + (above + below) / 2, {"width": cell_px, "height": below - above}
        canvas.text(left - 8, middle, name, "end")
        for j, cell in enumerate(row):
            if cell:
                (text, fill, ink), x = cell, left + j * cell_px
                canvas.add("rect", "", x=x, y=top + above, fill=fill, **size)
                canvas.text(x + cell_px / 2, middle, text, "middle", fill=ink)
    rules = [f"M{left:.1f} {top + edge:.1f}h{across:.1f}" for edge in edges]
    rules += [f"M{left + j * cell_px:.1f} {top:.1f}V{bottom:.1f}" for j in range(len(labels) + 1)]
    canvas.add("path", d="".join(rules), stroke=RULE)
    for j, label in enumerate(labels):
        middle = left + (j + 0.5) * cell_px
        if degrees:
            canvas.turned(middle, bottom + 8, label, "end", degrees)
        else:
            canvas.text(middle, bottom + 3 + label.height / 2, label, "middle")
    canvas.y = bottom + {0: 4 + highest, 45: LINE_PX + _SLANT * widest, 90: 12 + widest}[degrees]
    if row_label:
        canvas.turned(MARGIN - 4 + side.height / 2, (top + bottom) / 2, side, "middle", fill=MUTED)
    if column_label:
        canvas.below(left + across / 2, column_label)
    return canvas.figure(heading.name)


def heat_map(
    heading: Heading,
    rows: Sequence[str],
    columns: Sequence[str],
    shares: Floats,
    row_label: str = "",
    column_label: str = "",
) -> Figure:
    """Shares [rows, columns] between 0 and 1, written in the cells as percentages."""

    def cell(share: float) -> _Cell:
        text = f"{100 * share:.0f}"
        blank = text == "0" and len(columns) > _MOST_WITH_ZEROS
        return None if blank else _cell(text, share, text != "0")

    cells = [list(map(cell, row)) for row in shares.tolist()]
    return _grid(heading, rows, columns, cells, row_label, column_label)


def signed_map(
    heading: Heading,
    rows: Sequence[str],
    columns: Sequence[str],
    values: Floats,
    clear: NDArray[np.bool_],
    digits: int = 0,
) -> Figure:
    """Values [rows, columns]: blue above 0, orange below, and pale where they are not `clear`."""
    darkest = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1
    cells = [
        [_cell(f"{v:+z.{digits}f}", v / darkest, c) for v, c in zip(*row, strict=True)]
        for row in zip(values.tolist(), clear.tolist(), strict=True)
    ]
    return _grid(heading, rows, columns, cells)
