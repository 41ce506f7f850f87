"""A small SVG canvas. Text stays text, so the viewer's fonts shape any script."""

import colorsys
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

# Narrow enough that the text can be read on a phone and in one column of a paper.
WIDTH = 440
MARGIN = 10
FONT_PX = 12.5
LINE_PX = 18
INK, MUTED, RULE = "#1c2430", "#5b6675", "#e1e5ea"
_FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, 'Noto Sans', sans-serif"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#c9bd1c")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Figure:
    name: str  # Of its file, without the suffix.
    svg: str


def colour(index: int) -> str:
    if index < len(_COLOURS):
        return _COLOURS[index]
    red, green, blue = colorsys.hls_to_rgb(index * 0.618 % 1, 0.4, 0.55)
    return f"#{int(red * 255):02x}{int(green * 255):02x}{int(blue * 255):02x}"


def text_width(text: str, size_px: float = FONT_PX) -> float:
    """A generous estimate, since the font is the viewer's."""

    def ems(character: str) -> float:
        if unicodedata.category(character) == "Mn":
            return 0.0
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW%@":
            return 1.0
        return 0.36 if character in " .,:;()fijlrtI" else 0.72 if character.isupper() else 0.63

    return size_px * sum(map(ems, text))


def shortened(text: str, room_px: float, size_px: float = FONT_PX) -> str:
    """`text`, cut with an ellipsis if it is too wide. The tables hold it in full."""
    if text_width(text, size_px) <= room_px:
        return text
    text = text[: int(room_px)]
    while text and text_width(f"{text}…", size_px) > room_px:
        text = text[:-1]
    return f"{text}…"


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
        element = ElementTree.SubElement(self._root, tag)
        element.text = _NOT_XML.sub("\ufffd", text)
        for name, value in attributes.items():
            shown = value if isinstance(value, str) else f"{round(value, 1):g}"
            element.set(name.replace("_", "-"), shown)
        return element

    def text(self, x: float, y: float, text: str, anchor: str = "start", **style: str) -> None:
        """Text whose middle height is at `y`."""
        self.add("text", text, x=x, y=y + 0.35 * FONT_PX, text_anchor=anchor, **style)

    def line(self, x1: float, y1: float, x2: float, y2: float, **style: float | str) -> None:
        self.add("line", "", x1=x1, y1=y1, x2=x2, y2=y2, **{"stroke": RULE, **style})

    def _paragraph(self, text: str, size_px: float, **style: float | str) -> None:
        room, lines = self.width - 2 * MARGIN, list[str]()
        for word in text.split():
            if lines and text_width(f"{lines[-1]} {word}", size_px) <= room:
                lines[-1] += f" {word}"
            else:
                lines.append(shortened(word, room, size_px))
        for line in lines:
            self.y += LINE_PX
            self.add("text", line, x=MARGIN, y=self.y, font_size=size_px, **style)

    def legend(self, names: Sequence[str]) -> None:
        x: float = MARGIN
        for index, name in enumerate(names):
            name = shortened(name, self.width - 2 * MARGIN - 30)
            needed = 15 + text_width(name)
            if x + needed > self.width - MARGIN:
                x, self.y = MARGIN, self.y + LINE_PX
            self.add("circle", cx=x + 5, cy=self.y + 6, r=5, fill=colour(index))
            self.text(x + 15, self.y + 6, name)
            x += needed + 12
        self.y += LINE_PX + 6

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
        return Figure(name, ElementTree.tostring(self._root, encoding="unicode"))
