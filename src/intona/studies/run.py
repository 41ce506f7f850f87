"""Running a study by name, and writing its report."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from intona.api import read_corpus, require_emotions
from intona.config.schema import Config
from intona.corpus.audit import audit
from intona.corpus.manifest import Manifest
from intona.evaluation.result_files import RESULT_FILES, dotted, write_predictions
from intona.report.methods import protocol_phrase
from intona.report.page import PAGE, REPORT_FILES, Answer, Block, Folded, Section, write_page
from intona.report.subject import counted
from intona.report.tabular import Table
from intona.runtime.errors import log, unknown
from intona.runtime.outputs import whole_run
from intona.settings import with_overrides
from intona.splits.protocols import protocol_named
from intona.studies import ensemble_paper, tibetan_paper, vietnamese_paper
from intona.studies.blocks import scores_table
from intona.studies.claims import RULE, Finding, claims_table, comparisons_table
from intona.studies.evidence import EVIDENCE, Evidence, Score, sample_of, sounds_of
from intona.studies.panel import Changes, Panel, Study, corpus_title, shared_marks

PREDICTIONS = "predictions.csv"
STUDY_FILES = (*REPORT_FILES, PREDICTIONS, EVIDENCE)
_SHARED_SECTIONS = ("seed", "split", "adapt", "audio", "frames")
_NETWORK_SECTIONS = ("repeats", "model", "augment")
_MOST_WARNINGS = 12


@dataclasses.dataclass(frozen=True)
class Design:
    settings: Callable[[Manifest, bool], Changes]  # What the study fixes, whatever the user set.
    run: Callable[[Manifest, Config, bool, str | None], Study]
    sections: tuple[str, ...]  # The sections of params.yaml that its models read.


STUDIES = {
    "tibetan": Design(
        tibetan_paper.settings, tibetan_paper.run, (*_NETWORK_SECTIONS, "network", "graph")
    ),
    "vietnamese": Design(vietnamese_paper.settings, vietnamese_paper.run, ("praat", "gmm")),
    "ensemble": Design(
        ensemble_paper.settings, ensemble_paper.run, (*_NETWORK_SECTIONS, "rnn", "wrn")
    ),
}


def study_warnings(panels: Sequence[Panel]) -> list[str]:
    manifest = panels[0].evaluation.manifest
    general = audit(manifest).warnings
    lines = []
    if manifest.skipped:
        lines.append(f"Left out of the corpus: {len(manifest.skipped):,}. See Setup.")
    lines += [*general, *manifest.notes]
    for panel in panels:
        folds = [(fold.name, fold.train, fold.test) for fold in panel.evaluation.folds]
        own = [line for line in audit(manifest, folds).warnings if line not in general]
        own += filter(None, [panel.evaluation.confounds.warning])
        lines += [f"{panel.protocol}: {line}" for line in own]
    return list(dict.fromkeys(lines))


def headline(findings: Sequence[Finding], data: str) -> str:
    verdicts = Counter(finding.verdict for finding in findings)
    tally = ", ".join(
        f"{count} {verdict.removesuffix('s') if count > 1 else verdict}"
        for verdict, count in verdicts.most_common()
    )
    return f"{counted(len(findings), 'check')} of the paper's claims on {data}: {tally}"


def notes_of(findings: Sequence[Finding]) -> list[str]:
    return [f"{f.claim.text}, {f.setting}. {f.note}" for f in findings if f.note]


def _opening(study: Study, full: bool, warnings: list[str]) -> list[Block]:
    data, findings = corpus_title(study.panels), study.findings
    details = [f"{study.title}, in the {'full' if full else 'quick'} setting.", RULE]
    details += [f"{panel.protocol}: {panel.inference.description}" for panel in study.panels]
    shown = warnings[:_MOST_WARNINGS]
    if len(warnings) > len(shown):
        shown.append(f"And {len(warnings) - len(shown):,} more. See Setup.")
    return [
        Answer(headline(findings, data), details, shared_marks(study.panels), shown),
        claims_table(findings, data),
        *notes_of(findings),
        Folded("Every comparison", [comparisons_table(findings, data)]),
    ]


def _setup(study: Study, used: dict[str, str], fixed: Changes, warnings: list[str]) -> list[Block]:
    data, manifest = corpus_title(study.panels), study.panels[0].evaluation.manifest
    settings = [(key, value, "the study" if key in fixed else "") for key, value in used.items()]
    caption = "Settings, before each cell's own changes and its protocol"
    notes = [(line,) for line in (*warnings, *manifest.skipped)]
    return [
        *(f"{panel.title}: {protocol_phrase(panel.evaluation)}." for panel in study.panels),
        "The intervals cover the choice of speakers, not that of the folds or the training seeds.",
        Folded("Every cell's scores", [scores_table(study.panels)]),
        Folded(
            "Settings", [Table("settings", caption, ["Key", "Value", "Set by"], settings, data)]
        ),
        Folded(
            "Warnings, and what was left out",
            [Table("warnings", "Warnings", ["Note"], notes, data)] if notes else [],
        ),
    ]


def write_cells(panels: Sequence[Panel], path: Path) -> None:
    """As `intona evaluate` writes them, with `protocol/cell` for the model."""
    evaluations = [
        dataclasses.replace(
            panel.evaluation,
            runs=[
                dataclasses.replace(run, model=f"{panel.protocol}/{run.model}")
                for run in panel.evaluation.runs
            ],
        )
        for panel in panels
    ]
    write_predictions(evaluations, path)


def _evidence(name: str, study: Study, full: bool, used: dict[str, str]) -> Evidence:
    manifest = study.panels[0].evaluation.manifest
    scores = [
        Score(panel.title, cell, panel.score(cell)[0], study.parameters.get(cell))
        for panel in study.panels
        for cell in panel.evaluation.models
    ]
    about = manifest.name, shared_marks(study.panels), sounds_of(manifest)
    found = study.findings, scores, study.caveats
    return Evidence(name, full, *about, used, *found, sample_of(manifest))


def _write_study(
    name: str, manifest: Manifest, out: Path, config: Config, full: bool, protocol: str | None
) -> Study:
    design = STUDIES[name]
    fixed = design.settings(manifest, full)
    if fixed:
        log.info(f"The study sets {', '.join(f'{key}={value}' for key, value in dotted(fixed))}.")
    config = with_overrides(config, fixed)
    study = design.run(manifest, config, full, protocol)

    tree = config.tree()
    warnings = [f"{name} was not run. {why}" for name, why in study.not_run.items()]
    warnings += [*study.caveats, *study_warnings(study.panels)]
    used = dict(dotted({key: tree[key] for key in (*_SHARED_SECTIONS, *design.sections)}))
    sections = [
        Section("", _opening(study, full, warnings)),
        *study.sections,
        Section("Setup", _setup(study, used, fixed, warnings)),
    ]
    write_cells(study.panels, out / PREDICTIONS)
    _evidence(name, study, full, used).save(out)
    write_page(f"Intona study: {name} on {manifest.name}", sections, out)
    return study


def study_config(name: str, config: Config, protocol: str | None) -> Config:
    """The settings that a study starts from. Refuses one that cannot run on any corpus."""
    if name not in STUDIES:
        raise unknown("study", name, STUDIES)
    if protocol:
        protocol_named(protocol)
    require_emotions(config)
    return with_overrides(config, {"paper": None})  # Only `full` brings in a paper's settings.


def run_study(
    name: str,
    corpus: str | Path | Manifest,
    out: Path,
    config: Config,
    full: bool = False,
    protocol: str | None = None,
) -> Study:
    """Run one paper's experiments on a corpus, and write STUDY_FILES into `out`.

    With a `protocol`, they run under that one alone.
    """
    config = study_config(name, config, protocol)
    with whole_run(out, STUDY_FILES) as results:
        manifest = corpus if isinstance(corpus, Manifest) else read_corpus(corpus, config)
        study = _write_study(name, manifest, results.folder, config, full, protocol)
        results.outdated += RESULT_FILES
    log.info(f"Report: {out / PAGE}")
    return study
