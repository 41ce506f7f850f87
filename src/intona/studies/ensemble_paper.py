"""The ensemble paper: an RNN, a wide residual network and both, with and without augmentation."""

import numpy as np

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.evaluation.scores import per_emotion
from intona.evaluation.statistics import pooled_confusion
from intona.report.charts import Heading, heat_map
from intona.report.page import Block, Section
from intona.report.subject import about
from intona.report.tabular import Table
from intona.settings import with_overrides
from intona.splits.protocols import make_folds
from intona.studies.blocks import uar_chart
from intona.studies.cells import NO_AUGMENTATION, Cell, run_cells
from intona.studies.claims import Claim, Finding
from intona.studies.panel import Changes, Panel, Study

MODELS = ("rnn", "wrn", "ensemble")
CLAIMS = {
    "rnn": Claim("The ensemble beats the RNN", 0),
    "wrn": Claim("The ensemble beats the WRN", 0),
}
_AUGMENTED = "+augment"
_FULL = {"rnn.peepholes": True, "wrn.blocks": 2, "wrn.width": 4}


def settings(manifest: Manifest, full: bool) -> Changes:
    return _FULL if full else {}


def _results(panel: Panel) -> list[Block]:
    config = panel.evaluation.config
    header = ["Model", *(n + e for n in ("Without", "With", "Gain") for e in ("", " low", " high"))]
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


def run(manifest: Manifest, config: Config, full: bool) -> Study:
    protocol = config.split.protocol
    cells = [Cell(model, model, NO_AUGMENTATION) for model in MODELS]
    cells += [Cell(model + _AUGMENTED, model) for model in MODELS]
    folds = {protocol: make_folds(manifest, config.split)}
    (panel,) = run_cells(manifest, config, folds, {protocol: cells})
    findings = [
        Finding(claim, f"{panel.title}, {words}", panel.gain([f"ensemble{end}"], [member + end]))
        for member, claim in CLAIMS.items()
        for end, words in (("", "not augmented"), (_AUGMENTED, "augmented"))
    ]
    sections = [Section("Models", _results(panel)), Section("Emotions", _emotions(panel))]
    return Study("An RNN, a wide residual network and their ensemble", [panel], findings, sections)
