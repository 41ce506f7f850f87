"""One float32 power spectrum per clip, and python_speech_features' mel analysis applied to it."""

import functools

import numpy as np

from intona.features.grid import Grid
from intona.runtime.arrays import RATE_HZ, Floats

PRE_EMPHASIS = 0.97
MEL_BANDS = 26
TOP_HZ = 7600  # Resamplers and codecs disagree about what lies above.
LIFTER = 22
_LEAST_POWER = np.finfo(np.float64).eps  # What python_speech_features puts in place of zero.


def safe_log(power: Floats) -> Floats:
    logs: Floats = np.log(np.maximum(power, np.float32(_LEAST_POWER)))
    return logs


@functools.cache
def hamming(size: int) -> Floats:
    return np.hamming(size).astype(np.float32)


def power_spectrum(samples: Floats, grid: Grid) -> Floats:
    """[frames, bins] of the pre-emphasised, Hamming-windowed frames."""
    from scipy.fft import rfft

    emphasised = np.concatenate([samples[:1], samples[1:] - PRE_EMPHASIS * samples[:-1]])
    padded = np.zeros((grid.count, grid.fft_size), np.float32)
    np.multiply(grid.frames(emphasised), hamming(grid.window), out=padded[:, : grid.window])
    power: Floats = np.abs(rfft(padded))
    power *= power / grid.fft_size
    return power


@functools.cache
def _filterbank(bands: int, bins: int) -> Floats:
    from python_speech_features import get_filterbanks

    filters = get_filterbanks(bands, 2 * (bins - 1), RATE_HZ, 0, TOP_HZ)
    return np.ascontiguousarray(filters.T, np.float32)


def log_mel(power: Floats, bands: int = MEL_BANDS) -> Floats:
    return safe_log(power @ _filterbank(bands, power.shape[1]))


@functools.cache
def _cepstral_basis(bands: int, count: int) -> Floats:
    from python_speech_features import lifter
    from scipy.fft import dct

    basis = lifter(dct(np.eye(bands), norm="ortho")[:, : count + 1], LIFTER)
    return np.ascontiguousarray(basis[:, 1:], np.float32)


def mfcc(log_bands: Floats, count: int) -> Floats:
    """Coefficients 1 to `count`; c0 is left out, since energy has its own column."""
    return np.asarray(log_bands @ _cepstral_basis(log_bands.shape[1], count))
