"""Two results for one corpus, matched utterance by utterance."""

import posixpath
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.corpus.fields import some
from intona.corpus.manifest import EMOTION, counted
from intona.evaluation.jackknife import Jackknife, Measure, RatingJackknife
from intona.evaluation.scores import OF_EMOTIONS, OF_RATINGS
from intona.evaluation.statistics import about_intervals, numbered
from intona.evaluation.stored import Key, Run, Scored, rating_in, spelling
from intona.runtime.arrays import Ints
from intona.runtime.errors import IntonaError, unknown
from intona.splits.groups import codes

_SLACK = 1e-6  # For numbers that were written with fewer digits.


def _named(keys: Iterable[Key]) -> str:
    return some([f"{path} from {s:g} s" if s else path for path, s, *_ in sorted(keys)], 3)


def _same_groups(first: Sequence[Hashable], second: Sequence[Hashable]) -> bool:
    """Whether the two divide the utterances alike, whatever they call the groups."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


class Side:
    """A result's corpus, whose models and seeds all scored the same utterances."""

    def __init__(self, name: str, scored: Scored) -> None:
        self.name, self.scored, self.about = name, scored, scored.about
        runs = {(m, s): run for m, seeds in scored.runs.items() for s, run in seeds.items()}
        self.rows: Run = max(runs.values(), key=len)
        for (model, seed), run in runs.items():
            if odd := [k for k, row in self.rows.items() if run.get(k, ())[:3] != row[:3]]:
                raise IntonaError(
                    f"In {name}, the rows of {model} with seed {seed} differ from those of other "
                    f"models or seeds: {_named(odd)}. Use the file as `intona evaluate` wrote it. "
                    "A study's file can be compared if it ran under one --protocol."
                )
        self.keys = list(self.rows)  # Those that are compared, in the other side's order.
        self.target = self.about.get("target", "a rating" if scored.numeric else EMOTION)

    def within_folder(self) -> list[Key]:
        """The keys without the folder in which all recordings lie."""
        shared = posixpath.commonprefix([path for path, *_ in self.keys]).rfind("/") + 1
        return [(path[shared:], start, end, count) for path, start, end, count in self.keys]

    def column(self, name: str, run: Run | None = None) -> list[str]:
        return [getattr((run or self.rows)[key], name) for key in self.keys]

    def voices(self) -> list[str]:
        same = self.about.get("same_voices", ())
        first = {spelling(name): spelling(ids[-1]) for ids in same for name in ids}
        return [name and first.get(name, name) for name in self.column("speaker")]

    def labels(self) -> set[str]:
        runs = (run for seeds in self.scored.runs.values() for run in seeds.values())
        return {label for run in runs for r in run.values() for label in (r.actual, r.predicted)}


class Pairing:
    """Refuses two results that cannot be paired, and has `notes` on how else they differ."""

    def __init__(self, a: Side, b: Side, metric: str | None, shared_only: bool) -> None:
        self.a, self.b, self.notes = a, b, list[str]()
        numeric = a.scored.numeric
        if numeric != b.scored.numeric or (a.about and b.about and a.target != b.target):
            raise IntonaError(
                f"{a.name} is of {a.target} and {b.name} of {b.target}. Evaluate both with the "
                "same --target."
            )
        self.scoring = OF_RATINGS if numeric else OF_EMOTIONS
        self.metric = metric or self.scoring.key
        if self.metric not in self.scoring.titles:
            raise unknown("score", metric, self.scoring.titles)
        self._match(shared_only)
        labels = () if numeric else sorted(a.labels() | b.labels())
        self._numbers = {label: i for i, label in enumerate(labels)}
        kind = RatingJackknife if numeric else Jackknife
        self.jackknife = kind(self._actual(), numbered(self._units()), self.metric)
        self._note_designs()

    def _match(self, shared_only: bool) -> None:
        a, b = self.a, self.b
        if a.keys != b.keys and a.within_folder() == b.within_folder():
            self.notes.append(
                "The recordings lie in different folders, and are paired by their paths within: "
                f"{a.keys[0][0]} with {b.keys[0][0]}."
            )
        elif a.keys != b.keys:
            alone = [(s.name, s.rows.keys() - o.rows.keys()) for s, o in ((a, b), (b, a))]
            which = "; ".join(f"{len(k):,} only in {name} ({_named(k)})" for name, k in alone if k)
            a.keys = b.keys = [key for key in a.keys if key in b.rows]
            if len(a.keys) < 2 or not shared_only:
                fix = f", or compare the {len(a.keys):,} that they share with --shared-only"
                raise IntonaError(
                    f"The two results score different utterances: {which}. Evaluate both on the "
                    f"same corpus and protocol{fix * (len(a.keys) > 1)}."
                )
            self.notes.append(f"Utterances left out: {which}.")

    def _values(self, side: Side, name: str, run: Run | None = None) -> NDArray[Any]:
        cells = side.column(name, run)
        if side.scored.numeric:
            return np.array([rating_in(cell, side.name) for cell in cells])
        return np.array([self._numbers[cell] for cell in cells])

    def _actual(self) -> NDArray[Any]:
        a, b = self.a, self.b
        first, second = self._values(a, "actual"), self._values(b, "actual")
        if len(
            odd := np.flatnonzero(~np.isclose(first, second, _SLACK * a.scored.numeric, _SLACK))
        ):
            x, y = (side.rows[side.keys[odd[0]]].actual for side in (a, b))
            raise IntonaError(
                f"The labels differ for {counted(len(odd), 'utterance')}: "
                f"{_named([a.keys[odd[0]]])} is '{x}' in {a.name} and '{y}' in {b.name}. Evaluate "
                "both with the same labels and ingest.label_map."
            )
        return first

    def _units(self) -> Ints:
        named = [(side.name, v) for side in (self.a, self.b) if all(v := side.voices())]
        if len(named) == 1:
            self.notes.append(f"Only {named[0][0]} names every speaker, so its speakers are used.")
        elif named and not _same_groups(named[0][1], named[1][1]):
            raise IntonaError(
                f"{self.a.name} and {self.b.name} disagree on which utterances share a speaker. "
                "Evaluate both with the same speaker column."
            )
        by_speaker = bool(named) and len(set(named[0][1])) > 1
        units = codes(named[0][1]) if by_speaker else np.arange(len(self.a.keys))
        self.description = about_intervals(int(units.max()) + 1, by_speaker)
        return units

    def _note_designs(self) -> None:
        a, b = self.a, self.b
        if absent := [side.name for side in (a, b) if not side.about]:
            self.notes.append(f"No details.json for {' or '.join(absent)}: protocols not compared.")
        elif (first := a.about["protocol"]) != (second := b.about["protocol"]):
            self.notes.append(
                f"The protocols differ: {first} in {a.name} and {second} in {b.name}. The "
                "difference includes their effect."
            )
        if not _same_groups(a.column("fold"), b.column("fold")):
            self.notes.append("The folds differ, so the models were trained on different data.")
        extra = set(a.about.get("labels", ())) ^ set(b.about.get("labels", ()))
        if extra and not absent:
            self.notes.append(f"Only one side could answer: {some(sorted(extra))}.")

    def measure(self, side: Side, model: str) -> Measure:
        """The mean over the model's seeds."""
        runs = side.scored.runs[model].values()
        mean = Measure.mean(
            [self.jackknife.measure(self._values(side, "predicted", r)) for r in runs]
        )
        saved = side.about.get("models", {}).get(model, {}).get(self.metric, {}).get("estimate")
        whole = len(side.keys) == len(side.rows)
        if whole and saved is not None and not np.isclose(mean.values[0], saved, _SLACK, _SLACK):
            self.notes.append(
                f"The predictions of {model} in {side.name} give {mean.values[0]:.6f}, and its "
                f"details.json has {saved:.6f}. Rows were removed, changed or rounded since."
            )
        return mean
