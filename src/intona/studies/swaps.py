"""Permutation: each scored clip takes one group of columns from another clip."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from intona.evaluation.results import Evaluation
from intona.features.column_groups import touching
from intona.features.store import Clips
from intona.runtime.arrays import Floats, Ints
from intona.runtime.workers import run_jobs
from intona.training.jobs import Trial
from intona.training.predictions import Predictions
from intona.training.refitted import FittedFold, fitted_folds


def vary_within_speakers(evaluation: Evaluation) -> bool:
    """Whether most scored clips are by a speaker with several emotions or ratings."""
    rows = evaluation.runs[0].rows
    voices = evaluation.voices[rows]
    pairs = np.unique(np.column_stack([voices, evaluation.actual[rows]]), axis=0)
    return bool(np.mean(np.bincount(pairs[:, 0].astype(int))[voices] > 1) > 0.5)


def draw_donors(evaluation: Evaluation, by_speaker: bool, random: np.random.Generator) -> Ints:
    """For each row of the manifest, a row of the same scored fold, and if asked, the same voice."""
    donors = np.arange(len(evaluation.actual))
    for fold in evaluation.folds:
        voices = evaluation.voices[fold.test] * by_speaker
        shuffled = np.lexsort((random.random(len(voices)), voices))
        donors[fold.test[np.argsort(voices, kind="stable")]] = fold.test[shuffled]
    return donors


def swapped(group: str, donors: Ints, clips: Clips) -> Clips:
    """`donors` are positions among the clips. A contour is stretched to its new clip's length."""
    columns = touching(clips.columns, group)
    copy = Clips.of([clips[i] for i in range(len(clips))], clips.columns)
    for i, donor in enumerate(donors):
        own, other = copy[i], clips[donor]
        frames = ((np.arange(len(own)) + 0.5) * len(other) / len(own)).astype(int)
        own[:, columns] = other[np.ix_(frames, columns)]
    return copy


def _answers(swaps: Sequence[tuple[str, Ints]], fitted: FittedFold) -> list[Floats]:
    rows, position = fitted.fold.test, np.zeros_like(swaps[0][1])
    position[rows] = np.arange(len(rows))
    return fitted.predict(functools.partial(swapped, g, position[each[rows]]) for g, each in swaps)


def swapped_runs(
    trial: Trial, features: Path, runs: Sequence[Predictions], swaps: Sequence[tuple[str, Ints]]
) -> list[list[Predictions]]:
    """For each group and its donors, what the trial's `runs` become. No model is trained again."""
    folds = fitted_folds(trial, features)
    answers = run_jobs(functools.partial(_answers, swaps), folds, trial.config.run, "permutations")

    def altered(run: Predictions, swap: int) -> Predictions:
        pooled = np.empty_like(run.probabilities)
        for fitted, own in zip(folds, answers, strict=True):
            if fitted.seed == run.seed:
                pooled[np.searchsorted(run.rows, fitted.fold.test)] = own[swap]
        return replace(run, probabilities=pooled)

    return [[altered(run, swap) for run in runs] for swap in range(len(swaps))]
