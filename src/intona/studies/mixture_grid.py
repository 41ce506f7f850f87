"""The Vietnamese paper's grid: tests by parameter sets by M, and one F0 variant at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.runtime.arrays import Floats
from intona.settings import with_overrides
from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.runtime.keys import digest
from intona.runtime.errors import log
from intona.training.jobs import Experiment
from intona.evaluation.results import Evaluation, FoldDetail, Predictions
from intona.features.f0_variants import COLUMNS as F0_VARIANTS
from intona.features.sets import Request
from intona.features.store import Clips
from intona.models.calibration import log_softmax
from intona.models.gmm.mixture import FRAMES_PER_COMPONENT, largest_size
from intona.runtime.workers import run_jobs, worker_count
from intona.splits.fold import Fold
from intona.runtime.storage import scratch_folder
from intona.studies.cost import announce, build_features
from intona.studies.panel import Changes, Panel, folds_by_protocol, require_any
from intona.studies.sweep import Sweep, run_sweep

TESTS = ("test1", "test2", "test3", "test4")
SETS = ("mfcc", "mfcc_delta1", "mfcc_delta12", "prm60", "prm79", "prm87")
WITHOUT_VARIANTS, WITH_VARIANTS = SETS[-2:]
VARIANT_SETS = tuple(f"{WITHOUT_VARIANTS}+{variant}" for variant in F0_VARIANTS)
PLATEAU_SIZE = 512  # Where the paper's curves level off, and the M of its Figure 11.
_MEMORY_GB = 1.5


def cells(sets: Sequence[str], sizes: Sequence[int]) -> list[str]:
    return [f"{name}/M{size}" for name in sets for size in sizes]


@dataclass(frozen=True)
class Room:
    """The sizes that a test's training side has the frames for."""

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


def _sweeps(
    manifest: Manifest, config: Config, folder: Path, fold: Fold, room: Room
) -> dict[str, Sweep]:
    def sweep(sizes: tuple[int, ...], features: str, columns: Sequence[str] = ()) -> Sweep:
        changes: Changes = {
            "gmm.features": features,
            "gmm.columns": list(columns),
            "gmm.components": sizes[-1],
        }
        experiment = Experiment.of(manifest, folder, None, with_overrides(config, changes))
        return Sweep(experiment, fold, sizes)

    sweeps = {name: sweep(room.sizes, name) for name in SETS}
    base = sweeps[WITHOUT_VARIANTS].clips(fold.test).columns
    for name, variant in zip(VARIANT_SETS, F0_VARIANTS, strict=True):
        sweeps[name] = sweep((room.fixed_size,), WITH_VARIANTS, (*base, variant))
    return sweeps


def _runs(name: str, sweep: Sweep, scores: Floats) -> Iterator[Predictions]:
    """The probabilities are not calibrated: only the largest of each row is used."""
    rows, seed = sweep.fold.test, sweep.experiment.config.seed
    details = (FoldDetail(sweep.fold.name, {}, {}, math.nan),)
    for cell, own in zip(cells([name], sweep.sizes), scores, strict=True):
        key, shares = digest(sweep.path.name, cell), np.exp(log_softmax(own))
        yield Predictions(cell, seed, key, rows, np.zeros_like(rows), shares, own[:, :0], details)


def run_grid(
    manifest: Manifest, config: Config, asked: tuple[int, ...]
) -> tuple[list[Sweeps], dict[str, str]]:
    """The results of the tests that this corpus can serve, and why it cannot serve the rest."""
    folds, not_run = folds_by_protocol(manifest, config, TESTS)
    with scratch_folder() as folder:
        stored = Request(WITH_VARIANTS).stored
        build_features(manifest, [stored], config, folder)
        clips = Clips.open(folder / stored.folder)
        rooms = {test: _room(manifest, clips, fold, asked) for test, (fold,) in folds.items()}
        too_small = {t: f"{r.shortage} Add recordings." for t, r in rooms.items() if not r.sizes}
        rooms = {test: room for test, room in rooms.items() if room.sizes}
        require_any(rooms, too_small)
        for test, room in rooms.items():
            if room.too_large:
                log.warning(f"{test} stops at M = {room.sizes[-1]}. {room.shortage}")
        jobs = {
            (test, name): sweep
            for test, room in rooms.items()
            for name, sweep in _sweeps(manifest, config, folder, folds[test][0], room).items()
        }
        costs_s = [sweep.cost_s() for sweep in jobs.values() if not sweep.path.exists()]
        basis = "from frames x components x columns, at a typical core's speed"
        announce(costs_s, len(jobs), worker_count(config.run, _MEMORY_GB), config.run, basis)
        scores = run_jobs(run_sweep, list(jobs.values()), config.run, "mixtures", _MEMORY_GB)
    runs: dict[str, list[Predictions]] = {test: [] for test in rooms}
    for ((test, name), sweep), own in zip(jobs.items(), scores, strict=True):
        runs[test] += _runs(name, sweep, own)
    results = []
    for test, room in rooms.items():
        settings = with_overrides(config, {"split.protocol": test})
        results.append(Sweeps(Panel(Evaluation(manifest, settings, folds[test], runs[test])), room))
    return results, not_run | too_small
