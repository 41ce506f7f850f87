import csv
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intona.report.charts import (
    Heading,
    grouped_bars,
    heat_map,
    interval_chart,
    line_chart,
    signed_map,
)
from intona.report.page import Section, write_page
from intona.report.svg import round_ticks
from intona.report.tabular import PValue, Table, ends_of, markdown_text, with_interval
from intona.report.wrapping import wrapped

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


def test_people_see_a_score_and_its_interval_in_one_cell_and_programs_in_three():
    header = ["Name", *with_interval("UAR"), "a", "b low", "b high", *ends_of("a", "Low", "High")]
    rows = [["x", 0.5, 0.25, 0.75, 1, 2, 3, 0, 4], ["y", 0.5, None, np.nan, None, 2, 3, None, None]]
    table = Table("t", "T", header, rows, digits=2)
    assert table.markdown().splitlines()[2:] == [
        "| Name | UAR | a | b low | b high |",
        "| --- | --- | ---: | ---: | ---: |",
        "| x | 0.50 [0.25, 0.75] | 1 [0, 4] | 2 | 3 |",
        "| y | 0.50 | – | 2 | 3 |",
    ]
    assert table.csv().splitlines()[:2] == [
        "Name,UAR,UAR low,UAR high,a,b low,b high,Low,High",
        "x,0.5,0.25,0.75,1,2,3,0,4",
    ]


@given(st.text(), st.floats(4, 30))
def test_wrapping_keeps_every_character(text, room_em):
    assert "".join(wrapped(text, room_em)) == text


def test_lines_break_between_syllables_and_never_inside_a_letter():
    assert wrapped("a speaker-dependent b", 10.5) == ["a ", "speaker-dependent ", "b"]
    assert wrapped("བཀྲ་ཤིས་སྒྲོལ་མ་", 2.5) == ["བཀྲ་", "ཤིས་", "སྒྲོལ་", "མ་"]
    assert wrapped("ที่เคยมา", 1) == ["ที่", "เค", "ย", "มา"]


def test_a_band_encloses_its_line_and_widens_the_axis():
    figure = line_chart(HEADING, {"a": ([1, 2], [5, 5])}, "", "", bands={"a": ([0, 0], [20, 20])})
    band, line = (
        [float(point.split(",")[1]) for point in elements(figure, tag)[0].get("points").split()]
        for tag in ("polygon", "polyline")
    )
    assert (max(band) - line[0]) / np.ptp(band) == pytest.approx(0.25, abs=0.01)
    assert min(band) > 0


def test_signs_have_two_hues_and_an_unclear_value_none():
    values = np.array([[2.0, -2, 1]])
    figure = signed_map(HEADING, ["a"], ["x", "y", "z"], values, abs(values) > 1)
    _, ground, above, below, unclear = (rect.get("fill") for rect in elements(figure, "rect"))
    assert (above, below, unclear) == ("#004c8c", "#a03c00", ground)
    assert {"+2", "-2", "+1"} <= {text.text for text in elements(figure, "text")}


def test_markdown_escapes_text():
    assert TABLE.markdown().splitlines()[2:] == [
        "| Name | p |",
        "| --- | ---: |",
        r"| =A1\|\<b\> | \<0.001 |",
        r"| \[x\]\\input{a_b} -- | – |",
    ]
    assert markdown_text("_a_ b__c [1, 2](link)") == r"\_a\_ b\_\_c \[1, 2\](link)"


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
