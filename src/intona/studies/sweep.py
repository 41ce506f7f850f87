"""Mixtures of every size from one pass over a training side, cached like a trained fold."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.devices import resolve_device
from intona.runtime.keys import code_digest, digest
from intona.training.jobs import Experiment
from intona.features.store import Clips
from intona.models.gmm.likelihood import scores_of, states_by_size
from intona.registry import requests_of
from intona.splits.fold import Fold
from intona.runtime.storage import cache_root, read_entry, write_arrays

# The cost model, fitted on one core: a frame under one component, and one call to score a clip.
_COMPONENT_S, _COMPONENT_COLUMN_S, _CALL_S = 2.6e-9, 5e-11, 8e-5


@dataclass(frozen=True)
class Sweep:
    experiment: Experiment  # Its gmm.components is the last of `sizes`.
    fold: Fold
    sizes: tuple[int, ...]  # Those that are scored.

    @functools.cached_property
    def path(self) -> Path:
        experiment, fold = self.experiment, self.fold
        data = (fold.train, fold.test, experiment.labels[fold.train], experiment.classes)
        key = digest(code_digest(__name__), experiment.recipe("gmm"), data, self.sizes)
        return cache_root() / "folds" / f"sweep-{key}.npz"

    def clips(self, rows: Ints) -> Clips:
        return self.experiment.data(requests_of("gmm", self.experiment.config), rows).clips

    def cost_s(self) -> float:
        settings, classes = self.experiment.config.gmm, self.experiment.classes
        train, test = self.clips(self.fold.train), self.clips(self.fold.test)
        # The sizes double, so that all of them together have twice the components of the last.
        training = int(train.lengths.sum()) * settings.iterations * 2 * settings.components
        scoring = int(test.lengths.sum()) * classes * sum(self.sizes)
        each_s = _COMPONENT_S + _COMPONENT_COLUMN_S * len(settings.columns or train.columns)
        return (training + scoring) * each_s + len(test) * classes * len(self.sizes) * _CALL_S


def run_sweep(sweep: Sweep) -> Floats:
    """Mean log-likelihoods [sizes, scored utterances, emotions]. No scored label is read."""
    entry: Arrays | None = read_entry(sweep.path)
    if entry is None:
        experiment, fold = sweep.experiment, sweep.fold
        config, labels = experiment.config, experiment.labels[fold.train]
        scored, device = sweep.clips(fold.test), resolve_device(config.model.device)
        clips = sweep.clips(fold.train)
        states = states_by_size(clips, labels, experiment.classes, config, sweep.sizes)
        scores = [scores_of(scored, state, device) for state in states]
        write_arrays(sweep.path, entry := {"scores": np.stack(scores)})
    return entry["scores"]
