from dataclasses import replace

import numpy as np
import pytest
from made_up import made_up
from scipy import stats
from sklearn.metrics import f1_score, recall_score

from intona.evaluation.statistics import Bootstrap, chance, holm, interval, paired_difference


def speakers_of(evaluation):
    return np.array([u.speaker for u in evaluation.manifest.utterances])


def accuracy_by_speaker(evaluation, model):
    speakers = speakers_of(evaluation)
    right = np.mean([r.predicted == evaluation.actual for r in evaluation.runs_of(model)], 0)
    return np.array([right[speakers == s].mean() for s in np.unique(speakers)])


def changed(evaluation, **fields):
    rows = tuple(replace(u, **fields) for u in evaluation.manifest.utterances)
    return replace(evaluation, manifest=replace(evaluation.manifest, utterances=rows))


@pytest.mark.parametrize("speakers", [4, 12])
def test_with_equal_speakers_it_is_the_t_interval_and_the_paired_t_test(speakers):
    evaluation = made_up({"svm": 1.2, "gcn": 1.0}, speakers=speakers, takes=10, seeds=3)
    a, b = (accuracy_by_speaker(evaluation, model) for model in ("svm", "gcn"))
    estimate, low, high = interval(evaluation, "svm", "accuracy")
    assert estimate == pytest.approx(a.mean())
    expected = stats.ttest_1samp(a, 0).confidence_interval()
    assert high - low == pytest.approx(expected.high - expected.low, rel=0.04)

    found = paired_difference(evaluation, "svm", evaluation, "gcn", "accuracy")
    test = stats.ttest_rel(a, b)
    assert found.estimate == pytest.approx((a - b).mean())
    assert found.p == pytest.approx(test.pvalue, rel=0.25)
    assert (found.low, found.high) == pytest.approx(test.confidence_interval(), abs=0.004)


@pytest.mark.parametrize(("metric", "reference"), [("uar", recall_score), ("macro_f1", f1_score)])
def test_the_standard_error_equals_a_naive_bootstrap_on_unequal_speakers(metric, reference):
    evaluation = made_up({"svm": 1.0}, speakers=8, takes=12)
    run, random = evaluation.runs[0], np.random.default_rng(1)
    kept = random.random(len(run.rows)) < np.linspace(0.2, 1, len(run.rows))
    run = replace(run, rows=run.rows[kept], probabilities=run.probabilities[kept])
    evaluation = replace(evaluation, runs=[run])
    actual, speakers = evaluation.actual[run.rows], speakers_of(evaluation)[run.rows]
    groups = [np.flatnonzero(speakers == s) for s in np.unique(speakers)]
    draws = [np.concatenate([groups[i] for i in random.integers(8, size=8)]) for _ in range(400)]
    error = np.std([reference(actual[d], run.predicted[d], average="macro") for d in draws])

    estimate, _, high = interval(evaluation, "svm", metric)
    assert estimate == pytest.approx(reference(actual, run.predicted, average="macro"))
    assert high - estimate == pytest.approx(error * (8 / 7) ** 0.5 * stats.t.ppf(0.975, 7), rel=0.1)


def test_intervals_cover_the_truth_with_only_four_speakers():
    truth = made_up({"svm": 1.0}, speakers=4000, takes=3).scores("svm")["uar"]
    found = [
        interval(made_up({"svm": 1.0}, speakers=4, takes=10, seed=s), "svm") for s in range(200)
    ]
    assert 0.9 <= np.mean([low <= truth <= high for _, low, high in found]) <= 0.99


@pytest.mark.parametrize("speaker", ["", "only"])
def test_without_several_speakers_utterances_are_resampled_and_it_says_so(speaker):
    evaluation = changed(made_up({"svm": 1.0}, takes=300), speaker=speaker)
    estimate, _, high = interval(evaluation, "svm", "accuracy")
    binomial = 1.96 * np.sqrt(estimate * (1 - estimate) / 5400)
    assert high - estimate == pytest.approx(binomial, rel=0.08)
    assert "5,400 utterances" in Bootstrap(evaluation).description


def test_few_speakers_are_pointed_out():
    assert "so few" in Bootstrap(made_up(speakers=3)).description
    assert "so few" not in Bootstrap(made_up(speakers=10)).description


def test_a_model_does_not_differ_from_itself():
    evaluation = made_up()
    assert paired_difference(evaluation, "svm", evaluation, "svm") == (0, 0, 0, 1)


def test_a_unanimous_difference_between_three_speakers_is_not_significant():
    evaluation = made_up({"svm": 99, "gcn": -99}, speakers=3)
    found = paired_difference(evaluation, "svm", evaluation, "gcn")
    assert (found.estimate, found.p) == (1, stats.binomtest(3, 3).pvalue)


def test_evaluations_of_other_utterances_are_not_paired():
    with pytest.raises(ValueError, match="same utterances"):
        paired_difference(made_up(), "svm", made_up(speakers=4), "svm")


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert holm([]) == []


def test_comparisons_cover_every_pair_from_the_best_down():
    found = Bootstrap(made_up({"cnn": 0.0, "svm": 3.0, "gcn": 1.0}, takes=20)).comparisons()
    assert [(c.better, c.worse) for c in found] == [("svm", "gcn"), ("svm", "cnn"), ("gcn", "cnn")]
    assert [c.p_holm for c in found] == holm([c.difference.p for c in found])


def test_chance_accuracy_is_the_commonest_emotion():
    evaluation = made_up()
    run = replace(evaluation.runs[0], rows=np.array([0, 1, 2, 4]))
    assert chance(replace(evaluation, runs=[run])) == {
        "accuracy": 0.75,
        "uar": 0.5,
        "macro_f1": 0.5,
    }
