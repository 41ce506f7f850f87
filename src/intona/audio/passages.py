"""A recording of any length as passages of up to half a minute, each with its speech found."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from intona.audio.detector import Span, phrases
from intona.audio.level import SMOOTHING, sliding_energy
from intona.audio.speech import joined, spoken_spans
from intona.config.schema import AudioConfig
from intona.runtime.arrays import RATE_HZ, Floats

LONGEST = 30 * RATE_HZ
MOST_QUIET = 3 * RATE_HZ
ENDINGS = LONGEST // 2, LONGEST - RATE_HZ  # Where a passage may end.
LEAST_PHRASE = RATE_HZ // 10  # One that starts closer to the end belongs to the next passage.
PARTS = 4  # No part of a phrase that is cut up is shorter than the longest over this.


@dataclass(frozen=True)
class Passage:
    offset: int  # Of its first sample in the recording.
    samples: Floats
    phrases: list[Span]

    def utterance(self, phrases: Sequence[Span], trimmed: bool) -> Floats:
        """These phrases' speech alone, or untrimmed with their half of the pauses around them."""
        if trimmed:
            return joined(self.samples, spoken_spans(self.samples, phrases))
        start, end = phrases[0][0], phrases[-1][1]
        before = max(
            [start - MOST_QUIET, 0, *((b + start) // 2 for _, b in self.phrases if b <= start)]
        )
        after = min([end + MOST_QUIET, *((a + end) // 2 for a, _ in self.phrases if a >= end)])
        return self.samples[before:after]


def quietest(samples: Floats, first: int, last: int) -> int:
    return first + int(sliding_energy(samples[first:last]).argmin()) + SMOOTHING // 2


def cut_up(span: Span, longest: int, best: Callable[[int, int], int]) -> Iterator[Span]:
    """Parts of a quarter of `longest` to all of it. `best` picks a cut between two positions."""
    start, end = span
    while end - start > longest:
        yield (
            start,
            (start := best(start + longest // PARTS, min(start + longest, end - longest // PARTS))),
        )
    yield start, end


def _ending(window: Floats, found: list[Span]) -> int:
    """In the longest pause of the second half. The last second may hold the start of a phrase."""
    first, last = ENDINGS
    pauses = np.clip([first, *itertools.chain(*found), last], first, last).reshape(-1, 2)
    start, end = pauses[np.diff(pauses).argmax()]
    return int(start + end) // 2 if end > start else quietest(window, first, last)


def passages(blocks: Iterable[Floats]) -> Iterator[Passage]:
    """Those that hold speech. They do not depend on where the blocks end."""
    held, offset = np.zeros(0, np.float32), 0
    for block in itertools.chain(blocks, [None]):
        if block is not None:
            held = np.concatenate([held, block])
        while len(held) > (0 if block is None else LONGEST):
            found = phrases(held[:LONGEST])
            end = _ending(held, found) if len(held) > LONGEST else len(held)
            if own := [(a, min(b, end)) for a, b in found if a + LEAST_PHRASE < end]:
                yield Passage(offset, held[:end], own)
            held, offset = held[end:], offset + end


def utterance_of(samples: Floats, settings: AudioConfig) -> Floats | None:
    """All of a clip's speech as one utterance, or None if the detector finds none."""
    if settings.detector == "energy":  # It leaves the trimming to `prepare`.
        return samples
    parts = [p.utterance(p.phrases, settings.trim_silence) for p in passages([samples])]
    return np.concatenate(parts) if parts else None
