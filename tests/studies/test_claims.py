from dataclasses import replace

import numpy as np
import pytest
from made_up import made_up

from intona.evaluation.statistics import paired_difference
from intona.studies.claims import Claim, Finding, claims_table
from intona.studies.mixture_grid import SETS, Room, Sweeps, cells
from intona.studies.panel import Panel, paper_title
from intona.studies.vietnamese_paper import FULL_SIZES, plateau_finding, variants_finding

GAIN, LEVEL = Claim("adds 2", 2), Claim("levels off", -2, 2)


@pytest.mark.parametrize(
    ("claim", "difference", "verdict"),
    [
        (GAIN, (4, 2.1, 6), "holds"),
        (GAIN, (3, 1, 5), "undecided"),
        (GAIN, (1, 0.5, 1.5), "fails"),  # A real gain, but not the one claimed.
        (GAIN, (-5, -12, 2.5), "undecided"),
        (GAIN, None, "not testable"),
        (LEVEL, (0, -1, 1), "holds"),
        (LEVEL, (1, -1, 3), "undecided"),
        (LEVEL, (5, 3, 7), "fails"),
        (LEVEL, (-5, -7, -3), "fails"),
    ],
)
def test_the_verdict_follows_from_the_interval(claim, difference, verdict):
    finding = Finding(claim, "speaker", difference)
    assert finding.verdict == verdict
    assert claims_table([finding], "mine").rows[0][3:] == (*(difference or [None] * 3), verdict)


def test_a_gain_is_the_paired_difference_in_points():
    evaluation = made_up(seeds=2)
    expected = paired_difference(evaluation, "svm", evaluation, "gcn")
    assert Panel(evaluation).gain(["svm"], ["gcn"]) == pytest.approx(100 * np.array(expected[:3]))


def sweeps(frames, skill):
    room = Room(FULL_SIZES, "joy", frames)
    skills = {cells([s], [m])[0]: skill(s, m) for s in SETS for m in room.sizes}
    return Sweeps(Panel(made_up(skills, speakers=8, takes=20)), room)


def mean_uar(test, names):
    return 100 * np.mean([test.panel.evaluation.scores(name)["uar"] for name in names])


def test_the_variants_claim_compares_prm87_with_prm79_over_every_size():
    test = sweeps(640, lambda name, size: 3 if name == "prm87" else 1)
    finding = variants_finding(test)
    with_, without = (mean_uar(test, cells([s], [16, 32, 64])) for s in ("prm87", "prm79"))
    assert finding.difference[0] == pytest.approx(with_ - without)
    assert finding.verdict == "holds"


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
