"""Choosing a model's settings within each fold's training side, by nested validation.

A candidate is trained whole, with validation of its own, once without each validation part of the
fold, and scored on that part. A model's own held-out outputs would not do: they have chosen its
epoch or cost, and do not show what copies or a refit add.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from intona.config.parts import Values
from intona.config.spaces import assignments
from intona.models.interface import ModelSpec, Search, class_weights, with_members
from intona.runtime.errors import IntonaError, log
from intona.runtime.workers import one_thread
from intona.splits.fold import Fold
from intona.splits.protocols import nested_folds
from intona.training.fitting import Job, Planner, run, validated
from intona.training.optimiser import grid, proposals

_LEAST_PROBABILITY = 1e-12


@dataclass
class Settled:
    """A trial's models as they train on one fold with one seed: each with plain values."""

    fold: Fold
    seed: int
    models: dict[str, ModelSpec] = field(default_factory=dict)
    searches: dict[str, dict[str, Any]] = field(default_factory=dict)  # As FoldDetail has them.

    def plain(self, model: ModelSpec) -> ModelSpec:
        """With its members' chosen values."""
        members = tuple(self.models[member.name] for member in model.members)
        return replace(model, members=members) if members else model

    def searches_of(self, name: str) -> list[dict[str, Any]]:
        names = (model.name for model in with_members([self.models[name]]))
        return [self.searches[each] for each in names if each in self.searches]


@dataclass(frozen=True)
class _Tried:
    values: Values
    score: float | None = None  # The UAR or the CCC.
    loss: float = np.inf  # Decides between equal scores.
    failure: str = ""


def _judged(values: Values, jobs: list[Job], failed: Mapping[Path, str]) -> _Tried:
    """A candidate, by its answers for all validation parts together."""
    for job in jobs:
        if job.path in failed:
            return _Tried(values, failure=failed[job.path])
    rows = np.concatenate([job.fold.test for job in jobs])
    answers = np.concatenate([job.result()["probabilities"] for job in jobs])
    uar, ccc = validated(jobs[0], rows, answers)
    if ccc is not None:
        return _Tried(values, float(np.nan_to_num(ccc)), 0)
    actual = jobs[0].labels[rows]
    logs = np.log(answers[np.arange(len(rows)), actual] + _LEAST_PROBABILITY)
    loss = -np.mean(logs * class_weights(actual, jobs[0].classes)[actual])
    return _Tried(values, round(uar, 12), float(loss))


def _tried(
    planner: Planner, search: Search, sides: Sequence[Settled], parts: Sequence[list[Fold]]
) -> list[list[_Tried]]:
    """The candidates of each side. All sides' searches advance together, to fill the workers."""
    tried: list[list[_Tried]] = [[] for _ in sides]
    sources = [proposals(search.spaces, search.trials, side.seed) for side in sides]
    batches = {i: next(source) for i, source in enumerate(sources)}

    def jobs_of(i: int, values: Values) -> list[Job]:
        model = sides[i].plain(search.candidate(values))
        return [planner.job(model, part, sides[i].seed) for part in parts[i]]

    while batches:
        work = {i: [(v, jobs_of(i, v)) for v in batch] for i, batch in batches.items()}
        every = (job for own in work.values() for _, jobs in own for job in jobs)
        failed = run(every, planner.trial.config.run, may_fail=True)
        for i, own in work.items():
            with one_thread():
                tried[i] += (new := [_judged(values, jobs, failed) for values, jobs in own])
                try:
                    batches[i] = sources[i].send([each.score for each in new])
                except StopIteration:
                    del batches[i]
    return tried


def _choose(
    planner: Planner, name: str, search: Search, sides: list[Settled], parts: list[list[Fold]]
) -> None:
    count = len(grid(search.spaces, search.trials) or range(search.trials))
    log.info(
        f"{name}: choosing {', '.join(search.spaces)} among {count} candidates, in "
        f"{count * sum(map(len, parts))} fits."
    )
    every = _tried(planner, search, sides, parts)
    for side, tried in zip(sides, every, strict=True):
        if not (scored := [each for each in tried if not each.failure]):
            raise IntonaError(
                f"No candidate of {name} can be trained in fold {side.fold.name}. With "
                f"{assignments(tried[0].values)}: {tried[0].failure}"
            )
        best = max(scored, key=lambda each: (each.score, -each.loss))
        side.models[name] = side.plain(search.candidate(best.values))
        candidates = [{"settings": each.values, "score": each.score} for each in tried]
        found = {"chosen": best.values, "score": best.score, "candidates": candidates}
        side.searches[name] = json.loads(json.dumps({"model": name, **found}))
    counts = Counter(assignments(side.searches[name]["chosen"]) for side in sides)
    for values, times in counts.most_common() if len(sides) > 1 else ():
        log.info(f"{name}: chose {values} in {times} of {len(sides)} folds.")
    if failures := [each for tried in every for each in tried if each.failure]:
        log.warning(
            f"{name}: {len(failures)} of {sum(map(len, every))} candidates failed and were passed "
            f"over. With {assignments(failures[0].values)}: {failures[0].failure}"
        )


def _parts(planner: Planner, fold: Fold) -> list[Fold]:
    trial = planner.trial
    if not (parts := nested_folds(trial.manifest, trial.config.split, fold)):
        raise IntonaError(
            f"Fold {fold.name} has too few recordings to validate a search within its training "
            f"side. Add some, or give {', '.join(trial.config.searched)} one value."
        )
    return parts


def settle(planner: Planner, folds: Sequence[Fold], seeds: Sequence[int]) -> list[Settled]:
    """For each seed and then each fold. Members choose first, each for itself."""
    models = with_members(planner.trial.models)
    sides = [Settled(fold, seed) for seed in seeds for fold in folds]
    parts = [_parts(planner, fold) for fold in folds] if any(m.search for m in models) else []
    for model in models:
        if model.search:
            _choose(planner, model.name, model.search, sides, parts * len(seeds))
        else:
            for side in sides:
                side.models[model.name] = side.plain(model)
    return sides
