from dataclasses import replace

import numpy as np
import pytest
from made_up import made_up

from intona.evaluation.statistics import paired_difference
from intona.splits.protocols import make_folds
from intona.studies.claims import Claim, Comparison, Finding, claims_table
from intona.studies.mixture_grid import SETS, TESTS, Room, Sweeps, cells
from intona.studies.panel import Panel, paper_title
from intona.studies.pooling import Estimate, student_t
from intona.studies.vietnamese_paper import (
    FULL_SIZES,
    best_finding,
    order_findings,
    plateau_finding,
    rise_finding,
    unlike_test1,
    variants_finding,
)

GAIN, LEVEL = Claim("helps"), Claim("levels off", margin=2)


def between(low, high, against="rival", paper=()):
    estimate = Estimate((low + high) / 2, (high - low) / 2 / student_t(9), 9)
    return Comparison(against, estimate, paper)


@pytest.mark.parametrize(
    ("claim", "low", "high", "paper", "verdict", "size"),
    [
        (GAIN, 1, 5, (2,), "holds", "agrees"),
        (GAIN, 0.5, 1.5, (2,), "holds", "smaller"),
        (GAIN, 3, 6, (2,), "holds", "larger"),
        (GAIN, -20, 25, (2,), "undecided", "agrees, but so does 0"),
        (GAIN, -1, 1, (2,), "undecided", "smaller"),
        (GAIN, -12, -0.5, (2,), "fails", "smaller"),
        (GAIN, 12, 15, (10, 24), "holds", "agrees"),
        (LEVEL, -1, 1, (), "holds", None),
        (LEVEL, -1, 3, (), "undecided", None),
        (LEVEL, -30, 30, (), "undecided", None),
        (LEVEL, 3, 7, (), "fails", None),
        (LEVEL, -7, -3, (), "fails", None),
    ],
)
def test_direction_and_size_follow_from_the_interval(claim, low, high, paper, verdict, size):
    table = claims_table([Finding(claim, "speaker", (between(low, high, paper=paper),))], "mine")
    row = dict(zip(table.header, table.rows[0], strict=True))
    assert (row["Low"], row["High"]) == pytest.approx((low, high))
    assert (row["Verdict"], row["Size"]) == (verdict, size)


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (between(1, 2, "b"), "holds"),
        (between(-1, 9, "b"), "undecided"),
        (between(-9, -0.1, "b"), "undecided"),  # One of two may do so by chance.
        (between(-9, -3, "b"), "fails"),
    ],
)
def test_a_claim_against_several_rivals_is_as_good_as_its_weakest(second, verdict):
    finding = Finding(GAIN, "speaker", (between(8, 9, "a"), second))
    assert (finding.verdict, finding.weakest) == (verdict, second)


def test_a_claim_cannot_hold_against_a_rival_that_did_not_run():
    absent = Comparison("b", None)
    assert Finding(GAIN, "all", (between(8, 9), absent)).verdict == "undecided"
    assert Finding(GAIN, "all", (between(-9, -8), absent)).verdict == "fails"
    assert Finding(GAIN, "all", (absent,)).verdict == "not testable"


def replications(gain, trials=400):
    """Cells a0, a1... are truly `gain` points over b0, b1..., each pair on ten new speakers."""
    plain, random = made_up({"svm": 1}, speakers=10, takes=36), np.random.default_rng(0)
    runs = []
    for trial in range(trials):
        ease, suits = random.uniform(0.5, 0.8, 10), random.normal(gain / 100, 0.04, 10)
        luck = random.random(len(plain.actual))
        for name, skill in (("a", ease + suits), ("b", ease)):
            draw = np.where(random.random(len(luck)) < 0.5, luck, random.random(len(luck)))
            predicted = (plain.actual + (draw > skill[plain.voices])) % 3
            shares = np.eye(3)[predicted]
            runs.append(replace(plain.runs[0], model=f"{name}{trial}", probabilities=shares))
    return replace(plain, runs=runs), range(trials)


def share(outcomes, start):
    return np.mean([outcome.startswith(start) for outcome in outcomes])


def test_an_exact_replication_agrees_in_size_about_95_times_in_100():
    evaluation, trials = replications(2.3)
    panel = Panel(evaluation)
    gains = [panel.estimate([f"a{i}"], [f"b{i}"]) for i in trials]
    assert 0.93 <= share((Comparison("b", gain, (2.3,)).size for gain in gains), "agrees") <= 0.99
    assert share((Comparison("b", gain, (12,)).size for gain in gains), "smaller") > 0.9


def test_no_effect_seldom_reads_as_support():
    evaluation, trials = replications(0)
    panel = Panel(evaluation)
    each = [Comparison("b", panel.estimate([f"a{i}"], [f"b{i}"]), (2.3,)) for i in trials]
    assert share((Finding(GAIN, "speaker", (c,)).verdict for c in each), "holds") <= 0.04
    assert np.mean([c.size == "agrees" for c in each]) <= 0.04


@pytest.mark.parametrize("speakers", [10, 5])
def test_a_lead_over_another_protocol_covers_the_truth(speakers):
    evaluation, trials = replications(4)
    rows = np.arange(len(evaluation.actual))

    def panel(name, kept):
        runs = [
            replace(run, model=run.model[1:], rows=kept, probabilities=run.probabilities[kept])
            for run in evaluation.runs
            if run.model[0] == name
        ]
        return Panel(replace(evaluation, runs=runs))

    first, second = panel("a", rows[::2]), panel("b", rows[evaluation.voices < speakers][1::2])
    leads = (first.lead(second, [str(i)]) for i in trials)
    assert 0.92 <= share((Comparison("b", lead, (4,)).size for lead in leads), "agrees") <= 0.99


def test_a_gain_is_the_paired_difference_in_points():
    evaluation = made_up(seeds=2)
    expected = paired_difference(evaluation, "svm", evaluation, "gcn")
    assert Panel(evaluation).gain(["svm"], ["gcn"]) == pytest.approx(100 * np.array(expected[:3]))
    estimate = Panel(evaluation).estimate(["svm"], ["gcn"])
    assert estimate.interval() == pytest.approx(100 * np.array(expected[:3]))
    assert estimate.freedom == pytest.approx(5)


def sweeps(frames, skill, test="test1"):
    room = Room(FULL_SIZES, "joy", frames)
    skills = {cells([s], [m])[0]: skill(s, m) for s in SETS for m in room.sizes}
    return Sweeps(
        Panel(made_up(skills, speakers=8, takes=20, settings=[f"split.protocol={test}"])), room
    )


def mean_uar(test, names):
    return 100 * np.mean([test.panel.evaluation.scores(name)["uar"] for name in names])


def test_the_variants_claim_compares_prm87_with_prm79_over_every_size():
    test = sweeps(640, lambda name, size: 3 if name == "prm87" else 1)
    finding = variants_finding(test)
    with_, without = (mean_uar(test, cells([s], [16, 32, 64])) for s in ("prm87", "prm79"))
    assert finding.difference[0] == pytest.approx(with_ - without)
    assert (finding.verdict, finding.comparisons[0].paper) == ("holds", (10.05,))


def test_prm87_is_not_best_if_one_other_set_is_better():
    test = sweeps(640, lambda name, size: {"prm87": 2, "mfcc_delta1": 3}.get(name, 1))
    finding = best_finding(test)
    assert (finding.verdict, finding.weakest.against) == ("fails", "mfcc_delta1")


def test_the_rise_is_from_16_to_512():
    test = sweeps(10_240, lambda name, size: np.log2(size) / 5)
    expected = mean_uar(test, cells(SETS, [512])) - mean_uar(test, cells(SETS, [16]))
    assert rise_finding(test).difference[0] == pytest.approx(expected)
    assert rise_finding(sweeps(640, lambda name, size: 1)).verdict == "not testable"


def test_the_order_of_the_tests_is_judged_on_the_sizes_that_they_share():
    tests = [
        sweeps(frames, lambda name, size, skill=skill: skill * (size <= 32), test)
        for test, frames, skill in zip(TESTS, (320, 320, 640, 320), (3, 2, 0.5, 1), strict=True)
    ]
    highest, lowest = order_findings(tests)
    assert (highest.verdict, lowest.verdict, lowest.weakest.against) == ("holds", "fails", "test3")
    third, fourth = (mean_uar(test, cells(SETS, [16, 32])) for test in tests[2:])
    assert lowest.difference[0] == pytest.approx(third - fourth)
    assert [f.verdict for f in order_findings(tests[::2])] == ["undecided", "not testable"]


def test_test1_is_the_papers_only_with_repeated_takes():
    plain = made_up(settings=["split.protocol=test1"])

    def caveat(text):
        rows = tuple(replace(u, text=text(i)) for i, u in enumerate(plain.manifest.utterances))
        manifest = replace(plain.manifest, utterances=rows)
        folds = make_folds(manifest, plain.config.split)
        return unlike_test1(replace(plain, manifest=manifest, folds=folds))

    assert caveat(lambda i: str(i % 2)) == ""
    assert "0 of 36 scored" in caveat(lambda i: str(i % 4))


def test_a_curve_that_still_rises_fails_the_plateau_claim():
    test = sweeps(20_480, lambda name, size: 2.5 if size == 2048 else 1)
    finding = plateau_finding(test)
    expected = mean_uar(test, cells(SETS, [2048])) - mean_uar(test, cells(SETS, [512]))
    assert finding.difference[0] == pytest.approx(expected)
    assert (finding.verdict, test.room.fixed_size) == ("fails", 512)


def test_without_a_size_above_512_the_plateau_is_not_testable():
    test = sweeps(10_239, lambda name, size: np.log2(size) / 5)
    finding = plateau_finding(test)
    last_step = mean_uar(test, cells(SETS, [512])) - mean_uar(test, cells(SETS, [256]))
    assert finding.verdict == "not testable"
    assert f"and by {last_step:+.1f} points" in finding.note
    assert test.room.too_large == (1024, 2048, 4096, 8192)


def test_the_papers_scores_are_from_another_corpus_unless_it_is_theirs():
    theirs = made_up(name="tbls1").manifest
    assert paper_title("TBLS1", theirs) == "Paper, on TBLS1"
    for other in (replace(theirs, name="emodb"), replace(theirs, synthetic=True)):
        assert "another corpus" in paper_title("TBLS1", other)
