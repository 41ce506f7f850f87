"""The ensemble paper: an RNN, a wide residual network and both, with and without augmentation."""

import numpy as np

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.evaluation.scores import per_emotion
from intona.evaluation.statistics import pooled_confusion
from intona.report.charts import Heading, heat_map
from intona.report.page import Block, Section
from intona.report.subject import about
from intona.report.tabular import Table, with_interval
from intona.settings import with_overrides
from intona.splits.protocols import make_folds
from intona.studies.blocks import uar_chart
from intona.studies.cells import NO_AUGMENTATION, Cell, run_cells
from intona.studies.claims import Claim, Comparison
from intona.studies.panel import Changes, Panel, Study, paper_settings

MODELS = ("rnn", "wrn", "ensemble")
# Each claim, with the model that it is about and its rival. The paper gives no figure for any.
CLAIMS = (
    (Claim("The ensemble beats the RNN"), "ensemble", "rnn"),
    (Claim("The ensemble beats the WRN"), "ensemble", "wrn"),
    (Claim("The WRN is comparable to the RNN", margin=5), "wrn", "rnn"),
)
_AUGMENTED = "+augment"


def settings(manifest: Manifest, full: bool) -> Changes:
    """The cells say whether they are augmented."""
    paper = paper_settings("ensemble") if full else {}
    return {key: value for key, value in paper.items() if key not in NO_AUGMENTATION}


def _results(panel: Panel) -> list[Block]:
    config = panel.evaluation.config
    header = ["Model", *(h for name in ("Without", "With", "Gain") for h in with_interval(name))]
    rows = [
        (m, *panel.score(m), *panel.score(m + _AUGMENTED), *panel.gain([m + _AUGMENTED], [m]))
        for m in MODELS
    ]
    caption = "UAR in percent, without and with augmentation"
    blocks: list[Block] = [
        "The paper's text gives no scores to compare with, and calls the ensemble's gain not "
        "significant. It uses no augmentation, and proposes that as future work.",
        uar_chart(panel, "uar", "UAR", {cell: cell for cell in panel.evaluation.models}),
        Table("augmentation", caption, header, rows, about(panel.evaluation), digits=1),
    ]
    if with_overrides(config, NO_AUGMENTATION) == config:
        blocks.append("Every `augment` setting is off, so the two conditions are the same.")
    return blocks


def _emotions(panel: Panel) -> list[Block]:
    evaluation = panel.evaluation
    cells, labels, data = evaluation.models, evaluation.manifest.labels, about(evaluation)
    recalls = np.array([per_emotion(pooled_confusion(evaluation, c))["recall"] for c in cells])
    rows = [(cell, *row) for cell, row in zip(cells, (100 * recalls).tolist(), strict=True)]
    return [
        "The paper's reason for an ensemble is that its members fail on different emotions.",
        heat_map(Heading("recall", "Recall by emotion, %", data), cells, labels, recalls),
        Table("recall", "Recall by emotion, in percent", ["Cell", *labels], rows, data, digits=1),
    ]


def run(manifest: Manifest, config: Config, full: bool, only: str | None = None) -> Study:
    protocol = only or config.split.protocol
    config = with_overrides(config, {"split.protocol": protocol})
    cells = [Cell(model, model, NO_AUGMENTATION) for model in MODELS]
    cells += [Cell(model + _AUGMENTED, model) for model in MODELS]
    folds = {protocol: make_folds(manifest, config.split)}
    (panel,) = run_cells(manifest, config, folds, {protocol: cells})
    findings = [
        panel.finding(
            claim, Comparison(rival, panel.estimate([model + end], [rival + end])), reading=words
        )
        for claim, model, rival in CLAIMS
        for end, words in (("", "not augmented"), (_AUGMENTED, "augmented"))
    ]
    sections = [Section("Models", _results(panel)), Section("Emotions", _emotions(panel))]
    return Study("An RNN, a wide residual network and their ensemble", [panel], findings, sections)
