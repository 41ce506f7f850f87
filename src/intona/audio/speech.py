"""An utterance's speech alone: without the sounds around it, and with its pauses shortened."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from intona.audio.detector import Span
from intona.audio.level import SMOOTHING, SPEECH_RANGE_DB, loud_span, sliding_energy
from intona.runtime.arrays import RATE_HZ, Floats

MARGIN = RATE_HZ * 3 // 10  # Around a phrase. The detector is late, and misses weak consonants.
PAUSE = RATE_HZ // 5  # Any longer one is cut out.
KNOCK = RATE_HZ * 85 // 1000  # A syllable stays within 10 dB of its own peak for longer.
LONGEST_KNOCK = RATE_HZ // 4
# Ratios of energy: a knock's peak to its edge, a syllable to a faint one, a loud one to a syllable.
KNOCK_EDGE, FAINT, LOUD = 10, 30, 4
STEP, REACH = RATE_HZ // 100, 6  # A syllable's energy is the median of these steps on either side.


def _merged(spans: Sequence[Span], margin: int, size: int) -> list[Span]:
    """Each widened by the margin, and joined with those that it then meets."""
    joined: list[Span] = []
    for start, end in spans:
        start, end = max(0, start - margin), min(size, end + margin)
        if joined and start <= joined[-1][1]:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _energy(samples: Floats) -> Floats:
    """Around each window's own mean, since an offset may begin or end within a recording."""
    total = np.concatenate([[0], np.cumsum(samples, dtype=np.float64)])
    width = min(SMOOTHING, len(samples))
    sums = total[width:] - total[:-width]
    return np.asarray(np.maximum(sliding_energy(samples) - sums**2 / width, 0))


def _runs(above: NDArray[np.bool_]) -> list[Span]:
    padded = np.pad(above, 1)
    return [(a, b) for a, b in np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()]


def _remove_knocks(energy: Floats, phrases: Sequence[Span]) -> None:
    """A knock is brief, stands alone, and is either louder than any syllable or beside a phrase."""
    coarse = np.pad(energy[::STEP], REACH)
    syllable = np.sort(sliding_window_view(coarse, 2 * REACH + 1))[:, REACH].max()
    sounds = _runs(energy >= syllable * 10 ** (-SPEECH_RANGE_DB / 10))
    for start, end in sounds if len(sounds) > 1 else ():
        sound = energy[start:end]
        if len(sound) > LONGEST_KNOCK or (most := sound.max()) < syllable / FAINT:
            continue
        beside = not any(a < end + SMOOTHING and start < b for a, b in phrases)
        brief = np.sum(sound > most / KNOCK_EDGE) < KNOCK
        if brief and (beside or most > LOUD * syllable) and np.count_nonzero(energy) > len(sound):
            sound[:] = 0


def spoken_spans(samples: Floats, phrases: Sequence[Span]) -> list[Span]:
    """The detector says which sounds are speech, and their level says where exactly they end."""
    pieces = _merged(phrases, MARGIN, len(samples))
    energies = [_energy(samples[start:end]) for start, end in pieces]
    for (start, _), energy in zip(pieces, energies, strict=True):
        _remove_knocks(energy, [(a - start, b - start) for a, b in phrases])
    peak, loud = max(energy.max() for energy in energies), []
    least = peak * 10 ** (-SPEECH_RANGE_DB / 10)
    for (start, _), energy in zip(pieces, energies, strict=True):
        span = loud_span(energy, peak)
        first = start + span.start
        loud += [(first + a, first + b + SMOOTHING) for a, b in _runs(energy[span] >= least)]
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
