"""What a model is given and what it gives back.

A model is a module with two functions:

    fit(task: Task) -> Fit
    load(name: str, state: Arrays, config: Config) -> Scorer

`fit` sees the training side alone. Its `state` is plain arrays, and every prediction, in
evaluation as in use, is made by `load` from them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from intona.runtime.arrays import Arrays, Floats, Ints
from intona.config.schema import Config
from intona.features.store import Clips


@dataclass(frozen=True)
class Data:
    """Some utterances, without their labels."""

    # The model's feature set. The key "" is the clean audio, and others are its altered copies.
    copies: Mapping[str, Clips] = field(default_factory=dict)
    # In place of features, a combining model gets probabilities [utterances, members, emotions].
    members: Floats | None = None

    @property
    def clips(self) -> Clips:
        return self.copies[""]

    @property
    def member_probabilities(self) -> Floats:
        assert self.members is not None, "only combining models have members"
        return self.members


@dataclass(frozen=True)
class Task:
    name: str
    data: Data
    labels: Ints  # From 0 to classes - 1.
    classes: int
    inner: tuple[tuple[Ints, Ints], ...]  # (fit, validation) positions.
    config: Config
    seed: int
    graph: Floats | None = None
    refits: bool = True  # Whether the validation part may join the final fit.

    @property
    def final_rows(self) -> Ints:
        """The positions that train the final model, once validation has made its choices."""
        return np.arange(len(self.labels)) if self.refits else self.inner[0][0]

    def final(self) -> "Task":
        """The task on `final_rows` alone."""
        rows = self.final_rows
        data = Data({name: clips.take(rows) for name, clips in self.data.copies.items()})
        return replace(self, data=data, labels=self.labels[rows], inner=(), refits=True)


@dataclass(frozen=True)
class Fit:
    state: Arrays
    heldout: Ints  # Positions that were scored by a model which had not trained on them,
    scores: Floats  # and those scores: log-probabilities up to a factor and a constant.
    curves: dict[str, list[float]] = field(default_factory=dict)
    chosen: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # For the user, from whichever process shows the results.


@dataclass(frozen=True)
class Output:
    scores: Floats
    embeddings: Floats | None = None


Scorer = Callable[[Data], Output]


def standardiser(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and the inverse of its deviation; a constant column is ignored."""
    mean, std = rows.mean(0, np.float64), rows.std(0, np.float64)
    scale = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-6 * np.abs(mean) + 1e-12)
    return mean.astype(np.float32), scale.astype(np.float32)


def class_weights(labels: Ints, classes: int) -> Floats:
    """A weight per emotion, 1 on average over `labels`, under which each counts the same."""
    counts = np.bincount(labels, minlength=classes)
    weights: Floats = len(labels) / np.count_nonzero(counts) / np.maximum(counts, 1)
    return weights
