"""Whether audio holds speech, and where, by its energy alone: audio.detector=energy.

Speech rises and falls in some band of frequencies, syllable by syllable. Noise and hum are
steady, a click is too short, and a tone has one frequency. Neither level nor voicing is asked
for, so quiet and whispered speech pass. So does music.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intona.audio.loading import is_silent
from intona.audio.passages import cut_up
from intona.runtime.arrays import RATE_HZ, Floats

WINDOW = 512
HOP = RATE_HZ // 100  # Frames are counted in hundredths of a second below.
BAND_EDGES_HZ = (125, 375, 625, 900, 1250, 1700, 2250, 3000, 4000, 5500)
SMOOTHING = 11  # A median over these frames removes clicks and keeps the edges of syllables.
BAND_RANGE_DB = 35  # A band further below the strongest holds only leakage and rounding.
AUDIBLE_DB = 40
LEAST_FRAMES = 10
RISE_DB = 7
TONE_SHARE = 0.99
LOBE, TONE_FRAMES, TONE_RANGE_DB = (
    2,
    0.8,
    20,
)  # Bins, and the share of the frames within that range.
STEADYING, LEAST_POWER = (1, 2), 1e-12  # Frames before and after.
QUIET_PART = 5  # A rise starts from the top of the quietest fifth.

_CONTEXT = 301  # The background and the peak are judged over these frames.
_ONSET_DB = 9
_PAUSE = 50
_MARGIN = 10
_LONGEST_PART = 600
SETTLED = 2 * _LONGEST_PART * HOP  # Samples after a span's start, by which its end is certain.


def _spectrum(samples: Floats) -> Floats:
    """Power [frames, bins] within the bands. Frame i is centred on sample i * HOP."""
    padded = np.pad(samples - samples.mean(), WINDOW // 2)
    frames = sliding_window_view(padded, WINDOW)[::HOP] * np.hanning(WINDOW).astype(np.float32)
    low, high = (hz * WINDOW // RATE_HZ for hz in (BAND_EDGES_HZ[0], BAND_EDGES_HZ[-1]))
    power: Floats = np.abs(np.fft.rfft(frames)[:, low:high]) ** 2
    return power


def _bands_db(power: Floats) -> Floats:
    starts = np.array(BAND_EDGES_HZ[:-1]) * WINDOW // RATE_HZ
    bands = np.add.reduceat(power, starts - starts[0], axis=1)
    padded = np.pad(bands, ((SMOOTHING // 2, SMOOTHING // 2), (0, 0)))
    medians = np.sort(sliding_window_view(padded, SMOOTHING, axis=0))[..., SMOOTHING // 2]
    # Hum beats against the frame rate, and a median of two alternating values alternates too.
    steadied = sliding_window_view(
        np.pad(medians, (STEADYING, (0, 0))), sum(STEADYING) + 1, axis=0
    ).mean(-1)
    levels: Floats = 10 * np.log10(steadied + LEAST_POWER)
    return levels


def _is_tone(power: Floats) -> bool:
    """Whether most of these frames have all their power in the window's main lobe."""
    near = np.abs(np.arange(power.shape[1]) - power.argmax(1)[:, None]) <= LOBE
    pure = (power * near).sum(1) >= TONE_SHARE * power.sum(1)
    return bool(pure.mean() > TONE_FRAMES)


def has_speech(samples: Floats) -> bool:
    if is_silent(samples):
        return False
    power = _spectrum(samples)
    bands = _bands_db(power)
    level, peak = bands.max(1), bands.max()
    audible = np.maximum(bands[level > peak - AUDIBLE_DB], peak - BAND_RANGE_DB)
    if len(audible) <= LEAST_FRAMES:
        return False
    ordered = np.sort(audible, axis=0)
    rise_db = ordered[-LEAST_FRAMES] - ordered[len(ordered) // QUIET_PART]
    return bool(rise_db.max() > RISE_DB) and not _is_tone(power[level > peak - TONE_RANGE_DB])


def spans(samples: Floats) -> list[tuple[int, int]]:
    """The stretches between pauses, in samples, cut to the length of utterances."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    bands = _bands_db(_spectrum(samples))
    level = bands.max(1)
    background = np.maximum(
        minimum_filter1d(bands, _CONTEXT, axis=0),
        maximum_filter1d(level, _CONTEXT)[:, None] - AUDIBLE_DB - _ONSET_DB,
    )
    active = np.flatnonzero((bands > background + _ONSET_DB).any(1))
    runs = np.split(active, np.flatnonzero(np.diff(active) > _PAUSE) + 1) if len(active) else []

    def quietest(first: int, last: int) -> int:
        return first + int(level[first:last].argmin())

    widened = [(max(0, int(run[0]) - _MARGIN), int(run[-1]) + _MARGIN) for run in runs]
    return [
        (start * HOP, min(end * HOP, len(samples)))
        for span in widened
        for start, end in cut_up(span, _LONGEST_PART, quietest)
    ]
