"""The shape of each frame's spectrum: Praat's moments, and a running long-term average spectrum."""

import numpy as np

from intona.features.grid import Grid
from intona.features.spectrum import TOP_HZ, hamming
from intona.runtime.arrays import RATE_HZ, Floats

MOMENT_COLUMNS = (
    "centre_of_gravity_hz",
    "central_moment",
    "skewness",
    "kurtosis",
    "frequency_std_hz",
)
LTAS_COLUMNS = ("ltas_mean_db", "ltas_slope_db", "ltas_std_db")

LTAS_SPAN_S = 0.5  # An average over the whole file would let a mixture memorise files.
LTAS_BAND_HZ = 250
_SLOPE_SPLIT_HZ, _SLOPE_TOP_HZ = 1000, 4000

_REFERENCE_PA = 2e-5  # Praat reads samples as pascals, and counts decibels from this.
_LEAST_DENSITY = 1e-6  # -60 dB/Hz, under 16-bit rounding noise. Silence gets a flat spectrum.


def spectral_density(samples: Floats, grid: Grid) -> Floats:
    """[frames, bins] of power per hertz, over Praat's reference. There is no pre-emphasis."""
    from scipy.fft import rfft

    window = hamming(grid.window)
    magnitudes = np.abs(rfft(grid.frames(samples) * window, grid.fft_size)).astype(np.float64)
    scale = 2 / (RATE_HZ * float(window @ window) * _REFERENCE_PA**2)
    density: Floats = np.maximum(magnitudes**2 * scale, _LEAST_DENSITY)
    return density


def spectral_moments(density: Floats, exponent: float) -> Floats:
    """[frames, 5] of the spectrum weighted by |S|^exponent (the paper's equations 1 and 2)."""
    hz = np.linspace(0, RATE_HZ / 2, density.shape[1])
    weights = density ** (exponent / 2)
    weights /= weights.sum(1, keepdims=True)
    centre = weights @ hz
    offsets = hz - centre[:, None]
    weights *= offsets
    second, third, fourth = (np.multiply(weights, offsets, out=weights).sum(1) for _ in range(3))
    return np.column_stack(
        [centre, third, third / second**1.5, fourth / second**2 - 3, np.sqrt(second)]
    )


def running_ltas(density: Floats, grid: Grid) -> Floats:
    """[frames, 3]: mean, slope and deviation of the average spectrum around each frame."""
    from scipy.ndimage import convolve1d

    band_bins, band_count = LTAS_BAND_HZ * grid.fft_size // RATE_HZ, TOP_HZ // LTAS_BAND_HZ
    # A bin on the edge between two bands counts half in each.
    between = (density[:, :-1] + density[:, 1:])[:, : band_bins * band_count] / 2
    bands = between.reshape(len(density), band_count, band_bins).mean(2)
    span = np.ones(2 * round(LTAS_SPAN_S / 2 * RATE_HZ / grid.hop) + 1)
    frames_in_span = convolve1d(np.ones(len(bands)), span, mode="constant")
    average = convolve1d(bands, span, axis=0, mode="constant") / frames_in_span[:, None]
    levels_db = 10 * np.log10(average)
    split, top = _SLOPE_SPLIT_HZ // LTAS_BAND_HZ, _SLOPE_TOP_HZ // LTAS_BAND_HZ
    slope_db = 10 * np.log10(average[:, split:top].mean(1) / average[:, :split].mean(1))
    return np.column_stack([levels_db.mean(1), slope_db, levels_db.std(1, ddof=1)])
