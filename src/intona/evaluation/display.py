"""A small table between a title and notes, for a terminal or a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from intona.runtime.errors import printable


@dataclass(frozen=True)
class Display:
    title: str
    rows: Sequence[Sequence[str]]  # The header first.
    notes: Sequence[str]

    def text(self) -> str:
        first, *rest = (max(map(len, column)) for column in zip(*self.rows, strict=True))
        lines = (
            "  ".join([r[0].ljust(first), *map(str.rjust, r[1:], rest, strict=True)])
            for r in self.rows
        )
        return printable("\n".join([self.title, *lines, *self.notes]))

    def html(self) -> str:
        def tags(name: str, texts: Sequence[str]) -> str:
            return "".join(f"<{name}>{escape(printable(text))}</{name}>" for text in texts)

        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in self.rows[1:])
        # The classes keep Jupyter from reading a name with dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{tags("b", [self.title])}</p>'
            f"<table><thead><tr>{tags('th', self.rows[0])}</tr></thead><tbody>{body}</tbody>"
            f"</table>{tags('p', self.notes)}</div>"
        )
