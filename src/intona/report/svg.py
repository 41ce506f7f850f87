"""A small SVG canvas. Text stays text, so the viewer's fonts shape any script."""

import colorsys
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from intona.report.wrapping import screen_ems, stacks, wrapped

# Narrow enough that the text can be read on a phone and in one column of a paper.
WIDTH = 440
MARGIN = 10
FONT_PX = 12.5
LINE_PX = 18
LABEL_PX = 170  # A longer name takes more lines.
INK, MUTED, RULE = "#1c2430", "#5b6675", "#e1e5ea"
_FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, 'Noto Sans', sans-serif"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#c9bd1c")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Figure:
    name: str  # Of its file, without the suffix.
    svg: str
    width_px: int = WIDTH


def colour(index: int) -> str:
    if index < len(_COLOURS):
        return _COLOURS[index]
    red, green, blue = colorsys.hls_to_rgb(index * 0.618 % 1, 0.4, 0.55)
    return f"#{int(red * 255):02x}{int(green * 255):02x}{int(blue * 255):02x}"


def text_width(text: str) -> float:
    return FONT_PX * screen_ems(text)


def _line_px(text: str, size_px: float = FONT_PX) -> float:
    return 2 * size_px if stacks(text) else LINE_PX


class Label:
    """A whole name, on as many lines as it needs."""

    def __init__(self, text: str, room_px: float = LABEL_PX) -> None:
        self.lines = wrapped(text, room_px / FONT_PX)
        self.width = max(text_width(line.rstrip()) for line in self.lines)
        self.line_px = _line_px(text)
        self.height = self.line_px * len(self.lines)


@dataclass(frozen=True)
class Scale:
    """From data to pixels."""

    low: float
    high: float
    start_px: float
    end_px: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return self.start_px + share * (self.end_px - self.start_px)


def round_ticks(low: float, high: float) -> list[float]:
    """About six round values, of which the first and last enclose the range."""
    if high - low <= 1e-9 * max(1.0, abs(high)):
        low, high = low - 0.5, high + 0.5
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(m * power for m in (1, 2, 5, 10) if m * power >= (high - low) / 6)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [i * step for i in range(first, last + 1)]


def _element(
    parent: ElementTree.Element, tag: str, text: str, /, **attributes: float | str
) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag)
    element.text = _NOT_XML.sub("\ufffd", text)
    for name, value in attributes.items():
        shown = value if isinstance(value, str) else f"{round(value, 1):g}"
        element.set(name.replace("_", "-"), shown)
    return element


class Canvas:
    """A figure that is laid out from the top. `y` is where the free space starts."""

    def __init__(self, title: str, about: str, width: float = WIDTH) -> None:
        self.width, self.y = width, 4.0
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self.add("title", f"{title}. {about}")
        self.add("rect", width="100%", height="100%", fill="white")
        self._paragraph(title, 14.5, font_weight=600)
        self._paragraph(about, 11.5, fill=MUTED)
        self.y += 12

    def add(self, tag: str, text: str = "", **attributes: float | str) -> ElementTree.Element:
        return _element(self._root, tag, text, **attributes)

    def text(
        self, x: float, y: float, text: str | Label, anchor: str = "start", **style: str
    ) -> None:
        """Text whose middle height is at `y`."""
        (first, *rest), step = ([text], 0) if isinstance(text, str) else (text.lines, text.line_px)
        y += 0.35 * FONT_PX - step * len(rest) / 2
        element = self.add("text", first.rstrip(), x=x, y=y, text_anchor=anchor, **style)
        for before, line in itertools.pairwise([first, *rest]):
            if before.endswith(" "):  # Takes no room, but lets a search find the whole name.
                _element(element, "tspan", " ", font_size=0)
            _element(element, "tspan", line.rstrip(), x=x, dy=step)

    def turned(
        self, x: float, y: float, text: Label, anchor: str, degrees: int = 90, **style: str
    ) -> None:
        """Text that reads upwards."""
        turn = f"translate({x:.1f} {y:.1f}) rotate(-{degrees})"
        self.text(0, 0, text, anchor, transform=turn, **style)

    def below(self, middle: float, text: str) -> None:
        """An axis's name in the free space, centred on `middle`."""
        label = Label(text, 2 * (min(middle, self.width - middle) - MARGIN))
        self.text(middle, self.y + label.height / 2, label, "middle", fill=MUTED)
        self.y += label.height

    def line(self, x1: float, y1: float, x2: float, y2: float, **style: float | str) -> None:
        self.add("line", "", x1=x1, y1=y1, x2=x2, y2=y2, **{"stroke": RULE, **style})

    def _paragraph(self, text: str, size_px: float, **style: float | str) -> None:
        room_em = (self.width - 2 * MARGIN) / size_px / (1.12 if "font_weight" in style else 1)
        for line in filter(None, wrapped(" ".join(text.split()), room_em)):
            self.y += _line_px(text, size_px)
            self.add("text", line.rstrip(), x=MARGIN, y=self.y, font_size=size_px, **style)

    def legend(self, names: Sequence[str]) -> None:
        x, height = float(MARGIN), 0.0
        for index, name in enumerate(names):
            label = Label(name, self.width - 2 * MARGIN - 15)
            if x > MARGIN and x + 15 + label.width > self.width - MARGIN:
                x, self.y, height = MARGIN, self.y + height, 0
            self.add("circle", cx=x + 5, cy=self.y - 3 + label.line_px / 2, r=5, fill=colour(index))
            self.text(x + 15, self.y - 3 + label.height / 2, label)
            x, height = x + 27 + label.width, max(height, label.height)
        self.y += height + 6

    def figure(self, name: str) -> Figure:
        width, height = math.ceil(self.width), math.ceil(self.y + MARGIN)
        self._root.attrib |= {
            "viewBox": f"0 0 {width} {height}",
            "width": str(width),
            "height": str(height),
            "font-family": _FONTS,
            "font-size": str(FONT_PX),
            "fill": INK,
        }
        return Figure(name, ElementTree.tostring(self._root, encoding="unicode"), width)
