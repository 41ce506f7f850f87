"""The Vietnamese paper's eight variants of F0 (its equations 4 to 11)."""

import numpy as np
from numpy.typing import NDArray

from intona.features.grid import deltas
from intona.runtime.arrays import Floats

F0_VARIANTS = (
    "dif_f0",
    "f0_norm_aver",
    "f0_norm_min_max",
    "f0_norm_aver_std",
    "dif_log_f0",
    "log_f0_norm_min_max",
    "log_f0_norm_aver",
    "log_f0_norm_aver_std",
)

# Divisors are at least this share of F0, so a flat contour's rounding noise is not magnified.
_LEAST_SPREAD = 0.005


def _normalised(values: Floats, voiced: Floats, least: float) -> tuple[Floats, Floats, Floats]:
    """`values` by the mean, by the range, and by the mean and deviation of `voiced`."""
    middle = (voiced.min() + voiced.max()) / 2
    return (
        values / voiced.mean(),
        0.5 + (values - middle) / np.maximum(np.ptp(voiced), least),
        (values - voiced.mean()) / np.maximum(voiced.std(), least),
    )


def f0_variants(f0_hz: Floats, voiced: NDArray[np.bool_], hop_s: float) -> Floats:
    """[frames, 8] from a contour without gaps. Only voiced frames set the file's statistics."""
    log_f0 = np.log(f0_hz)
    counted = voiced if voiced.any() else ~voiced
    least_hz = _LEAST_SPREAD * float(f0_hz[counted].mean())
    linear = _normalised(f0_hz, f0_hz[counted], least_hz)
    by_mean, by_range, by_deviation = _normalised(log_f0, log_f0[counted], _LEAST_SPREAD)
    return np.column_stack(
        [deltas(f0_hz) / hop_s, *linear, deltas(log_f0) / hop_s, by_range, by_mean, by_deviation]
    )
