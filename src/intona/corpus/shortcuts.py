"""Whether something other than the voice, such as the speaker or the length, gives emotion away."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

_TELLING_GAP = 0.5  # Between the shares picked out of the emotion and of the rest.
_STANDARD_ERRORS = 2.5  # So that a handful of clips does not raise the alarm by chance.


@dataclass(frozen=True)
class Shortcut:
    factor: str
    emotion: str
    hits: float  # Share of the emotion's utterances that the factor alone picks out.
    false_alarms: float  # Share of the other utterances that it picks out with them.


def duration_bins(durations_s: Sequence[float]) -> list[int]:
    """Up to ten equally full ranges of duration. Equal durations share a range."""
    count = min(10, max(2, len(durations_s) // 4))
    edges = np.quantile(durations_s, np.arange(1, count) / count)
    # Both sides, so that a duration which fills several ranges gets one to itself.
    bins = np.searchsorted(edges, durations_s, "left") + np.searchsorted(
        edges, durations_s, "right"
    )
    return [int(value) for value in bins]


def shortcuts(factor: str, values: Sequence[Hashable], emotions: Sequence[str]) -> list[Shortcut]:
    """The emotions that `values` predict.

    An utterance is picked for an emotion when that emotion is more common among the *other*
    utterances with its value than in the corpus. Leaving it out keeps unique values, such as
    free transcripts, from seeming to predict everything.
    """
    total = len(emotions)
    sizes, counts = Counter(values), Counter(emotions)
    hits: Counter[str] = Counter()
    false_alarms: Counter[str] = Counter()
    for (value, emotion), count in Counter(zip(values, emotions, strict=True)).items():
        expected = (sizes[value] - 1) * counts[emotion] / total
        if count - 1 > expected:
            hits[emotion] += count
        if count > expected:
            false_alarms[emotion] += sizes[value] - count
    found = []
    for emotion, count in sorted(counts.items()):
        if rest := total - count:
            shortcut = Shortcut(
                factor, emotion, hits[emotion] / count, false_alarms[emotion] / rest
            )
            noise = _STANDARD_ERRORS * math.sqrt(0.25 / count + 0.25 / rest)
            if shortcut.hits - shortcut.false_alarms >= max(_TELLING_GAP, noise):
                found.append(shortcut)
    return found
