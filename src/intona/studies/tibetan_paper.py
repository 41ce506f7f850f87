"""The Tibetan paper: Table 1 under random and speaker-independent folds, and the graph variants."""

import itertools
from collections.abc import Iterable, Sequence

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.report.page import Block, Section
from intona.report.subject import about
from intona.report.tabular import Table, Value, with_interval
from intona.settings import with_overrides
from intona.studies.blocks import uar_chart
from intona.studies.cells import Cell, run_cells
from intona.studies.claims import Claim, Comparison, Finding
from intona.studies.panel import (
    Changes,
    Panel,
    Study,
    corpus_title,
    folds_by_protocol,
    paper_settings,
    paper_title,
)
from intona.studies.sizes import like_width, parameters

PROTOCOLS = ("random", "speaker")
_VARIANT_PROTOCOL = "speaker"
_CENTER = Cell("gcn_bilstm+center", "gcn_bilstm", {"model.loss": "ce_center"})
_SMALL_CNN, _SUM = "cnn+small", "+chain+sum"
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
_PUBLISHED = {cell.name: accuracy for cell, accuracy in TABLE_1.values()}
# The paper describes its graph layer in two ways. Each reading, with the end of its cells' names.
READINGS = {"eq. 4": "", "sum": _SUM}
# Each claim, with the row that it is about and the rows that this must beat.
CLAIMS = (
    (Claim("GCN beats CNN"), "gcn", [_SMALL_CNN]),
    (Claim("The Bi-LSTM helps"), "gcn_bilstm", ["gcn"]),
    (Claim("Center loss helps"), _CENTER.name, ["gcn_bilstm"]),
    (
        Claim("GCN+Bi-LSTM beats the other networks"),
        "gcn_bilstm",
        ["lstm", "crnn", "cnn", "cnn_lstm", "gcn"],
    ),
)
_GRAPH_KEYS = ("graph.topology", "graph.directed", "graph.propagation")
_GRAPH_CHOICES = (("chain", "cycle"), (False, True), ("laplacian", "kipf", "sum"))
_PAPER_GRAPH = ("chain", False, "laplacian")


def settings(manifest: Manifest, full: bool) -> Changes:
    graph = dict(zip(_GRAPH_KEYS, _PAPER_GRAPH, strict=True))
    return {**(paper_settings("tibetan") if full else {}), **graph, "model.loss": "ce"}


def table_rows(config: Config, classes: int) -> dict[str, Cell]:
    """Table 1, then a CNN of the GCN's size, then the graph networks with sum aggregation."""
    rows = {label: cell for label, (cell, _) in TABLE_1.items()}
    summed = {
        f"{label}, sum": Cell(c.name + _SUM, c.model, {**c.changes, "graph.propagation": "sum"})
        for label, c in rows.items()
        if c.model.startswith("gcn")
    }
    small = Cell(_SMALL_CNN, "cnn", {"network.hidden": like_width("cnn", "gcn", config, classes)})
    return rows | {"CNN, of GCN's size": small} | summed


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


def _table_1(panels: Sequence[Panel], cells: dict[str, str], sizes: dict[str, int]) -> list[Block]:
    paper = paper_title("TBLS1", panels[0].evaluation.manifest)
    header = ["Network", "Parameters"]
    for panel in panels:
        header += with_interval(panel.title, f"{panel.protocol} low", f"{panel.protocol} high")

    def rows(metric: str) -> list[list[Value]]:
        return [
            [label, sizes[cell], *(v for panel in panels for v in panel.score(cell, metric=metric))]
            for label, cell in cells.items()
        ]

    published = [(label, accuracy) for label, (_, accuracy) in TABLE_1.items()]
    data = corpus_title(panels)
    return [
        "The paper's five random folds put every speaker on both sides. Folds of whole speakers "
        "show how a network does on new voices. Center adds center loss to cross-entropy.",
        "The paper gives its graph layer as eq. 4, and also says that it sums the neighbours. The "
        "rows marked sum follow the words, and the other graph networks the equation. The paper "
        "gives no sizes, so the GCN is judged against a CNN with about as many parameters.",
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
    gain = with_interval("Gain over the first", "Gain low", "Gain high")
    header = ["Graph", *with_interval("UAR", "Low", "High"), *gain]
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


def _comparison(panel: Panel, row: str, rival: str, end: str) -> Comparison:
    ours, theirs = (name + end if name.startswith("gcn") else name for name in (row, rival))
    paper = _PUBLISHED[row] - _PUBLISHED["cnn" if rival == _SMALL_CNN else rival]
    return Comparison(rival, panel.estimate([ours], [theirs]), (paper,))


def findings_of(panels: Sequence[Panel], not_run: Iterable[str]) -> list[Finding]:
    findings = []
    for (claim, row, rivals), (reading, end) in itertools.product(CLAIMS, READINGS.items()):
        for panel in panels:
            comparisons = (_comparison(panel, row, rival, end) for rival in rivals)
            findings.append(panel.finding(claim, *comparisons, reading=reading))
        findings += [Finding(claim, protocol, reading=reading) for protocol in not_run]
    return findings


def run(manifest: Manifest, config: Config, full: bool, only: str | None = None) -> Study:
    folds, not_run = folds_by_protocol(manifest, config, [only] if only else PROTOCOLS)
    classes = len(manifest.labels)
    rows, variants = table_rows(config, classes), graph_variants(full)
    every = {cell.name: cell for cell in (*rows.values(), *variants.values())}
    sizes = {
        name: parameters(cell.model, with_overrides(config, cell.changes), classes)
        for name, cell in every.items()
    }
    cells = {p: list((every if p == _VARIANT_PROTOCOL else rows).values()) for p in folds}
    panels = run_cells(manifest, config, folds, cells)
    graphs = [b for p in panels if p.protocol == _VARIANT_PROTOCOL for b in _variants(p, variants)]
    table = _table_1(panels, {label: cell.name for label, cell in rows.items()}, sizes)
    sections = [Section("Table 1", table), Section("Graph variants", graphs)]
    title = "GCN and Bi-LSTM, from the Tibetan paper"
    return Study(title, panels, findings_of(panels, not_run), sections, not_run, sizes)
