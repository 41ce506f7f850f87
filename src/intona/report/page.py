"""One self-contained HTML page, with its tables and figures also written as files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from intona.evaluation.export import file_stem
from intona.report.svg import Figure
from intona.report.tabular import Table, latex_text, markdown_text
from intona.runtime.outputs import replace_files
from intona.runtime.storage import write_text

PAGE, TABLES, FIGURES = REPORT_FILES = ("report.html", "tables", "figures")
MOST_ROWS = 100  # Of a table in the page. Its files hold every row.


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
    blocks: Sequence["Block"]


Block = str | Answer | Passage | Table | Figure | Clip | Folded


@dataclass(frozen=True)
class Section:
    title: str  # Empty for the opening section, which precedes the table of contents.
    blocks: Sequence[Block]  # A string is a paragraph. Neighbouring figures share a row.
    part: str = ""  # Groups the sections, such as by corpus.


def _files(blocks: Sequence[Block]) -> Iterator[tuple[str, str, dict[str, str]]]:
    """(folder, name, text by suffix) for each block that is also written as files."""
    for block in blocks:
        match block:
            case Folded():
                yield from _files(block.blocks)
            case Figure():
                yield FIGURES, block.name, {"svg": block.svg + "\n"}
            case Table():
                texts = {"csv": block.csv(), "md": block.markdown(), "tex": block.latex()}
                yield TABLES, block.name, texts
            case Passage():
                texts = {"md": markdown_text(block.text), "tex": latex_text(block.text)}
                yield TABLES, block.name, {suffix: f"{text}\n" for suffix, text in texts.items()}


def page_html(title: str, sections: Sequence[Section]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    template = environment.get_template("page.html")
    return template.render(title=title, sections=sections, most_rows=MOST_ROWS)


def write_page(title: str, sections: Sequence[Section], out: Path) -> Path:
    """Write REPORT_FILES into `out`, and return the page's path. Empty sections are left out."""
    sections = [section for section in sections if section.blocks]
    folders: dict[str, dict[str, str]] = {TABLES: {}, FIGURES: {}}
    taken: set[tuple[str, str]] = set()
    for folder, name, texts in _files([b for section in sections for b in section.blocks]):
        stem = file_stem(name)
        while (folder, stem.casefold()) in taken:  # Names can differ in punctuation or case alone.
            stem += "_"
        taken.add((folder, stem.casefold()))
        folders[folder] |= {f"{stem}.{suffix}": text for suffix, text in texts.items()}
    for folder, texts in folders.items():
        replace_files(out / folder, texts)
    write_text(out / PAGE, page_html(title, sections))
    return out / PAGE
