"""One self-contained HTML page, with its tables and figures also written as files."""

import base64
import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from intona.evaluation.result_files import file_stem
from intona.report.latex import latex_text
from intona.report.svg import WIDTH, Figure
from intona.report.table_layout import Fitted, parts
from intona.report.tabular import Table, markdown_text
from intona.report.wrapping import screen_ems
from intona.runtime.outputs import replace_files
from intona.runtime.storage import write_text

PAGE, TABLES, FIGURES = REPORT_FILES = ("report.html", "tables", "figures")
MOST_ROWS = 100  # Of a table in the page. Its files hold every row.
_ROOM_EM, _GAP_EM = 62.0, 1.2  # For a table, on a laptop and on paper. See page.html.
_MOST_UNZIPPED = 40_000  # Characters in a table's files.
_UNQUOTED = ' "=/,:;()[]{}|\\'  # Safe in an attribute between apostrophes.
Download = tuple[str, str, str]  # A label, a file name and a URL.
_FORMATS = {
    "csv": ("CSV", "text/csv"),
    "md": ("Markdown", "text/markdown"),
    "tex": ("LaTeX", "application/x-tex"),
    "svg": ("SVG", "image/svg+xml"),
}


@dataclass(frozen=True)
class Answer:
    """The finding that opens a page."""

    headline: str
    details: Sequence[str] = ()
    marks: Sequence[str] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Passage:
    """A paragraph to quote, which is also written as Markdown and LaTeX beside the tables."""

    name: str
    text: str


@dataclass(frozen=True)
class Clip:
    title: str
    detail: str
    mp3_base64: str  # Empty when the audio could not be read.


@dataclass(frozen=True)
class Folded:
    """Blocks that stay hidden until the reader opens them. Without blocks it is left out."""

    summary: str
    blocks: Sequence[Block]


Block = str | Answer | Passage | Table | Figure | Clip | Folded


@dataclass(frozen=True)
class Section:
    title: str  # Empty for the opening section, which precedes the table of contents.
    blocks: Sequence[Block]  # A string is a paragraph. Neighbouring figures share a row.
    part: str = ""  # Groups the sections, such as by corpus.


def _files(blocks: Sequence[Block]) -> Iterator[tuple[Figure | Table | Passage, dict[str, str]]]:
    """Each block that is also written as files, with their texts by suffix."""
    for block in blocks:
        match block:
            case Folded():
                yield from _files(block.blocks)
            case Figure():
                yield block, {"svg": block.svg + "\n"}
            case Table():
                yield block, {"csv": block.csv(), "md": block.markdown(), "tex": block.latex()}
            case Passage():
                texts = {"md": markdown_text(block.text), "tex": latex_text(block.text)}
                yield block, {suffix: f"{text}\n" for suffix, text in texts.items()}


def _downloads(stem: str, texts: Mapping[str, str]) -> list[Download]:
    """Links that hold the files themselves, so that they work in a lone copy of the page."""
    if len(texts) == 1 or sum(map(len, texts.values())) <= _MOST_UNZIPPED:
        return [
            (label, f"{stem}.{suffix}", f"data:{kind};charset=utf-8,{quote(text, _UNQUOTED)}")
            for suffix, text in texts.items()
            for label, kind in [_FORMATS[suffix]]
        ]
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for suffix, text in texts.items():  # A ZipInfo has a fixed date, so the bytes repeat.
            archive.writestr(zipfile.ZipInfo(f"{stem}.{suffix}"), text, zipfile.ZIP_DEFLATED)
    label = f"ZIP of {', '.join(_FORMATS[suffix][0] for suffix in texts)}"
    encoded = base64.b64encode(stream.getvalue()).decode()
    return [(label, f"{stem}.zip", f"data:application/zip;base64,{encoded}")]


def _table_parts(table: Table) -> list[list[Fitted]]:
    columns = replace(table, rows=table.rows[:MOST_ROWS]).columns
    return parts(columns, _ROOM_EM, _GAP_EM, screen_ems)


def _is_narrow(block: Figure | Table) -> bool:
    """Whether it can be read in half the page's width."""
    if isinstance(block, Figure):
        return block.width_px <= 1.15 * WIDTH
    return sum(f.most_em + _GAP_EM for part in _table_parts(block) for f in part) <= _ROOM_EM / 2


def _html(title: str, sections: Sequence[Section], downloads: Mapping[int, list[Download]]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["downloads"] = lambda block: downloads[id(block)]
    environment.filters["parts"] = _table_parts
    environment.tests["narrow"] = _is_narrow
    template = environment.get_template("page.html")
    return template.render(title=title, sections=sections, most_rows=MOST_ROWS)


def write_page(title: str, sections: Sequence[Section], out: Path) -> Path:
    """Write REPORT_FILES into `out`, and return the page's path. Empty sections are left out."""
    sections = [section for section in sections if section.blocks]
    folders: dict[str, dict[str, str]] = {TABLES: {}, FIGURES: {}}
    taken: set[tuple[str, str]] = set()
    downloads = {}
    for block, texts in _files([block for section in sections for block in section.blocks]):
        folder, stem = FIGURES if isinstance(block, Figure) else TABLES, file_stem(block.name)
        while (folder, stem.casefold()) in taken:  # Names can differ in punctuation or case alone.
            stem += "_"
        taken.add((folder, stem.casefold()))
        folders[folder] |= {f"{stem}.{suffix}": text for suffix, text in texts.items()}
        downloads[id(block)] = _downloads(stem, texts)
    for folder, texts in folders.items():
        replace_files(out / folder, texts)
    write_text(out / PAGE, _html(title, sections, downloads))
    return out / PAGE
