"""Fitting a table's columns to a width: long text wraps, and too many columns make more parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from intona.report.wrapping import Measure

_WORD = re.compile("[^ ]+?(?:-(?=[a-z])|(?= |$))")  # A line can end after its hyphen.
_LONGEST_WORD_EM = 9.0  # A longer one may be broken.
_NARROWEST_TEXT_EM = 6.0  # Of a column whose text wraps.


@dataclass(frozen=True)
class Column:
    """As people read it: rounded, and with a score and its interval in one cell."""

    heading: str
    cells: Sequence[str]
    numeric: bool  # Numbers never wrap.
    right: bool  # Aligned to the right.


@dataclass(frozen=True)
class Fitted:
    column: Column
    least_em: float
    most_em: float  # With nothing wrapped.


def _measured(column: Column, ems: Measure) -> Fitted:
    cells = {*column.cells}
    widest = max(map(ems, cells), default=0.0)
    texts = [column.heading, *(() if column.numeric else cells)]
    word = max((ems(word) for text in texts for word in _WORD.findall(text)), default=0.0)
    body = widest if column.numeric else min(widest, _NARROWEST_TEXT_EM)
    return Fitted(column, max(body, min(word, _LONGEST_WORD_EM)), max(widest, ems(column.heading)))


def parts(
    columns: Sequence[Column], room_em: float, gap_em: float, ems: Measure
) -> list[list[Fitted]]:
    """Runs of columns that each fit. Every run starts with the columns that name the rows."""

    def needed(part: Sequence[Fitted]) -> float:
        return sum(fitted.least_em + gap_em for fitted in part)

    first, *rest = (_measured(column, ems) for column in columns)
    names = [first]
    while rest and not rest[0].column.numeric and needed([*names, rest[0]]) <= 0.6 * room_em:
        names.append(rest.pop(0))
    found = [names + rest[:1]]
    for fitted in rest[1:]:
        if needed([*found[-1], fitted]) > room_em:
            found.append([*names])
        found[-1].append(fitted)
    return found


def widths_em(part: Sequence[Fitted], room_em: float, gap_em: float) -> list[float]:
    """The spare room goes to the columns that would wrap, in proportion to what they lack."""
    spare = max(0.0, room_em - sum(fitted.least_em + gap_em for fitted in part))
    lacking = sum(fitted.most_em - fitted.least_em for fitted in part)
    if lacking <= spare:
        return [fitted.most_em for fitted in part]
    return [f.least_em + spare / lacking * (f.most_em - f.least_em) for f in part]
