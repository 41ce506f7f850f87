"""The Tibetan paper: Table 1 under random and speaker-independent folds, and the graph variants."""

import itertools
from collections.abc import Sequence

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.report.page import Block, Section
from intona.report.subject import about
from intona.report.tabular import Table, Value
from intona.studies.blocks import uar_chart
from intona.studies.cells import NO_AUGMENTATION, Cell, run_cells
from intona.studies.claims import Claim, Finding
from intona.studies.panel import Changes, Panel, Study, corpus_title, folds_by_protocol, paper_title

PROTOCOLS = ("random", "speaker")
_VARIANT_PROTOCOL = "speaker"
_CENTER = Cell("gcn_bilstm+center", "gcn_bilstm", {"model.loss": "ce_center"})
# Each row's cell, and the accuracy in percent that the paper gives for it on TBLS1.
TABLE_1 = {
    "LSTM": (Cell("lstm", "lstm"), 45.5726),
    "CRNN": (Cell("crnn", "crnn"), 50.2564),
    "CNN": (Cell("cnn", "cnn"), 57.0854),
    "CNN+LSTM": (Cell("cnn_lstm", "cnn_lstm"), 59.2897),
    "GCN": (Cell("gcn", "gcn"), 59.3970),
    "GCN+Bi-LSTM": (Cell("gcn_bilstm", "gcn_bilstm"), 61.7092),
    "GCN+Bi-LSTM, center": (_CENTER, 63.8897),
}
CLAIMS = (
    (Claim("GCN beats CNN by 2 points", 2), "gcn", "cnn"),
    (Claim("The Bi-LSTM adds 2 points", 2), "gcn_bilstm", "gcn"),
    (Claim("Center loss adds 2 points", 2), _CENTER.name, "gcn_bilstm"),
)
_GRAPH_KEYS = ("graph.topology", "graph.directed", "graph.propagation")
_GRAPH_CHOICES = (("chain", "cycle"), (False, True), ("laplacian", "kipf", "sum"))
_PAPER_GRAPH = ("chain", False, "laplacian")
_FULL = {
    "model.batch_size": 50,
    "model.patience": 10,
    "model.min_epochs": 300,
    "model.epochs": 400,  # The paper sets no limit, but the learning rate's schedule needs one.
    "model.refit_share": 0,
    "network.pool_frames": 1,
    **NO_AUGMENTATION,
}


def settings(manifest: Manifest, full: bool) -> Changes:
    graph = dict(zip(_GRAPH_KEYS, _PAPER_GRAPH, strict=True))
    return {**graph, "model.loss": "ce", **(_FULL if full else {})}


def graph_variants(full: bool) -> dict[str, Cell]:
    """By label. The first is the paper's graph, and so a cell of Table 1."""
    model, variants = "gcn_bilstm" if full else "gcn", {}
    for graph in itertools.product(*_GRAPH_CHOICES):
        changed = sum(ours != theirs for ours, theirs in zip(graph, _PAPER_GRAPH, strict=True))
        if full or changed <= 1:
            topology, directed, propagation = graph
            words = [str(topology), *(["directed"] if directed else []), str(propagation)]
            name = "+".join([model, *words]) if changed else model
            changes = dict(zip(_GRAPH_KEYS, graph, strict=True))
            variants[" ".join(words)] = Cell(name, model, changes)
    return variants


def _table_1(panels: Sequence[Panel]) -> list[Block]:
    paper = paper_title("TBLS1", panels[0].evaluation.manifest)
    header = ["Network"]
    for panel in panels:
        header += [panel.title, f"{panel.protocol} low", f"{panel.protocol} high"]

    def rows(metric: str) -> list[list[Value]]:
        return [
            [label, *(v for panel in panels for v in panel.score(cell.name, metric=metric))]
            for label, (cell, _) in TABLE_1.items()
        ]

    cells = {label: cell.name for label, (cell, _) in TABLE_1.items()}
    published = [(label, accuracy) for label, (_, accuracy) in TABLE_1.items()]
    data = corpus_title(panels)
    return [
        "The paper's five random folds put every speaker on both sides. Folds of whole speakers "
        "show how a network does on new voices. The last row adds center loss to cross-entropy.",
        *(uar_chart(p, f"table-1-{p.protocol}", "UAR of Table 1's rows", cells) for p in panels),
        Table("table-1-uar", "Table 1: UAR in percent", header, rows("uar"), data, 1),
        Table("table-1", "Table 1: accuracy in percent", header, rows("accuracy"), data, 1),
        "The paper's scores are for reference only. Its corpus is balanced, so its accuracy is "
        "also its UAR. It names no data for early stopping but the fold that it scores.",
        Table(
            "paper",
            "The published Table 1, in percent",
            ["Network", "Accuracy"],
            published,
            f"{paper}, speaker-dependent",
            digits=1,
        ),
    ]


def _variants(panel: Panel, variants: dict[str, Cell]) -> list[Block]:
    base = next(iter(variants.values()))
    header = ["Graph", "UAR", "Low", "High", "Gain over the first", "Gain low", "Gain high"]
    rows: list[Sequence[Value]] = [
        (
            label,
            *panel.score(cell.name),
            *((None,) * 3 if cell is base else panel.gain([cell.name], [base.name])),
        )
        for label, cell in variants.items()
    ]
    cells = {label.replace("directed", "dir."): cell.name for label, cell in variants.items()}
    caption = f"{base.model} by graph"
    return [
        "The first graph is the paper's: its symmetric matrix, with eq. 4. A graph is undirected "
        "unless it is called directed (dir.). Choosing a graph by these scores would flatter it.",
        uar_chart(panel, "graphs", caption, cells),
        Table("graphs", f"{caption}, in percent", header, rows, about(panel.evaluation), 1),
    ]


def run(manifest: Manifest, config: Config, full: bool) -> Study:
    folds, not_run = folds_by_protocol(manifest, config, PROTOCOLS)
    variants = graph_variants(full)
    cells = {protocol: [cell for cell, _ in TABLE_1.values()] for protocol in PROTOCOLS}
    cells[_VARIANT_PROTOCOL] += list(variants.values())[1:]
    panels = run_cells(manifest, config, folds, cells)
    findings = []
    for claim, cell, other in CLAIMS:
        findings += [Finding(claim, p.title, p.gain([cell], [other])) for p in panels]
        findings += [Finding(claim, protocol, None, "Not run.") for protocol in not_run]
    graphs = [b for p in panels if p.protocol == _VARIANT_PROTOCOL for b in _variants(p, variants)]
    sections = [Section("Table 1", _table_1(panels)), Section("Graph variants", graphs)]
    return Study("GCN and Bi-LSTM, from the Tibetan paper", panels, findings, sections, not_run)
