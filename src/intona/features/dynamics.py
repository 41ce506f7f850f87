"""One row per utterance: how its contours move, in three families of columns.

Each contour is taken relative to the utterance's own mean, which removes much of the speaker and
the microphone. Only the histogram of F0 in Hz keeps the level of the voice.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intona.features import pitch
from intona.features.grid import FrameSettings, Grid, deltas
from intona.features.sets import FeatureSet
from intona.features.spectrum import log_mel, power_spectrum
from intona.runtime.arrays import Floats

_MEL_BANDS, _BANDS = 64, 8
# Each contour's usual spread.
_SPREADS: dict[str, float] = {f"band_{i}": 2 for i in range(1, _BANDS + 1)}
_SPREADS |= {f"cepstrum_{i + 1}": spread for i, spread in enumerate([6, 4, 3, 3, 2.5, 2.5])}
_SPREADS |= {"energy": 2, "loudness": 0.5, "pitch": 0.15, "voicing": 0.25, "voiced": 0.5}
_CONTOURS = list(_SPREADS)

_LAGS = (1, 2, 4, 8, 16, 32)  # In frames, like the next three.
_EDGES = (3, 8, 20)
_DILATIONS = (1, 3, 6, 12)
_TAPS = 9
_FILTERS = 256  # Of each dilation.
_PITCH_PARTS = 12
_LEAST_VARIANCE = 0.03  # Added in every direction, since a short clip does not fill them all.

# The first and last centre of each histogram, and how many there are.
_BINS = {
    "pitch": (-0.6, 0.6, 17),
    "log_f0": (4.3, 6.4, 15),
    "energy": (-12, 0, 13),
    "voicing": (0.2, 1, 9),
    "log_voiced_run": (1, 4.5, 8),
    "log_unvoiced_run": (0, 3.5, 8),
    **{f"pitch_step{lag}": (-3.5, 3.5, 15) for lag in _LAGS},
    **{f"loudness_step{lag}": (-3, 3, 13) for lag in _LAGS},
}
_MOVING = [*_CONTOURS, *(f"d_{name}" for name in _CONTOURS)]
COLUMNS = [
    *(f"prosody_{name}_bin{i + 1}" for name, (*_, count) in _BINS.items() for i in range(count)),
    *(f"prosody_pitch_part{i + 1}" for i in range(_PITCH_PARTS)),
    *(f"prosody_pitch_{end}{count}" for end in ("first", "last") for count in _EDGES),
    *["prosody_log_frames", "prosody_log_voiced_frames"],
    *(f"covariance_{a}_{b}" for i, a in enumerate(_MOVING) for b in _MOVING[i:]),
    *(
        f"filter_dilation{dilation}_{part}_{i + 1}"
        for dilation in _DILATIONS
        for part in ("early", "late")
        for i in range(_FILTERS)
    ),
]


def _contours(bands: Floats, f0_hz: Floats, voicing: Floats, floor_hz: float) -> dict[str, Floats]:
    from scipy.fft import dct

    power, loudness = np.exp(bands), np.exp(0.3 * bands).sum(1)
    log_f0, voiced = np.log(pitch.bridged(f0_hz, floor_hz)), f0_hz > 0
    values = [
        *np.log(power.reshape(len(power), _BANDS, -1).mean(2)).T,
        *dct(bands, norm="ortho")[:, 1:7].T,
        np.log(power.sum(1)),
        loudness / loudness.mean(),
        log_f0 - np.median(log_f0[voiced] if voiced.any() else log_f0),
        voicing,
        voiced.astype(np.float32),
    ]
    return dict(zip(_CONTOURS, values, strict=True))


def _histogram(values: Floats, first: float, last: float, count: int) -> Floats:
    """With Gaussian bins. The square root gives rare and common bins a like variance."""
    centres, width = np.linspace(first, last, count, retstep=True)
    near = np.exp(-0.5 * np.square((values[:, None] - centres) / width))
    return np.asarray(np.sqrt(near.sum(0) / max(len(values), 1)))


def _prosody(contours: dict[str, Floats], f0_hz: Floats) -> Floats:
    relative, loudness, voiced = contours["pitch"], contours["loudness"], f0_hz > 0
    runs = np.log(np.diff(np.flatnonzero(np.diff(np.r_[0, voiced, 0]))))
    values = {
        "pitch": relative[voiced],
        "log_f0": np.log(f0_hz[voiced]),
        "energy": contours["energy"] - contours["energy"].max(),
        "voicing": contours["voicing"],
        "log_voiced_run": runs[::2],
        "log_unvoiced_run": runs[1::2],
    }
    for lag in _LAGS:  # Each step is in units of what is usual at that lag.
        steps = (relative[lag:] - relative[:-lag])[voiced[lag:] & voiced[:-lag]]
        values[f"pitch_step{lag}"] = np.arcsinh(steps / (0.01 * lag**0.7))
        steps = loudness[lag:] - loudness[:-lag]
        values[f"loudness_step{lag}"] = np.arcsinh(steps / (0.04 * lag**0.6))
    melody = relative[voiced] if voiced.any() else relative
    return np.concatenate(
        [
            *(_histogram(values[name], *bins) for name, bins in _BINS.items()),
            melody.repeat(_PITCH_PARTS).reshape(_PITCH_PARTS, -1).mean(1),
            np.array([melody[:count].mean() for count in _EDGES]),
            np.array([melody[-count:].mean() for count in _EDGES]),
            np.log([len(voiced), int(voiced.sum()) + 1]),
        ]
    )


def log_covariance(values: Floats) -> Floats:
    """The upper triangle of the covariance's matrix logarithm, in which distances are Euclidean."""
    centred = values - values.mean(0, np.float64)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(values))
    logarithm = directions * np.log(variances + _LEAST_VARIANCE) @ directions.T
    return np.asarray(logarithm[np.triu_indices(len(logarithm))])


@functools.cache
def _filters(dilation: int) -> tuple[Floats, Floats]:
    """Weights [contours x taps, filters] and biases. Each filter reads one or two contours."""
    # NumPy keeps this generator's numbers the same in every version, and saved models rely on them.
    random = np.random.RandomState(dilation)
    weights = random.normal(size=(_FILTERS, len(_CONTOURS), _TAPS))
    weights += 0.7 * np.roll(weights, 1, 2)
    # Most respond to change alone.
    weights -= weights.mean(2, keepdims=True) * (random.rand(_FILTERS, 1, 1) < 0.6)
    odds = np.array([{"pitch": 3, "voicing": 2}.get(name, 1) for name in _CONTOURS])
    for own in weights:
        read = random.choice(len(odds), random.randint(1, 3), False, odds / odds.sum())
        own[~np.isin(np.arange(len(odds)), read)] = 0
        own /= np.linalg.norm(own)
    biases = random.normal(0, 0.3, _FILTERS)
    return weights.reshape(_FILTERS, -1).T.astype(np.float32), biases.astype(np.float32)


@functools.cache
def contours_read() -> dict[str, list[str]]:
    """The one or two contours behind each column of the covariance and of the filters."""
    still = 2 * _CONTOURS
    read = [[a, b] for i, a in enumerate(still) for b in still[i:]]
    for dilation in _DILATIONS:
        used = _filters(dilation)[0].T.reshape(_FILTERS, len(_CONTOURS), _TAPS).any(2)
        read += 2 * [[_CONTOURS[i] for i in np.flatnonzero(own)] for own in np.asarray(used)]
    return dict(zip(COLUMNS[-len(read) :], read, strict=True))


def _responses(values: Floats, dilation: int) -> Floats:
    """Of random filters, rectified, and averaged towards the start and towards the end."""
    (weights, biases), reach = _filters(dilation), _TAPS // 2 * dilation
    padded = np.pad(values, ((reach, reach), (0, 0)), "edge")
    windows = sliding_window_view(padded, 2 * reach + 1, 0)[::2, :, ::dilation]
    responses = np.maximum(windows.reshape(len(windows), -1) @ weights + biases, 0)
    time = np.linspace(0, 1, len(responses), dtype=np.float32)
    return np.asarray(np.sqrt(np.square([1 - time, time]) @ responses / len(time)).ravel())


def extract(samples: Floats, settings: FrameSettings) -> Floats:
    grid = Grid.of(samples, settings)
    f0_hz, voicing = pitch.track(samples, grid, settings)
    bands = log_mel(power_spectrum(samples, grid), _MEL_BANDS)
    contours = _contours(bands, f0_hz, voicing, settings.f0_floor_hz)
    values = np.array([contours[name] / spread for name, spread in _SPREADS.items()], np.float32).T
    values -= values.mean(0)
    parts = [
        _prosody(contours, f0_hz),
        log_covariance(np.hstack([values, 3 * deltas(values)])),
        *(_responses(values, dilation) for dilation in _DILATIONS),
    ]
    return np.concatenate(parts, dtype=np.float32)[None]


DYNAMICS = FeatureSet("dynamics", extract, COLUMNS, settings={"frames": FrameSettings})
