"""The Vietnamese paper: its settings, and its claims on the F0 variants and on M."""

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.features.prm87 import GENDER_CEILINGS_HZ
from intona.studies.claims import Claim, Finding, spoken
from intona.studies.mixture_grid import (
    PLATEAU_SIZE,
    SETS,
    WITH_VARIANTS,
    WITHOUT_VARIANTS,
    Sweeps,
    cells,
    run_grid,
)
from intona.studies.panel import Changes, Study
from intona.studies.vietnamese_figures import sections

FULL_SIZES = tuple(2**power for power in range(4, 14))
QUICK_SIZES = tuple(size for size in FULL_SIZES if size <= 1024)
VARIANTS_CLAIM = Claim("The F0 variants add 10 to 24 points", 10)
# The paper says "very little", and gives no number.
PLATEAU_CLAIM = Claim(f"Scores level off past M = {PLATEAU_SIZE}", -2, 2)


def settings(manifest: Manifest, full: bool) -> Changes:
    gendered = all(u.gender in GENDER_CEILINGS_HZ for u in manifest.utterances)
    plain = {"gmm.method": "em", "gmm.nuisance_directions": 0, "gmm.copies": []}
    return {**plain, **({"praat.gender_ceilings": True} if full and gendered else {})}


def variants_finding(test: Sweeps) -> Finding:
    """Averaged over M, as in the paper's Figure 9."""
    sizes = test.room.sizes
    gain = test.panel.gain(cells([WITH_VARIANTS], sizes), cells([WITHOUT_VARIANTS], sizes))
    return Finding(VARIANTS_CLAIM, test.panel.title, gain)


def plateau_finding(test: Sweeps) -> Finding:
    """The largest M against 512, averaged over the sets as in the paper's Figure 10."""
    panel, sizes = test.panel, test.room.sizes
    last = cells(SETS, sizes[-1:])
    if sizes[-1] > PLATEAU_SIZE:
        gain = panel.gain(last, cells(SETS, [PLATEAU_SIZE]))
        return Finding(PLATEAU_CLAIM, panel.title, gain, f"Measured up to M = {sizes[-1]}.")
    steps = [
        f"{spoken(panel.gain(last, cells(SETS, [size])))} from M = {size}"
        for size in dict.fromkeys([*sizes[:-1][:1], *sizes[-2:-1]])
    ]
    curve = f" Up to there, UAR changes by {', and by '.join(steps)}." if steps else ""
    return Finding(PLATEAU_CLAIM, panel.title, None, f"The data allows M = {sizes[-1]}.{curve}")


def run(manifest: Manifest, config: Config, full: bool) -> Study:
    tests, not_run = run_grid(manifest, config, FULL_SIZES if full else QUICK_SIZES)
    findings: list[Finding] = []
    for claim, judge in ((VARIANTS_CLAIM, variants_finding), (PLATEAU_CLAIM, plateau_finding)):
        findings += map(judge, tests)
        findings += [Finding(claim, test, None, "Not run.") for test in not_run]
    title = "Gaussian mixtures, from the Vietnamese paper"
    return Study(title, [test.panel for test in tests], findings, sections(tests), not_run)
