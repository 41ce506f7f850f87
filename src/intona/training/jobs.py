"""Training each model on each fold. A finished fold is cached by its code, settings and data,
so an interrupted run resumes, and ensembles and studies reuse what is already trained.
"""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.runtime.arrays import Arrays, Floats, Ints
from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.runtime.keys import code_digest, digest
from intona.runtime.errors import log
from intona.evaluation.results import FoldDetail, Predictions
from intona.evaluation.scores import score
from intona.features.sets import Request
from intona.features.store import Clips, store_key
from intona.models.fitted import Predictor, fit_model
from intona.models.interface import Data, Task
from intona.registry import entry_of, requests_of, settings_of, with_members
from intona.runtime.workers import one_thread, run_jobs
from intona.splits.fold import Fold
from intona.runtime.storage import cache_root, read_entry, write_arrays

_STATE = "state/"
FOLD_MEMORY_GB = 1.5


@dataclass(frozen=True)
class Experiment:
    """All that training needs, without the audio."""

    labels: Ints
    classes: int
    features: Path  # The folder of the feature stores.
    graph: Floats | None
    config: Config

    @classmethod
    def of(
        cls, manifest: Manifest, features: Path, graph: Floats | None, config: Config
    ) -> "Experiment":
        return cls(
            manifest.label_numbers(), len(manifest.labels), features.resolve(), graph, config
        )

    def members(self, model: str) -> list[str]:
        return list(dict.fromkeys(entry_of(model).members(self.config)))

    def graph_of(self, model: str) -> Floats | None:
        return self.graph if "graph" in entry_of(model).sections else None

    def recipe(self, model: str) -> str:
        """A key for a model's code, settings and features."""
        return digest(
            model,
            code_digest(__name__),
            code_digest(f"intona.models.{entry_of(model).module}"),
            settings_of(model, self.config),
            [store_key(self.features / r.stored.folder) for r in requests_of(model, self.config)],
            self.graph_of(model),
            [self.recipe(member) for member in self.members(model)],
        )

    def data(self, requests: list[Request], rows: Ints) -> Data:
        stores = {r: Clips.open(self.features / r.stored.folder) for r in requests}
        return Data({r.copy: c.first_columns(r.width).take(rows) for r, c in stores.items()})


@dataclass(frozen=True)
class _Job:
    experiment: Experiment
    model: str
    fold: Fold
    seed: int
    path: Path
    members: tuple["_Job", ...]

    def result(self) -> Arrays:
        """From the cache, or trained now if its entry was damaged or removed meanwhile."""
        return read_entry(self.path) or _train(self)


def _combined(job: _Job) -> tuple[Data, Data, Ints]:
    """The members' held-out and scored probabilities, and the positions that all held out."""
    results = [member.result() for member in job.members]
    common = functools.reduce(np.intersect1d, [r["heldout"] for r in results])
    heldout = [r["heldout_probabilities"][np.isin(r["heldout"], common)] for r in results]
    scored = [r["probabilities"] for r in results]
    return Data(members=np.stack(heldout, 1)), Data(members=np.stack(scored, 1)), common


def _train(job: _Job) -> Arrays:
    """The scored rows' labels are never read here, and their features only after fitting."""
    experiment, model, fold = job.experiment, job.model, job.fold
    config, labels = experiment.config, experiment.labels[fold.train]
    if job.members:
        data, scored, positions = _combined(job)
    else:
        requests, positions = requests_of(model, config), np.arange(len(labels))
        data, scored = (
            experiment.data(requests, fold.train),
            experiment.data(requests[:1], fold.test),
        )
    inner = () if job.members else fold.inner
    graph = experiment.graph_of(model)
    task = Task(
        model,
        data,
        labels[positions],
        experiment.classes,
        inner,
        config,
        job.seed,
        graph,
        fold.refits,
    )
    fit = fit_model(task, np.unique(labels))
    order = np.argsort(fit.heldout)
    heldout, probabilities = positions[fit.heldout[order]], fit.scores[order]
    uar = score(labels[heldout], probabilities.argmax(1), experiment.classes)["uar"]
    result: Arrays = {
        "heldout": heldout,
        "heldout_probabilities": probabilities,
        "detail": np.array(json.dumps([fit.curves, fit.chosen, uar])),
        "warnings": np.array(fit.warnings, str),
    }
    if len(fold.test):
        prediction = Predictor(model, fit.state, config)(scored)
        result |= {"probabilities": prediction.probabilities, "embeddings": prediction.embeddings}
    else:
        result |= {"probabilities": probabilities[:0]}
        result |= {_STATE + name: array for name, array in fit.state.items()}
    write_arrays(job.path, result)
    return result


def _train_quietly(job: _Job) -> None:
    _train(job)


Plan = dict[tuple[str, int], list[_Job]]  # By model and seed, a job for each fold.
Cell = tuple[Experiment, tuple[str, ...], list[Fold]]


def plan_jobs(experiment: Experiment, models: tuple[str, ...], folds: list[Fold]) -> Plan:
    config = experiment.config
    sides = [
        digest(f.train, f.test, f.inner, f.refits, experiment.labels[f.train], experiment.classes)
        for f in folds
    ]
    jobs: Plan = {}
    for model in with_members(models, config):
        recipe = experiment.recipe(model)
        for seed in range(config.seed, config.seed + config.repeats):
            jobs[model, seed] = [
                _Job(
                    experiment,
                    model,
                    fold,
                    seed,
                    cache_root() / "folds" / f"{model}-{digest(recipe, side, seed)}.npz",
                    tuple(jobs[member, seed][i] for member in experiment.members(model)),
                )
                for i, (fold, side) in enumerate(zip(folds, sides, strict=True))
            ]
    return jobs


def _run(jobs: list[_Job]) -> None:
    """Train what the cache lacks, in waves: a combining model waits for its members."""
    waiting = {job.path: job for job in jobs if read_entry(job.path) is None}
    while waiting:
        ready = [j for j in waiting.values() if not any(m.path in waiting for m in j.members)]
        title = ", ".join(dict.fromkeys(job.model for job in ready))
        run_jobs(_train_quietly, ready, ready[0].experiment.config.run, title, FOLD_MEMORY_GB)
        for job in ready:
            del waiting[job.path]


def _results(jobs: list[_Job]) -> list[Arrays]:
    with one_thread():
        results = [job.result() for job in jobs]
    for warning in sorted({str(text) for result in results for text in result["warnings"]}):
        log.warning(warning)
    return results


def predictions_key(jobs: list[_Job]) -> str:
    return digest([job.path.name for job in jobs], jobs[0].experiment.labels)


def _pooled(jobs: list[_Job]) -> Predictions:
    results = _results(jobs)
    rows = np.concatenate([job.fold.test for job in jobs])
    order = np.argsort(rows)
    return Predictions(
        jobs[0].model,
        jobs[0].seed,
        predictions_key(jobs),
        rows[order],
        np.repeat(np.arange(len(jobs)), [len(job.fold.test) for job in jobs])[order],
        np.concatenate([result["probabilities"] for result in results])[order],
        np.concatenate([result["embeddings"] for result in results])[order],
        tuple(
            FoldDetail(job.fold.name, *json.loads(str(result["detail"])))
            for job, result in zip(jobs, results, strict=True)
        ),
    )


def train_folds(cells: list[Cell]) -> list[Plan]:
    """Bring every fold of these experiments into the cache. All share one pool of workers."""
    plans = [plan_jobs(*cell) for cell in cells]
    _run([job for plan in plans for jobs in plan.values() for job in jobs])
    return plans


def cross_validate(cells: list[Cell]) -> list[list[Predictions]]:
    """For each experiment, its models' predictions on its folds."""
    return [
        [
            _pooled(jobs)
            for model in dict.fromkeys(models)
            for (name, _), jobs in plan.items()
            if name == model
        ]
        for plan, (_, models, _) in zip(train_folds(cells), cells, strict=True)
    ]


def fit_states(experiment: Experiment, model: str, fold: Fold) -> dict[str, Arrays]:
    """The arrays of a model and its members, members first, fitted on a fold's training side."""
    unscored = Fold(fold.name, fold.train, fold.test[:0], fold.inner, fold.refits)
    plan = plan_jobs(experiment, (model,), [unscored])
    jobs = [job for (job,) in plan.values() if job.seed == experiment.config.seed]
    _run(jobs)
    return {
        job.model: {k.removeprefix(_STATE): v for k, v in result.items() if k.startswith(_STATE)}
        for job, result in zip(jobs, _results(jobs), strict=True)
    }
