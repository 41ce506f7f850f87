"""The report of one or more evaluations."""

from pathlib import Path

from intona.corpus.audit import audit
from intona.evaluation.results import Evaluation
from intona.report import breakdown, by_group, diagnostics, rater_tables, recordings, scoreboard
from intona.report.methods import methods
from intona.report.page import REPORT_FILES, Block, Section, write_page
from intona.report.searches import searches
from intona.report.subject import Subject

__all__ = ["REPORT_FILES", "write_report"]


def _sections(subject: Subject, part: str) -> list[Section]:
    evaluation = subject.evaluation
    folds = [(fold.name, fold.train, fold.test) for fold in evaluation.folds]
    warnings = audit(evaluation.manifest, folds).warnings
    emotions = not subject.numeric
    contents: dict[str, list[Block]] = {
        "": [scoreboard.answer(subject, warnings)],
        "Models": scoreboard.models(subject),
        "Paired tests": scoreboard.comparisons(subject),
        "Search": searches(subject),
        "Raters": rater_tables.raters(subject),
        "Emotions": breakdown.emotions(subject) if emotions else [],
        "Ratings": [] if emotions else breakdown.ratings(subject),
        "Speakers": by_group.speakers(subject),
        "Learning curves": diagnostics.learning(subject),
        "Calibration": diagnostics.calibration(subject) if emotions else [],
        "Embeddings": diagnostics.embeddings(subject) if emotions else [],
        "F0 and level": recordings.acoustics(subject),
        "Mistakes": recordings.mistakes(subject),
        "Corpus": recordings.corpus(subject, warnings),
        "Methods": methods(subject),
    }
    return [Section(title, blocks, part) for title, blocks in contents.items()]


def write_report(evaluations: list[Evaluation], out: Path) -> Path:
    """Write REPORT_FILES into `out`, and return the page's path."""
    names = [evaluation.manifest.name for evaluation in evaluations]
    sections = []
    for evaluation, name in zip(evaluations, names, strict=True):
        part = name if len(evaluations) > 1 else ""
        sections += _sections(Subject(evaluation, part and f"{part}-"), part)
    return write_page(f"Intona report: {', '.join(names)}", sections, out)
