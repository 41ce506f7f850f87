"""CSV, JSON Lines and xlsx files as numbered rows of text, from the header down."""

import csv
import io
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from intona.corpus.columns import Columns
from intona.corpus.media import MEDIA
from intona.runtime.errors import IntonaError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", *JSON_SUFFIXES)
MAX_TABLE_BYTES = 64 * 2**20
MAX_UNPACKED_XLSX_BYTES = 128 * 2**20

_HEADER_WITHIN_ROWS = 50
_LONGEST_LINE = 2**19  # The header of a table of ComParE features takes half of it.
_LAST_ROW = 2**20  # As in a workbook. Empty rows count.
_MOST_KEYS = 1000

Row = tuple[int, list[str]]  # The row's number as an editor shows it, and its cells.


def check_size(path: Path, size_bytes: int, limit_bytes: int, what: str) -> None:
    if size_bytes > limit_bytes:
        raise IntonaError(
            f"{path} {what} {size_bytes / 2**20:.0f} MiB, over the limit of "
            f"{limit_bytes // 2**20} MiB. Remove the columns and sheets that Intona does not use."
        )


def lines(path: Path, most: int = _LAST_ROW) -> Iterator[str]:
    advice = "Save it as 'CSV UTF-8' or as .xlsx."
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise IntonaError(f"{path} is not UTF-8 text (line {line}). {advice}") from None
    if "\0" in text:
        raise IntonaError(f"{path} is not UTF-8 text: it holds NUL bytes. {advice}")
    if max(text.count("\n"), text.count("\r")) > most:
        raise IntonaError(f"{path} is over the limit of {most} lines. Use a subset.")
    for number, line_text in enumerate(io.StringIO(text, newline=""), 1):
        if len(line_text) > _LONGEST_LINE:
            raise IntonaError(
                f"{path}, row {number} is over the limit of {_LONGEST_LINE} characters. "
                "Give each utterance a line of its own."
            )
        yield line_text


def _text_rows(path: Path, columns: Columns) -> Iterator[Row]:
    text, tried = list(lines(path, _LAST_ROW * columns.room)), []
    # Line by line, so that a quotation mark in a title cannot swallow the header.
    for index, line in enumerate(text[:_HEADER_WITHIN_ROWS]):
        for separator in ",;\t":
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:  # With the wrong separator, a long line is one oversized cell.
                continue
            if not columns.lacking(cells):
                return _records(path, text, index, separator, len(cells))
            tried.append(cells)
    raise columns.no_header(path, tried)


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Whether lines that quotation marks join into one row are plainly rows of their own."""
    rows = [line.split(separator) for line in lines if line.strip()]
    files = [
        row
        for row in rows
        if len(row) >= width and any(Path(c.strip('" \r\n')).suffix.lower() in MEDIA for c in row)
    ]
    return len(files) > 1 or (len(rows) > 2 and all(len(row) == width for row in rows))


def _records(path: Path, lines: list[str], first: int, separator: str, width: int) -> Iterator[Row]:
    def reader(start: int, stop: int, strict: bool = False) -> Any:
        rest = map(lines.__getitem__, range(start, stop))
        return csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=strict)

    while first < len(lines):
        records = reader(first, len(lines))
        try:
            cells = next(records)
            stop = first + records.line_num
            # Lenient reading allows spaces around quotes, but a stray quote would eat later rows.
            if separator == "\t":
                stray = any("\t" in cell and re.search("[\r\n]", cell) for cell in cells)
            else:
                stray = stop > first + 1 and _are_rows(lines[first:stop], separator, width)
            if stop > first + 1:
                next(reader(first, stop, strict=True))
        except csv.Error:
            stray = True
        if stray and separator != "\t":
            raise IntonaError(
                f"{path}, row {first + 1}: a quotation mark is not closed in its row. Close or "
                "remove it."
            )
        if stray:  # Tab-separated text is mostly written without quoting, so the mark is text.
            cells, stop = lines[first].rstrip("\r\n").split("\t"), first + 1
            cells = [re.sub(r'^"([^"]*)"$', r"\1", cell) for cell in cells]
        yield first + 1, cells
        first = stop


def _json_cells(record: dict[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _json_cells(value, f"{above}{key}.")
        elif value is None or isinstance(value, str):
            yield above + key, value or ""
        else:
            yield above + key, json.dumps(value, ensure_ascii=False)


def _json_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """The header is every key that a line has. Numbers stay as they are written."""
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=lambda word: None if word == "NaN" else word
    )
    records = {}
    for number, line in enumerate(lines(path), 1):
        if not line.strip():
            continue
        try:
            if not isinstance(record := decoder.decode(line), dict):
                raise ValueError("it is another kind of value")
            records[number] = dict(_json_cells(record))
            "".join(itertools.chain(*records[number].items())).encode()  # Refuses half a character.
        except (ValueError, RecursionError) as error:
            raise IntonaError(
                f"{path}, row {number} is not a JSON object ({getattr(error, 'msg', error)}). "
                'JSON Lines has one to a line, such as {"path": "1.wav", "emotion": "anger"}.'
            ) from None
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    if len(header) > _MOST_KEYS:
        raise IntonaError(f"{path} is over the limit of {_MOST_KEYS} keys. Remove unused ones.")
    if columns.lacking(header):
        raise columns.no_header(path, [header])
    yield 0, header
    for number, record in records.items():
        yield number, [record.get(key, "") for key in header]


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


def _top(sheet: Any) -> list[Row]:
    return list(itertools.islice(_sheet_rows(sheet), _HEADER_WITHIN_ROWS))


def _header_row(sheet: Any, columns: Columns) -> int | None:
    return next((number for number, cells in _top(sheet) if not columns.lacking(cells)), None)


def _xlsx_rows(path: Path, columns: Columns) -> Iterator[Row]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_size(path, unpacked, MAX_UNPACKED_XLSX_BYTES, "unpacks to")
        with path.open("rb") as stream, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            tables = [(sheet, row) for sheet in visible if (row := _header_row(sheet, columns))]
            if not tables:
                raise columns.no_header(path, [row for s in visible for _, row in _top(s)])
            if len(tables) > 1:
                raise IntonaError(
                    f"{path} lists utterances on several sheets "
                    f"({', '.join(sheet.title for sheet, _ in tables)}). "
                    "Put them on one sheet, or hide the others."
                )
            sheet, header = tables[0]
            yield from itertools.islice(_sheet_rows(sheet), header - 1, None)
    except IntonaError, PermissionError:
        raise
    except Exception as error:  # A damaged workbook raises errors of zip, XML and openpyxl alike.
        raise IntonaError(
            f"{path} is not a readable workbook ({error}). Save it again as .xlsx, with no "
            "password, or as 'CSV UTF-8'."
        ) from None


def read_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """The header, then every row below it."""
    if path.suffix.lower() not in TABLE_SUFFIXES or not path.is_file():
        raise IntonaError(
            f"{path} is not a table. Give a folder of recordings (unpack an archive first), or "
            f"save the table as one of: {', '.join(TABLE_SUFFIXES)}."
        )
    check_size(path, path.stat().st_size, MAX_TABLE_BYTES * columns.room, "is")
    if path.suffix.lower() in JSON_SUFFIXES:
        return _json_rows(path, columns)
    return (_xlsx_rows if path.suffix.lower() == ".xlsx" else _text_rows)(path, columns)
