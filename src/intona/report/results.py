"""The sections that say how well each model did: overall, and by emotion, speaker and gender."""

from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np

from intona.arrays import Floats
from intona.evaluation.scores import overall, per_emotion, row_shares
from intona.evaluation.statistics import (
    CONFIDENCE,
    METRICS,
    chance,
    grouped_confusions,
    pooled_confusion,
)
from intona.report.charts import grouped_bars, heat_map, interval_chart
from intona.report.methods import protocol_phrase
from intona.report.page import Answer, Block, Folded
from intona.report.subject import Subject, counted
from intona.report.table import Cell, PValue

SIGNIFICANCE = 1 - CONFIDENCE
_MOST_BARS = 30
_MOST_WARNINGS = 12


def _standing(subject: Subject) -> str:
    """What the tests say of the best model's lead."""
    own = [c for c in subject.bootstrap.comparisons() if c.better == subject.best]
    close = [c.worse for c in own if c.p_holm >= SIGNIFICANCE]
    if close:
        return f"Its lead is not significant over: {', '.join(close)}."
    return "Its lead over every other model is significant."


def answer(subject: Subject, warnings: Sequence[str]) -> Answer:
    evaluation, manifest = subject.evaluation, subject.evaluation.manifest
    uar, low, high = subject.bootstrap.interval(subject.best)
    guess, count = chance(evaluation)["uar"], len(subject.ranking)
    verb = "scores" if count == 1 else f"is the best of {count} models, with"
    details = [
        f"{CONFIDENCE:.0%} interval {low:.3f} to {high:.3f}; chance is {guess:.3f}."
        + (" The interval does not exclude guessing." if low <= guess else "")
        + (f" {_standing(subject)}" if count > 1 else ""),
        f"Protocol {evaluation.config.split.protocol}: {protocol_phrase(evaluation)}. "
        f"{counted(len(evaluation.runs[0].rows), 'utterance')} scored, "
        f"{counted(len(subject.labels), 'emotion')}, {counted(subject.seeds, 'seed')}.",
    ]
    skipped = [f"Left out: {len(manifest.skipped):,}. See Corpus."] if manifest.skipped else []
    shown = list(dict.fromkeys([*skipped, *warnings, *manifest.notes]))
    if len(shown) > _MOST_WARNINGS:
        shown[_MOST_WARNINGS:] = [f"And {len(shown) - _MOST_WARNINGS:,} more. See Corpus."]
    headline = f"{subject.best} {verb} UAR {uar:.3f} on {manifest.name}"
    return Answer(headline, details, evaluation.marks, shown)


def models(subject: Subject) -> list[Block]:
    evaluation, bootstrap, guess = subject.evaluation, subject.bootstrap, chance(subject.evaluation)
    header = ["Model", *(name + end for name in METRICS.values() for end in ("", " low", " high"))]
    rows: list[list[Cell]] = [
        [model, *(value for metric in METRICS for value in bootstrap.interval(model, metric))]
        for model in subject.ranking
    ]
    rows.append(["chance", *(value for m in METRICS for value in (guess[m], None, None))])
    figures = [
        interval_chart(
            subject.heading(metric, f"{METRICS[metric]}, with {CONFIDENCE:.0%} intervals"),
            {model: bootstrap.interval(model, metric) for model in subject.ranking},
            METRICS[metric],
            limits=(0, 1),
            reference=("chance", guess[metric]),
        )
        for metric in ("uar", "accuracy")
    ]
    blocks: list[Block] = [
        f"UAR is the mean of the emotions' recalls. {bootstrap.description}"
        + " Picking the best of several models flatters its score." * (len(subject.ranking) > 1),
        *figures,
        subject.table("models", f"Scores with {CONFIDENCE:.0%} intervals", header, rows),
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
    pairs = subject.bootstrap.comparisons()
    if not pairs:
        return []
    header = ["Model", "Against", "UAR difference", "Low", "High", "p", "p (Holm)"]
    rows: list[list[Cell]] = [
        [c.better, c.worse, *c.difference[:3], PValue(c.difference.p), PValue(c.p_holm)]
        for c in pairs
    ]
    own = len(subject.ranking) - 1
    blocks: list[Block] = [
        "Both models of a pair are scored on the same resamples. The p-values are corrected for "
        f"{counted(len(pairs), 'pair')} by Holm's method, and a lead is called significant "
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
    rows: list[list[Cell]] = [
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


def _by_group(subject: Subject, of_row: list[str]) -> tuple[list[str], list[list[Cell]], Floats]:
    """The groups' names, their table rows, and UAR [models, groups]."""
    evaluation = subject.evaluation
    names = sorted({of_row[row] for row in evaluation.runs[0].rows})
    position = {name: i for i, name in enumerate(names)}
    groups = np.array([position.get(name, -1) for name in of_row])

    def uar(model: str) -> Floats:
        each = [
            overall(grouped_confusions(evaluation, run, groups[run.rows], len(names)))["uar"]
            for run in evaluation.runs_of(model)
        ]
        mean: Floats = np.mean(each, 0)
        return mean

    uars = np.array([uar(model) for model in subject.ranking])
    sizes = np.bincount(groups[evaluation.runs[0].rows]).tolist()
    rows = [[n, size, *v] for n, size, v in zip(names, sizes, uars.T.tolist(), strict=True)]
    return names, rows, uars


def speakers(subject: Subject) -> list[Block]:
    manifest = subject.evaluation.manifest
    scored = [manifest.utterances[row] for row in subject.evaluation.runs[0].rows]
    several_corpora = len({u.corpus for u in scored}) > 1
    figures: list[Block] = []
    tables: list[Block] = []
    for field in ("speaker", "gender"):
        if not any(getattr(u, field) for u in scored):
            continue
        of_row = [getattr(u, field) or "(unknown)" for u in manifest.utterances]
        if field == "speaker" and several_corpora:
            of_row = [f"{u.corpus}/{n}" for u, n in zip(manifest.utterances, of_row, strict=True)]
        names, rows, uars = _by_group(subject, of_row)
        header = [field.capitalize(), "Utterances", *subject.ranking]
        tables.append(subject.table(f"{field}s", f"UAR by {field}", header, rows))
        kept = np.argsort(uars[0], kind="stable")[:_MOST_BARS][::-1]
        part = f", the lowest {len(kept)} of {len(names):,}" if len(kept) < len(names) else ""
        if field == "gender" and len(subject.ranking) > 1:
            heading = subject.heading("genders", f"UAR by gender, %{part}")
            figures.append(
                heat_map(heading, subject.ranking, [names[i] for i in kept], uars[:, kept])
            )
        else:
            heading = subject.heading(f"{field}s", f"{subject.best}: UAR by {field}{part}")
            series = {subject.best: uars[0, kept]}
            figures.append(grouped_bars(heading, [names[i] for i in kept], series, "UAR"))
    if not figures:
        return []
    return ["A group's UAR averages the emotions that it has.", *figures, Folded("Tables", tables)]
