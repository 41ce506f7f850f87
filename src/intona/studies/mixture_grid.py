"""The Vietnamese paper's grid: tests by parameter sets by M, and one F0 variant at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from intona import api
from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.features.f0_variants import F0_VARIANTS
from intona.features.store import Clips
from intona.models.calibration import log_softmax
from intona.models.gmm.mixture import FRAMES_PER_COMPONENT, largest_size
from intona.runtime.errors import log
from intona.runtime.keys import digest
from intona.settings import with_overrides
from intona.splits.fold import Fold
from intona.studies.panel import Panel, folds_by_protocol, panel_of, require_any
from intona.studies.sweep import sweep_of
from intona.training.jobs import Trial
from intona.training.predictions import Predictions

TESTS = ("test1", "test2", "test3", "test4")
SETS = ("mfcc", "mfcc_delta1", "mfcc_delta12", "prm60", "prm79", "prm87")
WITHOUT_VARIANTS, WITH_VARIANTS = SETS[-2:]
VARIANT_SETS = tuple(f"{WITHOUT_VARIANTS}+{variant}" for variant in F0_VARIANTS)
PLATEAU_SIZE = 512  # Where the paper's curves level off, and the M of its Figure 11.


def cells(sets: Sequence[str], sizes: Sequence[int]) -> list[str]:
    return [f"{name}/M{size}" for name in sets for size in sizes]


@dataclass(frozen=True)
class Room:
    """The values of M, among those asked for, that a test's training side has the frames for."""

    asked: tuple[int, ...]
    scarcest: str  # The emotion with the fewest training frames.
    frames: int

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(size for size in self.asked if size <= largest_size(self.frames))

    @property
    def too_large(self) -> tuple[int, ...]:
        return self.asked[len(self.sizes) :]

    @property
    def fixed_size(self) -> int:
        """For results at one M. It follows from the data's size, never from a score."""
        return min(PLATEAU_SIZE, self.sizes[-1])

    @property
    def shortage(self) -> str:
        return (
            f"M = {self.too_large[0]} is too large: {self.scarcest} has {self.frames:,} training "
            f"frames, and each component needs {FRAMES_PER_COMPONENT}."
        )


@dataclass(frozen=True)
class Sweeps:
    """One test's results."""

    panel: Panel
    room: Room


def _room(manifest: Manifest, clips: Clips, fold: Fold, asked: tuple[int, ...]) -> Room:
    frames = np.bincount(manifest.label_numbers()[fold.train], clips.lengths[fold.train])
    scarcest = min(np.flatnonzero(frames), key=frames.__getitem__)
    return Room(asked, manifest.labels[scarcest], int(frames[scarcest]))


def _sweeps(trial: Trial, room: Room, columns: Sequence[str]) -> dict[str, Trial]:
    """A trial for each parameter set at every M that fits, and for each F0 variant at one M."""

    def sweep(sizes: tuple[int, ...], features: str, columns: Sequence[str] = ()) -> Trial:
        changes = {"gmm.features": features, "gmm.columns": list(columns), "repeats": 1}
        config = with_overrides(trial.config, changes)
        return replace(trial, config=config, models=(sweep_of(config, sizes),))

    sweeps = {name: sweep(room.sizes, name) for name in SETS}
    base = [column for column in columns if column not in F0_VARIANTS]
    for name, variant in zip(VARIANT_SETS, F0_VARIANTS, strict=True):
        sweeps[name] = sweep((room.fixed_size,), WITH_VARIANTS, (*base, variant))
    return sweeps


def _runs(name: str, trial: Trial, run: Predictions) -> Iterator[Predictions]:
    """Split a sweep's predictions into one run for each M.

    Their probabilities are not calibrated, since the study uses only the most probable emotion.
    """
    sizes = trial.models[0].settings["sizes"]
    known = np.unique(trial.manifest.label_numbers()[trial.folds[0].train])
    by_size = np.hsplit(run.embeddings, len(sizes))
    for cell, scores in zip(cells([name], sizes), by_size, strict=True):
        shares = np.zeros_like(run.probabilities)
        shares[:, known] = np.exp(log_softmax(scores))
        key = digest(run.key, cell)
        yield replace(run, model=cell, key=key, probabilities=shares, embeddings=scores[:, :0])


def run_grid(
    manifest: Manifest, config: Config, asked: tuple[int, ...], tests: Sequence[str] = TESTS
) -> tuple[list[Sweeps], dict[str, str]]:
    """The results of the tests that this corpus can serve, and why it cannot serve the rest."""
    folds, not_run = folds_by_protocol(manifest, config, tests)
    all_columns = with_overrides(config, {"gmm.features": WITH_VARIANTS})
    whole = api.trial(manifest, ["gmm"], all_columns, [])
    with api.temporary_features([whole]) as features:
        clips = Clips.open(features / WITH_VARIANTS)
        rooms = {test: _room(manifest, clips, fold, asked) for test, (fold,) in folds.items()}
        too_small = {t: f"{r.shortage} Add recordings." for t, r in rooms.items() if not r.sizes}
        rooms = {test: room for test, room in rooms.items() if room.sizes}
        require_any(rooms, too_small)
        trials: dict[tuple[str, str], Trial] = {}
        for test, room in rooms.items():
            if room.too_large:
                log.warning(f"{test} stops at M = {room.sizes[-1]}. {room.shortage}")
            sweeps = _sweeps(replace(whole, folds=folds[test]), room, clips.columns)
            trials |= {(test, name): sweep for name, sweep in sweeps.items()}
        evaluations = api.cross_validate(list(trials.values()), features)
    runs: dict[str, list[Predictions]] = {test: [] for test in rooms}
    for ((test, name), trial), evaluation in zip(trials.items(), evaluations, strict=True):
        runs[test] += _runs(name, trial, evaluation.runs[0])
    results = [Sweeps(panel_of(manifest, config, t, folds[t], runs[t]), rooms[t]) for t in rooms]
    return results, not_run | too_small
