"""The sections that say how well each model did overall."""

from collections.abc import Sequence
from statistics import fmean, stdev

from intona.evaluation.baseline import BASELINE, FACTORS
from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.statistics import (
    chance,
)
from intona.report.charts import interval_chart
from intona.report.methods import protocol_phrase
from intona.report.page import Answer, Block, Folded
from intona.report.subject import Subject, counted, joined, limits, ties
from intona.report.tabular import PValue, Value, with_interval

SIGNIFICANCE = 1 - CONFIDENCE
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
            return f" They are not significantly above {joined(list(close))}."
        return " They are significantly above every other model."
    if close:
        return f" Its lead over {joined(list(close))} is not significant."
    return " Its lead over every other model is significant."


def answer(subject: Subject, warnings: Sequence[str]) -> Answer:
    evaluation, manifest = subject.evaluation, subject.evaluation.manifest
    score, low, high = subject.inference.interval(subject.best)
    key, title, count = subject.scoring.key, subject.scoring.title, len(subject.ranking)
    guess, rated = chance(evaluation)[key], evaluation.actual[evaluation.runs[0].rows]
    target = counted(len(subject.labels), "emotion")
    if subject.numeric:
        target = f"{manifest.target} rated from {rated.min():.4g} to {rated.max():.4g}"
    verb = "scores" if count == 1 else f"is the best of {count} models, with"
    first, whose = subject.places[0], ""
    if len(first) > 1:
        verb, whose = "tie, with", f" of {subject.best}:"
        verb = verb if len(first) == count else f"tie for first of {count} models, with"
    details = [
        f"{CONFIDENCE:.0%} interval{whose} {low:.3f} to {high:.3f}; chance is {guess:.3f}, and "
        f"a baseline that hears no voice reaches {evaluation.confounds.scores[key]:.3f}."
        + (" The interval does not exclude guessing." if low <= guess else "")
        + _standing(subject),
        f"Protocol {evaluation.config.split.protocol}: {protocol_phrase(evaluation)}. "
        f"{counted(len(evaluation.runs[0].rows), 'utterance')} scored, "
        f"{target}, {counted(subject.seeds, 'seed')}.",
    ]
    details += filter(None, [evaluation.paper])
    if human := subject.humans.scores:
        own = f"{subject.best} {subject.humans.in_place(subject.best):.3f}"
        details.insert(
            1, f"Against the other raters, one rater reaches {human[key]:.3f} and {own}."
        )
    skipped = [f"Left out: {len(manifest.skipped):,}. See Corpus."] if manifest.skipped else []
    confounded = filter(None, [evaluation.confounds.warning])
    shown = list(dict.fromkeys([*confounded, *skipped, *warnings, *manifest.notes]))
    if len(shown) > _MOST_WARNINGS:
        shown[_MOST_WARNINGS:] = [f"And {len(shown) - _MOST_WARNINGS:,} more. See Corpus."]
    of = f" for {manifest.target}" * subject.numeric
    headline = f"{joined(first)} {verb} {title} {score:.3f}{of} on {manifest.name}"
    return Answer(headline, details, evaluation.marks, shown)


def _chart(subject: Subject, metric: str, guess: float) -> Block:
    title = subject.scoring.titles[metric]
    intervals = {model: subject.inference.interval(model, metric) for model in subject.ranking}
    return interval_chart(
        subject.heading(metric, f"{title}, with {CONFIDENCE:.0%} intervals"),
        intervals,
        title,
        limits=limits(metric, intervals.values(), guess),
        reference=("chance", guess),
    )


def models(subject: Subject) -> list[Block]:
    evaluation, inference, guess = subject.evaluation, subject.inference, chance(subject.evaluation)
    titles, key, title = subject.scoring.titles, subject.scoring.key, subject.scoring.title
    header = ["Model", *(name for each in titles.values() for name in with_interval(each))]
    rows: list[list[Value]] = [
        [model, *(value for metric in titles for value in inference.interval(model, metric))]
        for model in subject.ranking
    ]
    confounds = evaluation.confounds
    for name, scores in subject.references.items():
        rows.append([name, *(value for m in titles for value in (scores[m], None, None))])
    blocks: list[Block] = [
        f"{subject.scoring.meaning} {inference.description}"
        + " Picking the best of several models flatters its score." * (len(subject.places) > 1)
        + "".join(f" {tie}" for tie in ties(subject.places, title)),
        *(_chart(subject, m, guess[m]) for m in (key, "rmse" if subject.numeric else "accuracy")),
        subject.table(
            "models", f"Scores, with {CONFIDENCE:.0%} intervals in brackets", header, rows
        ),
        f"The row '{BASELINE}' is a baseline that sees only each utterance's {joined(FACTORS)}.",
        *subject.human_notes,
        Folded(
            "The same baseline with one factor at a time",
            [
                subject.table(
                    "baseline",
                    f"{title} without hearing the voice",
                    ["Factor", title],
                    list(confounds.by_factor.items()),
                )
            ],
        ),
    ]
    if subject.seeds > 1:
        rows = []
        for model in subject.ranking:
            each = [evaluation.scores_of(run)[key] for run in evaluation.runs_of(model)]
            rows.append([model, fmean(each), stdev(each), min(each), max(each)])
        header = ["Model", "Mean", "Standard deviation", "Lowest", "Highest"]
        blocks.append(subject.table("seeds", f"{title} over {subject.seeds} seeds", header, rows))
    return blocks


def comparisons(subject: Subject) -> list[Block]:
    pairs = subject.inference.comparisons()
    if not pairs:
        return []
    difference = with_interval(f"{subject.scoring.title} difference", "Low", "High")
    header = ["Model", "Against", *difference, "p", "p (Holm)"]
    rows: list[list[Value]] = [
        [*c.models, *c.difference[:3], PValue(c.difference.p), PValue(c.p_holm)] for c in pairs
    ]
    own = len(subject.ranking) - 1
    blocks: list[Block] = [
        "Both models of a pair are scored on the same utterances. A difference is significant if "
        f"p (Holm), its p-value corrected for {counted(len(pairs), 'pair')}, is below "
        f"{SIGNIFICANCE:.2f}. The {CONFIDENCE:.0%} intervals in brackets are not corrected.",
        subject.table(
            "best-against-others", f"{subject.best} against the others", header, rows[:own]
        ),
    ]
    if len(rows) > own:
        blocks.append(Folded("Every pair", [subject.table("pairs", "Paired tests", header, rows)]))
    return blocks
