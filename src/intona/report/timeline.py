"""One recording over time: its emotions or a rating, and its pitch."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from intona.inference.card import Card, Rating
from intona.inference.outcomes import Segment
from intona.report.axes import row_edges, x_axis
from intona.report.svg import (
    MARGIN,
    MUTED,
    WIDTH,
    Canvas,
    Figure,
    Label,
    Scale,
    colour,
    round_ticks,
)
from intona.runtime.arrays import Floats

Span = tuple[float, float, Mapping[str, float]]  # Start and end in seconds, and probabilities.
WIDE_PX = 2 * WIDTH
_LEFT_PX = 92
_LANE_PX = 28
_PLOT_PX = 170
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
_MOST_TICKS = 6


def _time_axis(canvas: Canvas, duration_s: float, bottom: float, left: float = _LEFT_PX) -> Scale:
    """Labelled as an audio player counts."""
    x = Scale(0, duration_s, left, canvas.width - MARGIN - 10)
    least_s = duration_s / _MOST_TICKS
    step_s = next((s for s in _TICK_STEPS_S if s >= least_s), 3600 * math.ceil(least_s / 3600))
    unit_s, form = (1, "m:ss") if duration_s < 3600 else (60, "h:mm")
    ticks: dict[float, str] = {
        time_s: "{}:{:02}".format(*divmod(time_s // unit_s, 60))
        for time_s in range(0, int(duration_s) + 1, step_s)
    }
    x_axis(canvas, x, ticks, bottom, f"Time ({form})")
    return x


def _level_axis(canvas: Canvas, x: Scale, top: float, ticks: list[float], unit: str = "") -> Scale:
    y = Scale(ticks[0], ticks[-1], top + _PLOT_PX, top)
    for tick in ticks:
        canvas.line(x.start_px, y(tick), x.end_px, y(tick))
        canvas.text(_LEFT_PX - 6, y(tick), f"{tick:g}{unit}", "end", fill=MUTED)
    return y


def answers_figure(
    segments: Sequence[Segment],
    card: Card,
    about: str = "",
    duration_s: float | None = None,
    width: float = WIDTH,
) -> Figure:
    """The timeline of a model with this card, whatever it predicts."""
    if card.rating:
        return _rating_figure(segments, card.rating, about, duration_s, width)
    spans = [(s.start_s, s.end_s, s.probabilities) for s in segments]
    return timeline_figure(spans, list(card.utterances), about, duration_s, width)


def _rating_figure(
    segments: Sequence[Segment], rating: Rating, about: str, duration_s: float | None, width: float
) -> Figure:
    """A line for each stretch of speech, on the scale of the training data."""
    key = "Dashes mark the mean of the training data." if segments else "No speech was found."
    canvas = Canvas(f"{rating.name} over time", f"{about} {key}", width)
    top, values = canvas.y, [float(s.predicted) for s in segments]
    x = _time_axis(canvas, duration_s or (segments[-1].end_s if segments else 1), top + _PLOT_PX)
    ticks = round_ticks(min([rating.low, *values]), max([rating.high, *values]))
    y = _level_axis(canvas, x, top, ticks)
    mean = y(rating.mean)
    canvas.line(x.start_px, mean, x.end_px, mean, stroke=MUTED, stroke_dasharray="4")
    for segment, level in zip(segments, map(y, values), strict=True):
        left = x(segment.start_s)
        across: dict[str, float | str] = {"x": left, "fill": colour(0)}
        across["width"] = max(0.5, x(segment.end_s) - left)
        canvas.add("rect", "", y=min(level, mean), height=abs(level - mean), opacity=0.25, **across)
        canvas.add("rect", "", y=level - 1.5, height=3, **across)
    return canvas.figure("timeline")


def timeline_figure(
    spans: Sequence[Span],
    labels: Sequence[str],
    about: str = "",
    duration_s: float | None = None,
    width: float = WIDTH,
) -> Figure:
    """A lane per emotion, with a bar for each stretch of speech."""
    key = "Height is probability; solid bars are predictions." if spans else "No speech was found."
    canvas = Canvas("Emotions over time", f"{about} {key}", width)
    names = list(map(Label, labels))
    edges = row_edges(canvas.y, names, _LANE_PX)
    left = max([_LEFT_PX, *(MARGIN + 6 + name.width for name in names)])
    duration_s = duration_s or (spans[-1][1] if spans else 1)
    x = _time_axis(canvas, duration_s, edges[-1], left)
    for lane, label in enumerate(labels):
        base = edges[lane + 1]
        canvas.line(x.start_px, base, x.end_px, base)
        canvas.text(left - 6, (edges[lane] + base) / 2, names[lane], "end")
        for start_s, end_s, probabilities in spans:
            height = probabilities[label] * (_LANE_PX - 3)
            canvas.add(
                "rect",
                x=x(start_s),
                y=base - height,
                width=max(0.5, x(end_s) - x(start_s)),
                height=height,
                fill=colour(lane),
                opacity=1 if probabilities[label] == max(probabilities.values()) else 0.4,
            )
    return canvas.figure("timeline")


def pitch_figure(times_s: Floats, f0_hz: Floats, duration_s: float) -> Figure:
    """The contour, with gaps where `f0_hz` is 0."""
    voiced = np.flatnonzero(f0_hz)
    canvas = Canvas(
        "Pitch", "F0, where the voice has one." if len(voiced) else "Nothing is voiced."
    )
    top = canvas.y
    x = _time_axis(canvas, duration_s, top + _PLOT_PX)
    if len(voiced):
        ticks = round_ticks(float(f0_hz[voiced].min()), float(f0_hz.max()))
        y = _level_axis(canvas, x, top, ticks, " Hz")
        runs = np.split(voiced, np.flatnonzero(np.diff(voiced) > 1) + 1)
        path = "".join(
            "M" + " ".join(f"{x(times_s[i]):.1f},{y(f0_hz[i]):.1f}" for i in run) for run in runs
        )
        canvas.add(
            "path", d=path, fill="none", stroke=colour(0), stroke_width=1.8, stroke_linejoin="round"
        )
    return canvas.figure("pitch")
