"""Output folders that never overwrite a user's files, and CSV whose text stays text."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from intona.errors import IntonaError
from intona.storage import read_json, write_json, write_text

_RECORD = ".intona-outputs.json"
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def require_free(folder: Path, names: Iterable[str]) -> set[str]:
    """Refuse if one of these names is taken by a user's file. Return the names that are ours."""
    if folder.exists() and not folder.is_dir():
        raise IntonaError(f"{folder} is a file. Give a folder for the results.")
    try:
        ours = set(read_json(folder / _RECORD))
    except (FileNotFoundError, ValueError):  # Without a record, nothing is known to be ours.
        ours = set()
    if taken := sorted(name for name in set(names) - ours if os.path.lexists(folder / name)):
        raise IntonaError(
            f"{folder} already holds {', '.join(taken)}, which Intona did not write. "
            "Move that away or choose another folder."
        )
    return ours


def claim(folder: Path, names: Sequence[str]) -> None:
    """Record these names as Intona's, just before writing them."""
    write_json(folder / _RECORD, sorted(require_free(folder, names) | set(names)))


def replace_files(folder: Path, texts: Mapping[str, str]) -> None:
    """Write these files, and remove those written earlier, which would pass for current."""
    for name in require_free(folder, texts) - texts.keys():
        (folder / Path(name).name).unlink(missing_ok=True)
    write_json(folder / _RECORD, sorted(texts))
    for name, text in texts.items():
        write_text(folder / name, text)


def _cell(value: object) -> object:
    """Spreadsheets run a cell that starts like a formula; a leading apostrophe keeps it text."""
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
        return value if _NUMBER.fullmatch(value) else f"'{value}"
    return value


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(v) for v in row] for row in rows)
    return text.getvalue()
