import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from made_up import made_up

from intona.evaluation.result_files import write_metrics
from intona.evaluation.statistics import Inference, places
from intona.evaluation.subgroups import Groups
from intona.report import scoreboard
from intona.report.by_group import speakers
from intona.report.subject import Subject
from intona.report.terminal import ranked_table
from intona.report.write import write_report

FOUR = ("anger", "fear", "joy", "sadness")


def mistyped(evaluation, rows):
    """These utterances get a label of their own, the last, which no model predicts."""
    utterances = list(evaluation.manifest.utterances)
    for row in rows:
        utterances[row] = replace(utterances[row], emotion="zanger")
    runs = [
        replace(r, probabilities=np.pad(r.probabilities, [(0, 0), (0, 1)])) for r in evaluation.runs
    ]
    manifest = replace(evaluation.manifest, utterances=tuple(utterances))
    return replace(evaluation, manifest=manifest, runs=runs)


def scoring(evaluation, wanted):
    kept = np.array([wanted(u) for u in evaluation.manifest.utterances])
    arrays = ("rows", "folds", "probabilities", "embeddings")
    runs = [replace(r, **{n: getattr(r, n)[kept] for n in arrays}) for r in evaluation.runs]
    return replace(evaluation, runs=runs)


def groups_of(evaluation, field):
    scored = [evaluation.manifest.utterances[row] for row in evaluation.runs[0].rows]
    return Groups(evaluation, [getattr(u, field) for u in scored], Inference(evaluation).unit_of)


@pytest.mark.parametrize("rows", [[0], [0, 12], [0, 1, 2, 3, 24, 25, 12]])
def test_a_mistyped_label_makes_no_gap(rows, tmp_path):
    page = write_report([mistyped(made_up({"svm": 99}), rows)], tmp_path).read_text("utf-8")
    assert "too few utterances of some gender: zanger." in page
    for name, column, value in [
        ("gender-differences", "UAR difference", 0),
        ("genders", "svm", 1),
    ]:
        with (tmp_path / "tables" / f"{name}.csv").open(encoding="utf-8") as stream:
            found = list(csv.DictReader(stream))
        assert {round(float(row[column]), 9) for row in found} == {value}
    assert float(found[0]["svm low"]) < float(found[0]["svm high"]) == 1


def test_a_speaker_who_lacks_one_emotion_stays_and_an_odd_one_does_not():
    lacking = {"00": FOUR[1:], "01": ["fear"]}
    evaluation = scoring(
        made_up(labels=FOUR), lambda u: u.emotion not in lacking.get(u.speaker, ())
    )
    groups = groups_of(evaluation, "speaker")
    assert (list(groups.compared), groups.shared) == (["01", "02", "03", "04", "05"], [0, 2, 3])
    assert groups.scores("svm")["02"] == pytest.approx(groups.interval("svm", "02").estimate)
    assert "of those emotions: 00." in speakers(Subject(evaluation))[0]


def test_groups_with_nothing_in_common_are_not_compared():
    evaluation = scoring(made_up(labels=FOUR), lambda u: (u.gender == "male") == (u.emotion < "j"))
    assert "genders share too few emotions" in speakers(Subject(evaluation))[0]


def test_one_speaker_of_each_gender_shows_nothing_about_genders():
    _, low, high = groups_of(made_up(speakers=2, takes=50), "gender").gap("svm", "female", "male")
    assert low < -0.5 < 0.5 < high


def test_equal_genders_seldom_differ_and_unequal_ones_do():
    each = (groups_of(made_up({"svm": 1.0}, takes=8, seed=s), "gender") for s in range(100))
    gaps = [groups.gap("svm", "female", "male") for groups in each]
    assert np.mean([gap.low > 0 or gap.high < 0 for gap in gaps]) <= 0.06
    evaluation = made_up({"svm": 3.0}, speakers=10, takes=10)
    run, male = evaluation.runs[0], [[u.gender == "male"] for u in evaluation.manifest.utterances]
    run = replace(run, probabilities=np.where(male, 0, run.probabilities))
    assert groups_of(replace(evaluation, runs=[run]), "gender").gap("svm", "female", "male").low > 0


def with_hits(hits):
    """Models that are right on so many of each emotion's 30 utterances."""
    evaluation = made_up(dict.fromkeys(hits, 1.0), takes=5)
    actual, rows = evaluation.actual, evaluation.runs[0].rows
    turn = rows // 15 + rows % 5 * 6
    runs = [
        replace(r, probabilities=np.eye(3)[(actual + (turn >= np.take(own, actual))) % 3])
        for r, own in zip(evaluation.runs, hits.values(), strict=True)
    ]
    return replace(evaluation, runs=runs)


def test_a_tie_within_rounding_has_no_winner(tmp_path):
    evaluation = with_hits({"gcn": (9, 6, 3), "svm": (3, 6, 9)})
    assert evaluation.scores("gcn")["uar"] < evaluation.scores("svm")["uar"]
    assert places(evaluation) == [["gcn", "svm"]]
    answer = scoreboard.answer(Subject(evaluation), [])
    assert answer.headline == "gcn and svm tie, with UAR 0.200 on mine"
    assert "lead" not in answer.details[0]
    assert "gcn and svm tie on UAR." in ranked_table(evaluation)
    write_metrics([evaluation], tmp_path)
    [pair] = json.loads((tmp_path / "details.json").read_bytes())["mine"]["uar_comparisons"]
    assert (pair["models"], pair["better"], pair["worse"]) == (["gcn", "svm"], None, None)
    assert (pair["difference"]["estimate"], pair["difference"]["p"]) == (0, 1)


@pytest.mark.parametrize(
    ("third", "standing"), [(3, "significantly above every other model."), (26, "above cnn.")]
)
def test_models_that_tie_for_first_are_compared_with_the_rest(third, standing):
    evaluation = with_hits({"cnn": (third,) * 3, "gcn": (27,) * 3, "svm": (27,) * 3})
    answer = scoreboard.answer(Subject(evaluation), [])
    assert answer.headline.startswith("gcn and svm tie for first of 3 models")
    assert answer.details[0].endswith(standing)
