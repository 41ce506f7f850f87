"""The short ranked table that ends a run."""

from dataclasses import replace

from intona.evaluation.baseline import BASELINE, FACTORS
from intona.evaluation.results import Evaluation
from intona.evaluation.views import overview
from intona.report.subject import Subject, joined, ties


def ranked_table(evaluation: Evaluation) -> str:
    """The models by the headline score, with its interval, above the scores of guessing."""
    subject = Subject(evaluation)
    shown = overview(evaluation, subject.references)
    lines = [
        *ties(subject.places, subject.scoring.title),
        *shown.notes,
        *subject.human_notes,
        f"({BASELINE}) sees only the {joined(FACTORS)}.",
    ]
    if unlabelled := evaluation.manifest.unlabelled:
        tied = sum(bool(u.votes) for u in unlabelled)
        ending = f", of which {tied:,} for tied votes." if tied else "."
        lines.append(f"Unlabelled, and so not used: {len(unlabelled):,}{ending}")
    if skipped := evaluation.manifest.skipped:
        lines.append(f"Left out: {len(skipped):,}. details.json lists them.")
    return replace(shown, notes=lines).text()
