"""An evaluation as a small table, and as pandas DataFrames."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from intona.corpus.manifest import counted
from intona.evaluation.display import Display
from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.marks import marked
from intona.evaluation.result_files import described, prediction_rows
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import Inference, chance, pooled_confusion, ranking
from intona.evaluation.subgroups import Groups
from intona.runtime.errors import IntonaError, unknown

if TYPE_CHECKING:
    from pandas import DataFrame


def overview(
    evaluation: Evaluation, references: dict[str, dict[str, float]] | None = None
) -> Display:
    """The models by the headline score, with its interval, above `references` or chance."""
    references = references or {"chance": chance(evaluation)}
    inference, titles = Inference(evaluation), evaluation.scoring.titles

    def row(name: str, scores: dict[str, float], interval: str = "") -> list[str]:
        headline, *others = (f"{scores[metric]:.3f}" for metric in titles)
        return [name, headline, interval, *others]

    first, *rest = titles.values()
    rows = [["Model", first, f"{CONFIDENCE:.0%} interval", *rest]]
    for model in ranking(evaluation):
        _, low, high = inference.interval(model)
        rows.append(row(model, evaluation.scores(model), f"{low:.3f} to {high:.3f}"))
    seeds = len(evaluation.runs_of(evaluation.models[0]))
    return Display(
        f"{described(evaluation)}: {counted(len(evaluation.runs[0].rows), 'utterance')}, "
        f"protocol {evaluation.config.split.protocol}" + f", mean of {seeds} seeds" * (seeds > 1),
        [*rows, *(row(f"({name})", scores) for name, scores in references.items())],
        [*filter(None, [evaluation.paper, inference.description, evaluation.confounds.warning])],
    )


def _table(evaluation: Evaluation, rows: list[list[object]], *header: str) -> DataFrame:
    import pandas as pd

    return pd.DataFrame(rows, columns=header).assign(marks=" ".join(evaluation.marks))


def _scores(evaluation: Evaluation) -> DataFrame:
    inference, metrics = Inference(evaluation), evaluation.scoring.titles
    validation = f"validation_{evaluation.scoring.key}"
    rows: list[list[object]] = [
        [
            model,
            *(end for metric in metrics for end in inference.interval(model, metric)),
            evaluation.validation(model).get(validation, np.nan),
        ]
        for model in ranking(evaluation)
    ]
    header = (metric + end for metric in metrics for end in ("", "_low", "_high"))
    return _table(evaluation, rows, "model", *header, validation).set_index("model")


def _predictions(evaluation: Evaluation) -> DataFrame:
    import pandas as pd

    header, *rows = prediction_rows([evaluation])
    return pd.DataFrame(rows, columns=header).astype({"start": float, "end": float})


def _confusion(evaluation: Evaluation) -> DataFrame:
    import pandas as pd

    if evaluation.manifest.numeric:
        raise IntonaError("A rating has no confusion matrix. Use frame('predictions').")
    models, labels = evaluation.models, evaluation.manifest.labels
    rows = pd.MultiIndex.from_product([models, labels], names=["model", "actual"])
    return pd.DataFrame(
        np.vstack([pooled_confusion(evaluation, model) for model in models]),
        rows if len(models) > 1 else rows.droplevel("model"),
        pd.Index(labels, name=marked("predicted", evaluation.marks)),
    )


def _speakers(evaluation: Evaluation) -> DataFrame:
    scored = evaluation.runs[0].rows
    names = [evaluation.manifest.utterances[row].speaker for row in scored]
    if not any(names):
        raise IntonaError(f"{evaluation.manifest.name} names no speakers. Add a column 'speaker'.")
    groups = Groups(evaluation, names, scored)
    scores = {model: groups.scores(model) for model in evaluation.models}
    rows: list[list[object]] = [
        [model, name, size, len(groups.compared.get(name, ())), own.get(name, np.nan)]
        for model, own in scores.items()
        for name, size in groups.sizes.items()
    ]
    return _table(evaluation, rows, "model", "speaker", "utterances", "counted", groups.metric)


def _comparisons(evaluation: Evaluation) -> DataFrame:
    pairs = Inference(evaluation).comparisons()
    rows: list[list[object]] = [[*c.models, *c.difference, c.p_holm] for c in pairs]
    return _table(evaluation, rows, "model", "other", "difference", "low", "high", "p", "p_holm")


_KINDS: dict[str, Callable[[Evaluation], DataFrame]] = {
    "scores": _scores,
    "predictions": _predictions,
    "confusion": _confusion,
    "speakers": _speakers,
    "comparisons": _comparisons,
}


def frame(evaluation: Evaluation, kind: str, model: str | None) -> DataFrame:
    if kind not in _KINDS:
        raise unknown("frame", kind, _KINDS)
    if model is None:
        return _KINDS[kind](evaluation)
    if model not in evaluation.models:
        raise unknown("model", model, evaluation.models)
    if kind == "comparisons":  # Its pairs, still corrected for all that there are.
        pairs = _comparisons(evaluation)
        return pairs[(pairs["model"] == model) | (pairs["other"] == model)]
    return _KINDS[kind](replace(evaluation, runs=evaluation.runs_of(model)))
