"""Training each model of a trial on each fold, or once for a bundle."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from intona.models.interface import ModelSpec, with_members
from intona.runtime.arrays import Arrays
from intona.runtime.errors import log
from intona.runtime.keys import code_key, digest
from intona.runtime.workers import one_thread
from intona.splits.fold import Fold
from intona.training.fitting import Job, Planner, run, state_in
from intona.training.fitting import Trial as Trial
from intona.training.predictions import FoldDetail, Predictions
from intona.training.search import Settled, settle


def seeds_of(trial: Trial) -> range:
    return range(trial.config.seed, trial.config.seed + trial.config.repeats)


def unscored(fold: Fold) -> Fold:
    """The job of such a fold keeps the fitted model."""
    return replace(fold, test=fold.test[:0])


def _key(planner: Planner, model: ModelSpec, seed: int) -> str:
    """Known before any search has run."""
    jobs = [planner.job(model, fold, seed) for fold in planner.trial.folds]
    searches = any(each.search for each in with_members([model]))
    how = [code_key("intona.training.search"), planner.trial.config.split] if searches else []
    return digest([job.path.name for job in jobs], jobs[0].labels, jobs[0].graded, *how)


@dataclass(frozen=True)
class _Run:
    """One model with one seed."""

    key: str
    sides: list[Settled]
    jobs: list[Job]  # For each fold, like `sides`.


def _plan(trial: Trial, features: Path) -> list[_Run]:
    """Any search runs here."""
    planner, runs = Planner(trial, features), []
    sides = settle(planner, trial.folds, seeds_of(trial))
    for model in trial.models:
        for seed in seeds_of(trial):
            own = [side for side in sides if side.seed == seed]
            jobs = [planner.job(side.models[model.name], side.fold, seed) for side in own]
            runs.append(_Run(_key(planner, model, seed), own, jobs))
    return runs


def _results(jobs: list[Job]) -> list[Arrays]:
    with one_thread():
        results = [job.result() for job in jobs]
    for warning in sorted({str(text) for result in results for text in result["warnings"]}):
        log.warning(warning)
    return results


def _pooled(planned: _Run) -> Predictions:
    """The folds, joined in the manifest's order."""
    jobs, name = planned.jobs, planned.jobs[0].model.name
    results = _results(jobs)
    rows = np.concatenate([job.fold.test for job in jobs])
    order = np.argsort(rows)
    details = (
        replace(
            FoldDetail(side.fold.name, *json.loads(str(result["detail"]))),
            searches=side.searches_of(name),
        )
        for side, result in zip(planned.sides, results, strict=True)
    )
    return Predictions(
        name,
        jobs[0].seed,
        planned.key,
        rows[order],
        np.repeat(np.arange(len(jobs)), [len(job.fold.test) for job in jobs])[order],
        np.concatenate([result["probabilities"] for result in results])[order],
        np.concatenate([result["embeddings"] for result in results])[order],
        tuple(details),
    )


def train_folds(trials: Sequence[Trial], features: Path) -> list[list[_Run]]:
    """Bring every fold of these trials into the cache. All share one pool of workers."""
    plans = [_plan(trial, features) for trial in trials]
    run((job for plan in plans for each in plan for job in each.jobs), trials[0].config.run)
    return plans


def predictions(trials: Sequence[Trial], features: Path) -> list[list[Predictions]]:
    """For each trial, its models' predictions on its folds."""
    return [list(map(_pooled, plan)) for plan in train_folds(trials, features)]


def prediction_keys(trial: Trial, features: Path) -> dict[tuple[str, int], str]:
    """The `key` that each model's predictions with each seed would have."""
    planner, models = Planner(trial, features), with_members(trial.models)
    return {(m.name, seed): _key(planner, m, seed) for m in models for seed in seeds_of(trial)}


@dataclass(frozen=True)
class Final:
    """A model that is fitted for use."""

    model: ModelSpec  # With the values that any search chose.
    states: dict[str, Arrays]  # Of it and its members.
    searches: list[dict[str, Any]]  # As FoldDetail has them.


def fit_final(trial: Trial, fold: Fold, features: Path) -> Final:
    """The trial's one model, on a fold's training side."""
    planner, (model,) = Planner(trial, features), trial.models
    (side,) = settle(planner, [fold], [trial.config.seed])
    jobs = planner.job(side.models[model.name], unscored(fold), side.seed).with_members()
    run(jobs, trial.config.run)
    states = {j.model.name: state_in(r) for j, r in zip(jobs, _results(jobs), strict=True)}
    return Final(side.models[model.name], states, side.searches_of(model.name))
