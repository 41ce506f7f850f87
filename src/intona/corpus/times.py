"""The start and end cells of a table, in seconds."""

import functools
import re
from pathlib import Path

from intona.corpus.fields import NARROW, Unit
from intona.corpus.media import first_moment
from intona.runtime.errors import IntonaError

_PLAIN = re.compile(r"\+?(\d{1,10}([.,]\d*)?|[.,]\d+)([eE][+-]?0*\d)?")
_GROUPED = re.compile(r"\d{1,3}([.,\s'’])\d{3}((?!\1)[.,]\d+)")  # 1,234.5 or 1.234,5
_GROUPED_WHOLE = re.compile(r"\d{1,3}(?:([.,])\d{3}(\1\d{3}){1,2}|([\s'’]\d{3}){1,3})")  # 1,234,567
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
_DAYS = re.compile(r"(\d{1,3}) days?,? ?(.*)")  # As pandas, and so audformat, writes a duration.
_WITH_UNIT = re.compile(r"(.*\d) ?(ms|s)")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def _number(text: str) -> float | None:
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace(grouped[1], "").replace(",", "."))
    return float(re.sub(r"\D", "", text)) if _GROUPED_WHOLE.fullmatch(text) else None


def _clock_s(text: str) -> float | None:
    days = _DAYS.fullmatch(text)
    if not (clock := _CLOCK.fullmatch((days[2] or "0:00") if days else text)):
        return None
    hours = 24 * int(days[1] if days else 0) + int(clock[1] or 0)
    return round(3600 * hours + 60 * int(clock[2]) + float(clock[3].replace(",", ".")), 9)


class Times:
    """Reads the times of one table, and sees that its decimal mark is beyond doubt."""

    def __init__(self, path: Path, root: Path) -> None:
        self._path = path
        self._marks: set[str] = set()
        self._doubtful = ""  # The first value such as 1,234.
        self._doubtful_count = ""  # The first that counts milliseconds or samples.
        self._has_decimals = False
        self._rate_of = functools.cache(lambda file: first_moment(root / file).rate_hz)

    def seconds(self, text: str, place: str, unit: Unit, file: str, rate: str) -> float | None:
        """Samples count at the table's `rate`, or else the file's, which may raise AudioError."""
        if text in ("", "NaT"):
            return None
        text = text if text.isascii() else text.translate(NARROW)
        if text.endswith("s") and (written := _WITH_UNIT.fullmatch(text)):
            text, unit = written[1], "ms" if written[2] == "ms" else "s"
        self._note_marks(text, place, unit)
        if (number := _number(text)) is None:
            if (clock_s := _clock_s(text)) is not None:
                return clock_s
            raise IntonaError(
                f"{self._path}, {place} '{text}' is not a time. Write seconds from the start of "
                "the file, such as 75.5 or 1:15.5, or leave the cell empty. If the columns are "
                "not times within the files, switch them off with --column start= --column end=."
            )
        if unit == "samples":
            stated_hz = _number(rate) or 0
            return number / (stated_hz if stated_hz >= 1000 else self._rate_of(file))
        return number / 1000 if unit == "ms" else number

    def _note_marks(self, text: str, place: str, unit: Unit) -> None:
        marks = [] if _GROUPED_WHOLE.fullmatch(text) else re.findall(r"[.,](?=\d*$)", text)
        self._marks.update(marks)
        if _MAYBE_THOUSANDS.fullmatch(text):
            self._doubtful = self._doubtful or f"{place} '{text}'"
            if unit != "s":
                self._doubtful_count = self._doubtful_count or f"{place} '{text}'"
        elif marks:
            self._has_decimals = True

    def check(self) -> None:
        """Call after the last row, since any row can settle or raise a doubt."""
        if self._doubtful and len(self._marks) > 1:
            raise IntonaError(
                f"{self._path}, {self._doubtful} may be thousands or decimals, as the table has "
                "both decimal points and commas. Use one of them, and no thousands separators."
            )
        if self._doubtful_count and not self._has_decimals:
            raise IntonaError(
                f"{self._path}, {self._doubtful_count} may be thousands or decimals. Write "
                "milliseconds and samples as whole numbers, with no thousands separators."
            )
