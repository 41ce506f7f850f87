"""Dividing a whole clip into stretches of one emotion each, and joining their answers into one.

The length of a pause does not tell a sentence's end: a sad speaker rests for over a second in
mid-sentence. So a pause ends a stretch when its length, the length of the speech on either side
and the model's answers for the two sides together make a new sentence more likely than not.
This needs the speech after a pause, for which a timeline cannot wait: see `intona.audio.live`.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from intona.audio.detector import Span
from intona.audio.passages import Passage, cut_up, quietest
from intona.inference.card import Card, Rating
from intona.runtime.arrays import RATE_HZ, Floats

EVEN_PAUSE_S = 1.2  # As likely within a sentence as between two.
LONGEST_PAUSE_S = 3
CERTAIN = 200  # At these odds of one sentence, the model is not asked.
FRAGMENT = 0.7  # Of the shortest usual sentence. The answer for less speech means little.
LEVELS, BLUR = np.array([-1, 0, 1]), 0.5  # In standard deviations of a rating.
SHORTEST_PAUSE_S = 0.1
PAUSE_POWER, BREVITY_POWER = 3.5, 8  # Chosen on validation speakers' sentences, paused and paired.
BEHIND = 0.98


@dataclass(frozen=True)
class Verdict:
    probabilities: Floats  # Or one number, for a rating.
    novelty: float | None  # See `intona.models.familiarity`.
    undoubted: Floats  # The probabilities before the novelty flattened them, or `levels`.
    embedding: Floats | None = None


Stretch = tuple[Sequence[Span], Verdict]
Spoken = tuple[float, float, Verdict]  # With a stretch's start and end in seconds.


def levels(value: float, rating: Rating) -> Floats:
    """A rating as the probabilities of low, middle and high, which compare as emotions do."""
    distances = np.square((value - rating.mean) / (rating.std or 1) - LEVELS)
    weights = np.exp((distances.min() - distances) / (2 * BLUR**2))
    return np.asarray(weights / weights.sum())


def _seconds(phrases: Sequence[Span]) -> float:
    return sum(end - start for start, end in phrases) / RATE_HZ


class Divider:
    def __init__(self, usual_s: float) -> None:
        """`usual_s` is the mean length of the utterances that the model was trained on."""
        self.shortest_s, self.longest_s = min(0.6 * usual_s, 1.6), max(10, 3 * usual_s)

    @classmethod
    def of(cls, card: Card) -> Divider:
        return cls(60 * card.minutes / max(1, sum(card.utterances.values())))

    def _odds(self, left: Sequence[Span], right: Sequence[Span]) -> float:
        """That these are one sentence, before the model has heard them."""
        pause_s = (right[0][0] - left[-1][1]) / RATE_HZ
        brevity = max(1, self.shortest_s / min(_seconds(left), _seconds(right)))
        odds: float = (EVEN_PAUSE_S / max(pause_s, SHORTEST_PAUSE_S)) ** PAUSE_POWER
        odds *= brevity**BREVITY_POWER
        odds += CERTAIN * (brevity > 1 / FRAGMENT)
        return odds if pause_s < LONGEST_PAUSE_S else 0

    def _divided(
        self, phrases: Sequence[Span], judge: Callable[[Sequence[Span]], Verdict]
    ) -> list[Stretch]:
        if len(phrases) == 1:
            return [(phrases, judge(phrases))]
        splits = [(phrases[:i], phrases[i:]) for i in range(1, len(phrases))]
        left, right = min(splits, key=lambda sides: self._odds(*sides))
        odds = self._odds(left, right) * (_seconds(phrases) <= self.longest_s)
        if odds >= CERTAIN:
            return [(phrases, judge(phrases))]
        parts = self._divided(left, judge) + self._divided(right, judge)
        first, second = (verdict.undoubted for _, verdict in parts[:2])
        # How much likelier these two answers are for one emotion than for any two.
        if len(parts) > 2 or odds * len(first) * (first @ second) < 1:
            return parts
        whole = judge(phrases)
        invented = whole.probabilities.argmax() not in (first.argmax(), second.argmax())
        return parts if invented and len(whole.probabilities) > 1 else [(phrases, whole)]

    def stretches(
        self, passage: Passage, judge: Callable[[Sequence[Span]], Verdict]
    ) -> list[Stretch]:
        longest = round(self.longest_s * RATE_HZ)
        best = functools.partial(quietest, passage.samples)
        parts = [part for phrase in passage.phrases for part in cut_up(phrase, longest, best)]
        return self._divided(parts, judge)

    def spoken(
        self, passage: Passage, trimmed: bool, judge: Callable[[Floats], Verdict]
    ) -> Iterator[Spoken]:
        """`stretches`, for a judge of samples and in the recording's own time."""
        for phrases, verdict in self.stretches(
            passage, lambda p: judge(passage.utterance(p, trimmed))
        ):
            start, end = passage.offset + phrases[0][0], passage.offset + phrases[-1][1]
            yield start / RATE_HZ, end / RATE_HZ, verdict


def pooled(probabilities: Floats, durations: Sequence[float]) -> Floats:
    """The mean by duration, but an emotion that leads in no stretch is held just behind."""
    mean = np.average(probabilities, 0, durations)
    leads = np.isin(np.arange(len(mean)), probabilities.argmax(1))
    if not leads[mean.argmax()]:
        mean[~leads] = np.minimum(mean[~leads], BEHIND * mean[leads].max())
    return np.asarray(mean / mean.sum())
