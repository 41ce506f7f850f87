"""Whether audio holds speech, and where, by its energy alone: audio.detector=energy.

Speech rises and falls in some band of frequencies, syllable by syllable. Noise and hum are
steady, a click is too short, and a tone has one frequency. Neither level nor voicing is asked
for, so quiet and whispered speech pass. So does music.
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intona.audio.loading import is_silent
from intona.runtime.arrays import RATE_HZ, Floats

_WINDOW = 512
_HOP = RATE_HZ // 100  # Frames are counted in hundredths of a second below.
_BAND_EDGES_HZ = (125, 375, 625, 900, 1250, 1700, 2250, 3000, 4000, 5500)
_SMOOTHING = 11  # A median over these frames removes clicks and keeps the edges of syllables.
_BAND_RANGE_DB = 35  # A band further below the strongest holds only leakage and rounding.
_AUDIBLE_DB = 40
_LEAST_FRAMES = 10
_RISE_DB = 7
_TONE_SHARE = 0.99

_CONTEXT = 301  # The background and the peak are judged over these frames.
_ONSET_DB = 9
_PAUSE = 50
_MARGIN = 10
_SHORTEST_PART, _LONGEST_PART = 150, 600


def _spectrum(samples: Floats) -> Floats:
    """Power [frames, bins] within the bands. Frame i is centred on sample i * _HOP."""
    padded = np.pad(samples - samples.mean(), _WINDOW // 2)
    frames = sliding_window_view(padded, _WINDOW)[::_HOP] * np.hanning(_WINDOW).astype(np.float32)
    low, high = (hz * _WINDOW // RATE_HZ for hz in (_BAND_EDGES_HZ[0], _BAND_EDGES_HZ[-1]))
    power: Floats = np.abs(np.fft.rfft(frames)[:, low:high]) ** 2
    return power


def _bands_db(power: Floats) -> Floats:
    starts = np.array(_BAND_EDGES_HZ[:-1]) * _WINDOW // RATE_HZ
    bands = np.add.reduceat(power, starts - starts[0], axis=1)
    padded = np.pad(bands, ((_SMOOTHING // 2, _SMOOTHING // 2), (0, 0)))
    medians = np.sort(sliding_window_view(padded, _SMOOTHING, axis=0))[..., _SMOOTHING // 2]
    # Hum beats against the frame rate, and a median of two alternating values alternates too.
    steadied = sliding_window_view(np.pad(medians, ((1, 2), (0, 0))), 4, axis=0).mean(-1)
    levels: Floats = 10 * np.log10(steadied + 1e-12)
    return levels


def _is_tone(power: Floats) -> bool:
    """Whether most of these frames have all their power in the window's main lobe."""
    near = np.abs(np.arange(power.shape[1]) - power.argmax(1)[:, None]) <= 2
    return bool(np.mean((power * near).sum(1) >= _TONE_SHARE * power.sum(1)) > 0.8)


def has_speech(samples: Floats) -> bool:
    if is_silent(samples):
        return False
    power = _spectrum(samples)
    bands = _bands_db(power)
    level, peak = bands.max(1), bands.max()
    audible = np.maximum(bands[level > peak - _AUDIBLE_DB], peak - _BAND_RANGE_DB)
    if len(audible) <= _LEAST_FRAMES:
        return False
    ordered = np.sort(audible, axis=0)
    rise_db = ordered[-_LEAST_FRAMES] - ordered[len(ordered) // 5]
    return bool(rise_db.max() > _RISE_DB) and not _is_tone(power[level > peak - 20])


def _parts(start: int, end: int, level: Floats) -> Iterator[tuple[int, int]]:
    """A stretch of frames, cut at its quietest points to the length of utterances."""
    while end - start > _LONGEST_PART:
        first, last = start + _SHORTEST_PART, min(start + _LONGEST_PART, end - _SHORTEST_PART)
        cut = first + int(level[first:last].argmin())
        yield start, cut
        start = cut
    yield start, end


def _spans(samples: Floats) -> list[tuple[int, int]]:
    """The stretches between pauses, in samples."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    bands = _bands_db(_spectrum(samples))
    level = bands.max(1)
    background = np.maximum(
        minimum_filter1d(bands, _CONTEXT, axis=0),
        maximum_filter1d(level, _CONTEXT)[:, None] - _AUDIBLE_DB - _ONSET_DB,
    )
    active = np.flatnonzero((bands > background + _ONSET_DB).any(1))
    runs = np.split(active, np.flatnonzero(np.diff(active) > _PAUSE) + 1) if len(active) else []
    return [
        (start * _HOP, min(end * _HOP, len(samples)))
        for run in runs
        for start, end in _parts(max(0, run[0] - _MARGIN), run[-1] + _MARGIN, level)
    ]


def utterances(blocks: Iterable[Floats]) -> Iterator[tuple[float, float, Floats]]:
    """The start and end in seconds, and the samples, of each stretch of speech in a stream."""
    held, offset = np.zeros(0, np.float32), 0
    for block in itertools.chain(blocks, [None]):
        if block is not None:
            held = np.concatenate([held, block])
        # Speech near the end may go on in the next block, so it waits for that.
        settled = len(held) if block is None else len(held) - _CONTEXT * _HOP
        if settled <= 0:
            continue
        done = 0
        for start, end in _spans(held):
            if end > settled:
                settled = min(settled, start)
                break
            if has_speech(held[start:end]):
                yield (
                    float(offset + start) / RATE_HZ,
                    float(offset + end) / RATE_HZ,
                    held[start:end],
                )
            done = end
        done = max(done, settled - _PAUSE * _HOP)
        held, offset = held[done:], offset + done
