"""One model on one fold. A finished job is cached by its code, settings and data, so an
interrupted run resumes, and ensembles, searches and studies reuse what is already trained.
"""

import functools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from intona.config.schema import Config, RunConfig
from intona.corpus.manifest import Manifest
from intona.features.sets import Request
from intona.features.store import Clips, store_key
from intona.models.fitted import Predictor, fit_model
from intona.models.interface import Data, ModelSpec, Task, class_weights
from intona.runtime.arrays import Arrays, Floats, Ints
from intona.runtime.concordance import ccc
from intona.runtime.errors import IntonaError
from intona.runtime.keys import code_key, digest
from intona.runtime.storage import cache_root, read_entry, write_arrays
from intona.runtime.workers import run_jobs
from intona.splits.fold import Fold

_STATE = "state/"  # The prefix of a model's own arrays within a cached result.
_JOB_MEMORY_GB = 1.5


@dataclass(frozen=True)
class Trial:
    """Some models to train on each fold of one corpus."""

    manifest: Manifest
    config: Config
    models: tuple[ModelSpec, ...]
    folds: list[Fold]
    graphs: Arrays  # Edge weights, under the keys of `ModelSpec.graphs`.


@dataclass(frozen=True)
class Job:
    """One model on one fold with one seed."""

    model: ModelSpec
    fold: Fold
    seed: int
    labels: Ints  # For every row of the manifest, like the next. Task describes them.
    graded: Floats | None
    classes: int
    names: tuple[str, ...]  # Of the classes, for a model that has a start.
    features: Path  # The folder of the feature stores.
    graph: Floats | None
    members: tuple[Job, ...]
    path: Path  # Where its result is cached. The name is a key for all that decides the result.

    def data(self, requests: Sequence[Request], rows: Ints) -> Data:
        stores = {r: Clips.open(self.features / r.whole.folder) for r in requests}
        return Data({r.copy: c.first_columns(r.width).take(rows) for r, c in stores.items()})

    def result(self) -> Arrays:
        """From the cache, or trained now if its entry was damaged or removed meanwhile."""
        return read_entry(self.path) or _train(self)

    def with_members(self) -> list[Job]:
        """It and all that it combines, each once and after its members."""
        every = (each for member in self.members for each in member.with_members())
        return [*{job.path: job for job in every}.values(), self]


def state_in(result: Arrays) -> Arrays:
    """The fitted model, in the result of a fold that has nothing to score."""
    return {k.removeprefix(_STATE): v for k, v in result.items() if k.startswith(_STATE)}


def _combined(job: Job) -> tuple[Data, Data, Ints]:
    """The members' held-out and scored probabilities, and the positions that all held out."""
    results = [member.result() for member in job.members]
    common = functools.reduce(np.intersect1d, [r["heldout"] for r in results])
    heldout = [r["heldout_probabilities"][np.isin(r["heldout"], common)] for r in results]
    scored = [r["probabilities"] for r in results]
    return Data(members=np.stack(heldout, 1)), Data(members=np.stack(scored, 1)), common


def validated(job: Job, rows: Ints, answers: Floats) -> tuple[float, float | None]:
    """The UAR and the CCC of held-out answers, as FoldDetail has them."""
    if not len(rows):
        return np.nan, None
    if job.classes == 1 and job.graded is not None:
        return np.nan, ccc(job.graded[rows, 0], answers[:, 0])
    actual = job.labels[rows]
    weights = class_weights(actual, job.classes)[actual]
    return float(np.mean((answers.argmax(1) == actual) * weights)), None


def _train(job: Job) -> Arrays:
    """The scored rows' labels are never read here, and their features only after fitting."""
    model, fold, labels = job.model, job.fold, job.labels[job.fold.train]
    if job.members:
        data, scored, positions = _combined(job)
    else:
        data, scored = job.data(model.requests, fold.train), job.data(model.requests[:1], fold.test)
        positions = np.arange(len(labels))
    inner = () if job.members else fold.inner
    task = Task(
        model.name, data, labels[positions], job.classes, inner, job.seed, job.graph, fold.refits
    )
    task = replace(task, names=job.names)
    seen: Ints | Floats = labels
    if job.graded is not None:
        task = replace(task, graded=job.graded[fold.train[positions]])
        seen = job.graded[fold.train] if task.numeric else labels
    fit = fit_model(model, task, seen)
    order = np.argsort(fit.heldout)
    heldout, probabilities = positions[fit.heldout[order]], fit.scores[order]
    measures = validated(job, fold.train[heldout], probabilities)
    result: Arrays = {
        "heldout": heldout,
        "heldout_probabilities": probabilities,
        "detail": np.array(json.dumps([fit.curves, fit.chosen, *measures])),
        "warnings": np.array(fit.warnings, str),
    }
    if len(fold.test):
        prediction = Predictor(model, fit.state)(scored)
        result |= {"probabilities": prediction.probabilities, "embeddings": prediction.embeddings}
    else:  # A fold with nothing to score is fitted for a bundle, which needs the model itself.
        result |= {"probabilities": probabilities[:0]}
        result |= {_STATE + name: array for name, array in fit.state.items()}
    write_arrays(job.path, result)
    return result


def _train_into_cache(job: Job) -> None:
    """Returns nothing, so that a worker does not send the arrays back."""
    _train(job)


def _attempt(job: Job) -> str | None:
    """Why the job failed, if it did."""
    try:
        _train(job)
    except IntonaError as error:
        return str(error)
    return None


def run(jobs: Iterable[Job], settings: RunConfig, may_fail: bool = False) -> dict[Path, str]:
    """Train what the cache lacks, in waves: a combining model waits for its members.

    It returns the causes of the failures, by the job's path.
    """
    every = {each.path: each for job in jobs for each in job.with_members()}
    waiting = {path: job for path, job in every.items() if read_entry(path) is None}
    failed: dict[Path, str] = {}
    while waiting:
        ready = [j for j in waiting.values() if not any(m.path in waiting for m in j.members)]
        title = ", ".join(dict.fromkeys(job.model.name for job in ready))
        train = _attempt if may_fail else _train_into_cache
        causes = run_jobs(train, ready, settings, title, _JOB_MEMORY_GB)
        failed |= {job.path: cause for job, cause in zip(ready, causes, strict=True) if cause}
        for job in ready:
            del waiting[job.path]
    return failed


def _truth(manifest: Manifest, config: Config) -> tuple[Ints, Floats | None]:
    """Every row's `Task.labels` and `Task.graded`."""
    if manifest.numeric:
        return np.zeros(len(manifest.utterances), np.int64), manifest.ratings()[:, None]
    voted = config.raters.train_on == "shares" and any(u.votes for u in manifest.utterances)
    shares = manifest.vote_shares() if voted and len(manifest.labels) > 1 else None
    return manifest.label_numbers(), shares


class Planner:
    """Makes the jobs of one trial."""

    def __init__(self, trial: Trial, features: Path) -> None:
        self.trial, self._features = trial, features.resolve()
        self._labels, self._graded = labels, graded = _truth(trial.manifest, trial.config)
        self._learned = labels if graded is None else np.column_stack([labels, graded])
        self._classes = len(trial.manifest.labels)
        self._store_key = functools.cache(lambda name: store_key(self._features / name))

    def job(self, model: ModelSpec, fold: Fold, seed: int) -> Job:
        """For a model with a search, the job only gives a key."""
        graphs, stores = (
            self.trial.graphs,
            [self._store_key(r.whole.folder) for r in model.requests],
        )
        graph = graphs.get(digest(model.settings.get("graph")), graphs.get(model.name))
        names = self.trial.manifest.labels if model.start else ()
        side = replace(fold, name=""), self._learned[fold.train], self._classes
        members = tuple(self.job(member, fold, seed) for member in model.members)
        own = code_key(__name__), model.key, stores, graph, names
        name = f"{model.name}-{digest(own, side, seed, [m.path.name for m in members])}.npz"
        inputs = self._labels, self._graded, self._classes, names, self._features, graph, members
        return Job(model, fold, seed, *inputs, cache_root() / "folds" / name)
