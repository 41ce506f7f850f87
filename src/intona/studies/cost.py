"""How long a study expects to take."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from intona.config.schema import Config, RunConfig
from intona.corpus.manifest import Manifest
from intona.runtime.errors import log
from intona.training.jobs import Experiment
from intona.features.cache import build_stores
from intona.features.sets import Request
from intona.models.fitted import fit_model
from intona.models.interface import Task
from intona.registry import requests_of
from intona.runtime.workers import one_thread, worker_count
from intona.report.subject import counted
from intona.splits.fold import Fold

# Seconds of audio that one core turns into features in a second: Praat's, and the other sets.
_PRAAT_SPEED, _FRAME_SPEED = 50, 500
_PROBE_UTTERANCES = 100
_PROBE_EPOCHS = 3


def duration_text(seconds: float) -> str:
    if seconds < 45:
        return "under a minute"
    if seconds < 5400:
        return f"about {counted(round(seconds / 60), 'minute')}"
    return f"about {seconds / 3600:.1f} hours"


def build_features(
    manifest: Manifest, requests: Sequence[Request], config: Config, folder: Path
) -> None:
    """Say how long the features may take, then build them under `folder`."""
    audio_s = sum(u.duration_s for u in manifest.utterances)
    cpu_s = sum(audio_s / (_PRAAT_SPEED if r.name == "prm87" else _FRAME_SPEED) for r in requests)
    wait = duration_text(cpu_s / worker_count(config.run))
    log.info(f"Features of {audio_s / 60:.1f} minutes of audio: {wait}, or less if cached.")
    build_stores(manifest, requests, config, folder)


def announce(costs_s: Sequence[float], jobs: int, workers: int, run: RunConfig, basis: str) -> None:
    """Say how long the jobs that are not cached should take, given each one's CPU seconds."""
    if not costs_s:
        log.info(f"Training: all {jobs} fits are cached.")
        return
    wait = duration_text(max(sum(costs_s) / workers, *costs_s))
    where = " of this machine; the cluster will differ" if run.cluster else ""
    log.info(
        f"Training: {len(costs_s)} of {jobs} fits are not cached. Expect {wait} with "
        f"{counted(workers, 'worker')}{where} ({basis}). An interrupted study resumes."
    )


def utterance_cost_s(experiment: Experiment, model: str, fold: Fold) -> float:
    """A network's CPU seconds per utterance and epoch, timed on a sample of a training side."""
    config, (fit, validation) = experiment.config, fold.inner[0]
    requests, share = requests_of(model, config), _PROBE_UTTERANCES / len(fold.train)
    lengths = experiment.data(requests[:1], fold.train).clips.lengths
    # Those nearest the mean length: a random few would need more padding than real batches do.
    fit, validation = (
        part[np.argsort(np.abs(lengths[part] - lengths.mean()))][: math.ceil(share * len(part))]
        for part in (fit, validation)
    )
    rows = fold.train[np.concatenate([fit, validation])]
    inner = ((np.arange(len(fit)), np.arange(len(fit), len(rows))),)
    data, graph = experiment.data(requests, rows), experiment.graph_of(model)

    def timed(epochs: int) -> float:
        brief = replace(config.model, epochs=epochs, min_epochs=epochs, refit_share=0.0)
        labels, settings = experiment.labels[rows], replace(config, model=brief)
        task = Task(model, data, labels, experiment.classes, inner, settings, config.seed, graph)
        start = time.process_time()
        fit_model(task, np.unique(experiment.labels[fold.train]))
        return time.process_time() - start

    with one_thread():
        timed(_PROBE_EPOCHS)  # The first run also pays for imports and for compiling kernels.
        return timed(_PROBE_EPOCHS) / (_PROBE_EPOCHS * len(rows))


def expected_epochs(config: Config) -> float:
    """Those of a network whose best epoch comes soon after `min_epochs`, with its refit."""
    model = config.model
    best = min(model.epochs, model.min_epochs + model.patience / 2)
    return min(model.epochs, best + model.patience) + model.refit_share * best
