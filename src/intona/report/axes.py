"""What charts share: a heading, ticks, axes and named rows."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from intona.report.svg import (
    MARGIN,
    MUTED,
    WIDTH,
    Canvas,
    Label,
    Scale,
    round_ticks,
    text_width,
)
from intona.runtime.arrays import Floats

Values = Sequence[float] | Floats
Limits = tuple[float, float]
_PLOT_HEIGHT_PX = 200


@dataclass(frozen=True)
class Heading:
    name: str  # Of the figure's file.
    title: str
    about: str = ""  # The data and its marks, so that they travel with the figure.


def canvas_for(heading: Heading, width: float = WIDTH) -> Canvas:
    return Canvas(heading.title, heading.about, width)


def ticks_for(values: Values, limits: Limits | None = None) -> list[float]:
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    return round_ticks(*(limits or (min(finite), max(finite))))


def x_axis(canvas: Canvas, x: Scale, ticks: Mapping[float, str], bottom: float, label: str) -> None:
    """Grid lines from the canvas's free space down to `bottom`, and the labels below them."""
    free = -math.inf
    for tick, text in ticks.items():
        canvas.line(x(tick), canvas.y, x(tick), bottom)
        if x(tick) - text_width(text) / 2 >= free:  # Crowded numbers are left out in turn.
            canvas.text(x(tick), bottom + 12, text, "middle", fill=MUTED)
            free = x(tick) + text_width(text) / 2 + 3
    canvas.y = bottom + 22
    canvas.below((x.start_px + x.end_px) / 2, label)


def named(ticks: Sequence[float]) -> dict[float, str]:
    return {tick: f"{tick:g}" for tick in ticks}


def xy_axes(
    canvas: Canvas,
    x_ticks: Mapping[float, str],
    y_ticks: list[float],
    x_label: str,
    y_label: str,
    height_px: float = _PLOT_HEIGHT_PX,
) -> tuple[Scale, Scale]:
    top, bottom = canvas.y, canvas.y + height_px
    name = Label(y_label, height_px)
    left = MARGIN + 6 + name.height + max(map(text_width, named(y_ticks).values()))
    x = Scale(min(x_ticks), max(x_ticks), left, canvas.width - MARGIN - 12)
    y = Scale(y_ticks[0], y_ticks[-1], bottom, top)
    for tick, text in named(y_ticks).items():
        canvas.line(x.start_px, y(tick), x.end_px, y(tick))
        canvas.text(left - 6, y(tick), text, "end", fill=MUTED)
    canvas.turned(MARGIN - 4 + name.height / 2, (top + bottom) / 2, name, "middle", fill=MUTED)
    x_axis(canvas, x, x_ticks, bottom, x_label)
    return x, y


def row_edges(top: float, labels: Sequence[Label], least_px: float) -> list[float]:
    """From the top of the first row to the bottom of the last. A long name makes its row higher."""
    return list(itertools.accumulate((max(least_px, n.height + 6) for n in labels), initial=top))


def named_rows(
    canvas: Canvas, names: Sequence[str], row_px: float, ticks: list[float], label: str
) -> tuple[Scale, list[float], list[float]]:
    """Named rows over one horizontal scale: the scale, the rows' middles, and their edges."""
    labels = list(map(Label, names))
    left = MARGIN + 8 + max(name.width for name in labels)
    x = Scale(ticks[0], ticks[-1], left, canvas.width - MARGIN - 42)
    edges = row_edges(canvas.y, labels, row_px)
    middles = [(top + bottom) / 2 for top, bottom in itertools.pairwise(edges)]
    for name, y in zip(labels, middles, strict=True):
        canvas.text(left - 8, y, name, "end")
    x_axis(canvas, x, named(ticks), edges[-1], label)
    return x, middles, edges
