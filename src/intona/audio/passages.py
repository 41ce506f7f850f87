"""A recording of any length as passages of up to half a minute, each with its speech found."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from intona.audio.detector import Span, phrases
from intona.audio.level import SMOOTHING, sliding_energy
from intona.audio.speech import joined, spoken_spans
from intona.config.schema import AudioConfig
from intona.runtime.arrays import RATE_HZ, Floats

_LONGEST = 30 * RATE_HZ
_MOST_QUIET = 3 * RATE_HZ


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
            [start - _MOST_QUIET, 0, *((b + start) // 2 for _, b in self.phrases if b <= start)]
        )
        after = min([end + _MOST_QUIET, *((a + end) // 2 for a, _ in self.phrases if a >= end)])
        return self.samples[before:after]


def quietest(samples: Floats, first: int, last: int) -> int:
    return first + int(sliding_energy(samples[first:last]).argmin()) + SMOOTHING // 2


def _ending(window: Floats, found: list[Span]) -> int:
    """In the longest pause of the second half. The last second may hold the start of a phrase."""
    first, last = _LONGEST // 2, _LONGEST - RATE_HZ
    pauses = np.clip([first, *itertools.chain(*found), last], first, last).reshape(-1, 2)
    start, end = pauses[np.diff(pauses).argmax()]
    return int(start + end) // 2 if end > start else quietest(window, first, last)


def passages(blocks: Iterable[Floats]) -> Iterator[Passage]:
    """Those that hold speech. They do not depend on where the blocks end."""
    held, offset = np.zeros(0, np.float32), 0
    for block in itertools.chain(blocks, [None]):
        if block is not None:
            held = np.concatenate([held, block])
        while len(held) > (0 if block is None else _LONGEST):
            found = phrases(held[:_LONGEST])
            end = _ending(held, found) if len(held) > _LONGEST else len(held)
            if own := [(a, min(b, end)) for a, b in found if a + RATE_HZ // 10 < end]:
                yield Passage(offset, held[:end], own)
            held, offset = held[end:], offset + end


def utterance_of(samples: Floats, settings: AudioConfig) -> Floats | None:
    """All of a clip's speech as one utterance, or None if the detector finds none."""
    if settings.detector == "energy":  # It leaves the trimming to `prepare`.
        return samples
    parts = [p.utterance(p.phrases, settings.trim_silence) for p in passages([samples])]
    return np.concatenate(parts) if parts else None
