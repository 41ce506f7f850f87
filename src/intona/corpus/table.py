"""A table of utterances: which column is which, and what its cells mean."""

import posixpath
import re
import unicodedata
from pathlib import Path

from intona.corpus.fields import (
    MAX_UTTERANCES,
    NARROW,
    OTHER_NAMES,
    Listing,
    bare_name,
    field_of,
    label,
    trimmed,
    utterance,
)
from intona.corpus.sheets import read_rows
from intona.errors import IntonaError, log

_PLAIN = re.compile(r"\+?(\d{1,9}([.,]\d*)?|[.,]\d+)([eE][+-]?0*\d)?")
_GROUPED = re.compile(r"\d{1,3}([.,\s'’])\d{3}((?!\1)[.,]\d+)")  # 1,234.5 or 1.234,5
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
_FAILED_FORMULA = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def _columns(path: Path, header: list[str]) -> dict[str, int]:
    """Each field's column. A field's own name wins over its other names."""
    columns = {}
    for field in OTHER_NAMES:
        found = [i for i, name in enumerate(header) if field_of(name) == field]
        found = [i for i in found if bare_name(header[i]) == field] or found
        if len(found) > 1:
            raise IntonaError(
                f"{path}: the columns {' and '.join(repr(header[i]) for i in found)} could each "
                f"be the {field}. Name exactly one of them '{field}'."
            )
        if found:
            columns[field] = found[0]
    if unused := [name for i, name in enumerate(header) if name and i not in columns.values()]:
        log.info(f"{path.name}: columns not used: {', '.join(unused)}.")
    return columns


class _Times:
    """Reads the start and end cells of one table, and sees that they agree on a decimal mark."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._marks: set[str] = set()
        self._doubtful = ""

    def seconds(self, text: str, place: str) -> float | None:
        if not text:
            return None
        text = text.translate(NARROW)
        self._marks.update(re.findall(r"[.,](?=\d*$)", text))
        if _MAYBE_THOUSANDS.fullmatch(text):
            self._doubtful = self._doubtful or f"{place} '{text}'"
        if self._doubtful and len(self._marks) > 1:
            raise IntonaError(
                f"{self._path}, {self._doubtful} may be thousands or decimals, as the table has "
                "both decimal points and commas. Use one of them, and no thousands separators."
            )
        if _PLAIN.fullmatch(text):
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped[1], "").replace(",", "."))
        if clock := _CLOCK.fullmatch(text):
            whole_s = 3600 * int(clock[1] or 0) + 60 * int(clock[2])
            return round(whole_s + float(clock[3].replace(",", ".")), 9)
        raise IntonaError(
            f"{self._path}, {place} '{text}' is not a time. Write seconds from the start of the "
            "file, such as 75.5 or 1:15.5, or leave the cell empty."
        )


def _audio_path(text: str, root: Path) -> str:
    path = posixpath.normpath(text.replace("\\", "/"))
    if path.startswith("/"):
        path = path.removeprefix(f"{root.as_posix()}/")
    if path.isascii():
        return path
    # macOS decomposes the accents in file names, and keyboards compose them.
    spellings = (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path))
    return next((s for s in spellings if posixpath.exists(root / s)), path)


def read_table(path: Path) -> Listing:
    """The table's utterances, in its order, with paths that start at its folder."""
    rows = read_rows(path)
    header = [trimmed(cell) for cell in next(rows)[1]]
    columns = _columns(path, header)
    times = _Times(path)
    root = path.parent
    utterances, problems = [], []
    for number, raw in rows:
        if not any(raw) or not any(cells := [trimmed(cell) for cell in raw]) or cells == header:
            continue
        # In a workbook, a cell beside the table is a remark. In text, it shifts the others.
        if any(cells[len(header) :]) and path.suffix.lower() != ".xlsx":
            raise IntonaError(
                f"{path}, row {number} has more cells than the header's {len(header)}. Put values "
                'that hold the separator in quotation marks, such as "1,5".'
            )
        fields = {field: cells[i] if i < len(cells) else "" for field, i in columns.items()}
        if not fields["path"]:
            problems.append(f"Row {number} has no path. Fill it in, or delete the row.")
        elif not label(fields["emotion"]):
            problems.append(f"{fields['path']} has no emotion in row {number}. Fill it in.")
        elif failed := _FAILED_FORMULA.intersection(fields.values()):
            problems.append(
                f"{fields['path']} has {min(failed)} in row {number}. Mend the formula."
            )
        else:
            start_s = times.seconds(fields.get("start", ""), f"row {number}: start")
            end_s = times.seconds(fields.get("end", ""), f"row {number}: end")
            utterances.append(utterance(_audio_path(fields["path"], root), fields, start_s, end_s))
        if len(utterances) + len(problems) > MAX_UTTERANCES:
            raise IntonaError(f"{path} is over the limit of {MAX_UTTERANCES} rows. Use a subset.")
    return Listing(tuple(utterances), tuple(problems))
