"""Evaluations as files for programs: predictions, metrics, and the data of `dvc plots`."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from intona.evaluation.marks import marked
from intona.evaluation.results import Evaluation
from intona.evaluation.scores import overall, per_emotion
from intona.evaluation.statistics import METRICS, Inference, chance, grouped_confusions
from intona.registry import model_specs, parts_of, sections_of
from intona.runtime.arrays import Floats
from intona.runtime.outputs import csv_text
from intona.runtime.storage import atomic, write_json, write_text
from intona.training.predictions import Predictions

RESULT_FILES = ("predictions.csv", "summary.json", "details.json")
CURVES = ("train_loss", "validation_loss", "validation_uar")
_ROWS_PER_WRITE = 20_000


def marked_name(evaluation: Evaluation) -> str:
    """The corpus's name with its marks, such as `demo (synthetic)`."""
    return marked(evaluation.manifest.name, evaluation.marks)


def file_stem(name: str) -> str:
    """`name` without the characters that file systems, shells or LaTeX read as syntax."""
    return re.sub(r"[^\w\u00a1-\U0010ffff-]+", "-", name).strip("-") or "unnamed"


def dotted(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as (key, value), spelled as -S takes them."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            shown = f"[{', '.join(map(str, value))}]" if isinstance(value, tuple | list) else value
            yield f"{prefix}{key}", str(shown)


def settings_used(evaluation: Evaluation, model: str) -> dict[str, Any]:
    """The settings that all models share, and the sections that this one trains by."""
    config = evaluation.config
    shared = {name: vars(getattr(config, name)) for name in ("split", "audio", "adapt")}
    seeds = {"seed": config.seed, "repeats": len(evaluation.runs_of(model))}
    return seeds | shared | sections_of(parts_of(model_specs([model], config)))


def _prediction_rows(evaluation: Evaluation, columns: list[str]) -> Iterator[list[object]]:
    manifest, marks = evaluation.manifest, " ".join(evaluation.marks)
    labels = manifest.labels
    sources = [labels.index(label) if label in labels else None for label in columns]
    for run in evaluation.runs:
        arrays = (run.rows, run.folds, run.predicted, run.probabilities)
        for row, fold, best, shares in zip(*(a.tolist() for a in arrays), strict=True):
            u = manifest.utterances[row]
            yield [
                *(u.path, u.speaker, run.details[fold].name, run.model, u.emotion, labels[best]),
                *(None if i is None else round(shares[i], 8) for i in sources),
                *(manifest.name, run.seed, u.start_s, u.end_s, marks),
            ]


def write_predictions(evaluations: list[Evaluation], path: Path) -> None:
    """A row per model, seed and scored utterance. A label that a corpus lacks is left empty."""
    labels = sorted({label for e in evaluations for label in e.manifest.labels})
    header = [
        *("path", "speaker", "fold", "model", "actual", "predicted"),
        *(f"p_{label}" for label in labels),
        *("corpus", "seed", "start", "end", "marks"),
    ]
    body = (row for e in evaluations for row in _prediction_rows(e, labels))
    rows: Iterator[Sequence[object]] = itertools.chain([header], body)
    with atomic(path) as stream:
        while batch := list(itertools.islice(rows, _ROWS_PER_WRITE)):
            stream.write(csv_text(batch).encode())


def _defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def run_detail(evaluation: Evaluation, run: Predictions) -> dict[str, Any]:
    """One seed's scores: pooled, by emotion and by fold. Undefined scores are None."""
    by_fold = grouped_confusions(evaluation, run, run.folds, len(run.details))
    counts = by_fold.sum(0)
    emotions = per_emotion(counts)
    return {
        "seed": run.seed,
        **evaluation.scores_of(run),
        "emotions": {
            label: {"utterances": int(counts[i].sum())}
            | {name: _defined(values[i]) for name, values in emotions.items()}
            for i, label in enumerate(evaluation.manifest.labels)
        },
        "confusion": counts.tolist(),
        "folds": [
            {
                "name": detail.name,
                "utterances": int(fold.sum()),
                **{name: float(value) for name, value in overall(fold).items()},
                "validation_uar": _defined(detail.validation_uar),
                "chosen": {name: _defined(value) for name, value in detail.chosen.items()},
            }
            for detail, fold in zip(run.details, by_fold, strict=True)
        ],
    }


def _details(evaluation: Evaluation) -> dict[str, Any]:
    manifest, inference = evaluation.manifest, Inference(evaluation)
    confounds = evaluation.confounds
    return {
        "protocol": evaluation.config.split.protocol,
        "marks": evaluation.marks,
        "skipped": manifest.skipped,
        "notes": manifest.notes,
        "labels": manifest.labels,
        "chance": chance(evaluation),
        "baseline": confounds.scores
        | {"uar_by_factor": confounds.uar_by_factor, "warning": confounds.warning},
        "intervals": inference.description,
        "models": {
            model: {
                **{metric: inference.interval(model, metric)._asdict() for metric in METRICS},
                "seeds": [run_detail(evaluation, run) for run in evaluation.runs_of(model)],
            }
            for model in evaluation.models
        },
        "uar_comparisons": [
            {
                "models": c.models,
                "better": None if c.tied else c.models[0],
                "worse": None if c.tied else c.models[1],
                "difference": c.difference._asdict(),
                "p_holm": c.p_holm,
            }
            for c in inference.comparisons()
        ],
    }


def write_metrics(evaluations: list[Evaluation], folder: Path) -> None:
    """summary.json, with three scores per corpus and model, and details.json with the rest."""
    summary = {e.manifest.name: {model: e.scores(model) for model in e.models} for e in evaluations}
    write_json(folder / "summary.json", summary)
    write_json(folder / "details.json", {e.manifest.name: _details(e) for e in evaluations})


def mean_curves(runs: list[Predictions]) -> dict[str, Floats]:
    """Each learning curve's mean over folds and seeds, up to the epoch that all of them reached."""
    means = {}
    for name in CURVES:
        each = [d.curves[name] for run in runs for d in run.details if d.curves.get(name)]
        if each:
            shortest = min(map(len, each))
            means[name] = np.mean([curve[:shortest] for curve in each], 0)
    return means


def write_plots(evaluations: list[Evaluation], folder: Path) -> None:
    """confusion/ and curves/, a file per corpus and model.

    DVC titles each plot with its file's name, so the name carries the marks.
    """
    for kind in ("confusion", "curves"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for evaluation in evaluations:
        labels = np.array(evaluation.manifest.labels, object)
        for model in evaluation.models:
            name = f"{file_stem(marked_name(evaluation))}.{file_stem(model)}.csv"
            runs = evaluation.runs_of(model)
            pairs = [("actual", "predicted")]
            for run in runs:
                pairs += zip(
                    labels[evaluation.actual[run.rows]], labels[run.predicted], strict=True
                )
            write_text(folder / "confusion" / name, csv_text(pairs))
            if curves := mean_curves(runs):
                epochs = zip(itertools.count(1), *(c.round(6).tolist() for c in curves.values()))
                write_text(folder / "curves" / name, csv_text([("epoch", *curves), *epochs]))


def write_results(evaluations: list[Evaluation], out: Path) -> None:
    """Write RESULT_FILES into `out`."""
    write_predictions(evaluations, out / "predictions.csv")
    write_metrics(evaluations, out)
