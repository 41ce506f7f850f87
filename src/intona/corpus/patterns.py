"""Name patterns, such as {speaker}/{emotion}_{text}, that read labels from a file's path."""

import difflib
import re
import unicodedata
from pathlib import PurePosixPath

from intona.audio import SUFFIXES
from intona.corpus.fields import Fields, field_of, label
from intona.corpus.known import Naming
from intona.errors import IntonaError

_FIELDS = ("emotion", "speaker", "text", "gender", "fold")
_WILDCARD = re.compile(r"(\{[^{}/]*\}|\*+)")
_PLACEHOLDER = re.compile(r"\{\s*(\w*)\s*(?::([1-9]\d?))?\}")


def _mistake(pattern: str, cause: str) -> IntonaError:
    return IntonaError(
        f"The pattern '{pattern}' {cause}. Write it like {{speaker}}/{{emotion}}_{{text}}, with "
        f"the fields {', '.join(_FIELDS)}, a width as in {{speaker:2}}, and * for anything else."
    )


def _placeholder(pattern: str, token: str) -> tuple[str | None, str | None]:
    """The field and its width. A name of the user's own, such as {take}, is matched and unused."""
    if token.startswith("*"):
        return None, None
    if not (parts := _PLACEHOLDER.fullmatch(token)):
        raise _mistake(pattern, f"has the malformed field {token}")
    name, width = parts.groups()
    if (field := field_of(name)) in _FIELDS:
        return field, width
    if meant := difflib.get_close_matches(name.lower(), _FIELDS, 1, 0.75):
        raise _mistake(pattern, f"has {token}, which may be a misspelt {{{meant[0]}}}")
    return None, width


def _regex(pattern: str, stem: str) -> re.Pattern[str]:
    tokens = _WILDCARD.split(stem)  # Literal text and wildcards in turn.
    if any("{" in literal or "}" in literal for literal in tokens[::2]):
        raise _mistake(pattern, "has an unmatched brace")
    pieces = [re.escape(tokens[0])]
    seen: set[str] = set()
    open_before = False  # Whether the wildcards that touch this one include one of any width.
    for before, token, after in zip(tokens[:-1:2], tokens[1::2], tokens[2::2], strict=True):
        field, width = _placeholder(pattern, token)
        open_before = open_before and not before
        if field in seen:
            pieces.append(f"(?P={field}){re.escape(after)}")
            continue
        if open_before and not width:
            raise _mistake(pattern, f"does not say where {token} begins")
        open_before = open_before or not width
        if width:
            body = f"[^/]{{{width}}}"
        elif token.startswith("*"):
            body = "[^/]*?"
        else:
            # A speaker that could hold its own separator would swallow the take number, and
            # every file would seem to have a new speaker.
            borders = "" if field == "text" else before[-1:] + after[:1]
            body = f"[^/{re.escape(''.join(c for c in borders if not c.isalnum()))}]+?"
        if field:
            seen.add(field)
            body = f"(?P<{field}>{body})"
        pieces.append(body + re.escape(after))
    if "emotion" not in seen:
        raise _mistake(pattern, "lacks {emotion}")
    return re.compile("".join(pieces), re.IGNORECASE)


def compile_pattern(pattern: str) -> Naming:
    """A reader of paths. The pattern covers the file's name and the folders nearest to it."""
    stem = unicodedata.normalize("NFC", pattern.strip()).replace("\\", "/")
    stem = stem.removeprefix("./").removeprefix("**/").lstrip("/")
    if (suffix := PurePosixPath(stem).suffix).lower() in SUFFIXES | {".*"}:
        stem = stem.removesuffix(suffix)
    if stem.endswith("/"):
        stem += "*"
    regex, depth = _regex(pattern, stem), stem.count("/") + 1

    def read(path: PurePosixPath) -> Fields | None:
        tail = "/".join((*path.parts[:-1], path.stem)[-depth:])
        match = regex.fullmatch(unicodedata.normalize("NFC", tail))
        return match.groupdict() if match and label(match["emotion"]) else None

    return read
