"""The Tibetan paper's 35 features per frame. The first 32 are the ensemble paper's."""

import numpy as np

from intona.features import pitch
from intona.features.grid import FrameSettings, Grid, deltas
from intona.features.sets import FeatureSet
from intona.features.spectrum import hamming, log_mel, mfcc, power_spectrum, safe_log
from intona.runtime.arrays import Floats

_STATIC = [*(f"mfcc_{i}" for i in range(1, 13)), "log_energy", "zcr", "f0_hz", "voicing"]
COLUMNS = [*_STATIC, *(f"d_{name}" for name in _STATIC), "energy", "d_energy", "log_f0_relative"]


def from_spectrum(samples: Floats, grid: Grid, power: Floats, settings: FrameSettings) -> Floats:
    window = hamming(grid.window)
    negative = samples < 0
    crossings = np.concatenate([[False], negative[1:] != negative[:-1]]).astype(np.float32)
    zcr = np.einsum("fw,w->f", grid.frames(crossings), window / window.sum())  # eq. 2
    energy = np.einsum("fw,w->f", grid.frames(samples**2), window**2)  # eq. 3
    f0_hz, voicing = pitch.track(samples, grid, settings)
    # Slopes and relative pitch use the bridged contour: a jump to 0 is no movement of the voice.
    bridged_hz = pitch.bridged(f0_hz, settings.f0_floor_hz)
    log_f0 = np.log(bridged_hz)
    relative = log_f0 - (log_f0[f0_hz > 0] if f0_hz.any() else log_f0).mean()
    static = np.column_stack(
        [
            mfcc(log_mel(power), 12),
            safe_log(power.sum(1)),
            zcr,
            bridged_hz,
            voicing,
        ]
    )
    values = np.column_stack([static, deltas(static), energy, deltas(energy), relative])
    values[:, COLUMNS.index("f0_hz")] = f0_hz
    return values


def extract(samples: Floats, settings: FrameSettings) -> Floats:
    grid = Grid.of(samples, settings)
    return from_spectrum(samples, grid, power_spectrum(samples, grid), settings)


FRAME35 = FeatureSet(
    "frame35", extract, COLUMNS, {"frame32": 32}, settings={"frames": FrameSettings}
)
