"""The baseline that hears no voice: naive Bayes on what a file's listing and header give away."""

from collections.abc import Sequence

import numpy as np

from intona.corpus.manifest import Manifest
from intona.runtime.arrays import Floats, Ints
from intona.splits.fold import Fold
from intona.splits.groups import codes

BASELINE = "no-voice"  # Its name in tables.
SENTENCE, RATE, CHANNELS = SETUP = ("sentence", "sample rate", "channel count")
DURATION, LEVEL = "duration", "level"
FACTORS = (DURATION, SENTENCE, RATE, LEVEL, CHANNELS)

_MOST_BINS = 24
_PRIOR_COUNT = 2.0  # Utterances' worth of belief that a value says nothing of the emotion.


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


class Baseline:
    """Fitted on each fold's training side, and scored on the same rows as the models."""

    def __init__(self, manifest: Manifest, folds: Sequence[Fold]) -> None:
        rows, labels, classes = manifest.utterances, manifest.label_numbers(), len(manifest.labels)
        columns = {
            DURATION: np.array([u.duration_s for u in rows]),
            LEVEL: np.array([u.level_db for u in rows]),
            SENTENCE: codes([u.text for u in rows]),
            RATE: codes([u.rate_hz for u in rows]),
            CHANNELS: codes([u.channels for u in rows]),
        }
        self.rows = np.concatenate([fold.test for fold in folds])
        self.actual = labels[self.rows]
        self._evidence: dict[str, Floats] = {}
        for factor, column in columns.items():
            parts, numeric = [], factor not in SETUP
            for fold in folds:
                values = _binned(column, fold.train) if numeric else column
                shape = int(values.max()) + 1, classes
                table = _log_ratios(values[fold.train], labels[fold.train], shape, numeric)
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
