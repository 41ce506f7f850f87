"""How far raters agree: Krippendorff's alpha, and each of them against the others."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.corpus.manifest import Manifest, Utterance
from intona.runtime.arrays import Floats, Ints
from intona.runtime.concordance import rating_scores

UNNAMED = "(unnamed)"  # Stands for all votes whose rater is not known.

_ENOUGH = 5  # Answers that a rater's own score needs.


def krippendorff_alpha(units: Ints, values: NDArray[Any], interval: bool) -> float | None:
    """Of answers and the unit that each is for. None where all answers that pair up are equal.

    Alpha is 1 less the mean distance of two answers for one unit, over that of any two answers.
    """
    paired = np.bincount(units)[units] > 1
    units, values = np.unique(units[paired], return_inverse=True)[1], values[paired]
    kinds, codes = np.unique(values, return_inverse=True)
    if len(kinds) < 2:
        return None

    def disagreement(groups: Ints) -> float:
        """The distances of all ordered pairs in each group, over its size less one, summed."""
        sizes = np.bincount(groups)
        if interval:
            apart = values - (np.bincount(groups, values) / sizes)[groups]
            distances = 2 * sizes * np.bincount(groups, np.square(apart))
        else:
            cells, counts = np.unique(groups * len(kinds) + codes, return_counts=True)
            distances = np.square(sizes) - np.bincount(cells // len(kinds), np.square(counts))
        return float((distances / (sizes - 1)).sum())

    return 1 - disagreement(units) / disagreement(np.zeros_like(units))


class Panel:
    """Each vote for some utterances, beside what the other raters of its utterance say.

    They say their mean, or the emotion with the most of their votes; tied ones count in equal
    parts. Only the manifest's labels can be what they say, as only those can a model answer.
    """

    def __init__(self, manifest: Manifest, rows: Sequence[Utterance]) -> None:
        self._numeric, self._classes = manifest.numeric, len(manifest.labels)
        votes = [(i, *vote) for i, u in enumerate(rows) if len(u.votes) > 1 for vote in u.votes]
        row = np.array([i for i, _, _ in votes], np.int64)
        if manifest.numeric:
            answers: NDArray[Any] = np.array([answer for _, _, answer in votes], np.float64)
            others = (np.bincount(row, answers)[row] - answers) / (np.bincount(row)[row] - 1)
            kept = np.arange(len(row))
        else:
            position: dict[object, int] = {label: i for i, label in enumerate(manifest.labels)}
            answers = np.array([position.get(a, self._classes) for _, _, a in votes], np.int64)
            counts = np.zeros((len(rows), self._classes + 1), np.int32)
            np.add.at(counts, (row, answers), 1)
            rest = counts[row]
            rest[np.arange(len(row)), answers] -= 1
            kept = np.flatnonzero(most := rest[:, :-1].max(1, initial=0))
            first = rest[:, :-1] == most[:, None]
            others = first / first.sum(1, keepdims=True).clip(1)
        self.row, self.answers, self._others = row[kept], answers[kept], others[kept]
        self._raters = [votes[i][1] or UNNAMED for i in kept]

    @functools.cached_property
    def raters(self) -> dict[str, list[int]]:
        """The positions of each rater's votes."""
        own: dict[str, list[int]] = {name: [] for name in sorted(set(self._raters))}
        for position, name in enumerate(self._raters):
            own[name].append(position)
        return own

    def confusion(self, answers: Ints, own: list[int] | slice = slice(None)) -> Floats:
        """[what the others say, the answer]. The last emotion stands for any that is no label."""
        counts = np.zeros((self._classes + 1, self._classes + 1))
        np.add.at(counts[:-1].T, answers[own], self._others[own])
        return counts

    def scores(self, answers: Floats, own: list[int] | slice = slice(None)) -> dict[str, float]:
        """CCC, Pearson's correlation and RMSE against the others' mean."""
        return rating_scores(self._others[own], answers[own])

    def score(self, answers: NDArray[Any], rater: str | None = None) -> float | None:
        """CCC or UAR of an answer for each vote: the raters' own, or a model's in their place."""
        own = slice(None) if rater is None else self.raters[rater]
        if len(answers[own]) < _ENOUGH:
            return None
        if self._numeric:
            return self.scores(answers, own)["ccc"]
        counts = self.confusion(answers, own)
        sizes = counts.sum(1)
        recalls = counts.diagonal()[sizes > 0] / sizes[sizes > 0]
        return float(recalls.mean())


@dataclass(frozen=True)
class Rater:
    utterances: int  # That another rater answered too.
    score: float | None  # Against the others. None with too few utterances.


@dataclass(frozen=True)
class Agreement:
    """Of all of a corpus's votes, those of tied utterances included."""

    utterances: int  # With two votes or more.
    votes: int
    unanimous: int
    ties: int
    level: str  # Of alpha: nominal or interval.
    alpha: float | None
    metric: str  # Of the scores: uar or ccc.
    score: float | None  # Of every vote against the other votes for its utterance.
    raters: dict[str, Rater]


def agreement(manifest: Manifest) -> Agreement | None:
    """None unless several raters answered one utterance. Pooled corpora are not counted."""
    every = (*manifest.utterances, *manifest.unlabelled)
    if not (rows := [u for u in every if len(u.votes) > 1 and u.corpus == manifest.name]):
        return None
    units = np.repeat(np.arange(len(rows)), [len(u.votes) for u in rows])
    answers = np.array([answer for u in rows for _, answer in u.votes])
    panel = Panel(manifest, rows)
    return Agreement(
        utterances=len(rows),
        votes=len(units),
        unanimous=sum(len({answer for _, answer in u.votes}) == 1 for u in rows),
        ties=sum(not u.labelled for u in rows),
        level="interval" if manifest.numeric else "nominal",
        alpha=krippendorff_alpha(units, answers, manifest.numeric),
        metric="ccc" if manifest.numeric else "uar",
        score=panel.score(panel.answers),
        raters={
            name: Rater(len(own), panel.score(panel.answers, name))
            for name, own in panel.raters.items()
        },
    )
