from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up import made_up, made_up_ratings
from sklearn.metrics import confusion_matrix, recall_score

import intona
from intona.evaluation.result_files import write_results
from intona.runtime.storage import read_json


def test_an_evaluation_shows_as_a_small_table_whose_text_stays_text():
    evaluation = made_up({"<i>": 1, "svm": 2}, name="<b>\x1b", takes=40, synthetic=True)
    text, html = repr(evaluation), evaluation._repr_html_()
    assert len(text) < 500
    for shown in text, html:
        assert "(synthetic)" in shown
        assert f"{evaluation.scores('svm')['uar']:.3f}" in shown
        assert "\x1b" not in shown
    assert "<i>" not in html
    assert "&lt;b&gt;" in html
    assert (
        repr(made_up(speakers=2).manifest)
        == "<Manifest mine: 24 utterances, 2 speakers, 3 emotions>"
    )


def test_the_frames_agree_with_the_files_and_with_scikit_learn(tmp_path):
    write_results([evaluation := made_up(seeds=2, synthetic=True)], tmp_path)
    written = pd.read_csv(tmp_path / "predictions.csv", dtype={"speaker": str, "fold": str})
    pd.testing.assert_frame_equal(evaluation.frame("predictions"), written)
    details, own = read_json(tmp_path / "details.json")["mine"], written[written.model == "gcn"]
    scores = evaluation.frame().loc["gcn"]
    assert list(scores[["uar", "uar_low", "uar_high"]]) == list(
        details["models"]["gcn"]["uar"].values()
    )
    assert (scores.validation_uar, scores.marks) == (0.75, "synthetic")
    matrix = evaluation.frame("confusion", "gcn")
    np.testing.assert_array_equal(matrix, confusion_matrix(own.actual, own.predicted))
    assert evaluation.frame("confusion").loc["gcn"].equals(matrix)
    assert "synthetic" in repr(matrix)
    for row in evaluation.frame("speakers", "gcn").itertuples():
        theirs = own[own.speaker == row.speaker]
        assert row.uar == pytest.approx(
            recall_score(theirs.actual, theirs.predicted, average="macro")
        )
    (pair,) = evaluation.frame("comparisons", "gcn").itertuples()
    assert pair.p_holm == details["uar_comparisons"][0]["p_holm"]


def test_a_rating_has_its_own_frames():
    evaluation = made_up_ratings()
    assert list(evaluation.frame()["validation_ccc"]) == [0.7, 0.7]
    assert evaluation.frame("speakers")["ccc"].notna().all()
    for arguments, cause in [
        (["confusion"], "no confusion"),
        (["x"], "scores, pre"),
        (["scores", "x"], "svm"),
    ]:
        with pytest.raises(intona.IntonaError, match=cause):
            evaluation.frame(*arguments)


def test_the_validation_score_is_the_folds_mean_and_needs_every_fold():
    def with_scores(*scores):
        (run,) = (evaluation := made_up({"svm": 1})).runs
        details = [replace(d, validation_uar=s) for d, s in zip(run.details, scores, strict=True)]
        return replace(evaluation, runs=[replace(run, details=details)]).validation("svm")

    assert with_scores(0.5, 1.0) == {"validation_uar": 0.75}
    assert with_scores(0.5, np.nan) == {}
