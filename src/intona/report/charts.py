"""The kinds of chart. Each takes a `Heading` and plain numbers, and leaves out any NaN."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from intona.report.axes import (
    Heading,
    Limits,
    Values,
    canvas_for,
    named,
    named_rows,
    ticks_for,
    xy_axes,
)
from intona.report.matrix import heat_map, signed_map
from intona.report.svg import (
    INK,
    MARGIN,
    MUTED,
    Canvas,
    Figure,
    colour,
    round_ticks,
)
from intona.runtime.arrays import Floats

__all__ = [
    "Heading",
    "Limits",
    "Values",
    "box_chart",
    "grouped_bars",
    "heat_map",
    "identity_scatter",
    "interval_chart",
    "line_chart",
    "scatter",
    "signed_map",
]

_MOST_POINTS = 200  # Of a line.
_SQUARE_PX, _DOT_PX, _SHADES = 330, 5, 8
_MOST_MARKED = 20  # A line with more points has no dots.


def _path(points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in points)


def _dots(
    canvas: Canvas, points: Iterable[Sequence[float]], index: int, size_px: float, opacity: float
) -> None:
    """One path, which takes a fifth of the bytes of as many circles."""
    path = "".join(f"M{round(a, 1):g} {round(b, 1):g}h0" for a, b in points)
    style = {"stroke": colour(index), "stroke_linecap": "round"}
    canvas.add("path", "", d=path, opacity=opacity, stroke_width=size_px, **style)


def line_chart(
    heading: Heading,
    series: Mapping[str, tuple[Values, Values]],
    x_label: str,
    y_label: str,
    *,
    y_limits: Limits | None = None,
    log_x: bool = False,
    diagonal: bool = False,
    bands: Mapping[str, tuple[Values, Values]] | None = None,
) -> Figure:
    """A line for each named pair (x, y). `diagonal` spans x like y and draws y = x.

    `bands` shades the intervals of some series, from their (lows, highs).
    """
    canvas = canvas_for(heading)
    canvas.legend(list(series))
    lines = [np.column_stack(pair).astype(float) for pair in series.values()]
    lines = [line[np.isfinite(line).all(1)] for line in lines]
    outlines = {}
    for index, (name, (along, _)) in enumerate(series.items()):
        if bands and name in bands:
            band = np.column_stack([along, *bands[name]]).astype(float)
            band = band[np.isfinite(band).all(1)]
            outlines[index] = np.vstack([band[:, [0, 1]], band[::-1, [0, 2]]])
    xs, ys = np.vstack([*lines, *outlines.values()]).T
    y_ticks = ticks_for(ys, y_limits)
    x_ticks = named(y_ticks if diagonal else ticks_for(xs))
    if log_x and len(xs):
        low = math.floor(math.log2(xs.min()))
        powers = range(low, max(low + 1, math.ceil(math.log2(xs.max()))) + 1)
        x_ticks = {p: "" if len(powers) > 10 and p % 2 else f"{2**p:g}" for p in powers}
    x, y = xy_axes(canvas, x_ticks, y_ticks, x_label, y_label)
    if diagonal:
        canvas.line(x.start_px, y.start_px, x.end_px, y.end_px, stroke=MUTED, stroke_dasharray="4")

    def placed(points: Floats) -> list[tuple[float, float]]:
        return [(x(math.log2(a) if log_x else a), y(b)) for a, b in points.tolist()]

    for index, outline in outlines.items():
        paint = {"fill": colour(index), "stroke": colour(index)}  # The stroke shows a lone point's.
        canvas.add(
            "polygon", "", points=_path(placed(outline)), opacity=0.18, stroke_width=3, **paint
        )
    for index, line in enumerate(lines):
        kept = np.linspace(0, len(line) - 1, min(len(line), _MOST_POINTS)).round().astype(int)
        points = placed(line[kept])
        canvas.add(
            "polyline", points=_path(points), fill="none", stroke=colour(index), stroke_width=2
        )
        for a, b in points if len(points) <= _MOST_MARKED else ():
            canvas.add("circle", cx=a, cy=b, r=3, fill=colour(index))
    return canvas.figure(heading.name)


def scatter(heading: Heading, groups: Mapping[str, Floats], x_label: str, y_label: str) -> Figure:
    """A colour for each named array of [points, 2]."""
    canvas = canvas_for(heading)
    canvas.legend(list(groups))
    xs, ys = np.vstack(list(groups.values())).T
    x, y = xy_axes(canvas, named(ticks_for(xs)), ticks_for(ys), x_label, y_label)
    for index, points in enumerate(groups.values()):
        finite = points[np.isfinite(points).all(1)].tolist()
        _dots(canvas, ((x(a), y(b)) for a, b in finite), index, 6, 0.8)
    return canvas.figure(heading.name)


def identity_scatter(
    heading: Heading, points: Floats, limits: Limits, x_label: str, y_label: str
) -> Figure:
    """Any number of [points, 2] around y = x. Those within a dot's width make one darker dot."""
    canvas, ticks = canvas_for(heading), round_ticks(*limits)
    x, y = xy_axes(canvas, named(ticks), ticks, x_label, y_label, _SQUARE_PX)
    pixels = np.array([(x(a), y(b)) for a, b in points.tolist()])
    dots, counts = np.unique((pixels / _DOT_PX).round() * _DOT_PX, axis=0, return_counts=True)
    shades = np.ceil(_SHADES * np.sqrt(counts / max(counts.max(), 4)))
    for shade in np.unique(shades).tolist():
        _dots(canvas, dots[shades == shade].tolist(), 0, _DOT_PX, 0.1 + 0.9 * shade / _SHADES)
    canvas.line(x.start_px, y.start_px, x.end_px, y.end_px, stroke=INK, stroke_dasharray="4")
    return canvas.figure(heading.name)


def grouped_bars(
    heading: Heading,
    groups: Sequence[str],
    series: Mapping[str, Values],
    label: str,
    *,
    limits: Limits = (0, 1),
    digits: int = 2,
) -> Figure:
    """Horizontal bars: in every group one for each series, which holds a value per group."""
    canvas, bar_px = canvas_for(heading), 14
    if len(series) > 1:
        canvas.legend(list(series))
    x, middles, _ = named_rows(
        canvas, groups, bar_px * len(series) + 7, round_ticks(*limits), label
    )
    for index, values in enumerate(series.values()):
        for middle, value in zip(middles, values, strict=True):
            if math.isfinite(value):
                top = middle + (index - len(series) / 2) * bar_px
                left, right = sorted((x(max(0, x.low)), x(value)))
                size = {"width": right - left, "height": bar_px - 1}
                canvas.add("rect", "", x=left, y=top, fill=colour(index), **size)
                canvas.text(right + 4, top + bar_px / 2, f"{value:.{digits}f}", font_size="11.5")
    return canvas.figure(heading.name)


def interval_chart(
    heading: Heading,
    intervals: Mapping[str, Sequence[float]],
    label: str,
    *,
    limits: Limits,
    reference: tuple[str, float],
    digits: int = 3,
    others: tuple[str, Mapping[str, Values]] = ("", {}),
) -> Figure:
    """A dot and a line for each (estimate, low, high), and a named value to compare them with.

    `others` names those dots in a legend, and adds series of smaller dots with a value per row.
    """
    canvas, (first, series) = canvas_for(heading), others
    if series:
        canvas.legend([first, *series])
    canvas.y += 12
    step = min(6, 24 / max(1, len(series)))
    depth = step * len(series)  # Each series has its own height, so that equal scores all show.
    x, middles, edges = named_rows(canvas, list(intervals), 24 + depth, round_ticks(*limits), label)
    for edge in edges if series else ():
        canvas.line(MARGIN, edge, canvas.width - 4, edge)
    at = x(reference[1])
    canvas.line(at, edges[0], at, edges[-1], stroke=MUTED, stroke_dasharray="4")
    canvas.text(at, edges[0] - 9, reference[0], "middle", fill=MUTED)
    for middle, (estimate, low, high, *_) in zip(middles, intervals.values(), strict=True):
        y = middle - depth / 2
        if math.isfinite(low) and math.isfinite(high):
            canvas.line(x(low), y, x(high), y, stroke=colour(0), stroke_width=2)
        if math.isfinite(estimate):
            canvas.add("circle", cx=x(estimate), cy=y, r=4.5, fill=colour(0))
            style = {"font_size": "11.5", "fill": colour(0) if series else INK}
            canvas.text(canvas.width - 4, y, f"{estimate:z.{digits}f}", "end", **style)
    for index, values in enumerate(series.values(), 1):
        drop, each = 2 + index * step - depth / 2, zip(values, middles, strict=True)
        _dots(canvas, ((x(v), y + drop) for v, y in each if math.isfinite(v)), index, 6.5, 1)
    return canvas.figure(heading.name)


def box_chart(heading: Heading, groups: Mapping[str, Values], label: str) -> Figure:
    """Each group's median, quartiles, and 5th and 95th percentiles. No group may be empty."""
    canvas = canvas_for(heading)
    boxes = np.array([np.percentile(values, [5, 25, 50, 75, 95]) for values in groups.values()])
    x, middles, _ = named_rows(canvas, list(groups), 26, ticks_for(boxes.ravel()), label)
    for y, box in zip(middles, boxes.tolist(), strict=True):
        least, lower, median, upper, most = map(x, box)
        canvas.line(least, y, most, y, stroke=colour(0), stroke_width=1.5)
        canvas.add("rect", x=lower, y=y - 7, width=upper - lower, height=14, fill="#9cc8e4", rx=2)
        canvas.line(median, y - 8, median, y + 8, stroke=INK, stroke_width=2)
        canvas.text(canvas.width - 4, y, f"{box[2]:.0f}", "end", font_size="11.5")
    return canvas.figure(heading.name)
