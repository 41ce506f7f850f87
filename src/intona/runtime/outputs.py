"""Output folders that hold one whole run and spare a user's files; CSV whose text stays text."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from intona.runtime.errors import IntonaError, log
from intona.runtime.staging import remove_if_empty, staging, swap, unwritable, visible_names
from intona.runtime.storage import read_json, write_json, write_text

_RECORD = ".intona-outputs.json"  # Lists what Intona wrote in its folder.
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def _is_taken(path: Path) -> bool:
    return bool(visible_names(path)) if path.is_dir() else os.path.lexists(path)


def require_free(folder: Path, names: Iterable[str]) -> set[str]:
    """Refuse if one of these names is taken by a user's file. Return the names that are ours."""
    if folder.exists() and not folder.is_dir():
        raise IntonaError(f"{folder} is a file. Give a folder for the results.")
    try:
        ours = set(read_json(folder / _RECORD))
    except FileNotFoundError, ValueError:  # Without a record, nothing is known to be ours.
        ours = set()
    if taken := sorted(name for name in set(names) - ours if _is_taken(folder / name)):
        raise IntonaError(
            f"{folder} already holds {', '.join(taken)}, which Intona did not write. "
            "Move that away or choose another folder."
        )
    return ours


def replace_files(folder: Path, texts: Mapping[str, str]) -> None:
    """Write these files, and remove those written earlier, which would pass for current."""
    for name in require_free(folder, texts) - texts.keys():
        (folder / Path(name).name).unlink(missing_ok=True)
    write_json(folder / _RECORD, sorted(texts))
    for name, text in texts.items():
        write_text(folder / name, text)


@dataclass
class Run:
    folder: Path  # Empty, for the run's files.
    outdated: list[str] = field(default_factory=list)  # Other runs' files that these contradict.


def _publish(run: Run, out: Path) -> None:
    """Move the run's files into `out`, and remove those of an earlier run that they outdate."""
    names = {path.name for path in run.folder.iterdir()}
    ours = require_free(out, names)
    coming = {path.relative_to(run.folder) for path in run.folder.rglob("*") if path.is_file()}
    outdated = {path for path in map(Path, run.outdated) if path.parts[0] in ours}
    gone = {path.parts[0] for path in outdated if os.path.lexists(out / path)} - names
    leaving = coming | outdated
    for folder in [path.parent for path in coming if path.name == _RECORD]:
        listed = require_free(out / folder, read_json(run.folder / folder / _RECORD))
        leaving |= {folder / Path(name).name for name in listed}
    write_json(run.folder / _RECORD, sorted((ours - gone) | names))

    def records_first(paths: set[Path]) -> list[Path]:
        """A record leaves last and arrives first, so it lists whatever a killed run leaves."""
        return sorted({*paths, Path(_RECORD)}, key=lambda p: (p.name != _RECORD, len(p.parts), p))

    swap(run.folder, records_first(leaving)[::-1], records_first(coming))
    for name in gone:
        remove_if_empty(out / name)
    if gone:
        log.info(f"Removed from {out}, as part of an earlier run: {', '.join(sorted(gone))}.")


@contextmanager
def whole_run(out: Path, names: Sequence[str]) -> Iterator[Run]:
    """Write these files and folders into `run.folder`, and they replace those in `out` together.

    Enter it before the work starts: it refuses an `out` that cannot take them, and waits for any
    other run there. After an error or Ctrl-C, `out` is as it was.
    """
    with staging(out) as folder:
        require_free(out, names)
        for path in (out / name for name in names):
            if path.is_dir() and not os.access(path, os.W_OK):
                raise unwritable(path, "it is read-only")
        yield (run := Run(folder))
        _publish(run, out)


def _cell(value: object) -> object:
    """Spreadsheets run a cell that starts like a formula; a leading apostrophe keeps it text."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
        return value if _NUMBER.fullmatch(value) else f"'{value}"
    return value


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    lines: list[str] = []
    # With its default line ending, CRLF, the writer quotes a cell that holds either character.
    csv.writer(SimpleNamespace(write=lines.append)).writerows(map(_cell, row) for row in rows)
    return "".join(f"{line[:-2]}\n" for line in lines)
