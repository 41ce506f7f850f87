"""An utterance's speech alone: without the sounds around it, and with its pauses shortened."""

from collections.abc import Sequence

import numpy as np

from intona.audio.detector import Span
from intona.audio.level import SMOOTHING, SPEECH_RANGE_DB, loud_span, sliding_energy
from intona.runtime.arrays import RATE_HZ, Floats

MARGIN = RATE_HZ * 3 // 10  # Around a phrase. The detector is late, and misses weak consonants.
PAUSE = RATE_HZ // 5  # What is left of any longer pause.


def _merged(spans: Sequence[Span], margin: int, size: int) -> list[Span]:
    """Each widened by the margin, and joined with those that it then meets."""
    joined: list[Span] = []
    for start, end in spans:
        start, end = max(0, start - margin), min(size, end + margin)
        if joined and start <= joined[-1][1]:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def spoken_spans(samples: Floats, phrases: Sequence[Span]) -> list[Span]:
    """The detector says which sounds are speech, and their level says where exactly they end."""
    pieces = _merged(phrases, MARGIN, len(samples))
    energies = [sliding_energy(samples[a:b] - samples[a:b].mean()) for a, b in pieces]
    peak, loud = max(energy.max() for energy in energies), []
    for (start, _), energy in zip(pieces, energies, strict=True):
        span = loud_span(energy, peak)
        above = np.pad(energy[span] >= peak * 10 ** (-SPEECH_RANGE_DB / 10), 1)
        edges = start + span.start + np.flatnonzero(above[1:] != above[:-1]).reshape(-1, 2)
        loud += [(a, b + SMOOTHING) for a, b in edges.tolist()]
    spans = _merged(loud, PAUSE // 2, len(samples) + PAUSE)
    # A pause is cut out to the sample, so that even a word which it broke is whole again.
    cuts = [(a + PAUSE // 2 + SMOOTHING, b - PAUSE // 2 - SMOOTHING) for a, b in spans]
    starts, ends = (
        [loud[0][0], *(a for a, _ in cuts[1:])],
        [*(b for _, b in cuts[:-1]), loud[-1][1]],
    )
    return [(a, b) for a, b in zip(starts, ends, strict=True) if a < b]


def joined(samples: Floats, spans: Sequence[Span]) -> Floats:
    return np.concatenate([samples[start:end] for start, end in spans])
