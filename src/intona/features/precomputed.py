"""Features that another program computed, such as openSMILE's eGeMAPS, read from its table."""

import functools
import hashlib
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from intona.config.places import from_project
from intona.corpus.fields import bare_name, field_of, some
from intona.features.sets import FeatureSet
from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError, log

_NAMES = ("name", "id", "clip", "utterance")  # Of the files' column, failing one such as `path`.
_BOOKKEEPING = ("frametime", "frameindex", "index", "unnamed0")
_SLACK_S = 0.005


def _steps(path: object) -> tuple[str, ...]:
    """A path's folders and its name without the suffix, last first."""
    pure = PurePosixPath(unicodedata.normalize("NFC", str(path)).strip("' ").replace("\\", "/"))
    return (pure.stem if pure.suffix[1:2].isalpha() else pure.name, *pure.parent.parts[::-1])


@functools.lru_cache(maxsize=4)
def _read(path: Path, checksum: str) -> tuple[Any, Any, dict[str, dict[tuple[str, ...], Any]]]:
    """The features, each row's start in seconds if given, and by name each path's rows."""
    import pandas as pd

    try:
        table = pd.read_csv(path, sep=None, engine="python", dtype=str, encoding="utf-8-sig")
        table = table.dropna(how="all").reset_index(drop=True)
        fields = {field_of(name): name for name in reversed(table.columns)}
        starts = table[fields["start"]] if "start" in fields else None
        if starts is not None:
            timed = starts.str.contains(":").any()
            starts = pd.to_timedelta(starts).dt.total_seconds() if timed else starts.astype(float)
    except (ValueError, TypeError) as error:
        raise IntonaError(f"{path} is not a CSV table in UTF-8 ({error}).") from None
    named = [name for name in table if bare_name(name) in _NAMES]
    if not (files := fields.get("path") or next(iter(named), "")):
        raise IntonaError(f"{path} has no column 'path' or 'file'. It has: {some(list(table))}.")
    # An emotion's or a speaker's number, or a row's, must not pass for a feature.
    own = [n for n in table if not field_of(n) and bare_name(n) not in (*_NAMES, *_BOOKKEEPING)]
    numbers = table[own].apply(lambda c: pd.to_numeric(c.str.replace(",", "."), errors="coerce"))
    if (numbers := numbers.dropna(axis=1, how="all")).empty:
        raise IntonaError(f"{path} has no columns of numbers to use as features.")
    if unused := [name for name in table if name not in numbers and name != files]:
        log.info(f"{path.name}: columns not used as features: {some(unused)}.")
    rows: dict[str, dict[tuple[str, ...], Any]] = defaultdict(dict)
    for name, positions in table.groupby(files).indices.items():
        rows[_steps(name)[0]][_steps(name)] = positions
    return numbers.astype(np.float32), None if starts is None else starts.to_numpy(), rows


@dataclass(frozen=True)
class FeatureTable:
    path: Path = field(compare=False)
    checksum: str


def _table(place: str) -> FeatureTable:
    if not (path := from_project(place)).is_file():
        raise IntonaError(f"precomputed: {path} is not a file. Give a CSV table of features.")
    return FeatureTable(path, hashlib.sha256(path.read_bytes()).hexdigest())


def _look_up(where: tuple[Path, float | None, float | None], table: FeatureTable) -> Floats:
    """The rows of the path whose end agrees longest with the file's. Several rows are frames."""
    (file, start_s, end_s), (numbers, starts, by_name) = where, _read(table.path, table.checksum)
    steps = _steps(file.absolute())
    paths = by_name.get(steps[0], {})
    shared = {
        p: int(np.cumprod([a == b for a, b in zip(p, steps, strict=False)]).sum()) for p in paths
    }
    best = [p for p in paths if shared[p] == max(shared.values())]
    # A longer path that fits only in part may be of another machine, but not one of several.
    if len(best) != 1:
        cause = "no row for" if not best else "several paths that could be"
        raise IntonaError(f"{table.path} has {cause} {file}. Give each recording its row and path.")
    rows = paths[best[0]]
    if start_s is not None or end_s is not None:
        if starts is None:
            raise IntonaError(f"{table.path} needs a column 'start' for the segments of {file}.")
        late = starts[rows] + _SLACK_S
        rows = rows[(late >= (start_s or 0)) & (late < (end_s or np.inf))]
    values: Floats = numbers.to_numpy()[rows]
    if not len(rows) or not np.isfinite(values).all():
        gaps = numbers.columns[~np.isfinite(values).all(0)]
        raise IntonaError(f"{table.path} lacks {some(list(gaps)) or 'that segment'} for {file}.")
    return values


TABLE = FeatureSet(
    "precomputed",
    _look_up,
    columns=lambda table: list(_read(table.path, table.checksum)[0]),
    resolve=_table,
    precomputed=True,
    about="read from a table",
)
