"""Where a recording holds speech, by Silero's voice activity detector (MIT) on ONNX Runtime."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intona.audio.loading import is_silent
from intona.audio.silero import FRAME, OVERLAP, network
from intona.runtime.arrays import RATE_HZ, Floats

Span = tuple[int, int]  # The first sample, and the one after the last.

LEAD = 16  # Frames of silence that go first. Without them it takes many a sudden sound for speech.
# The loudest syllable within 2 s is brought to this level, so that the recording's gain does not
# matter and a quiet speaker is heard. No part is raised over 20 dB more than the loudest.
LEVEL_RMS, LEVEL_REACH = 0.03, 62
SYLLABLE = 5  # Frames. A click or a knock is shorter.
POSSIBLE, LIKELY, SURE = 0.3, 0.6, 0.78
NEAR, AFRESH = 90, 180  # Frames: about 3 s and 6 s.
JOINED = 8  # Frames. A shorter gap does not end a phrase.
SLOWED = 0.75
MOST_RAISED, LEAST_POWER = 100, 1e-20
UNEXPLAINED = 5  # Over one part in this many of the power asks for a second pass.


def _around(values: Floats, reach: int) -> Floats:
    return sliding_window_view(np.pad(values, reach), 2 * reach + 1)


def _listen(samples: Floats) -> tuple[Floats, Floats]:
    """For each frame, the probability of speech, and its power without the clicks."""
    padded = np.pad(samples, (OVERLAP + LEAD * FRAME, 2 * FRAME - len(samples) % FRAME))
    frames = sliding_window_view(padded, OVERLAP + FRAME)[::FRAME]
    power = np.einsum("fs,fs->f", frames, frames) / frames.shape[1] - frames.mean(1) ** 2
    power = np.sort(_around(power.clip(0), SYLLABLE // 2))[:, SYLLABLE // 2]
    nearby = np.maximum(_around(power, LEVEL_REACH).max(1), power.max() / MOST_RAISED) + LEAST_POWER
    levelled = np.clip(frames * (LEVEL_RMS / np.sqrt(nearby))[:, None], -1, 1)
    return network()(levelled)[LEAD:], power[LEAD:]


def _slowed(samples: Floats) -> Floats:
    import soxr

    found = _listen(soxr.resample(samples, RATE_HZ * SLOWED, RATE_HZ))[0]
    return np.interp(np.arange(len(samples) // FRAME) / SLOWED, np.arange(len(found)), found)


def _probabilities(samples: Floats) -> Floats:
    probabilities, power = _listen(samples)
    if power @ (probabilities < SURE) > power.sum() / UNEXPLAINED:
        # Much of the sound is unexplained. A scream is too high for the network until it is slowed,
        # and an odd voice fades into its idea of the background unless it starts afresh.
        for first in range(0, len(samples) // FRAME, AFRESH):
            again = _slowed(samples[first * FRAME : (first + AFRESH) * FRAME])
            own = probabilities[first : first + len(again)]
            np.maximum(own, again, out=own, casting="same_kind")
    return probabilities


def phrases(samples: Floats) -> list[Span]:
    """The speech between pauses: what the network is sure of, and what is likely and near that."""
    if is_silent(samples):
        return []
    probabilities = _probabilities(samples - np.float32(samples.mean(dtype=np.float64)))
    possible = np.flatnonzero(probabilities > POSSIBLE)
    runs = np.split(possible, np.flatnonzero(np.diff(possible) > JOINED) + 1)
    peaks = [np.sort(probabilities[run])[-SYLLABLE:].sum() / SYLLABLE for run in runs]
    sure = [run for run, peak in zip(runs, peaks, strict=True) if peak >= SURE]
    return [
        (int(run[0]) * FRAME, min(len(samples), int(run[-1] + 1) * FRAME))
        for run, peak in zip(runs, peaks, strict=True)
        if peak >= LIKELY and any(max(s[0] - run[-1], run[0] - s[-1]) < NEAR for s in sure)
    ]
