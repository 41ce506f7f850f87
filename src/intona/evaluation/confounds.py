"""Whether a score could come from something other than the voice, and what would be fair."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from intona.corpus.manifest import Manifest, Utterance
from intona.evaluation.baseline import CHANNELS, DURATION, FACTORS, RATE, SENTENCE, SETUP, Baseline
from intona.evaluation.scores import overall, per_emotion
from intona.splits.fold import Fold

# Shares of the way from chance to a perfect UAR that a baseline must clearly exceed. Emotion does
# move tempo and loudness, so duration and level get up to 0.28 on the development corpora. The
# recording's setup says nothing of the voice, and gets up to 0.05.
_ANY_FACTOR, _SETUP_ALONE = 0.3, 0.12
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Confounds:
    scores: dict[str, float]  # Of the baseline with every factor: accuracy, uar and macro_f1.
    uar_by_factor: dict[str, float]
    warning: str  # Empty unless the result is confounded.


def _least_share(baseline: Baseline, factors: Sequence[str]) -> float:
    """A lower bound on how far these factors get from chance towards a perfect UAR."""
    counts = baseline.confusion(factors)
    sizes = counts.sum(1)
    recalls, sizes = per_emotion(counts)["recall"][sizes > 0], sizes[sizes > 0]
    if len(sizes) < 2:
        return 0.0
    steadied = (recalls * sizes + 1) / (sizes + 2)  # A few clips, all right, are no certainty.
    error = np.sqrt((steadied * (1 - steadied) / sizes).sum()) / len(sizes)
    return float(
        (recalls.mean() - _STANDARD_ERRORS * error - 1 / len(sizes)) / (1 - 1 / len(sizes))
    )


def _in_every_emotion(
    rows: Sequence[Utterance], value: Callable[[Utterance], Hashable]
) -> list[Utterance]:
    emotions = defaultdict(set)
    for u in rows:
        emotions[value(u)].add(u.emotion)
    count = len({u.emotion for u in rows})
    return [u for u in rows if len(emotions[value(u)]) == count]


def _common_range(rows: Sequence[Utterance], field: str, unit: str) -> list[str]:
    values = defaultdict(list)
    for u in rows:
        values[u.emotion].append(getattr(u, field))
    lows, highs = np.array([np.quantile(each, [0.05, 0.95]) for each in values.values()]).T
    if lows.max() >= highs.min():
        return []
    return [f"keep only the utterances from {lows.max():.1f} to {highs.min():.1f} {unit}"]


def _remedies(factor: str, rows: Sequence[Utterance], protocol: str) -> list[str]:
    if factor in (RATE, CHANNELS):
        field, unit = ("rate_hz", "Hz") if factor == RATE else ("channels", "channel(s)")
        if kept := [
            getattr(u, field) for u in _in_every_emotion(rows, lambda u: getattr(u, field))
        ]:
            value = max(set(kept), key=kept.count)
            return [f"keep only the {kept.count(value):,} utterances with {value} {unit}"]
        return [f"keep only the emotions that share a {factor}, or record all with one setup"]
    if factor not in (SENTENCE, DURATION):
        return [*_common_range(rows, "level_db", "dBFS"), "record all emotions at one gain"]
    remedies = []
    if not all(u.text for u in rows):
        remedies.append("add a text column and use --protocol test4, which scores unseen sentences")
    elif protocol != "test4" and len({u.text for u in rows}) >= 4:
        remedies.append("use --protocol test4, which scores unseen speakers and sentences")
    if factor == DURATION:
        return [*remedies, *_common_range(rows, "duration_s", "s"), "cut all to one length"]
    if shared := [u for u in _in_every_emotion(rows, lambda u: u.text) if u.text]:
        return [
            *remedies,
            f"keep only the {len(shared):,} utterances whose sentence has every emotion",
        ]
    return [*remedies, "record the same sentences in every emotion"]


def find_confounds(manifest: Manifest, folds: Sequence[Fold], protocol: str) -> Confounds:
    """No model's score enters, so a corpus and protocol are marked alike wherever they appear."""
    baseline = Baseline(manifest, folds)
    scores = {name: float(value) for name, value in overall(baseline.confusion()).items()}
    alone = {factor: float(overall(baseline.confusion([factor]))["uar"]) for factor in FACTORS}

    def telling(factors: Sequence[str]) -> bool:
        least = _SETUP_ALONE if set(factors) <= set(SETUP) else _ANY_FACTOR
        return _least_share(baseline, factors) > least

    ranked = sorted(FACTORS, key=lambda factor: -alone[factor])
    causes = [factor for factor in ranked if telling([factor])]
    if not (causes or telling(FACTORS) or telling(SETUP)):
        return Confounds(scores, alone, "")
    rows = [manifest.utterances[row] for row in baseline.rows]
    guess = 1 / len({u.emotion for u in rows})
    warning = (
        f"Confounded: without hearing the voice, a baseline reaches UAR {scores['uar']:.3f} where "
        f"chance is {guess:.3f}."
    )
    for factor in causes or ranked[:1]:
        warning += (
            f" The {factor} alone gives {alone[factor]:.3f}: for a fair score, "
            f"{', or '.join(_remedies(factor, rows, protocol))}."
        )
    return Confounds(scores, alone, warning)
