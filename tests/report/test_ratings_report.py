"""The files, the page and the terminal's table for a numeric target, and with several raters."""

import csv
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from made_up import made_up, made_up_ratings

from intona.evaluation.result_files import write_plots, write_results
from intona.evaluation.scores import ccc
from intona.report.charts import Heading, identity_scatter
from intona.report.methods import methods_paragraph
from intona.report.subject import Subject
from intona.report.terminal import ranked_table
from intona.report.write import write_report


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_files_hold_numbers_from_which_the_scores_follow(tmp_path):
    write_results([evaluation := made_up_ratings()], tmp_path)
    write_plots([evaluation], tmp_path)
    scores = json.loads((tmp_path / "summary.json").read_text())["mine"]["svm"]
    assert set(scores) - {"validation_ccc"} == {"ccc", "pearson", "rmse"}
    own = [row for row in rows(tmp_path / "predictions.csv") if row["model"] == "svm"]
    assert not [name for name in own[0] if name.startswith("p_")]
    for table in own, rows(tmp_path / "ratings" / "arousal-in-mine.svm.csv"):
        pairs = np.array([[row["actual"], row["predicted"]] for row in table], float)
        assert ccc(*pairs.T) == pytest.approx(scores["ccc"])
    assert "validation_ccc" in rows(tmp_path / "rating_curves" / "arousal-in-mine.gcn.csv")[0]
    details = json.loads((tmp_path / "details.json").read_text())["mine"]
    assert (details["target"], details["ccc_comparisons"][0]["better"]) == ("arousal", "svm")
    assert details["models"]["svm"]["seeds"][0]["folds"][0]["validation_ccc"] == 0.7


def test_the_page_has_scatter_plots_marks_and_nothing_of_classes(tmp_path):
    evaluation = made_up_ratings(seeds=2, synthetic=True, root=tmp_path / "audio")
    page = write_report([evaluation], tmp_path).read_text()
    assert f"CCC {evaluation.scores('svm')['ccc']:.3f} for arousal on mine" in page
    assert not re.findall("UAR|[Aa]ccuracy|[Cc]onfusion|Calibration|by emotion|Bayes", page)
    figures = {file.stem: file.read_text() for file in (tmp_path / "figures").glob("*.svg")}
    assert {"scatter-svm", "scatter-gcn", "rmse", "speakers-rmse", "curve-ccc-gcn"} <= {*figures}
    tables = [file.read_text() for file in (tmp_path / "tables").glob("*.csv")]
    assert all("arousal in mine (synthetic)" in text for text in (*figures.values(), *tables))
    errors = np.abs(evaluation.runs[0].ratings - evaluation.actual)
    assert rows(tmp_path / "tables" / "mistakes.csv")[0]["Path"] == f"{errors.argmax()}.wav"
    *ranges, whole = (int(row["Utterances"]) for row in rows(tmp_path / "tables" / "corpus.csv"))
    assert sum(ranges) == whole == len(errors)


def test_a_scatter_plot_stays_small_and_puts_perfect_answers_on_its_line():
    def drawn(points):
        return identity_scatter(Heading("a", "b"), points, (1, 5), "x", "y").svg

    assert len(drawn(np.random.default_rng(0).uniform(1, 5, (60_000, 2)))) < 80_000
    svg = ElementTree.fromstring(drawn(np.array([[1.0, 1], [5, 5]])))
    line = next(part for part in svg if part.get("stroke-dasharray"))
    dots = re.findall(r"\d+", svg.find("{*}path").get("d").replace("h0", ""))
    ends = [float(line.get(name)) for name in ("x1", "y1", "x2", "y2")]
    np.testing.assert_allclose(np.array(dots, float), ends, atol=2.5)


def test_one_raters_score_stands_beside_the_models(tmp_path):
    evaluation = made_up_ratings(raters=3)
    votes = np.array([[answer for _, answer in u.votes] for u in evaluation.manifest.utterances])
    human = ccc(((votes.sum(1, keepdims=True) - votes) / 2).ravel(), votes.ravel())
    assert re.search(rf"\(one rater\) +{human:.3f}", ranked_table(evaluation))
    write_results([evaluation], tmp_path)
    details = json.loads((tmp_path / "details.json").read_text())["mine"]
    assert details["human"]["ccc"] == pytest.approx(human)
    page = write_report([evaluation], tmp_path).read_text()
    scores = {row["Model"]: float(row["CCC"]) for row in rows(tmp_path / "tables" / "models.csv")}
    assert scores["one rater"] == pytest.approx(human)
    assert f"(interval) was {details['agreement']['alpha']:.3f}" in page
    assert "one rater" not in ranked_table(made_up_ratings())


@pytest.mark.parametrize(("rule", "words"), [("shares", "the shares"), ("majority", "only the")])
def test_the_methods_state_votes_ties_and_unlabelled_rows(rule, words):
    evaluation = made_up(settings=[f"raters.train_on={rule}"])
    plain = evaluation.manifest.utterances
    voted = [replace(u, votes=(("a", u.emotion), ("b", u.emotion), ("c", "joy"))) for u in plain]
    bare = replace(plain[0], emotion="", path="other.wav")
    unlabelled = (bare, replace(bare, votes=(("a", "anger"), ("b", "joy"))))
    manifest = replace(evaluation.manifest, utterances=tuple(voted), unlabelled=unlabelled)
    evaluation = replace(evaluation, manifest=manifest)
    text = methods_paragraph(Subject(evaluation))
    assert "3 raters gave 218 answers for 73 utterances" in text
    assert "which held for 1 utterance." in text
    assert f"were given {words}" in text
    assert "2 unlabelled utterances, ties included" in text
    assert "not used: 2, of which 1 for tied votes" in ranked_table(evaluation)
