import csv
import io
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intona.report.charts import Heading, grouped_bars, heat_map, interval_chart, line_chart
from intona.report.page import Section, write_page
from intona.report.svg import round_ticks
from intona.report.tabular import PValue, Table

HEADING = Heading("figure", "Title", "demo (synthetic)")
TABLE = Table(
    "table",
    "50% & more",
    ["Name", "p"],
    [["=A1|<b>", PValue(1e-5)], ["[x]\\input{a_b}\n--", float("nan")]],
    "demo (synthetic)",
)


def elements(figure, tag):
    return ElementTree.fromstring(figure.svg).findall(f"{{*}}{tag}")


def test_latex_escapes_text():
    lines = TABLE.latex().splitlines()
    assert r"\caption{50\% \& more. Data: demo (synthetic).}" in lines
    assert r"=A1\textbar{}\textless{}b\textgreater{} & \textless{}0.001 \\" in lines
    assert r"{[}x{]}\textbackslash{}input\{a\_b\} -{}- & – \\" in lines


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(("packages", "fits"), [("booktabs", False), ("booktabs,graphicx", True)])
def test_latex_compiles_and_a_wide_table_fits_with_graphicx(packages, fits, tmp_path):
    wide = Table("wide", "Wide", ["A long heading"] * 12, [[0.5] * 12])
    start = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    (tmp_path / "a.tex").write_text(f"{start}\n{TABLE.latex()}{wide.latex()}\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert (b"Overfull" not in log) == fits


def test_markdown_escapes_text():
    assert TABLE.markdown().splitlines()[2:] == [
        "| Name | p |",
        "| --- | ---: |",
        r"| =A1\|\<b\> | \<0.001 |",
        r"| \[x\]\\input{a\_b} -- | – |",
    ]


def test_csv_is_unrounded_and_holds_no_formula():
    rows = list(csv.reader(io.StringIO(TABLE.csv())))
    assert rows[1] == ["'=A1|<b>", "1e-05", "demo (synthetic)"]
    assert rows[2][1] == ""


@given(st.floats(-1e6, 1e6), st.floats(0, 1e6))
def test_ticks_enclose_the_range(low, span):
    ticks = round_ticks(low, low + span)
    slack = 1e-6 * (ticks[1] - ticks[0])
    assert ticks[0] - slack <= low <= low + span <= ticks[-1] + slack
    assert len(ticks) <= 8


def test_bars_are_in_proportion_and_nan_has_none():
    figure = grouped_bars(HEADING, ["a", "b"], {"x": [0.2, 0.8], "y": [np.nan, 0.4]}, "UAR")
    widths = np.array([float(bar.get("width")) for bar in elements(figure, "rect")[1:]])
    assert widths / widths[0] == pytest.approx([1, 4, 2], rel=0.01)


def test_doublings_are_evenly_spaced_on_a_log_axis_and_higher_is_up():
    figure = line_chart(HEADING, {"a": ([16, 32, 64], [0.1, 0.2, 0.3])}, "M", "UAR", log_x=True)
    points = [p.split(",") for p in elements(figure, "polyline")[0].get("points").split()]
    first, second = np.diff(np.array(points, float), axis=0)
    assert first == pytest.approx(second, abs=0.2)
    assert first[0] > 0 > first[1]


def test_an_estimate_lies_on_its_interval():
    figure = interval_chart(
        HEADING, {"a": (0.5, 0.4, 0.8)}, "UAR", limits=(0, 1), reference=("chance", 0.2)
    )
    line, dot = elements(figure, "line")[-1], elements(figure, "circle")[0]
    low, high = float(line.get("x1")), float(line.get("x2"))
    assert (float(dot.get("cx")) - low) / (high - low) == pytest.approx(0.25, abs=0.01)


@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_any_label_makes_valid_svg(label):
    figure = heat_map(HEADING, [label], [label, "b"], np.array([[0.25, np.nan]]))
    assert {"25", "–", "demo (synthetic)"} <= {text.text for text in elements(figure, "text")}


def test_a_new_page_removes_the_old_figures_but_not_the_users_files(tmp_path):
    def page(*names):
        figures = [grouped_bars(Heading(name, "T"), ["a"], {"x": [1]}, "") for name in names]
        write_page("Title", [Section("One", figures)], tmp_path)

    page("old")
    (tmp_path / "figures/mine.svg").write_text("mine")
    page("../new", "New")
    assert {p.name for p in tmp_path.rglob("*.svg")} == {"mine.svg", "new.svg", "New_.svg"}
