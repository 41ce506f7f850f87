"""The Vietnamese paper's 87 parameters, in the order of its Table 2."""

from dataclasses import dataclass, field

import numpy as np

from intona.features.f0_variants import F0_VARIANTS, f0_variants
from intona.features.grid import FrameSettings, Grid, deltas
from intona.features.moments import (
    LTAS_COLUMNS,
    MOMENT_COLUMNS,
    running_ltas,
    spectral_density,
    spectral_moments,
)
from intona.features.praat import FORMANTS, formants_hz, intensity_db, periodicity
from intona.features.sets import FeatureSet
from intona.features.spectrum import log_mel, mfcc, power_spectrum, safe_log
from intona.runtime.arrays import RATE_HZ, Floats
from intona.runtime.errors import IntonaError

MFCC_COUNT = 19
GENDER_CEILINGS_HZ = {"male": 200.0, "female": 350.0}
_ORDERS = ("", "_delta", "_delta2")
COLUMNS = [
    *(f"mfcc{n}{order}" for order in _ORDERS for n in range(1, MFCC_COUNT + 1)),
    *(f"log_energy{order}" for order in _ORDERS),
    "f0_hz",
    "intensity_db",
    *(f"{kind}{n}_hz" for n in range(1, FORMANTS + 1) for kind in ("formant", "bandwidth")),
    "harmonicity_db",
    *MOMENT_COLUMNS,
    *LTAS_COLUMNS,
    *F0_VARIANTS,
]


@dataclass(frozen=True)
class PraatSettings:
    moment_power: float = field(metadata={"gt": 0, "le": 4})
    gender_ceilings: bool


def _f0_ceiling_hz(frames: FrameSettings, praat: PraatSettings, gender: str) -> float:
    if not praat.gender_ceilings:
        return frames.f0_ceiling_hz
    if gender not in GENDER_CEILINGS_HZ:
        found = f"the gender '{gender}'" if gender else "no gender"
        raise IntonaError(
            f"praat.gender_ceilings is on, but a recording has {found}. Give every recording "
            "the gender male or female, or set praat.gender_ceilings to false."
        )
    return GENDER_CEILINGS_HZ[gender]


def _with_deltas(values: Floats) -> list[Floats]:
    slopes = deltas(values)
    return [values, slopes, deltas(slopes)]


def extract(
    samples: Floats, frames: FrameSettings, praat: PraatSettings, gender: str = ""
) -> Floats:
    """Float32 [frames, 87] from mono samples at 16 kHz. Every value is finite."""
    grid = Grid.of(samples, frames)
    voice = periodicity(samples, grid, frames.f0_floor_hz, _f0_ceiling_hz(frames, praat, gender))
    power = power_spectrum(samples, grid)
    density = spectral_density(samples, grid)
    parts = [
        *_with_deltas(mfcc(log_mel(power), MFCC_COUNT)),
        *_with_deltas(safe_log(power.sum(1))),
        voice.f0_hz,
        intensity_db(samples, grid),
        formants_hz(samples, grid),
        voice.harmonicity_db,
        spectral_moments(density, praat.moment_power),
        running_ltas(density, grid),
        f0_variants(voice.f0_hz, voice.voiced, grid.hop / RATE_HZ),
    ]
    return np.column_stack(parts).astype(np.float32)


PRM87 = FeatureSet(
    "prm87",
    extract,
    COLUMNS,
    views={"mfcc": 19, "mfcc_delta1": 38, "mfcc_delta12": 57, "prm60": 60, "prm79": 79},  # Table 3
    settings={"frames": FrameSettings, "praat": PraatSettings},
    needs_gender=lambda frames, praat: praat.gender_ceilings,
)
