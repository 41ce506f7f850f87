"""The section on what a search of settings chose in each fold."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from intona.report.page import Block, Folded
from intona.report.subject import Subject
from intona.report.tabular import Setting, Value

_Tried = tuple[list[Value], Mapping[str, Any], float | None]  # Where, the settings, their score.


def _value(setting: Any) -> Value:
    if isinstance(setting, float):
        return Setting(setting)
    if isinstance(setting, str) or type(setting) is int:
        return setting
    return json.dumps(setting, ensure_ascii=False).replace('"', "")  # As params.yaml writes it.


def _table(subject: Subject, name: str, caption: str, tried: Sequence[_Tried]) -> Block:
    keys = list(dict.fromkeys(key for _, settings, _ in tried for key in settings))
    rows = [
        [*where, *(_value(settings[key]) if key in settings else None for key in keys), score]
        for where, settings, score in tried
    ]
    header = ["Model", "Fold", "Seed", *keys, f"Validation {subject.scoring.title}"]
    return subject.table(name, caption, header, rows)


def searches(subject: Subject) -> list[Block]:
    """Nothing unless a setting was given as several values or a range."""
    shown: list[Block] = []
    folded: list[Block] = []
    for model in subject.ranking:
        chosen: list[_Tried] = []
        tried: list[_Tried] = []
        for run in subject.evaluation.runs_of(model):
            for fold, search in ((d.name, s) for d in run.details for s in d.searches):
                name = model if search["model"] == model else f"{search['model']} in {model}"
                where: list[Value] = [name, fold, run.seed]
                chosen.append((where, search["chosen"], search["score"]))
                tried += [(where, c["settings"], c["score"]) for c in search["candidates"]]
        if chosen:
            caption = f"{model}: the settings chosen in each fold"
            shown.append(_table(subject, f"search-{model}", caption, chosen))
            caption = f"{model}: every candidate in the order tried, without a score if it failed"
            folded.append(_table(subject, f"candidates-{model}", caption, tried))
    if not shown:
        return []
    return [
        "Each fold chose its own settings on its training side, so the scored utterances had no "
        "say. The validation score is the best of the candidates, which flatters it: quote the "
        "scores under Models.",
        *shown,
        Folded("Every candidate", folded),
    ]
