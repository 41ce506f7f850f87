"""The baseline that hears no voice: it has only what a file's listing and header give away."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from intona.corpus.manifest import Manifest
from intona.evaluation.scores import overall, per_emotion
from intona.runtime.arrays import Floats, Ints
from intona.runtime.concordance import rating_scores
from intona.splits.fold import Fold
from intona.splits.groups import codes

BASELINE = "no-voice"  # Its name in tables.
SENTENCE, RATE, CHANNELS = SETUP = ("sentence", "sample rate", "channel count")
DURATION, LEVEL = "duration", "level"
FIELDS = {
    DURATION: "duration_s",
    SENTENCE: "text",
    RATE: "rate_hz",
    LEVEL: "level_db",
    CHANNELS: "channels",
}
FACTORS = tuple(FIELDS)

_MOST_BINS = 24
_PRIOR_COUNT = 2.0  # Utterances' worth of belief that a value says nothing of the target.
_PASSES = 6  # Of backfitting.


def _log_ratios(values: Ints, labels: Ints, shape: tuple[int, int], smooth: bool) -> Floats:
    """[values, emotions]: each emotion's log share among the utterances with a value, balanced."""
    counts = np.bincount(values * shape[1] + labels, minlength=np.prod(shape)).reshape(shape)
    balanced = counts * (len(labels) / shape[1] / np.maximum(counts.sum(0), 1))
    if smooth:
        padded = np.pad(balanced, ((1, 1), (0, 0)), "edge")
        balanced = (padded[:-2] + 2 * balanced + padded[2:]) / 4
    return np.asarray(np.log(balanced + _PRIOR_COUNT))


def _binned(values: Floats, train: Ints) -> Ints:
    """Equally full ranges of the training side's values."""
    count = int(np.clip(np.sqrt(len(train)), 2, _MOST_BINS))
    edges = np.unique(np.quantile(values[train], np.arange(1, count) / count))
    return np.searchsorted(edges, values)


def _values(manifest: Manifest, folds: Sequence[Fold], factor: str) -> Iterator[Ints]:
    """For each fold, a number for every row's value of the factor."""
    column = [getattr(u, FIELDS[factor]) for u in manifest.utterances]
    if factor in SETUP:
        return itertools.repeat(codes(column), len(folds))
    values = np.array(column)
    return (_binned(values, fold.train) for fold in folds)


class Baseline:
    """Naive Bayes, fitted on each fold's training side and scored on the models' rows."""

    def __init__(self, manifest: Manifest, folds: Sequence[Fold]) -> None:
        labels, classes = manifest.label_numbers(), len(manifest.labels)
        self.rows = np.concatenate([fold.test for fold in folds])
        self.actual = labels[self.rows]
        self.chance = 1 / len(np.unique(self.actual))
        self._evidence: dict[str, Floats] = {}
        for factor in FACTORS:
            parts, smooth = [], factor not in SETUP
            for fold, values in zip(folds, _values(manifest, folds, factor), strict=True):
                shape = int(values.max()) + 1, classes
                table = _log_ratios(values[fold.train], labels[fold.train], shape, smooth)
                parts.append(table[values[fold.test]])
            self._evidence[factor] = np.concatenate(parts)

    def hits(self, factors: Sequence[str] = FACTORS) -> Floats:
        """[scored rows, emotions]: the baseline's choice, shared equally between tied emotions."""
        scores = np.sum([self._evidence[factor] for factor in factors], 0)
        best = scores > scores.max(1, keepdims=True) - 1e-9
        return np.asarray(best / best.sum(1, keepdims=True))

    def confusion(self, factors: Sequence[str] = FACTORS) -> Floats:
        choices = self.hits(factors)
        return np.asarray(np.eye(choices.shape[1])[self.actual].T @ choices)

    def scores(self, factors: Sequence[str] = FACTORS) -> dict[str, float]:
        return {name: float(value) for name, value in overall(self.confusion(factors)).items()}

    def share(self, factors: Sequence[str]) -> tuple[float, float]:
        """How far these factors get from chance towards a perfect UAR, and the standard error."""
        counts = self.confusion(factors)
        sizes = counts.sum(1)
        recalls, sizes = per_emotion(counts)["recall"][sizes > 0], sizes[sizes > 0]
        if len(sizes) < 2:
            return 0.0, 0.0
        steadied = (recalls * sizes + 1) / (sizes + 2)  # A few clips, all right, are no certainty.
        error = np.sqrt((steadied * (1 - steadied) / sizes).sum()) / len(sizes)
        room = 1 - self.chance
        return float(recalls.mean() - self.chance) / room, float(error) / room


def additive(columns: Sequence[Ints], ratings: Floats, train: Ints) -> Floats:
    """Every row's sum of one effect per column: ridge regression, by backfitting.

    The sums are stretched to the ratings' spread, since CCC punishes a narrower one.
    """
    mean = ratings[train].mean()
    left, effects = ratings[train] - mean, [np.zeros(column.max() + 1) for column in columns]
    seen = [column[train] for column in columns]
    for values, effect in list(zip(seen, effects, strict=True)) * _PASSES:
        left += effect[values]
        counts = np.bincount(values, minlength=len(effect))
        effect[:] = np.bincount(values, left, len(effect)) / (counts + _PRIOR_COUNT)
        left -= effect[values]
    sums = np.sum([effect[column] for column, effect in zip(columns, effects, strict=True)], 0)
    own, spread = sums[train].std(), ratings[train].std()
    return np.asarray(mean + sums * (spread / own if own > 1e-6 * spread else 0))


class RatingBaseline:
    """`additive`, fitted and scored as `Baseline` is."""

    chance = 0.0

    def __init__(self, manifest: Manifest, folds: Sequence[Fold]) -> None:
        self._manifest, self._folds, self._ratings = manifest, folds, manifest.ratings()
        self.rows = np.concatenate([fold.test for fold in folds])
        self._scores: dict[tuple[str, ...], dict[str, float]] = {}

    def scores(self, factors: Sequence[str] = FACTORS) -> dict[str, float]:
        if (key := tuple(factors)) not in self._scores:
            each = (_values(self._manifest, self._folds, factor) for factor in factors)
            parts = [
                additive(columns, self._ratings, fold.train)[fold.test]
                for fold, *columns in zip(self._folds, *each, strict=True)
            ]
            self._scores[key] = rating_scores(self._ratings[self.rows], np.concatenate(parts))
        return self._scores[key]

    def share(self, factors: Sequence[str]) -> tuple[float, float]:
        """The CCC, which is 0 by chance, and about its standard error."""
        ccc = self.scores(factors)["ccc"]
        return ccc, (1 - ccc**2) / np.sqrt(len(self.rows))
