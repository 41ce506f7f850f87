"""F0, harmonicity, intensity and formants as Praat has them, on the frame grid and without gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.features.correlation_pitch import LEAST_PEAK, pitch_of
from intona.features.grid import Grid
from intona.runtime.arrays import RATE_HZ, Floats, Ints

FORMANTS = 4
FORMANT_CEILING_HZ = 5500

_SHORTEST_SAMPLES = RATE_HZ // 10  # Praat refuses a sound that is shorter than its window.
# A uniform tube's resonances, for a clip in which Praat finds no formant at all.
_NEUTRAL_FORMANTS_HZ = (500, 1500, 2500, 3500)
_NEUTRAL_BANDWIDTH_HZ = 500
_CORRELATION_RANGE = (LEAST_PEAK, 1 - 1e-6)


@dataclass(frozen=True, eq=False)
class Periodicity:
    f0_hz: Floats  # Bridged where the frame is unvoiced.
    voiced: NDArray[np.bool_]
    harmonicity_db: Floats


def _padded(samples: Floats) -> Floats:
    return np.pad(samples, (0, max(0, _SHORTEST_SAMPLES - len(samples))))


def _sound(samples: Floats, rate_hz: int = RATE_HZ) -> Any:
    import parselmouth
    import soxr

    padded = _padded(samples)
    if rate_hz != RATE_HZ:
        padded = soxr.resample(padded, RATE_HZ, rate_hz)
    return parselmouth.Sound(padded.astype(np.float64), rate_hz)


def _nearest(first_s: float, count: int, grid: Grid) -> Ints:
    """Praat's frame nearest in time to each of ours.

    Praat centres its frames in the clip, so interpolating would smooth some clips and not others.
    """
    places = np.floor((grid.centres_s - first_s) / (grid.hop / RATE_HZ) + 0.5 + 1e-6)
    frames: Ints = np.clip(places, 0, count - 1).astype(np.intp)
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
    pitch = pitch_of(_padded(samples).astype(np.float64), grid.hop / RATE_HZ, floor_hz, ceiling_hz)
    frames = _nearest(pitch.first_s, len(pitch.f0_hz), grid)
    f0_hz, peaks = pitch.f0_hz[frames], np.clip(pitch.peaks[frames], *_CORRELATION_RANGE)
    harmonicity_db = 10 * np.log10(peaks / (1 - peaks))
    return Periodicity(bridged(f0_hz, floor_hz), ~np.isnan(f0_hz), harmonicity_db)


def intensity_db(samples: Floats, grid: Grid) -> Floats:
    """Praat's intensity, with 0 dB in place of the -300 dB that it gives to silence."""
    intensity = _sound(samples).to_intensity(time_step=grid.hop / RATE_HZ)
    levels: Floats = np.maximum(intensity.values[0, _nearest(intensity.x1, intensity.nx, grid)], 0)
    return levels


def formants_hz(samples: Floats, grid: Grid) -> Floats:
    """[frames, 8]: the first formant, its bandwidth, the second formant, and so on."""
    # Given a sound at twice the ceiling, Praat skips its own resampler, which is slow.
    formant = _sound(samples, 2 * FORMANT_CEILING_HZ).to_formant_burg(
        grid.hop / RATE_HZ, maximum_formant=FORMANT_CEILING_HZ
    )
    times = formant.xs()[_nearest(formant.x1, formant.nx, grid)].tolist()
    tracks = []
    for number, neutral_hz in enumerate(_NEUTRAL_FORMANTS_HZ, 1):
        for read, fallback in (
            (formant.get_value_at_time, neutral_hz),
            (formant.get_bandwidth_at_time, _NEUTRAL_BANDWIDTH_HZ),
        ):
            tracks.append(bridged(np.array([read(number, time) for time in times]), fallback))
    return np.column_stack(tracks)
