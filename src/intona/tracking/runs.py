"""A run per corpus and model, with a child per fold. What is already there is not logged again."""

import os
import re
import subprocess
import tempfile
import time
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from intona.config.papers import statement
from intona.evaluation.humans import Humans
from intona.evaluation.result_files import (
    described,
    dotted,
    mean_curves,
    run_detail,
    settings_used,
    write_results,
)
from intona.evaluation.results import Evaluation
from intona.evaluation.scores import per_emotion
from intona.evaluation.statistics import interval, pooled_confusion
from intona.runtime.keys import digest
from intona.tracking.connection import Connection, connect
from intona.training.predictions import FoldDetail

KEY_TAG = "intona.key"
PARENT_TAG = "mlflow.parentRunId"
_PLAIN_LABEL = re.compile(r"[\w -]{0,99}\w")  # MLflow refuses punctuation and combining marks.


def _git_commit() -> str | None:
    # The copy that `dvc exp run --temp` works in has a history of its own.
    if baseline := os.environ.get("DVC_EXP_BASELINE_REV"):
        return baseline
    try:
        head = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, check=True)
    except OSError, subprocess.CalledProcessError:  # No git, or no commit here.
        return None
    return head.stdout.decode().strip()


def provenance() -> dict[str, str]:
    """Tags for the git commit and the DVC experiment, where there are such."""
    tags = {
        "mlflow.source.git.commit": _git_commit(),
        "dvc.experiment": os.environ.get("DVC_EXP_NAME"),
    }
    return {name: value for name, value in tags.items() if value}


def _log(
    connection: Connection,
    run_id: str,
    params: Mapping[str, Any],
    scores: Mapping[str, float | None],
    curves: Mapping[str, Any],
) -> None:
    from mlflow.entities import Metric, Param

    now_ms = int(time.time() * 1000)
    points = [(name, value, 0) for name, value in scores.items() if value is not None]
    for name, curve in curves.items():
        points += [(f"curve/{name}", value, epoch) for epoch, value in enumerate(curve, 1)]
    connection.client.log_batch(
        run_id,
        metrics=[Metric(k, float(v), now_ms, step) for k, v, step in points if np.isfinite(v)],
        params=[Param(key, value) for key, value in dotted(params)],
    )


def _start(connection: Connection, name: str, tags: dict[str, str]) -> str:
    run = connection.client.create_run(connection.experiment_id, tags=tags, run_name=name)
    return str(run.info.run_id)


def _is_logged(connection: Connection, key: str) -> bool:
    """Whether a finished run has this key. If none has, a killed attempt's runs are deleted."""
    client = connection.client

    def found(condition: str) -> Any:
        query = f"tags.`{KEY_TAG}` = '{key}' and {condition}"
        return client.search_runs([connection.experiment_id], query)

    if found("tags.level = 'model' and attributes.status = 'FINISHED'"):
        return True
    for level in ("fold", "model"):
        while leftovers := found(f"tags.level = '{level}'"):
            for run in leftovers:
                client.delete_run(run.info.run_id)
    return False


def _searched(detail: FoldDetail) -> dict[str, str]:
    """What a fold's searches chose, by model and key."""
    return dict(dotted({search["model"]: search["chosen"] for search in detail.searches}))


def _log_folds(connection: Connection, evaluation: Evaluation, tags: dict[str, str]) -> None:
    metrics = (*evaluation.scoring.titles, f"validation_{evaluation.scoring.key}")
    for run in evaluation.runs:
        for detail, fold in zip(run.details, run_detail(evaluation, run)["folds"], strict=True):
            seed = f", seed {run.seed}" if len(evaluation.runs) > 1 else ""
            name = f"{run.model} on {described(evaluation)}, fold {detail.name}{seed}"
            child = _start(connection, name, tags)
            params = {
                "fold": detail.name,
                "seed": run.seed,
                "chosen": detail.chosen | _searched(detail),
            }
            scores = {metric: fold[metric] for metric in metrics}
            _log(connection, child, params, scores, detail.curves)
            connection.client.set_terminated(child)


def _log_model(
    connection: Connection, evaluation: Evaluation, tags: dict[str, str], report: Path | None
) -> None:
    """Log an evaluation of one model. Its run is finished last, to show that nothing is missing."""
    (model,), manifest, key = evaluation.models, evaluation.manifest, evaluation.scoring.key
    _, low, high = interval(evaluation, model)
    scores = evaluation.scores(model) | {f"{key}_low": low, f"{key}_high": high}
    scores |= evaluation.validation(model)
    scores[f"baseline_{key}"] = evaluation.confounds.scores[key]
    if human := Humans(evaluation).scores:
        scores[f"human_{key}"] = human[key]
    label_tags = {}
    if not manifest.numeric:
        recalls = per_emotion(pooled_confusion(evaluation, model))["recall"]
        for index, (label, recall) in enumerate(zip(manifest.labels, recalls, strict=True)):
            name = label if _PLAIN_LABEL.fullmatch(label) else f"label.{index}"
            scores[f"recall/{name}"] = recall
            label_tags[f"label.{index}"] = label

    name = f"{model} on {described(evaluation)}"
    parent = _start(connection, name, tags | label_tags | {"level": "model"})
    searched = [_searched(detail) for run in evaluation.runs for detail in run.details]
    chosen = {
        k: " / ".join(sorted({s[k] for s in searched if k in s})) for k in ChainMap(*searched)
    }
    params = settings_used(evaluation, model) | {"chosen": chosen}
    _log(connection, parent, params, scores, mean_curves(evaluation.runs))
    with tempfile.TemporaryDirectory() as scratch:
        write_results([evaluation], Path(scratch))
        connection.client.log_artifacts(parent, scratch)
    if report:
        connection.client.log_artifact(parent, str(report))
    _log_folds(connection, evaluation, tags | {"level": "fold", PARENT_TAG: parent})
    connection.client.set_terminated(parent)


def track(evaluations: list[Evaluation], folder: Path, report: Path | None = None) -> None:
    """Log to folder/mlflow.db, or to MLFLOW_TRACKING_URI. `report` is the page to attach."""
    origin = provenance()
    with connect(folder) as connection:
        for evaluation in evaluations:
            corpus, protocol = evaluation.manifest.name, evaluation.config.split.protocol
            paper = statement(evaluation.config)
            for model in evaluation.models:
                runs = evaluation.runs_of(model)
                keys = [run.key for run in runs] + [paper] * bool(paper)
                key = digest(corpus, protocol, model, evaluation.marks, keys)
                if _is_logged(connection, key):
                    continue
                tags = origin | {
                    KEY_TAG: key,
                    "corpus": corpus,
                    "model": model,
                    "target": evaluation.manifest.target,
                    "marks": ", ".join(evaluation.marks),
                    "skipped": str(len(evaluation.manifest.skipped)),
                    **({"paper": str(evaluation.config.paper)} if paper else {}),
                }
                _log_model(connection, replace(evaluation, runs=runs), tags, report)
