from dataclasses import replace

import numpy as np
import pytest
from made_up import made_up
from scipy import stats
from simulated import Case, coverage, jackknife
from sklearn.metrics import f1_score, recall_score

from intona.evaluation.statistics import Inference, chance, holm, interval, paired_difference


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
def test_with_equal_speakers_it_is_korn_and_graubards_interval_and_the_paired_t_test(speakers):
    evaluation = made_up({"svm": 1.2, "gcn": 1.0}, speakers=speakers, takes=10, seeds=3)
    # One model wins with some speakers and loses with others, by more than the floors allow for.
    weak = (speakers_of(evaluation) < "02")[:, None]
    runs = [
        replace(r, probabilities=np.where(weak, -r.probabilities, r.probabilities))
        if r.model == "svm"
        else r
        for r in evaluation.runs
    ]
    evaluation = replace(evaluation, runs=runs)
    a, b = (accuracy_by_speaker(evaluation, model) for model in ("svm", "gcn"))
    estimate, low, high = interval(evaluation, "svm", "accuracy")
    assert estimate == pytest.approx(a.mean())
    ratio = stats.norm.ppf(0.975) / stats.t.ppf(0.975, speakers - 1)
    size = estimate * (1 - estimate) / stats.sem(a) ** 2 * ratio**2
    hits, misses = size * estimate, size * (1 - estimate)
    expected = stats.beta.ppf([0.025, 0.975], [hits, hits + 1], [misses + 1, misses])
    assert (low, high) == pytest.approx(expected, abs=0.002)

    found = paired_difference(evaluation, "svm", evaluation, "gcn", "accuracy")
    test = stats.ttest_rel(a, b)
    assert found.estimate == pytest.approx((a - b).mean())
    assert found.p == pytest.approx(test.pvalue)
    assert (found.low, found.high) == pytest.approx(np.clip(test.confidence_interval(), -1, 1))


@pytest.mark.parametrize(("metric", "reference"), [("uar", recall_score), ("macro_f1", f1_score)])
def test_each_unequal_speaker_is_left_out_in_turn(metric, reference):
    evaluation = made_up({"svm": 1.0}, speakers=8, takes=12)
    run, random = evaluation.runs[0], np.random.default_rng(1)
    kept = random.random(len(run.rows)) < np.linspace(0.2, 1, len(run.rows))
    run = replace(run, rows=run.rows[kept], probabilities=run.probabilities[kept])
    evaluation = replace(evaluation, runs=[run])
    actual, speakers = evaluation.actual[run.rows], speakers_of(evaluation)[run.rows]
    kept = [speakers != name for name in ["nobody", *np.unique(speakers)]]
    expected = [reference(actual[k], run.predicted[k], average="macro") for k in kept]
    found = Inference(evaluation).measure([run], metric).values
    assert found[0] == pytest.approx(expected[0])
    assert sorted(found) == pytest.approx(sorted(expected))


@pytest.mark.parametrize(
    "case",
    [
        Case(2, unequal=True, takes=2),
        Case(3, unequal=True),
        Case(4, accuracy=0.99),
        Case(4, accuracy=0.25, takes=2),
        Case(10, rare=1, takes=2),
        Case(10, unequal=True, accuracy=0.99, takes=2, rare=3),
        Case(0, unequal=True, accuracy=0.99, takes=2, rare=3),
        Case(24, accuracy=0.99, takes=8),
    ],
    ids=str,
)
def test_coverage_and_false_significance_in_the_hardest_cases(case):
    for (pair, metric), share in coverage(jackknife, case, 1500, 0).items():
        assert share >= (0.94 if pair else 0.93), (pair, metric)


def test_with_many_speakers_it_is_hardly_wider_than_the_scores_spread():
    case = Case(24, takes=8)
    predicted, _ = case.predictions(np.random.default_rng(0), 1000)
    needed = 2 * 1.96 * (predicted == case.utterances()[1]).mean(1).std()
    assert np.diff(jackknife(case, "uar", predicted), axis=0).mean() < 1.15 * needed


@pytest.mark.parametrize("metric", ["uar", "accuracy", "macro_f1"])
def test_a_score_of_1_or_0_has_at_least_the_exact_binomial_interval(metric):
    evaluation = made_up({"svm": 99, "gcn": -99})
    exact = stats.binomtest(72, 72).proportion_ci().low
    best, worst = (interval(evaluation, model, metric) for model in ("svm", "gcn"))
    assert 0.7 < best.low < exact < best.estimate == best.high == 1
    assert 0 == worst.low == worst.estimate < 1 - exact < worst.high < 0.4


def test_the_p_value_agrees_with_the_interval():
    pairs = [Inference(made_up(speakers=4, seed=s)).comparisons()[0].difference for s in range(60)]
    assert {(d.p < 0.05, d.low > 0) for d in pairs} == {(True, True), (False, False)}


def test_intervals_cover_the_truth_with_only_four_speakers():
    truth = made_up({"svm": 1.0}, speakers=4000, takes=3).scores("svm")["uar"]
    found = [
        interval(made_up({"svm": 1.0}, speakers=4, takes=10, seed=s), "svm") for s in range(200)
    ]
    assert np.mean([low <= truth <= high for _, low, high in found]) >= 0.93


@pytest.mark.parametrize("speaker", ["", "only"])
def test_without_several_speakers_utterances_are_the_units_and_it_says_so(speaker):
    evaluation = changed(made_up({"svm": 1.0}, takes=300), speaker=speaker)
    estimate, _, high = interval(evaluation, "svm", "accuracy")
    binomial = 1.96 * np.sqrt(estimate * (1 - estimate) / 5400)
    assert high - estimate == pytest.approx(binomial, rel=0.08)
    assert "5,400 utterances" in Inference(evaluation).description


def test_few_speakers_are_pointed_out():
    assert "so few" in Inference(made_up(speakers=3)).description
    assert "so few" not in Inference(made_up(speakers=10)).description


def test_a_model_does_not_differ_from_itself():
    evaluation = made_up()
    estimate, low, high, p = paired_difference(evaluation, "svm", evaluation, "svm")
    assert (estimate, p) == (0, 1)
    assert 0 < high == -low < 0.1


def test_a_unanimous_difference_has_a_width():
    evaluation = made_up({"svm": 99, "gcn": -99}, speakers=3)
    found = paired_difference(evaluation, "svm", evaluation, "gcn")
    assert 0 < found.low < 0.9 < found.estimate == found.high == 1


def test_evaluations_of_other_utterances_are_not_paired():
    with pytest.raises(ValueError, match="same utterances"):
        paired_difference(made_up(), "svm", made_up(speakers=4), "svm")


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert holm([]) == []


def test_comparisons_cover_every_pair_from_the_best_down():
    found = Inference(made_up({"cnn": 0.0, "svm": 3.0, "gcn": 1.0}, takes=20)).comparisons()
    assert [c.models for c in found] == [("svm", "gcn"), ("svm", "cnn"), ("gcn", "cnn")]
    assert [c.p_holm for c in found] == holm([c.difference.p for c in found])


def test_chance_accuracy_is_the_commonest_emotion():
    evaluation = made_up()
    run = replace(evaluation.runs[0], rows=np.array([0, 1, 2, 4]))
    assert chance(replace(evaluation, runs=[run])) == {
        "accuracy": 0.75,
        "uar": 0.5,
        "macro_f1": 0.5,
    }
