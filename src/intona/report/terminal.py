"""The short ranked table that ends a run."""

from intona.config.papers import statement
from intona.evaluation.baseline import BASELINE, FACTORS
from intona.evaluation.export import described
from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.results import Evaluation
from intona.report.subject import Subject, joined, ties


def ranked_table(evaluation: Evaluation) -> str:
    """The models by the headline score, with its interval, above the scores of guessing."""
    subject = Subject(evaluation)
    inference, titles = subject.inference, subject.scoring.titles

    def row(name: str, scores: dict[str, float], interval: str) -> list[str]:
        headline, *others = (f"{scores[metric]:.3f}" for metric in titles)
        return [name, headline, interval, *others]

    first, *rest = titles.values()
    rows = [["Model", first, f"{CONFIDENCE:.0%} interval", *rest]]
    for model in subject.ranking:
        _, low, high = inference.interval(model)
        rows.append(row(model, evaluation.scores(model), f"{low:.3f} to {high:.3f}"))
    rows += [row(f"({name})", scores, "") for name, scores in subject.references.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    seeds = subject.seeds
    lines = [
        f"{described(evaluation)}: {len(evaluation.runs[0].rows):,} utterances, "
        f"protocol {evaluation.config.split.protocol}"
        + (f", mean of {seeds} seeds" if seeds > 1 else ""),
        *("  ".join([r[0].ljust(widths[0]), *map(str.rjust, r[1:], widths[1:])]) for r in rows),
        *ties(subject.places, first),
        *filter(None, [statement(evaluation.config)]),
        inference.description,
        *subject.human_notes,
        f"({BASELINE}) sees only the {joined(FACTORS)}.",
        *filter(None, [evaluation.confounds.warning]),
    ]
    if unlabelled := evaluation.manifest.unlabelled:
        tied = sum(bool(u.votes) for u in unlabelled)
        ending = f", of which {tied:,} for tied votes." if tied else "."
        lines.append(f"Unlabelled, and so not used: {len(unlabelled):,}{ending}")
    if skipped := evaluation.manifest.skipped:
        lines.append(f"Left out: {len(skipped):,}. details.json lists them.")
    return "\n".join(lines)
