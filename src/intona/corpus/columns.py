"""Where each field of an utterance comes from: a column, a part of its file's name, or several."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from intona.corpus.answers import (
    DIMENSIONS,
    Answers,
    columns_like,
    dimension,
    rating_columns,
    usual_answers,
)
from intona.corpus.fields import (
    FIELDS,
    Fields,
    NoLabels,
    Reading,
    Unit,
    bare_name,
    clean,
    field_of,
    is_placeholder,
    label,
    rank_of,
    some,
    unit_of,
)
from intona.corpus.manifest import EMOTION
from intona.corpus.patterns import compile_pattern, part_name
from intona.runtime.errors import IntonaError, log

_LABELS = (EMOTION, "rating", "votes")  # The fields that can give the target.
_REFERENCE = re.compile(r"\{([^{}]+)\}")

_Source = Callable[[Sequence[str], Fields], str]  # From a row's cells and its name's parts.


@dataclass(frozen=True)
class Sources:
    of: dict[str, _Source]  # By field.
    units: dict[str, Unit]  # Of start and end.
    answers: Answers | None = None  # Where the target has several columns.

    def fields(self, cells: Sequence[str], parts: Fields) -> Fields:
        return {field: source(cells, parts) for field, source in self.of.items()}


def _cell(position: int) -> _Source:
    return lambda cells, _: cells[position] if position < len(cells) else ""


def _part(name: str) -> _Source:
    return lambda _, parts: parts[part_name(name)]


def _joined(field: str, literals: Sequence[str], sources: Sequence[_Source]) -> _Source:
    if literals == ["", ""]:
        return sources[0]

    def join(cells: Sequence[str], parts: Fields) -> str:
        values = [source(cells, parts) for source in sources]
        if any(not value or is_placeholder(field, value) for value in values):
            return ""  # Else all the unknown speakers of a session would be one person.
        return "".join(text + value for text, value in zip(literals, [*values, ""], strict=True))

    return join


def _positions(name: str, header: Sequence[str]) -> list[int]:
    exact = [i for i, cell in enumerate(header) if clean(cell) == clean(name)]
    return exact or [i for i, cell in enumerate(header) if "" != bare_name(cell) == bare_name(name)]


class Columns:
    """A corpus's `columns` and `pattern`, checked."""

    room = 1  # How many times the usual limits on bytes and lines such a table may take.

    def __init__(self, reading: Reading) -> None:
        self._option = f"--column (corpus.{reading.entry}.columns)"
        self._pattern_option = f"--pattern (corpus.{reading.entry}.pattern)"
        self._target, self._labelled = reading.target, reading.labelled
        self.answer = EMOTION if reading.target == EMOTION else "rating"  # The target's field.
        # Literal text and names in turn, or nothing for a field that is switched off.
        self.chosen: dict[str, list[str]] = {}
        self._units: dict[str, Unit | None] = {}
        for key, text in reading.columns.items():
            self._choose(key, text.strip())
        self._names = [name for pieces in self.chosen.values() for name in pieces[1::2]]
        wanted = [*self._names, self._target]
        self.pattern = compile_pattern(reading.pattern, wanted) if reading.pattern else None
        self._parts = self.pattern.parts if self.pattern else ()

    def _choose(self, key: str, text: str) -> None:
        field = "votes" if bare_name(key) == "votes" else field_of(key)
        if len({dimension(name) or bare_name(name) for name in (key, self._target)}) == 1:
            field = self.answer
        if not field and not dimension(key):
            raise IntonaError(
                f"{self._option}: '{key}' is not a field. Write FIELD=HEADER, with one of: "
                f"{', '.join([*FIELDS, 'votes', *DIMENSIONS])}, the name of --target, or a unit "
                "as in start_ms and end_samples."
            )
        if not field or (self.answer != EMOTION and field in (EMOTION, "votes")):
            return  # It says how to read another target.
        pieces = _REFERENCE.split(text if re.search("[{}]", text) else f"{{{text}}}")
        if field in self.chosen or (field in _LABELS and self.chosen.keys() & _LABELS):
            field = self._target if field in _LABELS else field
            raise IntonaError(f"{self._option} gives the {field} twice. Keep one.")
        if not text and field in ("path", *_LABELS):
            raise IntonaError(f"{self._option}: the {key} cannot be switched off. Name a header.")
        if text and re.search("[{}]", "".join(pieces[::2])):
            raise IntonaError(
                f"{self._option}: '{text}' has an unmatched brace. Write a header, or headers in "
                "braces, such as {session}_{actor}."
            )
        self.chosen[field], self._units[field] = pieces if text else [], unit_of(key)

    def _chosen_answers(self, header: Sequence[str]) -> Answers | None:
        """The columns that a list or a * names."""
        pieces = self.chosen.get("votes") or self.chosen.get(self.answer) or []
        if pieces[::2] != ["", ""]:
            return None
        if "votes" in self.chosen:
            named = tuple((label(name), i) for name, i in columns_like(pieces[1], header))
            return Answers(named, counted=True) if named else None
        if not re.search("[*,]", pieces[1]) or clean(pieces[1]) in map(clean, header):
            return None
        return Answers(named) if (named := columns_like(pieces[1], header)) else None

    def is_plain(self, header: Sequence[str]) -> bool:
        """Whether the settings, one column or the pattern give the target."""
        if self.chosen.keys() & _LABELS or part_name(self._target) in self._parts:
            return True
        if self.answer == EMOTION:
            return EMOTION in map(field_of, header)
        return bool(rating_columns(self._target, header))

    def lacking(self, header: Sequence[str]) -> list[str]:
        """What keeps this row from being the header."""
        absent = [
            f"'{name}'"
            for field, pieces in self.chosen.items()
            for name in pieces[1::2]
            if not (field in _LABELS and self._chosen_answers(header))
            and (field, name) != ("rater", "*")
            and (field == "votes" or not _positions(name, header))
            and (field == "path" or part_name(name) not in self._parts)
        ]
        needed = [] if "path" in (*self.chosen, *map(field_of, header)) else ["path"]
        if self._labelled and not (self.is_plain(header) or usual_answers(self._target, header)):
            needed.append(self._target)
        return [*needed, *dict.fromkeys(absent)]

    def no_header(self, path: Path, rows: Sequence[Sequence[str]]) -> IntonaError:
        """The error for a table in which none of the first `rows` will do."""
        named = ([clean(cell) for cell in row if clean(cell)] for row in rows)
        best = min(named, key=lambda row: (len(self.lacking(row)), -len(row)), default=[])
        lacking = self.lacking(best)
        examples = " ".join(f"--column {name}=HEADER" for name in lacking if name[0] != "'")
        fix = f"Say which column is which with {examples}" if examples else "Correct --column"
        message = (
            f"{path} has no header with the columns that are needed. It lacks: "
            f"{', '.join(lacking)}. Found: {some([repr(c[:60]) for c in best], 60) or 'nothing'}. "
            f"{fix} {self._option.removeprefix('--column ')}, or start the table with a row such "
            f"as path,{self._target},speaker (commas, semicolons or tabs)."
        )
        if self._target not in lacking:
            return IntonaError(message)
        message += (
            f" For a column per rater, write --column '{self._target}=anna,ben' or, with * for "
            f"any text, '{self._target}=rater*'."
        )
        if self.answer == EMOTION:
            message += " For counts of votes, write --column 'votes=anger,joy'."
        rated = (d for d in DIMENSIONS if rating_columns(d, best) or usual_answers(d, best))
        if other := next(rated, None):
            message += f" For its ratings, add --target {other}."
        return (NoLabels if len(lacking) == 1 else IntonaError)(message)

    def _by_header(self, path: Path, field: str, header: Sequence[str]) -> int | None:
        ranks = {i: rank_of(name) for i, name in enumerate(header) if field_of(name) == field}
        if field == "rating":
            ranks, field = dict.fromkeys(rating_columns(self._target, header), 0), self._target
        found = [i for i, rank in ranks.items() if rank == min(ranks.values())]
        if len(found) > 1:
            chosen = {i for name in self._names for i in _positions(name, header)}
            found = [i for i in found if i not in chosen] or found
        if len(found) > 1 and ranks[found[0]] < 2 and field not in ("channel", "rater"):
            raise IntonaError(
                f"{path}: the columns {' and '.join(repr(header[i]) for i in found)} could each "
                f"be the {field}. Name exactly one of them '{field}', or choose with "
                f"--column {field}=HEADER."
            )
        return found[0] if found else None

    def _answers(self, path: Path, header: Sequence[str]) -> Answers | None:
        """The columns of votes that are read. One plain column wins over the usual ones."""
        usual = usual_answers(self._target, header)
        answers = self._chosen_answers(header) if self.is_plain(header) else usual
        if answers and not answers.counted and self.chosen.get("rater"):
            raise IntonaError(
                f"{self._option}: the rater has no effect, as {path} has a column for each rater. "
                "Leave it out."
            )
        if answers:
            what = "counts of votes" if answers.counted else f"one rater's {self._target} each"
            names = [header[i] for _, i in answers.columns]
            log.info(f"{path.name}: read as {what}: {some(names, 30)}.")
            rest = [name for name in header if name and name not in names and not field_of(name)]
            if answers.counted and rest and "votes" not in self.chosen:
                log.warning(
                    f"{path.name}: not counted as votes: {some(rest)}. If any is an emotion, list "
                    f"them all, as in --column 'votes={','.join([*names, rest[0]])}'."
                )
        elif usual and not self.chosen.keys() & _LABELS:
            key = "votes" if usual.counted else self._target
            listed = ",".join(header[i] for _, i in usual.columns)
            log.info(f"{path.name}: to use the raters' votes, add --column '{key}={listed}'.")
        return answers

    def sources(self, path: Path, header: Sequence[str]) -> Sources:
        """For a header that lacks nothing. `columns` wins, then the header, then the pattern."""
        of: dict[str, _Source] = {}
        units: dict[str, Unit] = {}
        used: set[int | str] = set()  # Columns, and parts of the name.

        def source(name: str) -> _Source:
            if len(found := _positions(name, header)) > 1:
                raise IntonaError(f"{path} has several columns '{name}'. Rename all but one.")
            used.add(found[0] if found else part_name(name))
            return _cell(found[0]) if found else _part(name)

        if answers := self._answers(path, header):
            used.update(i for _, i in answers.columns)
        for field in (self.answer if name == EMOTION else name for name in FIELDS):
            part = part_name(self._target) if field == "rating" else field
            if answers and (field == self.answer or (field == "rater" and not answers.counted)):
                continue
            if (pieces := self.chosen.get(field)) == ["", "*", ""] and field == "rater":
                of[field] = lambda _cells, _parts: ""  # A row per rater, none of them named.
            elif pieces:
                of[field] = _joined(field, pieces[::2], [source(name) for name in pieces[1::2]])
                units[field] = self._units[field] or unit_of(pieces[1]) or "s"
            elif field in self.chosen:
                if field not in (*map(field_of, header), *self._parts):
                    raise IntonaError(
                        f"{self._option} switches off the {field}, which {path} does not have. "
                        "Leave that setting out."
                    )
                if field in self._parts and field in map(field_of, header):
                    of[field] = _part(field)
                    used.add(field)
            elif (position := self._by_header(path, field, header)) is not None:
                of[field], units[field] = _cell(position), unit_of(header[position]) or "s"
                used.add(position)
            elif part in self._parts and field != "rater":
                of[field] = _part(part)
                used.add(part)
        if self.pattern and not used.intersection(self._parts):
            raise IntonaError(
                f"{self._pattern_option} has no effect on {path}: it gives no field that the "
                "table lacks. Leave it out, or switch off the column that it replaces, as in "
                "--column speaker=."
            )
        if unused := [name for i, name in enumerate(header) if name and i not in used]:
            log.info(f"{path.name}: columns not used: {', '.join(unused)}.")
        if unused := [name for name in self._parts if name not in used]:
            log.info(f"{path.name}: parts of the pattern not used: {', '.join(unused)}.")
        return Sources(of, units, answers)
