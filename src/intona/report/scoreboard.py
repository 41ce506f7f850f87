"""The sections that say how well each model did: overall, and by emotion, speaker and gender."""

import itertools
from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np

from intona.evaluation.baseline import BASELINE, FACTORS
from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.scores import per_emotion, row_shares
from intona.evaluation.statistics import (
    METRICS,
    chance,
    pooled_confusion,
)
from intona.evaluation.subgroups import Groups
from intona.report.charts import grouped_bars, heat_map, interval_chart
from intona.report.methods import protocol_phrase
from intona.report.page import Answer, Block, Folded
from intona.report.subject import Subject, counted, joined, ties
from intona.report.tabular import PValue, Value

SIGNIFICANCE = 1 - CONFIDENCE
_UNKNOWN = "(unknown)"
_MOST_BARS = 30
_MOST_WARNINGS = 12


def _standing(subject: Subject) -> str:
    """What the tests say of the first place against the rest."""
    first = subject.places[0]
    if len(subject.places) == 1:
        return ""
    pairs = [(*c.models, c.p_holm) for c in subject.inference.comparisons()]
    close = {b: p for a, b, p in pairs if a in first and b not in first and p >= SIGNIFICANCE}
    if len(first) > 1:
        if close:
            return f" They are not significantly above: {', '.join(close)}."
        return " They are significantly above every other model."
    if close:
        return f" Its lead is not significant over: {', '.join(close)}."
    return " Its lead over every other model is significant."


def answer(subject: Subject, warnings: Sequence[str]) -> Answer:
    evaluation, manifest = subject.evaluation, subject.evaluation.manifest
    uar, low, high = subject.inference.interval(subject.best)
    guess, count = chance(evaluation)["uar"], len(subject.ranking)
    verb = "scores" if count == 1 else f"is the best of {count} models, with"
    first, whose = subject.places[0], ""
    if len(first) > 1:
        verb, whose = "tie, with", f" of {subject.best}:"
        verb = verb if len(first) == count else f"tie for first of {count} models, with"
    details = [
        f"{CONFIDENCE:.0%} interval{whose} {low:.3f} to {high:.3f}; chance is {guess:.3f}, and "
        f"a baseline that hears no voice reaches {evaluation.confounds.scores['uar']:.3f}."
        + (" The interval does not exclude guessing." if low <= guess else "")
        + _standing(subject),
        f"Protocol {evaluation.config.split.protocol}: {protocol_phrase(evaluation)}. "
        f"{counted(len(evaluation.runs[0].rows), 'utterance')} scored, "
        f"{counted(len(subject.labels), 'emotion')}, {counted(subject.seeds, 'seed')}.",
    ]
    skipped = [f"Left out: {len(manifest.skipped):,}. See Corpus."] if manifest.skipped else []
    confounded = filter(None, [evaluation.confounds.warning])
    shown = list(dict.fromkeys([*confounded, *skipped, *warnings, *manifest.notes]))
    if len(shown) > _MOST_WARNINGS:
        shown[_MOST_WARNINGS:] = [f"And {len(shown) - _MOST_WARNINGS:,} more. See Corpus."]
    headline = f"{joined(first)} {verb} UAR {uar:.3f} on {manifest.name}"
    return Answer(headline, details, evaluation.marks, shown)


def models(subject: Subject) -> list[Block]:
    evaluation, inference, guess = subject.evaluation, subject.inference, chance(subject.evaluation)
    header = ["Model", *(name + end for name in METRICS.values() for end in ("", " low", " high"))]
    rows: list[list[Value]] = [
        [model, *(value for metric in METRICS for value in inference.interval(model, metric))]
        for model in subject.ranking
    ]
    confounds = evaluation.confounds
    for name, scores in ((BASELINE, confounds.scores), ("chance", guess)):
        rows.append([name, *(value for m in METRICS for value in (scores[m], None, None))])
    figures = [
        interval_chart(
            subject.heading(metric, f"{METRICS[metric]}, with {CONFIDENCE:.0%} intervals"),
            {model: inference.interval(model, metric) for model in subject.ranking},
            METRICS[metric],
            limits=(0, 1),
            reference=("chance", guess[metric]),
        )
        for metric in ("uar", "accuracy")
    ]
    blocks: list[Block] = [
        f"UAR is the mean of the emotions' recalls. {inference.description}"
        + " Picking the best of several models flatters its score." * (len(subject.places) > 1)
        + "".join(f" {tie}" for tie in ties(subject.places)),
        *figures,
        subject.table("models", f"Scores with {CONFIDENCE:.0%} intervals", header, rows),
        f"The row '{BASELINE}' is a baseline that sees only each utterance's {joined(FACTORS)}.",
        Folded(
            "Each of those alone",
            [
                subject.table(
                    "baseline",
                    "UAR without hearing the voice",
                    ["Factor", "UAR"],
                    list(confounds.uar_by_factor.items()),
                )
            ],
        ),
    ]
    if subject.seeds > 1:
        rows = []
        for model in subject.ranking:
            uars = [evaluation.scores_of(run)["uar"] for run in evaluation.runs_of(model)]
            rows.append([model, fmean(uars), stdev(uars), min(uars), max(uars)])
        header = ["Model", "Mean", "Standard deviation", "Lowest", "Highest"]
        blocks.append(subject.table("seeds", f"UAR over {subject.seeds} seeds", header, rows))
    return blocks


def comparisons(subject: Subject) -> list[Block]:
    pairs = subject.inference.comparisons()
    if not pairs:
        return []
    header = ["Model", "Against", "UAR difference", "Low", "High", "p", "p (Holm)"]
    rows: list[list[Value]] = [
        [*c.models, *c.difference[:3], PValue(c.difference.p), PValue(c.p_holm)] for c in pairs
    ]
    own = len(subject.ranking) - 1
    blocks: list[Block] = [
        "Both models of a pair are scored on the same utterances. The p-values are corrected for "
        f"{counted(len(pairs), 'pair')} by Holm's method, and a difference is significant "
        f"below {SIGNIFICANCE:.2f}. The intervals are not corrected.",
        subject.table(
            "best-against-others", f"{subject.best} against the others", header, rows[:own]
        ),
    ]
    if len(rows) > own:
        blocks.append(Folded("Every pair", [subject.table("pairs", "Paired tests", header, rows)]))
    return blocks


def emotions(subject: Subject) -> list[Block]:
    labels = subject.labels
    counts = {model: pooled_confusion(subject.evaluation, model) for model in subject.ranking}
    scores = {model: per_emotion(matrix) for model, matrix in counts.items()}
    sizes = (counts[subject.best].sum(1) // subject.seeds).tolist()
    matrices, tables = [], []
    for model, matrix in counts.items():
        shares = row_shares(matrix)
        heading = subject.heading(f"confusion-{model}", f"{model}: confusion, % of each row")
        matrices.append(heat_map(heading, labels, labels, shares, "actual", "predicted"))
        caption = f"{model}: utterances by actual and predicted emotion"
        per_seed = (matrix / subject.seeds).tolist()
        cells = [[label, *row] for label, row in zip(labels, per_seed, strict=True)]
        digits = int(subject.seeds > 1)
        tables.append(
            subject.table(f"confusion-{model}", caption, ["Actual", *labels], cells, digits)
        )
    rows: list[list[Value]] = [
        [model, label, sizes[i], *(v[i] for v in scores[model].values())]
        for model in subject.ranking
        for i, label in enumerate(labels)
    ]
    header = ["Model", "Emotion", "Utterances", "Recall", "Precision", "F1"]
    recalls = np.array([scores[model]["recall"] for model in subject.ranking])
    heading = subject.heading("recall", "Recall by emotion, %")
    first, *others = matrices
    return [
        first,
        heat_map(heading, subject.ranking, labels, recalls)
        if others
        else grouped_bars(heading, labels, {"": 100 * recalls[0]}, "%", limits=(0, 100), digits=0),
        Folded("The other models' confusion matrices", others),
        Folded("Tables", [subject.table("emotions", "Scores by emotion", header, rows), *tables]),
    ]


def _shared(subject: Subject, field: str, groups: Groups) -> str:
    """Which emotions the groups are compared on, and what that leaves out."""
    if not groups.compared:
        return f"The {field}s share too few emotions to be compared."
    text = f"UAR by {field} is over the {counted(len(groups.shared), 'emotion')} that they share."
    if groups.left_out:
        labels = ", ".join(subject.labels[i] for i in groups.left_out)
        text += f" Left out, for too few utterances of some {field}: {labels}."
    if odd := [name for name in groups.names if name not in groups.compared]:
        more = f" and {len(odd) - _MOST_BARS:,} more" * (len(odd) > _MOST_BARS)
        text += f" Not scored, for too few of those emotions: {', '.join(odd[:_MOST_BARS])}{more}."
    return text


def _group_table(subject: Subject, field: str, groups: Groups, caption: str) -> Block:
    """Every model's UAR, with intervals for each gender but only for one model's speakers."""
    bounded = subject.ranking if field == "gender" else [subject.best]
    ends = [f"{model} {end}" for model in bounded for end in ("low", "high")]
    uars, rows = [groups.uars(model) for model in subject.ranking], []
    for name, size in groups.sizes.items():
        cells: list[Value] = [name, size, *(uar.get(name) for uar in uars)]
        for model in bounded:
            cells += groups.interval(model, name)[1:] if name in groups.compared else (None, None)
        rows.append(cells)
    header = [field.capitalize(), "Utterances", *subject.ranking, *ends]
    return subject.table(f"{field}s", caption, header, rows)


def _group_chart(subject: Subject, field: str, groups: Groups) -> Block:
    uars = groups.uars(subject.best)
    kept = sorted(uars, key=uars.__getitem__)[:_MOST_BARS][::-1]
    part = f", the lowest {len(kept)} of {len(uars):,}" if len(kept) < len(uars) else ""
    return interval_chart(
        subject.heading(f"{field}s", f"{subject.best}: UAR by {field}{part}"),
        {name: groups.interval(subject.best, name) for name in kept},
        f"UAR on {counted(len(groups.shared), 'emotion')}, with {CONFIDENCE:.0%} intervals",
        limits=(0, 1),
        reference=("mean", fmean(uars.values())),
    )


def _gaps(subject: Subject, groups: Groups, over: str) -> list[Block]:
    pairs = list(itertools.combinations([n for n in groups.compared if n != _UNKNOWN], 2))
    rows: list[list[Value]] = [
        [model, *pair, *groups.gap(model, *pair)] for model in subject.ranking for pair in pairs
    ]
    header = ["Model", "Gender", "Against", "UAR difference", "Low", "High"]
    caption = f"Differences between genders, {over}"
    return [subject.table("gender-differences", caption, header, rows)] if rows else []


def speakers(subject: Subject) -> list[Block]:
    evaluation = subject.evaluation
    scored = [evaluation.manifest.utterances[row] for row in evaluation.runs[0].rows]
    several_corpora = len({u.corpus for u in scored}) > 1
    notes: list[str] = []
    shown: list[Block] = []
    tables: list[Block] = []
    # A speaker's interval is over utterances, and a gender's over its speakers.
    for field, units in (
        ("speaker", evaluation.runs[0].rows),
        ("gender", subject.inference.unit_of),
    ):
        if not any(getattr(u, field) for u in scored):
            continue
        names = [getattr(u, field) or _UNKNOWN for u in scored]
        if field == "speaker" and several_corpora:
            names = [f"{u.corpus}/{name}" for u, name in zip(scored, names, strict=True)]
        groups = Groups(evaluation, names, units)
        notes.append(_shared(subject, field, groups))
        if groups.compared:
            labels = ", ".join(subject.labels[i] for i in groups.shared)
            over = f"over {labels if groups.left_out else 'every emotion'}"
            over += f", with {CONFIDENCE:.0%} intervals"
            shown.append(_group_chart(subject, field, groups))
            shown += _gaps(subject, groups, over) if field == "gender" else []
            tables.append(_group_table(subject, field, groups, f"UAR by {field}, {over}"))
    return [" ".join(notes), *shown, Folded("Tables", tables)] if notes else []
