"""Cutting audio into stretches of speech as it arrives, each soon after its end.

The detector looks at the latest seconds whenever a stretch may have ended. The times of these looks
follow from the audio alone, so a file and a live stream give the same stretches in any blocks.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from intona.audio import rises
from intona.audio.detector import Span, phrases
from intona.audio.passages import Passage, quietest
from intona.audio.speech import MARGIN
from intona.runtime.arrays import RATE_HZ, Floats

WAIT = RATE_HZ * 64 // 100  # After a stretch's end. The rest of a second is left for the model.
_OVERDUE = RATE_HZ * 9 // 10
_LEAST_STEP = RATE_HZ // 10
_CONTEXT = 2 * RATE_HZ  # Before a stretch. The detectors judge a sound by the level around it.
_GRID = 2560  # Both detectors' frames fit into this, so they stay in place as old audio is dropped.
_PAUSES_S = WAIT / RATE_HZ, 0.2  # That end a stretch of a sentence's length, and a long one.

Speech = tuple[float, float, Floats]  # A stretch's start and end in seconds, and its samples.


class Rule(Protocol):
    """How a detector's phrases become stretches. Positions are within `window`."""

    def find(self, window: Floats) -> list[Span]: ...

    def ended(self, window: Floats, found: list[Span], last: bool) -> list[Span]:
        """The first stretch's phrases, or none while it may go on."""

    def speech(self, heard: Passage, stretch: list[Span]) -> Floats | None: ...


@dataclass(frozen=True)
class ByPauses:
    """The longer a stretch has lasted, the shorter the pause that ends it."""

    shortest_s: float  # Of a usual sentence.
    longest_s: float
    trimmed: bool

    def find(self, window: Floats) -> list[Span]:
        return phrases(window)

    def ended(self, window: Floats, found: list[Span], last: bool) -> list[Span]:
        now, start = len(window), found[0][0]
        lengths_s = 2 * self.shortest_s, 0.7 * self.longest_s
        for count, (_, end) in enumerate(found, 1):
            following = found[count][0] if found[count:] else now
            needed_s = np.interp((end - start) / RATE_HZ, lengths_s, _PAUSES_S)
            # A faint phrase is found only once clear speech follows it, and then belongs to that.
            in_time = now - end <= _OVERDUE or not found[count:]
            if in_time and following - end >= round(needed_s * RATE_HZ):
                return found[:count]
        if last:
            return found
        if now - start < self.longest_s * RATE_HZ - WAIT:
            return []
        cut = quietest(window, now - WAIT, now)
        return [(a, min(b, cut)) for a, b in found if a < cut]

    def speech(self, heard: Passage, stretch: list[Span]) -> Floats:
        return heard.utterance(stretch, self.trimmed)


class ByEnergy:
    """For audio.detector=energy, whose spans are stretches already."""

    def find(self, window: Floats) -> list[Span]:
        return rises.spans(window)

    def ended(self, window: Floats, found: list[Span], last: bool) -> list[Span]:
        start, end = found[0]
        for following, its_end in found[1:]:  # Unbroken speech, whose cuts may still move.
            end = its_end if following == end else end
        now = len(window)
        return found[:1] if last or now - end >= WAIT or now - start >= rises.SETTLED else []

    def speech(self, heard: Passage, stretch: list[Span]) -> Floats | None:
        samples = heard.samples[slice(*stretch[0])]
        return samples if rises.has_speech(samples) else None


class Cutter:
    """Takes mono blocks at RATE_HZ. It holds one stretch and the seconds before it."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._held: list[Floats] = [np.zeros(0, np.float32)]
        # Positions in the stream: what is held, the last stretch's end, and the next look.
        self._first, self._stop, self._done, self._due = 0, 0, 0, WAIT
        self._speaking = False

    def feed(self, block: Floats) -> Iterator[Speech]:
        self._held.append(block)
        self._stop += len(block)
        while self._due < self._stop:
            yield from self._look(self._due, last=False)

    def finish(self) -> Iterator[Speech]:
        return self._look(self._stop, last=True) if self._stop else iter(())

    def cut(self, blocks: Iterable[Floats]) -> Iterator[Speech]:
        """A whole recording."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.finish()

    def _after(self, found: list[Span], least: int) -> list[Span]:
        """What goes on for more than `least` samples beyond the last stretch."""
        done = self._done - self._first
        return [(max(a, done), b) for a, b in found if a >= done or b > done + least]

    def _look(self, now: int, last: bool) -> Iterator[Speech]:
        held = np.concatenate(self._held) if self._held[1:] else self._held[0]
        first, window = self._first, held[: now - self._first]
        heard = Passage(first, window, self._rule.find(window))
        found = self._after(heard.phrases, MARGIN)
        if found and not self._speaking and len(window) - found[-1][1] > _OVERDUE:
            found = []  # It was no speech while more of what came before it was held.
        while found and (stretch := self._rule.ended(window, found, last)):
            start, self._done = first + stretch[0][0], first + stretch[-1][1]
            if (speech := self._rule.speech(heard, stretch)) is not None:
                yield start / RATE_HZ, self._done / RATE_HZ, speech
            found = self._after(found, 0)
        start, end = (found[0][0], found[-1][1]) if found else (len(window), len(window))
        dropped = max(0, start - _CONTEXT) // _GRID * _GRID
        self._held, self._first, self._speaking = [held[dropped:]], first + dropped, bool(found)
        self._due = max(first + end + WAIT, now + _LEAST_STEP)
