"""The section that compares speakers and genders."""

import itertools
from statistics import fmean

from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.subgroups import Groups
from intona.report.charts import interval_chart
from intona.report.page import Block, Folded
from intona.report.subject import Subject, counted, limits
from intona.report.tabular import Value, ends_of, with_interval

_UNKNOWN = "(unknown)"
_MOST_BARS = 30
_SPREAD = (
    "A group's CCC is lower where its ratings vary less. RMSE does not depend on that, so it is "
    "the fairer comparison."
)


def _shared(subject: Subject, field: str, groups: Groups) -> str:
    """What the groups are compared on, and what that leaves out."""
    odd = [name for name in groups.sizes if name not in groups.compared]
    more = f" and {len(odd) - _MOST_BARS:,} more" * (len(odd) > _MOST_BARS)
    names = f"{', '.join(odd[:_MOST_BARS])}{more}"
    if subject.numeric:
        return f"No CCC by {field}, for too few ratings or equal ones: {names}." if odd else ""
    if not groups.compared:
        return f"The {field}s share too few emotions to be compared."
    text = f"UAR by {field} is over the {counted(len(groups.shared), 'emotion')} that they share."
    if groups.left_out:
        labels = ", ".join(subject.labels[i] for i in groups.left_out)
        text += f" Left out, for too few utterances of some {field}: {labels}."
    return text + f" Not scored, for too few of those emotions: {names}." * bool(odd)


def _named(subject: Subject, name: str, groups: Groups) -> tuple[str, str]:
    """A file's name, and the score's title."""
    own = name if groups.metric == subject.scoring.key else f"{name}-{groups.metric}"
    return own, subject.scoring.titles[groups.metric]


def _group_table(subject: Subject, field: str, groups: Groups, over: str) -> Block:
    """Every model's score, with intervals for each gender but only for one model's speakers."""
    bounded = subject.ranking if field == "gender" else [subject.best]
    ends = [end for model in bounded for end in ends_of(model)]
    scores, rows = [groups.scores(model) for model in subject.ranking], []
    for name, size in groups.sizes.items():
        cells: list[Value] = [name, size, *(own.get(name) for own in scores)]
        for model in bounded:
            cells += groups.interval(model, name)[1:] if name in groups.compared else (None, None)
        rows.append(cells)
    header = [field.capitalize(), "Utterances", *subject.ranking, *ends]
    file, title = _named(subject, f"{field}s", groups)
    return subject.table(file, f"{title} by {field}, {over}", header, rows)


def _group_chart(subject: Subject, field: str, groups: Groups) -> Block:
    scores, is_error = groups.scores(subject.best), groups.metric == "rmse"
    kept = sorted(scores, key=scores.__getitem__, reverse=is_error)[:_MOST_BARS][::-1]
    best, rest = subject.best, {model: groups.scores(model) for model in subject.ranking[1:]}
    part = f", {best}'s worst {len(kept)} of {len(scores):,}" * (len(kept) < len(scores))
    intervals = {
        f"{name} (n\xa0=\xa0{len(groups.compared[name]):,})": groups.interval(best, name)
        for name in kept
    }
    others = {model: [own[name] for name in kept] for model, own in rest.items()}
    (file, title), mean = _named(subject, f"{field}s", groups), fmean(scores.values())
    on = f" on {counted(len(groups.shared), 'emotion')}" * bool(groups.shared)
    return interval_chart(
        subject.heading(file, f"{f'{best}: ' * (not rest)}{title} by {field}{part}"),
        intervals,
        f"{title}{on}{f', with {CONFIDENCE:.0%} intervals' * (not rest)}; n counts utterances",
        limits=limits(groups.metric, [*intervals.values(), *others.values()], mean),
        reference=("mean", mean),
        others=(f"{best}, with its {CONFIDENCE:.0%} interval and mean", others),
    )


def _gaps(subject: Subject, groups: Groups, over: str) -> list[Block]:
    pairs = list(itertools.combinations([n for n in groups.compared if n != _UNKNOWN], 2))
    rows: list[list[Value]] = [
        [model, *pair, *groups.gap(model, *pair)] for model in subject.ranking for pair in pairs
    ]
    file, title = _named(subject, "gender-differences", groups)
    header = ["Model", "Gender", "Against", *with_interval(f"{title} difference", "Low", "High")]
    caption = f"Differences in {title} between genders, {over}"
    return [subject.table(file, caption, header, rows)] if rows else []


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
        metrics = ("ccc", "rmse") if subject.numeric else ("uar",)
        each = [Groups(evaluation, names, units, metric) for metric in metrics]
        notes.append(_shared(subject, field, each[0]))
        each = [groups for groups in each if groups.compared]
        shown += [_group_chart(subject, field, groups) for groups in each]
        for groups in each:
            labels = ", ".join(subject.labels[i] for i in groups.shared)
            over = f"over {labels if groups.left_out else 'every emotion'}, " * bool(labels)
            over += f"with {CONFIDENCE:.0%} intervals"
            shown += _gaps(subject, groups, over) if field == "gender" else []
            tables.append(_group_table(subject, field, groups, over))
    text = " ".join(filter(None, [_SPREAD * subject.numeric, *notes]))
    return [text, *shown, Folded("Tables", tables)] if notes else []
