"""The studies of one model: which features it needs, and whom to record next."""

from dataclasses import replace
from pathlib import Path

from intona.api import read_corpus
from intona.config.papers import say_paper, statement
from intona.config.schema import Config
from intona.corpus.locate import Corpus
from intona.evaluation.marks import SPEAKER_DEPENDENT
from intona.evaluation.result_files import RESULT_FILES, described, dotted, settings_used
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import Inference
from intona.registry import model_specs, say_left_out
from intona.report.methods import protocol_phrase
from intona.report.page import PAGE, Answer, Block, Folded, Section, write_page
from intona.report.tabular import Table
from intona.runtime.errors import IntonaError, log, unknown
from intona.runtime.outputs import whole_run
from intona.settings import load_config
from intona.splits.protocols import make_folds
from intona.studies import learning_curve, needs
from intona.studies.evidence import EVIDENCE
from intona.studies.panel import Panel
from intona.studies.reply import Reply
from intona.studies.run import PREDICTIONS, STUDY_FILES, study_warnings, write_cells

QUESTIONS = {"features": needs.run, "speakers": learning_curve.run}
REPEATS, FULL_REPEATS = 10, 30  # Permutations of each group, or draws of each size.


def _ask(name: str, corpus: Corpus, model: str, config: Config, full: bool) -> Reply:
    say_paper(config)
    say_left_out([model], specs := model_specs([model], config), config)
    if name == "features":  # It may refuse, which should not wait for the corpus.
        needs.groups_read(specs[0], config)
    manifest = read_corpus(corpus, config)
    folds = make_folds(manifest, config.split)
    if SPEAKER_DEPENDENT in Evaluation(manifest, config, folds, []).marks:
        raise IntonaError(
            f"The study {name} scores unheard speakers, and under the protocol "
            f"{config.split.protocol} those of {manifest.name} may also train. Choose "
            "split.protocol=speaker or loso, and pool no corpus that has the same speakers."
        )
    reply = QUESTIONS[name](manifest, config, model, folds, FULL_REPEATS if full else REPEATS)
    headline = f"{model} on {described(reply.evaluation)}: {reply.headline}."
    notes = filter(None, [statement(config, [model]), Inference(reply.evaluation).description])
    return replace(reply, headline=headline, conclusions=[*reply.conclusions, *notes])


def _write(name: str, model: str, reply: Reply, out: Path) -> None:
    panel = Panel(evaluation := reply.evaluation)
    below = [block for section in reply.sections for block in section.blocks]
    details = [line for line in reply.conclusions if line not in below]
    answer = Answer(reply.headline, details, evaluation.marks, study_warnings([panel]))
    used = sorted(dotted(settings_used(evaluation, model)))
    setup: list[Block] = [
        f"Protocol: {protocol_phrase(evaluation)}.",
        Folded("Settings", [Table("settings", f"The settings of {model}", ["Key", "Value"], used)]),
    ]
    if skipped := [[line] for line in evaluation.manifest.skipped]:
        setup.append(Table("left-out", "Left out of the corpus", ["Note"], skipped))
    sections = [Section("", [answer]), *reply.sections, Section("Setup", setup)]
    write_cells([panel], out / PREDICTIONS)
    write_page(f"Intona study: {name} on {evaluation.manifest.name}", sections, out)


def run_question(
    name: str,
    corpus: Corpus,
    model: str | None = None,
    out: str | Path | None = None,
    config: Config | None = None,
    full: bool = False,
) -> Reply:
    """Ask about a model (None: bundle.model), and write STUDY_FILES into `out`, if given."""
    if name not in QUESTIONS:
        raise unknown("study", name, QUESTIONS)
    config = config or load_config()
    model = model or config.bundle.model
    if out is None:
        return _ask(name, corpus, model, config, full)
    with whole_run(Path(out), STUDY_FILES) as results:
        reply = _ask(name, corpus, model, config, full)
        _write(name, model, reply, results.folder)
        results.outdated += (*RESULT_FILES, EVIDENCE)
    log.info(f"Report: {Path(out) / PAGE}")
    return reply


def study_features(
    corpus: Corpus,
    model: str | None = None,
    out: str | Path | None = None,
    config: Config | None = None,
    *,
    full: bool = False,
) -> Reply:
    """Which groups of features a model needs, and which way each moves each emotion."""
    return run_question("features", corpus, model, out, config, full)


def study_speakers(
    corpus: Corpus,
    model: str | None = None,
    out: str | Path | None = None,
    config: Config | None = None,
    *,
    full: bool = False,
) -> Reply:
    """A model's score against the number of training speakers and clips."""
    return run_question("speakers", corpus, model, out, config, full)
