"""Reading results back: from a folder, a project, a DVC experiment or an Evaluation."""

import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from intona.config.places import METRICS, RESULTS, absolute, project_folder
from intona.corpus.columns import Columns
from intona.corpus.fields import PLAIN_READING, bare_name, clean, rating, trimmed
from intona.corpus.sheets import Row, read_rows
from intona.corpus.times import Times
from intona.evaluation.result_files import details, prediction_rows
from intona.evaluation.results import Evaluation
from intona.runtime.errors import IntonaError
from intona.runtime.storage import read_json

WORKSPACE = "workspace"  # As DVC calls the project's files as they are now.

Source = str | os.PathLike[str] | Evaluation

_PREDICTIONS, _DETAILS = "predictions.csv", "details.json"
_COLUMNS = (
    *("corpus", "model", "seed", "marks", "path", "start", "end"),
    *("speaker", "actual", "fold", "predicted"),
)
_AGAIN = "Use the file as `intona evaluate` wrote it."


class Answer(NamedTuple):
    speaker: str
    actual: str
    fold: str
    predicted: str


# A path, start and end, and a count of those before it: channels of one file share the three.
Key = tuple[str, float, float, int]
Run = dict[Key, Answer]


@dataclass
class Scored:
    """One corpus of a result."""

    about: dict[str, Any]  # Its entry in details.json. Empty without that file.
    numeric: bool = False
    marks: dict[str, None] = field(default_factory=dict)  # An ordered set.
    runs: dict[str, dict[str, Run]] = field(default_factory=dict)  # By model, then seed.


class _PredictionsHeader(Columns):
    room = 8  # A row for each model and seed.

    def lacking(self, header: Sequence[str]) -> list[str]:
        return [name for name in _COLUMNS if name not in map(bare_name, header)]

    def no_header(self, path: Path, rows: Sequence[Sequence[str]]) -> IntonaError:
        lacking = min(map(self.lacking, rows), key=len, default=_COLUMNS)
        return IntonaError(f"{path} lacks the columns {', '.join(lacking)}. {_AGAIN}")


def spelling(cell: str) -> str:
    """One for a cell as we write it and as a spreadsheet saves it, which makes 03 into 3."""
    text = re.sub(r"^'(?=[=+@-])", "", clean(cell))
    return sys.intern(re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", text))


def _parse(path: Path, rows: Iterator[Row], about: dict[str, Any]) -> dict[str, Scored]:
    header = [trimmed(cell) for cell in next(rows)[1]]
    names = list(map(bare_name, header))
    if twice := [name for name in _COLUMNS if names.count(name) > 1]:
        raise IntonaError(f"{path} has several columns '{twice[0]}'. {_AGAIN}")
    at, spelt, times = list(map(names.index, _COLUMNS)), cache(spelling), Times(path, path.parent)
    known = {spelt(name): entry for name, entry in about.items()}
    corpora: dict[str, Scored] = {}
    listed: dict[tuple[str, str, str], list[tuple[tuple[str, float, float], Answer]]] = defaultdict(
        list
    )
    for number, cells in rows:
        if not any(map(trimmed, cells)) or cells == header:
            continue
        padded = [*cells, *[""] * len(header)]
        corpus, model, seed, marks, file, start, end, *rest = (padded[i] for i in at)
        run, answer = (spelt(corpus), spelt(model), spelt(seed)), Answer(*map(spelt, rest))
        whole = all((*run, file, answer.actual, answer.predicted))
        if not whole or any(map(trimmed, cells[len(header) :])):
            raise IntonaError(f"{path}, row {number} lacks a value or has too many. {_AGAIN}")
        first, last = (
            times.seconds(trimmed(t), f"row {number}:", "s", "", "") for t in (start, end)
        )
        file = spelt(file).replace("\\", "/")
        listed[run].append(((file, round(first or 0, 4), round(last or 0, 4)), answer))
        if run[0] not in corpora:
            corpora[run[0]] = Scored(known.get(run[0], {}))
        corpora[run[0]].marks.update(dict.fromkeys(marks.split()))
    times.check()
    if not corpora:
        raise IntonaError(f"{path} holds no predictions. {_AGAIN}")
    for (corpus, model, seed), each in sorted(listed.items()):
        own = corpora[corpus].runs.setdefault(model, {}).setdefault(seed, {})
        each.sort(key=lambda row: (row[0], row[1][:3]))
        for (file, start_s, end_s), twins in groupby(each, key=lambda row: row[0]):
            for count, (_, answer) in enumerate(twins):
                own[file, start_s, end_s, count] = answer
    with_shares = any(name.lower().startswith("p_") for name in header)
    for scored in corpora.values():
        scored.numeric = "target" in scored.about if scored.about else not with_shares
    return corpora


def rating_in(cell: str, name: str) -> float:
    """A rating, in the result of this name."""
    with suppress(IntonaError):
        if (value := rating(cell)) is not None:
            return value
    raise IntonaError(f"{name} is of a rating, but '{cell[:60]}' is not a number. {_AGAIN}")


def _about(path: Path) -> dict[str, Any]:
    try:
        about = read_json(path) if path.exists() else {}
        for entry in about.values():
            entry["protocol"], entry["models"].items()
    except ValueError, KeyError, TypeError, AttributeError:
        raise IntonaError(f"{path} is not as Intona wrote it. Restore or remove it.") from None
    return dict(about)


def _from_path(path: Path) -> dict[str, Scored]:
    places = (path, path / _PREDICTIONS, path / RESULTS / _PREDICTIONS)
    if not (file := next(filter(Path.is_file, places), None)):
        raise IntonaError(
            f"{path} holds no {_PREDICTIONS}. Give a folder that `intona evaluate` wrote, or a "
            "project after `dvc repro` or `dvc pull`."
        )
    beside = file.with_name(_DETAILS)
    if file.parent.name == RESULTS.name and not beside.exists():
        beside = file.parent.parent / METRICS / _DETAILS
    return _parse(file, read_rows(file, _PredictionsHeader(PLAIN_READING)), _about(beside))


def _from_revision(project: Path, revision: str) -> dict[str, Scored]:
    """The project's files stay as they are: DVC reads from git, its cache or its remote."""
    import dvc.api
    from dvc.exceptions import DvcException
    from dvc.scm import RevError

    with tempfile.TemporaryDirectory() as scratch:
        for file in (RESULTS / _PREDICTIONS, METRICS / _DETAILS):
            try:
                content = dvc.api.read(file.as_posix(), str(project), revision, mode="rb")
            except RevError as error:
                raise IntonaError(
                    f"'{revision}' is not a folder, a DVC experiment or a git revision ({error}). "
                    "`dvc exp list -A` lists the experiments."
                ) from None
            except (DvcException, OSError) as error:
                raise IntonaError(
                    f"Cannot read {file} of '{revision}' ({error}). If it was run elsewhere, get "
                    "it with `dvc fetch -A` or `dvc exp pull`. If it has not run, run it first."
                ) from None
            Path(scratch, file.name).write_bytes(content)
        return _from_path(Path(scratch))


def read_result(source: Source) -> dict[str, Scored]:
    """By corpus. A path that exists wins over an experiment of the same name."""
    if isinstance(source, Evaluation):
        cells = (["" if c is None else str(c) for c in row] for row in prediction_rows([source]))
        name = source.manifest.name
        return _parse(Path(name), enumerate(cells, 1), {name: details(source)})
    if (path := absolute(os.fspath(source))).exists():
        return _from_path(path)
    if not (project := project_folder()):
        raise IntonaError(
            f"'{source}' is not a folder of results. Check the path or, for a DVC experiment, "
            "run this inside its project."
        )
    return _from_path(project) if source == WORKSPACE else _from_revision(project, str(source))
