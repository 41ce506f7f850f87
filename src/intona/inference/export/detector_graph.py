"""Where a passage holds speech, with Silero's network inside the graph."""

from fractions import Fraction

import numpy as np
import soxr

from intona.audio import detector, silero
from intona.audio.detector import JOINED, SURE, SYLLABLE
from intona.audio.silero import FRAME, OVERLAP
from intona.inference.export.level_graph import centred, is_silent
from intona.inference.export.spans_graph import Spans, no_spans
from intona.inference.export.tensors import Tensor, arange, branch, chained
from intona.runtime.arrays import RATE_HZ

_REACH = 128  # Samples on either side, beyond which soxr's response to an impulse is only rounding.


def listen(samples: Tensor) -> tuple[Tensor, Tensor]:
    padded = samples.pad(OVERLAP + detector.LEAD * FRAME, 2 * FRAME - samples.length % FRAME)
    before = padded[:-OVERLAP].reshape(-1, FRAME).cut(0, OVERLAP, axis=1)
    frames = before.op("Concat", padded[OVERLAP:].reshape(-1, FRAME), axis=1)
    power = ((frames * frames).mean(1) - frames.mean(1) ** 2).at_least(0)
    power = power.windows(SYLLABLE // 2, SYLLABLE // 2).largest(SYLLABLE // 2 + 1).min(1)
    nearby = power.windows(detector.LEVEL_REACH, detector.LEVEL_REACH).max(1)
    nearby = nearby.at_least(power.max() / detector.MOST_RAISED) + detector.LEAST_POWER
    levelled = (frames * (detector.LEVEL_RMS / nearby.sqrt()).column()).clip(-1, 1)
    program = samples.program
    found = program.placeholder(np.float32, silero.probabilities(program, levelled.name))
    return found[detector.LEAD :], power[detector.LEAD :]


def stretched(samples: Tensor) -> Tensor:
    """soxr's resampling as a convolution: each `down` samples give `up`, by one filter each."""
    down, up = Fraction(detector.SLOWED).as_integer_ratio()
    centre = _REACH // down + 1
    impulses = np.eye((2 * centre + 1) * down, dtype=np.float32)
    responses = soxr.resample(impulses, RATE_HZ * detector.SLOWED, RATE_HZ)
    filters = responses[centre * up : (centre + 1) * up, None]
    padded = samples.pad(centre * down, (centre + 1) * down).reshape(1, 1, -1)
    phases = padded.op("Conv", filters, strides=[down]).op("Transpose")
    return phases.reshape(-1)[: (samples.length * up + down // 2) // down]


def _slowed(samples: Tensor) -> Tensor:
    found, _ = listen(stretched(samples))
    at = arange(samples.length // FRAME).astype(float) / detector.SLOWED
    below = at.astype(np.int64)
    share = (at - below.astype(float)).astype(np.float32)
    return found[below] + share * (found[below + 1] - found[below])


def probabilities(samples: Tensor) -> Tensor:
    found, power = listen(samples)
    size, frames = detector.AFRESH * FRAME, samples.length // FRAME

    def again() -> list[Tensor]:
        parts = (frames + (detector.AFRESH - 1)) // detector.AFRESH
        slow = chained(parts, lambda i: _slowed(samples[i * size : (i + 1) * size]), np.float32)
        return [found.at_least(slow.pad(0, found.length - frames))]

    unexplained = (found < SURE).pick(power, 0).sum()
    return branch(unexplained > power.sum() / detector.UNEXPLAINED, again, found)[0]


def _chosen(found: Tensor, size: Tensor) -> Spans:
    possible = (found > detector.POSSIBLE).nonzero()

    def among_runs() -> Spans:
        firsts, reaches = Spans(possible, possible + JOINED).merged()
        lasts, frames = reaches - JOINED, possible.pad(0, SYLLABLE)
        inside = (firsts.column() <= frames) & (frames <= lasts.column())
        own = inside.pick(found[possible].pad(0, SYLLABLE), 0)
        peaks = own.largest(SYLLABLE).sum(1) / SYLLABLE
        near = (firsts - lasts.column()).at_least(firsts.column() - lasts) < detector.NEAR
        kept = (peaks >= detector.LIKELY) & (near & (peaks >= SURE)).any(1)
        return Spans(firsts * FRAME, ((lasts + 1) * FRAME).at_most(size)).take(kept)

    return Spans(*branch(possible.length > 0, among_runs, *no_spans(found)))


def phrases(samples: Tensor) -> Spans:
    def heard() -> Spans:
        return _chosen(probabilities(centred(samples)), samples.length)

    return Spans(*branch(~is_silent(samples), heard, *no_spans(samples)))
