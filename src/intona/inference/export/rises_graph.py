"""Whether audio holds speech, by its energy alone: audio.detector=energy."""

import itertools
import math

import numpy as np

from intona.audio import rises
from intona.audio.rises import LEAST_FRAMES, SMOOTHING, WINDOW
from intona.inference.export.level_graph import is_silent
from intona.inference.export.tensors import Tensor, branch
from intona.runtime.arrays import RATE_HZ

_EDGES = np.array(rises.BAND_EDGES_HZ) * WINDOW // RATE_HZ
_BINS = np.arange(_EDGES[0], _EDGES[-1])


def _spectrum(samples: Tensor) -> Tensor:
    waves = np.fft.rfft(np.diag(np.hanning(WINDOW))).T[_BINS]
    padded = (samples - samples.mean()).pad(WINDOW // 2, WINDOW // 2).reshape(1, 1, -1)
    filters = np.concatenate([waves.real, waves.imag])[:, None]
    parts = padded.op("Conv", filters, strides=[rises.HOP]).reshape(2, len(_BINS), -1)
    return (parts * parts).sum(0).op("Transpose")


def _bands_db(power: Tensor) -> Tensor:
    members = [np.isin(_BINS, range(low, high)) for low, high in itertools.pairwise(_EDGES)]
    around = (power @ np.transpose(members)).windows(SMOOTHING // 2, SMOOTHING // 2)
    medians = around.largest(SMOOTHING // 2 + 1, axis=1).min(1)
    steadied = medians.windows(*rises.STEADYING).mean(1)
    return (steadied + rises.LEAST_POWER).log() * (10 / math.log(10))


def _is_tone(power: Tensor) -> Tensor:
    near = abs(power.argmax(1).column() - np.arange(len(_BINS))) <= rises.LOBE
    pure = near.pick(power, 0).sum(1) >= rises.TONE_SHARE * power.sum(1)
    return pure.astype(float).mean() > rises.TONE_FRAMES


def has_speech(samples: Tensor) -> Tensor:
    power = _spectrum(samples)
    bands = _bands_db(power)
    level, peak = bands.max(1), bands.max()
    audible = bands[level > peak - rises.AUDIBLE_DB].at_least(peak - rises.BAND_RANGE_DB)
    count = audible.length

    def rising() -> list[Tensor]:
        falling = audible.largest(count, axis=0)
        rise_db = falling[LEAST_FRAMES - 1] - falling[count - 1 - count // rises.QUIET_PART]
        loud = power[level > peak - rises.TONE_RANGE_DB]
        return [(rise_db.max() > rises.RISE_DB) & ~_is_tone(loud)]

    return branch(~is_silent(samples) & (count > LEAST_FRAMES), rising, count.like(False, bool))[0]
