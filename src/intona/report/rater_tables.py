"""The section on raters: how far they agree, and their score beside the models'."""

from intona.corpus.agreement import UNNAMED, Agreement, agreement
from intona.corpus.raters import TIE_RULE
from intona.evaluation.humans import Humans
from intona.report.page import Block, Folded
from intona.report.subject import Subject, counted
from intona.report.tabular import Value

_ALL = "All raters"
_SHOWN_RATERS = 12


def _overview(subject: Subject, found: Agreement) -> list[Block]:
    title, numeric = subject.evaluation.scoring.title, subject.evaluation.manifest.numeric
    rule = (
        "An utterance's rating is the mean of its raters'."
        if numeric
        else f"An utterance's label is the emotion with the most votes. {TIE_RULE}, so it neither "
        f"trains nor is scored: here {counted(found.ties, 'utterance')}."
    )
    columns: dict[str, Value] = {
        "Utterances": found.utterances,
        "Raters": None if UNNAMED in found.raters else len(found.raters),
        "Votes": found.votes,
        "Unanimous": found.unanimous,
        **({} if numeric else {"Tied": found.ties}),
        f"Alpha ({found.level})": found.alpha,
        f"One rater's {title}": found.score,
    }
    caption = "Agreement on every utterance with several raters, scored or not"
    return [
        f"{rule} Krippendorff's alpha is 1 where raters always agree, and 0 where they agree no "
        f"more than by chance. Its kind ({found.level}) says that the answers are "
        f"{'numbers on a scale' if numeric else 'categories'}.",
        subject.table("agreement", caption, list(columns), [list(columns.values())]),
    ]


def _beside_models(subject: Subject, humans: Humans) -> list[Block]:
    panel, title = humans.panel, subject.evaluation.scoring.title

    def row(name: str, rater: str | None, count: int) -> list[Value]:
        models = (humans.in_place(model, rater) for model in subject.ranking)
        return [name, count, panel.score(panel.answers, rater), *models]

    each = [row(name, name, len(own)) for name, own in panel.raters.items()]
    rows = [row(_ALL, None, len(panel.row)), *(each if len(each) > 1 else [])]
    header = ["Rater left out", "Answers", "The rater", *subject.ranking]
    caption = f"{title} against the other raters, on the scored utterances"
    table = subject.table("raters", caption, header, rows)
    ties = (
        " Where the others tie, each of their emotions counts in part. Tied utterances are not "
        "scored, which flatters the raters: the table above includes them."
    )
    return [
        f"{humans.note(subject.best)} Each row below leaves out a rater, and scores that rater and "
        "each model against the others. Only these numbers compare like with like."
        + ("" if subject.evaluation.manifest.numeric else ties),
        table if len(each) <= _SHOWN_RATERS else Folded(counted(len(each), "rater"), [table]),
    ]


def _by_level(subject: Subject, humans: Humans) -> list[Block]:
    scoring, numeric = subject.evaluation.scoring, subject.evaluation.manifest.numeric
    blocks: list[Block] = [
        "The scored utterances, by the standard deviation of their raters' answers. CCC also "
        "depends on how widely the ratings of a level range, and RMSE does not."
        if numeric
        else "The scored utterances, by the share of their raters who chose the label. UAR covers "
        "the emotions that a level has."
    ]
    for metric in [scoring.key, *(["rmse"] if numeric else [])]:
        rows: list[list[Value]] = [
            [level, len(own), *(humans.at_level(m, level, metric) for m in subject.ranking)]
            for level, own in humans.levels.items()
        ]
        caption = f"{scoring.titles[metric]} by level of agreement"
        header = ["Level", "Utterances", *subject.ranking]
        blocks.append(subject.table(f"agreement-{metric}", caption, header, rows))
    return blocks


def raters(subject: Subject) -> list[Block]:
    """Nothing for a corpus with one answer an utterance."""
    if not (found := agreement(subject.evaluation.manifest)):
        return []
    if not (humans := subject.humans).scores:
        return _overview(subject, found)
    return [
        *_overview(subject, found),
        *_beside_models(subject, humans),
        *_by_level(subject, humans),
    ]
