"""Output folders that never overwrite a user's files, and CSV whose text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from intona.errors import IntonaError
from intona.storage import read_json, write_json

_RECORD = ".intona-outputs.json"
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def claim(folder: Path, names: Iterable[str]) -> None:
    """Reserve these files or subfolders of `folder`, unless one exists that Intona did not make."""
    if folder.exists() and not folder.is_dir():
        raise IntonaError(f"{folder} is a file. Give a folder for the results.")
    record = folder / _RECORD
    ours = set(read_json(record)) if record.exists() else set()
    wanted = set(names)
    taken = sorted(n for n in wanted - ours if (folder / n).exists() or (folder / n).is_symlink())
    if taken:
        raise IntonaError(
            f"{folder} already holds {', '.join(taken)}, which Intona did not write. "
            "Move that away or choose another folder."
        )
    write_json(record, sorted(ours | wanted))


def _cell(value: object) -> object:
    """Spreadsheets run a cell that starts like a formula; a leading apostrophe keeps it text."""
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
        return value if _NUMBER.fullmatch(value) else f"'{value}"
    return value


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(v) for v in row] for row in rows)
    return text.getvalue()
