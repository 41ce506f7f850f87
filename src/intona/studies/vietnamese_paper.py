"""The Vietnamese paper: its settings, and its claims on the parameter sets, M and the tests."""

from collections.abc import Sequence

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.evaluation.results import Evaluation
from intona.features.prm87 import GENDER_CEILINGS_HZ
from intona.runtime.errors import log, unknown
from intona.studies.claims import Claim, Comparison, Finding, spoken
from intona.studies.mixture_grid import (
    PLATEAU_SIZE,
    SETS,
    TESTS,
    WITH_VARIANTS,
    WITHOUT_VARIANTS,
    Sweeps,
    cells,
    run_grid,
)
from intona.studies.panel import Changes, Study, paper_settings
from intona.studies.vietnamese_figures import PAPER, sections

FULL_SIZES = tuple(2**power for power in range(4, 14))
QUICK_SIZES = tuple(size for size in FULL_SIZES if size <= 1024)
VARIANTS_CLAIM = Claim("The F0 variants help")
BEST_CLAIM = Claim(f"{WITH_VARIANTS} is the best set")
RISE_CLAIM = Claim(f"Scores rise up to M = {PLATEAU_SIZE}")
# The paper says "very little", and gives no number.
PLATEAU_CLAIM = Claim(f"Scores level off past M = {PLATEAU_SIZE}", margin=2)
HIGHEST_CLAIM, LOWEST_CLAIM = Claim("Test1 is highest"), Claim("Test4 is lowest")
# The paper gives the variants' smallest and largest gain. The other two tests' lie between them.
_GAINS = {test: gain for test, (_, _, gain) in PAPER.items() if gain}
_PLAIN_MIXTURES = ("gmm.method", "gmm.covariance", "gmm.nuisance_directions", "gmm.copies")
_SET_BY_GRID = ("gmm.features", "gmm.columns", "gmm.components")
_MOSTLY = 0.9  # Of the scored utterances. A few lost takes do not change what a test measures.


def settings(manifest: Manifest, full: bool) -> Changes:
    """Only diagonal mixtures can reach the paper's M, whatever its eq. 12 says."""
    paper = paper_settings("vietnamese") | {"gmm.covariance": "diagonal"}
    if not full:
        return {key: paper[key] for key in _PLAIN_MIXTURES}
    if not all(u.gender in GENDER_CEILINGS_HZ for u in manifest.utterances):
        paper["praat.gender_ceilings"] = False
    return {key: value for key, value in paper.items() if key not in _SET_BY_GRID}


def _set_against(test: Sweeps, rival: str, paper: tuple[float, ...] = ()) -> Comparison:
    """Averaged over M, as in the paper's Figure 9."""
    sizes = test.room.sizes
    gain = test.panel.estimate(cells([WITH_VARIANTS], sizes), cells([rival], sizes))
    return Comparison(rival, gain, paper)


def variants_finding(test: Sweeps) -> Finding:
    name = test.panel.protocol
    paper = (_GAINS[name],) if name in _GAINS else tuple(_GAINS.values())
    return test.panel.finding(VARIANTS_CLAIM, _set_against(test, WITHOUT_VARIANTS, paper))


def best_finding(test: Sweeps) -> Finding:
    return test.panel.finding(BEST_CLAIM, *(_set_against(test, rival) for rival in SETS[:-1]))


def _size_against(test: Sweeps, size: int, smaller: int) -> Comparison:
    """Averaged over the sets, as in the paper's Figure 10."""
    gain = test.panel.estimate(cells(SETS, [size]), cells(SETS, [smaller]))
    return Comparison(f"M = {smaller}", gain)


def rise_finding(test: Sweeps) -> Finding:
    sizes = test.room.sizes
    if PLATEAU_SIZE in sizes:
        return test.panel.finding(RISE_CLAIM, _size_against(test, PLATEAU_SIZE, sizes[0]))
    return test.panel.finding(RISE_CLAIM, note=f"The data allows M = {sizes[-1]}.")


def plateau_finding(test: Sweeps) -> Finding:
    panel, sizes = test.panel, test.room.sizes
    if sizes[-1] > PLATEAU_SIZE:
        past = _size_against(test, sizes[-1], PLATEAU_SIZE)
        return panel.finding(PLATEAU_CLAIM, past, note=f"Measured up to M = {sizes[-1]}.")
    steps = [
        f"{spoken(panel.gain(cells(SETS, sizes[-1:]), cells(SETS, [size])))} from M = {size}"
        for size in dict.fromkeys([*sizes[:-1][:1], *sizes[-2:-1]])
    ]
    curve = f" Up to there, UAR changes by {', and by '.join(steps)}." if steps else ""
    return panel.finding(PLATEAU_CLAIM, note=f"The data allows M = {sizes[-1]}.{curve}")


def order_findings(tests: Sequence[Sweeps]) -> list[Finding]:
    """By the mean over the sets, and over the values of M that both tests have the data for."""
    ran = {test.panel.protocol: test for test in tests}

    def comparison(high: str, low: str, against: str) -> Comparison:
        lead = None
        if high in ran and low in ran:
            sizes = min(ran[high].room.sizes, ran[low].room.sizes, key=len)
            lead = ran[high].panel.lead(ran[low].panel, cells(SETS, sizes))
        return Comparison(against, lead, (PAPER[high][0] - PAPER[low][0],))

    first, *_, last = TESTS
    claims = {
        HIGHEST_CLAIM: tuple(comparison(first, test, test) for test in TESTS[1:]),
        LOWEST_CLAIM: tuple(comparison(test, last, test) for test in TESTS[:-1]),
    }
    marks = tuple(dict.fromkeys(mark for test in tests for mark in test.panel.evaluation.marks))
    absent = ", ".join(test for test in TESTS if test not in ran)
    note = f"It cannot hold without {absent}." if absent else ""
    return [Finding(claim, "all tests", each, marks, note=note) for claim, each in claims.items()]


def unlike_test1(evaluation: Evaluation) -> str:
    """Why this corpus's test1 is not the paper's, or nothing if it is."""
    (fold,), manifest = evaluation.folds, evaluation.manifest
    takes = [(u.corpus, u.speaker, u.emotion, u.text) for u in manifest.utterances]
    trained = {takes[row] for row in fold.train}
    repeated = sum(takes[row] in trained for row in fold.test)
    if repeated >= _MOSTLY * len(fold.test):
        return ""
    return (
        "This corpus's test1 is not the paper's. There, each speaker says each sentence "
        "four times in each emotion, and other takes of a scored utterance train. Here that is so "
        f"for {repeated:,} of {len(fold.test):,} scored utterances, so the test is nearer to a "
        "random split into halves, and harder than the paper's."
    )


def run(manifest: Manifest, config: Config, full: bool, only: str | None = None) -> Study:
    if only and only not in TESTS:
        raise unknown("test of the Vietnamese paper", only, TESTS)
    sizes = FULL_SIZES if full else QUICK_SIZES
    tests, not_run = run_grid(manifest, config, sizes, [only] if only else TESTS)
    judges = {
        VARIANTS_CLAIM: variants_finding,
        BEST_CLAIM: best_finding,
        RISE_CLAIM: rise_finding,
        PLATEAU_CLAIM: plateau_finding,
    }
    findings: list[Finding] = []
    for claim, judge in judges.items():
        findings += [*map(judge, tests), *(Finding(claim, test) for test in not_run)]
    findings += order_findings(tests)
    panels = [test.panel for test in tests]
    caveats = [c for p in panels if p.protocol == TESTS[0] and (c := unlike_test1(p.evaluation))]
    for caveat in caveats:
        log.warning(caveat)
    title = "Gaussian mixtures, from the Vietnamese paper"
    return Study(title, panels, findings, sections(tests), not_run, caveats=caveats)
