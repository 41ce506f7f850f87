"""Evaluations as files for programs: predictions, metrics, and the data of `dvc plots`."""

import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from intona.config.papers import deviations
from intona.corpus.agreement import agreement
from intona.evaluation.humans import Humans
from intona.evaluation.marks import marked
from intona.evaluation.results import Evaluation
from intona.evaluation.scores import per_emotion
from intona.evaluation.statistics import Inference, chance
from intona.registry import model_specs, parts_of, sections_of
from intona.runtime.arrays import Floats
from intona.runtime.outputs import csv_text
from intona.runtime.storage import atomic, write_json, write_text
from intona.training.predictions import Predictions

RESULT_FILES = ("predictions.csv", "summary.json", "details.json")
CURVES = ("train_loss", "validation_loss", "validation_uar", "validation_ccc")
# The folders of `write_plots`: of actual against predicted and of curves, by headline score.
_PLOTS = {"uar": ("confusion", "curves"), "ccc": ("ratings", "rating_curves")}
_ROWS_PER_WRITE = 20_000


def marked_name(evaluation: Evaluation) -> str:
    """The corpus's name with its marks, such as `demo (synthetic)`."""
    return marked(evaluation.manifest.name, evaluation.marks)


def described(evaluation: Evaluation) -> str:
    """`marked_name`, after the target if that is a rating."""
    manifest = evaluation.manifest
    return f"{manifest.target} in " * manifest.numeric + marked_name(evaluation)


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
    seeds = {"seed": config.seed, "repeats": len(evaluation.runs_of(evaluation.models[0]))}
    if any(u.votes for u in evaluation.manifest.utterances):
        shared["raters"] = vars(config.raters)
    target = {"target": config.target} if evaluation.manifest.numeric else {}
    changes = "; ".join(deviations(config)) if config.paper else ""
    paper = {"paper": config.paper, "paper_deviations": changes or "none"} if config.paper else {}
    return paper | target | seeds | shared | sections_of(parts_of(model_specs([model], config)))


def _answers(evaluation: Evaluation, run: Predictions) -> list[tuple[object, object]]:
    """(actual, predicted) for each of the run's rows, as emotions' names or as numbers."""
    both = np.stack([evaluation.actual[run.rows], evaluation.predicted(run)], 1)
    if not evaluation.manifest.numeric:
        return list(map(tuple, np.array(evaluation.manifest.labels, object)[both]))
    return [(actual, float(f"{predicted:.9g}")) for actual, predicted in both.tolist()]


def _prediction_rows(evaluation: Evaluation, columns: list[str]) -> Iterator[list[object]]:
    manifest, marks = evaluation.manifest, " ".join(evaluation.marks)
    labels = manifest.labels
    sources = [labels.index(label) if label in labels else None for label in columns]
    for run in evaluation.runs:
        arrays = (a.tolist() for a in (run.rows, run.folds, run.probabilities))
        for row, fold, shares, answers in zip(*arrays, _answers(evaluation, run), strict=True):
            u = manifest.utterances[row]
            yield [
                *(u.path, u.speaker, run.details[fold].name, run.model, *answers),
                *(None if i is None else round(shares[i], 8) for i in sources),
                *(manifest.name, run.seed, u.start_s, u.end_s, marks),
            ]


def prediction_rows(evaluations: list[Evaluation]) -> Iterator[Sequence[object]]:
    """The header, then a row per model, seed and scored utterance.

    A label that a corpus lacks is left empty.
    """
    labels = sorted(
        {label for e in evaluations if not e.manifest.numeric for label in e.manifest.labels}
    )
    header = [
        *("path", "speaker", "fold", "model", "actual", "predicted"),
        *(f"p_{label}" for label in labels),
        *("corpus", "seed", "start", "end", "marks"),
    ]
    body = (row for e in evaluations for row in _prediction_rows(e, labels))
    return itertools.chain([header], body)


def write_predictions(evaluations: list[Evaluation], path: Path) -> None:
    rows = prediction_rows(evaluations)
    with atomic(path) as stream:
        while batch := list(itertools.islice(rows, _ROWS_PER_WRITE)):
            stream.write(csv_text(batch).encode())


def _defined(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


def _by_emotion(evaluation: Evaluation, run: Predictions) -> dict[str, Any]:
    counts = evaluation.confusion(run)
    emotions = per_emotion(counts)
    return {
        "emotions": {
            label: {"utterances": int(counts[i].sum())}
            | {name: _defined(values[i]) for name, values in emotions.items()}
            for i, label in enumerate(evaluation.manifest.labels)
        },
        "confusion": counts.tolist(),
    }


def run_detail(evaluation: Evaluation, run: Predictions) -> dict[str, Any]:
    """One seed's scores: pooled, by emotion and by fold. Undefined scores are None."""
    actual, predicted = evaluation.actual[run.rows], evaluation.predicted(run)
    validation = f"validation_{evaluation.scoring.key}"
    return {
        "seed": run.seed,
        **evaluation.scores_of(run),
        **({} if evaluation.manifest.numeric else _by_emotion(evaluation, run)),
        "folds": [
            {
                "name": detail.name,
                "utterances": int((own := run.folds == fold).sum()),
                **evaluation.score(actual[own], predicted[own]),
                validation: _defined(getattr(detail, validation)),
                "chosen": {name: _defined(value) for name, value in detail.chosen.items()},
                **({"searches": detail.searches} if detail.searches else {}),
            }
            for fold, detail in enumerate(run.details)
        ],
    }


def _raters(evaluation: Evaluation) -> dict[str, Any]:
    """What a corpus with unlabelled rows or several raters adds to the details."""
    manifest, humans = evaluation.manifest, Humans(evaluation)
    found = agreement(manifest)
    added: dict[str, Any] = {
        "unlabelled": len(manifest.unlabelled),
        "agreement": found and dataclasses.asdict(found),
    }
    if humans.scores:
        in_place = {model: humans.in_place(model) for model in evaluation.models}
        added["human"] = humans.scores | {f"{evaluation.scoring.key}_of_models": in_place}
    return {name: value for name, value in added.items() if value}


def _same_voices(evaluation: Evaluation) -> dict[str, list[list[str]]]:
    """The speaker ids that share their recordings, and so are one unit of the intervals."""
    ids = defaultdict(set)
    for row in evaluation.runs[0].rows:
        ids[evaluation.voices[row]].add(evaluation.manifest.utterances[row].speaker)
    shared = sorted(sorted(each) for each in ids.values() if len(each) > 1)
    return {"same_voices": shared} if shared else {}


def details(evaluation: Evaluation) -> dict[str, Any]:
    """A corpus's entry in details.json."""
    manifest, inference = evaluation.manifest, Inference(evaluation)
    confounds, scoring = evaluation.confounds, evaluation.scoring
    return {
        "protocol": evaluation.config.split.protocol,
        "marks": evaluation.marks,
        **({"paper": evaluation.paper} if evaluation.paper else {}),
        "skipped": manifest.skipped,
        "notes": manifest.notes,
        **({"target": manifest.target} if manifest.numeric else {"labels": manifest.labels}),
        "chance": chance(evaluation),
        "baseline": confounds.scores
        | {f"{scoring.key}_by_factor": confounds.by_factor, "warning": confounds.warning},
        **_raters(evaluation),
        "intervals": inference.description,
        **_same_voices(evaluation),
        "models": {
            model: {
                **{key: inference.interval(model, key)._asdict() for key in scoring.titles},
                "seeds": [run_detail(evaluation, run) for run in evaluation.runs_of(model)],
            }
            for model in evaluation.models
        },
        f"{scoring.key}_comparisons": [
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
    """summary.json, with the scores per corpus and model, and details.json with the rest."""
    summary = {
        e.manifest.name: {m: e.scores(m) | e.validation(m) for m in e.models} for e in evaluations
    }
    write_json(folder / "summary.json", summary)
    write_json(folder / "details.json", {e.manifest.name: details(e) for e in evaluations})


def mean_curves(runs: list[Predictions]) -> dict[str, Floats]:
    """Each learning curve's mean over folds and seeds, up to the epoch that all of them reached."""
    means: dict[str, Floats] = {}
    for name in CURVES:
        each = [d.curves[name] for run in runs for d in run.details if d.curves.get(name)]
        if each:
            shortest = min(map(len, each))
            means[name] = np.mean([curve[:shortest] for curve in each], 0)
    return means


def write_plots(evaluations: list[Evaluation], folder: Path) -> None:
    """A file per corpus and model, in the two folders for its kind of target.

    DVC titles each plot with its file's name, so the name carries the marks.
    """
    for evaluation in evaluations:
        of_answers, of_curves = _PLOTS[evaluation.scoring.key]
        for model in evaluation.models:
            name = f"{file_stem(described(evaluation))}.{file_stem(model)}.csv"
            runs = evaluation.runs_of(model)
            pairs = (pair for run in runs for pair in _answers(evaluation, run))
            write_text(folder / of_answers / name, csv_text([("actual", "predicted"), *pairs]))
            if curves := mean_curves(runs):
                epochs = zip(itertools.count(1), *(c.round(6).tolist() for c in curves.values()))
                write_text(folder / of_curves / name, csv_text([("epoch", *curves), *epochs]))
    # DVC forgets an empty folder, and `dvc plots diff` then warns. A table without rows is no plot.
    for kind in itertools.chain(*_PLOTS.values()):
        if not any((folder / kind).glob("*.csv")):
            write_text(folder / kind / "none.csv", "none\n")


def write_results(evaluations: list[Evaluation], out: Path) -> None:
    """Write RESULT_FILES into `out`."""
    write_predictions(evaluations, out / "predictions.csv")
    write_metrics(evaluations, out)
