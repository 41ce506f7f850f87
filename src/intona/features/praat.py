"""F0, harmonicity, intensity and formants from Praat, on the frame grid and without gaps."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.features.grid import Grid
from intona.runtime.arrays import RATE_HZ, Floats, Ints

FORMANTS = 4
FORMANT_CEILING_HZ = 5500

_SHORTEST_SAMPLES = RATE_HZ // 10  # Praat refuses a sound that is shorter than its window.
# A uniform tube's resonances, for a clip in which Praat finds no formant at all.
_NEUTRAL_FORMANTS_HZ = (500, 1500, 2500, 3500)
_NEUTRAL_BANDWIDTH_HZ = 500
# Praat lists no correlation peak under half of its voicing threshold, 0.45.
_CORRELATION_RANGE = (0.225, 1 - 1e-6)


@dataclass(frozen=True, eq=False)
class Periodicity:
    f0_hz: Floats  # Bridged where the frame is unvoiced.
    voiced: NDArray[np.bool_]
    harmonicity_db: Floats


@contextmanager
def one_core() -> Iterator[None]:
    """On Linux, hold this thread and those that it starts to the core that it is on.

    Praat's pitch analysis starts a thread for each core, and has no setting for that. Its result
    is the same either way, but a job would take cores that `run.workers` did not give it.
    """
    if sys.platform != "linux":
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()} & allowed or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _sound(samples: Floats, rate_hz: int = RATE_HZ) -> Any:
    import parselmouth
    import soxr

    padded = np.pad(samples, (0, max(0, _SHORTEST_SAMPLES - len(samples))))
    if rate_hz != RATE_HZ:
        padded = soxr.resample(padded, RATE_HZ, rate_hz)
    return parselmouth.Sound(padded.astype(np.float64), rate_hz)


def _nearest(analysis: Any, grid: Grid) -> Ints:
    """Praat's frame nearest in time to each of ours.

    Praat centres its frames in the clip, so interpolating would smooth some clips and not others.
    """
    places = np.floor((grid.centres_s - analysis.x1) / analysis.dx + 0.5 + 1e-6)
    frames: Ints = np.clip(places, 0, analysis.nx - 1).astype(np.intp)
    return frames


def bridged(values: Floats, fallback: float) -> Floats:
    """Straight lines across NaNs, level at both ends; `fallback` when nothing is known."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.full(len(values), float(fallback))
    return np.asarray(np.interp(np.arange(len(values)), known, values[known]))


def periodicity(samples: Floats, grid: Grid, floor_hz: float, ceiling_hz: float) -> Periodicity:
    """One cross-correlation analysis gives both F0 and harmonicity.

    Praat's own harmonicity repeats that analysis, and turns the highest peak r into r / (1 - r).
    """
    sound = _sound(samples)
    with one_core():
        pitch = sound.to_pitch_cc(grid.hop / RATE_HZ, floor_hz, pitch_ceiling=ceiling_hz)
    frames = _nearest(pitch, grid)
    candidates = pitch.to_array()[:, frames]  # The first row is the chosen path.
    f0_hz = candidates["frequency"][0]
    voiced = (f0_hz > 0) & (f0_hz < ceiling_hz)
    peaks = np.where(candidates["frequency"] > 0, candidates["strength"], 0).max(0)
    peaks = np.clip(peaks, *_CORRELATION_RANGE)
    return Periodicity(
        bridged(np.where(voiced, f0_hz, np.nan), floor_hz),
        voiced,
        10 * np.log10(peaks / (1 - peaks)),
    )


def intensity_db(samples: Floats, grid: Grid) -> Floats:
    """Praat's intensity, with 0 dB in place of the -300 dB that it gives to silence."""
    intensity = _sound(samples).to_intensity(time_step=grid.hop / RATE_HZ)
    levels: Floats = np.maximum(intensity.values[0, _nearest(intensity, grid)], 0)
    return levels


def formants_hz(samples: Floats, grid: Grid) -> Floats:
    """[frames, 8]: the first formant, its bandwidth, the second formant, and so on."""
    # Given a sound at twice the ceiling, Praat skips its own resampler, which is slow.
    formant = _sound(samples, 2 * FORMANT_CEILING_HZ).to_formant_burg(
        grid.hop / RATE_HZ, maximum_formant=FORMANT_CEILING_HZ
    )
    times = formant.xs()[_nearest(formant, grid)].tolist()
    tracks = []
    for number, neutral_hz in enumerate(_NEUTRAL_FORMANTS_HZ, 1):
        for read, fallback in (
            (formant.get_value_at_time, neutral_hz),
            (formant.get_bandwidth_at_time, _NEUTRAL_BANDWIDTH_HZ),
        ):
            tracks.append(bridged(np.array([read(number, time) for time in times]), fallback))
    return np.column_stack(tracks)
