"""Features that another program computed, such as openSMILE's eGeMAPS, read from its table."""

import filecmp
import functools
import hashlib
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from intona.config.places import from_project
from intona.corpus.columns import Columns
from intona.corpus.fields import PLAIN_READING, bare_name, field_of, some, trimmed, unit_of
from intona.corpus.sheets import read_rows
from intona.corpus.table import body_rows
from intona.corpus.times import Times
from intona.features.sets import FeatureSet
from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError, log

# Headers beyond those of a corpus's table. SMILExtract writes `name` and `frameTime`.
_ROLES = {
    **dict.fromkeys(("name", "id", "clip", "utterance"), "name"),
    **dict.fromkeys(("", "index", "unnamed0", "frameindex"), "counter"),
    "frametime": "start",
}
_NUMERIC = re.compile(r"\W*\d[\d\W]*([eE]\W?\d+)?")  # Loose, so that 5% is refused, not ignored.
_SLACK_S = 0.005  # For times that were rounded.

_Steps = tuple[str, ...]  # A path from its end: the name without its suffix, then the folders.


def _role(header: str) -> str | None:
    """What a column holds, unless it is a feature."""
    return field_of(header) or _ROLES.get(bare_name(header))


def _steps(path: str) -> _Steps:
    pure = PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/"))
    return (pure.stem if pure.suffix[1:2].isalpha() else pure.name, *pure.parent.parts[::-1])


class _Header(Columns):
    """Tells `read_rows` which row is the header: the first to name the recordings and more."""

    def lacking(self, header: Sequence[str]) -> list[str]:
        roles = set(map(_role, header))
        return [] if roles & {"path", "name"} and None in roles else ["path"]

    def no_header(self, path: Path, rows: Sequence[Sequence[str]]) -> IntonaError:
        return IntonaError(
            f"{path} has no header with a column 'file', 'path' or 'name' and a column for each "
            "feature. Start it with a row such as file,pitch,loudness."
        )


class _Row(NamedTuple):
    number: int  # As an editor shows it.
    written: str  # The recording's path.
    start_s: float | None
    end_s: float | None
    values: Floats
    fault: str  # Its first cell that is not a number, which matters only if the row is used.


def _number(text: str, decimal_comma: bool) -> float:
    try:
        return float(text.replace(",", ".") if decimal_comma else text)
    except ValueError:
        return math.nan


@functools.lru_cache(maxsize=4)
def _read(path: Path, checksum: str) -> tuple[list[str], dict[str, dict[_Steps, list[_Row]]]]:
    """The features' names, and the rows by a recording's name and then by its path."""
    rows = read_rows(path, _Header(PLAIN_READING))
    header = [trimmed(cell) for cell in next(rows)[1]]
    body = [(n, cells + [""] * len(header)) for n, cells in body_rows(path, rows, header)]
    at = {_role(name): i for i, name in reversed(list(enumerate(header)))}
    # An emotion's or a speaker's number, or a row's, must not pass for a feature.
    own = [i for i, name in enumerate(header) if not _role(name)]
    own.sort(key=header.__getitem__)  # So that a bundle takes its columns in any order.
    own = [i for i in own if any(_NUMERIC.fullmatch(cells[i]) for _, cells in body)]
    comma = not any("." in cells[i] for _, cells in body for i in own)
    if not own:
        raise IntonaError(f"{path} has no columns of numbers to use as features.")
    files, times = at.get("path", at.get("name", 0)), Times(path, path.parent)
    used = {files, at.get("start"), at.get("end"), *own}
    if unused := [name for i, name in enumerate(header) if name and i not in used]:
        log.info(f"{path.name}: columns not used as features: {some(unused)}.")

    def seconds(edge: str, number: int, cells: list[str]) -> float | None:
        if (i := at.get(edge)) is None:
            return None
        if (unit := unit_of(header[i]) or "s") == "samples":
            raise IntonaError(f"{path}: give {header[i]} in seconds, not in samples.")
        return times.seconds(cells[i], f"row {number}: {edge}", unit, "", "")

    by_name: dict[str, dict[_Steps, list[_Row]]] = defaultdict(lambda: defaultdict(list))
    for number, cells in body:
        values = np.array([_number(cells[i], comma) for i in own])
        bad = (own[k] for k in np.flatnonzero(~np.isfinite(values)))
        fault = next((f"{header[i]} is '{cells[i]}'" for i in bad), "")
        edges = seconds("start", number, cells), seconds("end", number, cells)
        steps = _steps(written := cells[files].strip("'"))
        by_name[steps[0]][steps].append(_Row(number, written, *edges, values, fault))
    times.check()
    return [header[i] for i in own], dict(by_name)


@dataclass(frozen=True)
class FeatureTable:
    path: Path = field(compare=False)  # So a cache key holds the checksum alone.
    checksum: str
    # The recording that each of the table's paths has been matched with.
    matched: dict[_Steps, Path] = field(default_factory=dict, compare=False)


def _table(place: str) -> FeatureTable:
    if not (path := from_project(place)).is_file():
        raise IntonaError(f"precomputed: {path} is not a file. Give a table of features.")
    return FeatureTable(path, hashlib.sha256(path.read_bytes()).hexdigest())


def _rows_of(file: Path, table: FeatureTable) -> list[_Row]:
    """Those of the path whose end agrees longest with the file's: the rest may have moved."""
    steps = _steps(str(file))
    paths = _read(table.path, table.checksum)[1].get(steps[0], {})
    agreeing = {
        p: len(list(takewhile(bool, map(str.__eq__, p, steps, strict=False)))) for p in paths
    }
    best = [p for p in paths if agreeing[p] == max(agreeing.values())]
    fix = "Give each recording a row with its own path (for SMILExtract, with -instname)."
    if len(best) != 1:
        cause = "several paths that could be" if best else "no row for"
        raise IntonaError(f"{table.path} has {cause} {file}. {fix}")
    first = paths[best[0]][0]
    for other in table.path.parent / first.written, table.matched.get(best[0], file):
        elsewhere = other.parent != file.parent and other.is_file()
        if elsewhere and not filecmp.cmp(other, file, shallow=False):
            raise IntonaError(f"{table.path}, row {first.number} is of {other}, not {file}. {fix}")
    table.matched[best[0]] = file
    return paths[best[0]]


def _in_segment(rows: list[_Row], start_s: float, end_s: float) -> list[_Row]:
    """The row of just this segment, or else the frames that lie in it."""
    low, high = start_s - _SLACK_S, end_s + _SLACK_S
    inside = [r for r in rows if r.start_s is not None and low <= r.start_s < end_s - _SLACK_S]
    inside = [r for r in inside if (r.end_s or 0) <= high]
    whole = [r for r in inside if (r.end_s or 0) - (r.start_s or 0) >= high - low - 4 * _SLACK_S]
    return whole or inside


def _look_up(where: tuple[Path, float | None, float | None], table: FeatureTable) -> Floats:
    """[rows, features]. Several rows of one utterance are its frames."""
    file, start_s, end_s = where
    rows = _rows_of(file.absolute(), table)
    if (start_s or end_s) and not (rows := _in_segment(rows, start_s or 0, end_s or math.inf)):
        raise IntonaError(
            f"{table.path} has no row for the segment of {file} from {start_s or 0:g} s. Give "
            "each segment a row, with the columns 'start' and 'end'."
        )
    by_start: dict[float, _Row] = {}
    for row in rows:
        if row.fault:
            raise IntonaError(
                f"{table.path}, row {row.number}: {row.fault}. Write a finite number, with the "
                "decimal mark of the other rows and no thousands separators."
            )
        if (earlier := by_start.setdefault(row.start_s or 0, row)) is not row:
            raise IntonaError(
                f"{table.path} has {row.written} twice, in rows {earlier.number} and {row.number}. "
                "Delete one. If they are frames, give their times in a column 'start'."
            )
    return np.array([by_start[start].values for start in sorted(by_start)])


TABLE = FeatureSet(
    "precomputed",
    _look_up,
    columns=lambda table: _read(table.path, table.checksum)[0],
    resolve=_table,
    precomputed=True,
    about="read from a table",
)
