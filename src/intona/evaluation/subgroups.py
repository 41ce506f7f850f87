"""UAR by speaker or gender, over the emotions that the groups share.

Emotions differ in difficulty, so groups that are scored on different emotions differ for that
reason alone.
"""

import math
from collections.abc import Sequence

import numpy as np

from intona.evaluation.jackknife import Jackknife, Measure
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import Interval, numbered
from intona.runtime.arrays import Floats, Ints

_ENOUGH = 5  # Utterances of an emotion in a group.


def _shared(counts: Ints) -> tuple[Ints, Ints]:
    """The groups to compare and the emotions that they all have, from counts [groups, emotions].

    A group that lacks any of the more widespread half of the emotions stays out, so that it does
    not take them from everyone.
    """
    has = counts >= min(_ENOUGH, float(np.median(counts[counts > 0])) / 3)
    holders, least = has.sum(0), min(2, int(has.any(1).sum()))
    usual = np.count_nonzero(holders >= max(least, holders.max() / 2))
    core = np.lexsort((-counts.sum(0), -holders))[: math.ceil(usual / 2)]
    groups = np.flatnonzero(has[:, core].all(1))
    if not usual or len(groups) < least:
        return groups[:0], groups[:0]
    return groups, np.flatnonzero(has[groups].all(0))


class Groups:
    """An evaluation's scored utterances, given the group and the independent unit of each."""

    def __init__(self, evaluation: Evaluation, names: Sequence[str], units: Ints) -> None:
        self._actual, self._units = evaluation.actual[evaluation.runs[0].rows], units
        self._predicted = {
            model: [run.predicted for run in evaluation.runs_of(model)]
            for model in evaluation.models
        }
        self.names = sorted(set(names))
        number = {name: i for i, name in enumerate(self.names)}
        group, emotions = np.array([number[n] for n in names]), len(evaluation.manifest.labels)
        cell = group * emotions + self._actual
        counts = np.bincount(cell, minlength=len(number) * emotions).reshape(-1, emotions)
        compared, shared = _shared(counts)
        self.shared: list[int] = shared.tolist()
        self.left_out: list[int] = np.setdiff1d(self._actual, shared).tolist()
        self.sizes: dict[str, int] = dict(zip(self.names, counts.sum(1).tolist(), strict=True))
        # Of each group that is compared, the positions of its utterances of the shared emotions.
        self.compared: dict[str, list[int]] = {self.names[i]: [] for i in compared}
        for i in np.flatnonzero(np.isin(group, compared) & np.isin(self._actual, shared)).tolist():
            self.compared[names[i]].append(i)
        self._weights: Floats = 1 / counts.ravel()[cell] / max(1, len(shared))

    def uars(self, model: str) -> dict[str, float]:
        credit = np.mean(self._predicted[model] == self._actual, 0) * self._weights
        return {name: float(credit[own].sum()) for name, own in self.compared.items()}

    def interval(self, model: str, name: str) -> Interval:
        own = np.array(self.compared[name])
        jackknife = Jackknife(self._actual[own], numbered(self._units[own]), "uar")
        uar = Measure.mean([jackknife.measure(seed[own]) for seed in self._predicted[model]])
        return Interval(*jackknife.interval(uar).tolist())

    def gap(self, model: str, name: str, other: str) -> Interval:
        """One group's UAR less another's, with their intervals combined as Newcombe does."""
        a, b = self.interval(model, name), self.interval(model, other)
        gap = a.estimate - b.estimate
        below = math.hypot(a.estimate - a.low, b.high - b.estimate)
        return Interval(gap, gap - below, gap + math.hypot(a.high - a.estimate, b.estimate - b.low))
