"""Figures and tables that several studies share."""

from collections.abc import Mapping, Sequence

from intona.evaluation.jackknife import CONFIDENCE
from intona.evaluation.statistics import METRICS, chance
from intona.report.charts import Heading, interval_chart
from intona.report.subject import about
from intona.report.svg import Figure
from intona.report.tabular import Table, Value, with_interval
from intona.studies.panel import Panel, corpus_title


def uar_chart(panel: Panel, name: str, title: str, cells: Mapping[str, str]) -> Figure:
    """The UAR of some cells, given by their labels, with its intervals and chance."""
    heading = Heading(name, f"{title}, with {CONFIDENCE:.0%} intervals", about(panel.evaluation))
    intervals = {label: [v / 100 for v in panel.score(cell)] for label, cell in cells.items()}
    guess = ("chance", chance(panel.evaluation)["uar"])
    return interval_chart(heading, intervals, "UAR, from 0 to 1", limits=(0, 1), reference=guess)


def scores_table(panels: Sequence[Panel]) -> Table:
    header = ["Protocol", "Cell", *(h for name in METRICS.values() for h in with_interval(name))]
    rows: list[list[Value]] = [
        [panel.title, cell, *(v for metric in METRICS for v in panel.score(cell, metric=metric))]
        for panel in panels
        for cell in panel.evaluation.models
    ]
    caption = f"Every cell's scores in percent, with {CONFIDENCE:.0%} intervals"
    return Table("scores", caption, header, rows, corpus_title(panels), digits=1)
