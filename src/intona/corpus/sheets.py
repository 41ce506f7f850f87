"""CSV and xlsx files as numbered rows of text, from the header down."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from intona.corpus.fields import field_of
from intona.errors import IntonaError

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx")
MAX_TABLE_BYTES = 64 * 2**20
MAX_UNPACKED_XLSX_BYTES = 128 * 2**20

_HEADER_WITHIN_ROWS = 50
_LONGEST_LINE = 2**16
_LAST_ROW = 2**20  # As in a workbook. Empty rows count.

Row = tuple[int, list[str]]  # The row's number as an editor shows it, and its cells.


def _no_header(path: Path) -> IntonaError:
    return IntonaError(
        f"{path} has no header with the columns 'path' and 'emotion' in its first "
        f"{_HEADER_WITHIN_ROWS} rows. Start it with a row such as path,emotion,speaker "
        "(commas, semicolons or tabs)."
    )


def _is_header(cells: Sequence[str]) -> bool:
    return {"path", "emotion"} <= set(map(field_of, cells))


def _check_size(path: Path, size_bytes: int, limit_bytes: int, what: str) -> None:
    if size_bytes > limit_bytes:
        raise IntonaError(
            f"{path} {what} {size_bytes / 2**20:.0f} MiB, over the limit of "
            f"{limit_bytes // 2**20} MiB. Remove the columns and sheets that Intona does not use."
        )


def _lines(path: Path) -> Iterator[str]:
    advice = "Save it as 'CSV UTF-8' or as .xlsx."
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise IntonaError(f"{path} is not UTF-8 text (line {line}). {advice}") from None
    if "\0" in text:
        raise IntonaError(f"{path} is not UTF-8 text: it holds NUL bytes. {advice}")
    if max(text.count("\n"), text.count("\r")) > _LAST_ROW:
        raise IntonaError(f"{path} is over the limit of {_LAST_ROW} lines. Use a subset.")
    for number, line_text in enumerate(io.StringIO(text, newline=""), 1):
        if len(line_text) > _LONGEST_LINE:
            raise IntonaError(
                f"{path}, row {number} is over the limit of {_LONGEST_LINE} characters. "
                "Give each utterance a line of its own."
            )
        yield line_text


def _text_rows(path: Path) -> Iterator[Row]:
    lines = _lines(path)
    # Line by line, so that a quotation mark in a title cannot swallow the header.
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN_ROWS), 1):
        for separator in ",;\t":
            if _is_header(next(csv.reader([line], delimiter=separator, skipinitialspace=True))):
                yield from _records(path, itertools.chain([line], lines), separator, number)
                return
    raise _no_header(path)


def _records(path: Path, lines: Iterator[str], separator: str, number: int) -> Iterator[Row]:
    record: list[str] = []  # The lines of the current row.

    def noted() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    try:
        for cells in csv.reader(noted(), delimiter=separator, skipinitialspace=True):
            # Lenient reading allows spaces around quotes, but a stray quote would eat later rows.
            if len(record) > 1:
                list(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
            yield number, cells
            number += len(record)
            record.clear()
    except csv.Error:
        raise IntonaError(
            f"{path}, row {number}: a quotation mark is never closed. Close or remove it."
        ) from None


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it, so that speaker 3 in the format 00 is 03."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "n" and float(value).is_integer():
        padded = re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return str(value)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # The stated size is often wrong, and rows beyond it would be lost.
    for number, cells in enumerate(itertools.islice(sheet.iter_rows(), _LAST_ROW), 1):
        yield number, [_shown(cell) for cell in cells]


def _header_row(sheet: Any) -> int | None:
    top = itertools.islice(_sheet_rows(sheet), _HEADER_WITHIN_ROWS)
    return next((number for number, cells in top if _is_header(cells)), None)


def _xlsx_rows(path: Path) -> Iterator[Row]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _check_size(path, unpacked, MAX_UNPACKED_XLSX_BYTES, "unpacks to")
        with path.open("rb") as stream, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            tables = [(sheet, row) for sheet in visible if (row := _header_row(sheet))]
            if not tables:
                raise _no_header(path)
            if len(tables) > 1:
                raise IntonaError(
                    f"{path} lists utterances on several sheets "
                    f"({', '.join(sheet.title for sheet, _ in tables)}). "
                    "Put them on one sheet, or hide the others."
                )
            sheet, header = tables[0]
            yield from itertools.islice(_sheet_rows(sheet), header - 1, None)
    except (IntonaError, PermissionError):
        raise
    except Exception as error:  # A damaged workbook raises errors of zip, XML and openpyxl alike.
        raise IntonaError(
            f"{path} is not a readable workbook ({error}). Save it again as .xlsx, with no "
            "password, or as 'CSV UTF-8'."
        ) from None


def read_rows(path: Path) -> Iterator[Row]:
    """The header, then every row below it."""
    if path.suffix.lower() not in TABLE_SUFFIXES or not path.is_file():
        raise IntonaError(
            f"{path} is not a table. Give a folder of recordings (unpack an archive first), or "
            f"save the table as one of: {', '.join(TABLE_SUFFIXES)}."
        )
    _check_size(path, path.stat().st_size, MAX_TABLE_BYTES, "is")
    return _xlsx_rows(path) if path.suffix.lower() == ".xlsx" else _text_rows(path)
