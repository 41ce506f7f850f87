"""One row per utterance: statistics of the frame features, their rhythm and the pitch contour."""

import functools

import numpy as np

from intona.features import frame35
from intona.features.grid import FrameSettings, Grid, deltas
from intona.features.sets import FeatureSet
from intona.features.spectrum import MEL_BANDS, log_mel, mfcc, power_spectrum, safe_log
from intona.runtime.arrays import RATE_HZ, Floats

_CEPSTRA = 16
_POOLED_BANDS = MEL_BANDS // 2
_KEPT = ["log_energy", "zcr", "voicing", "log_f0_relative"]
_CONTOURS = [
    *(f"mfcc_{i}" for i in range(1, _CEPSTRA + 1)),
    *(f"band_{i}" for i in range(1, _POOLED_BANDS + 1)),
    *_KEPT,
    *["loudness", "centroid", "spread", "entropy", "flux", "harmonic_peak", "ripple"],
]
_QUANTILES = (0.02, 0.2, 0.5, 0.8, 0.98)
_SUMMARIES = ["mean", "std", "skew", *(f"p{round(100 * q)}" for q in _QUANTILES)]
_TRENDS = ["slope", "curve", "voiced_mean", "voiced_std", "unvoiced_mean"]
_MODULATION_HZ = (2, 4, 8, 16, 32)
_PROSODY = ["voiced_share", "voiced_runs_per_s", "log_duration", "f0_step", "f0_jitter", "f0_rise"]
COLUMNS = [
    *(f"{d}{c}_{s}" for s in _SUMMARIES for d in ("", "d_") for c in _CONTOURS),
    *(f"{c}_{trend}" for trend in _TRENDS for c in _CONTOURS),
    *(f"{c}_modulation_{hz}hz" for hz in _MODULATION_HZ for c in _CONTOURS),
    *(f"log_f0_{s}" for s in _SUMMARIES),
    *_PROSODY,
]


def summaries(values: Floats) -> Floats:
    """[_SUMMARIES, columns]"""
    mean = values.mean(0)
    centred = values - mean
    squares = centred * centred
    std = np.sqrt(squares.mean(0))
    skew = (squares * centred).mean(0) / (std**3 + 1e-9)
    ranks = np.round(np.multiply(_QUANTILES, len(values) - 1)).astype(int)
    ordered = np.ascontiguousarray(values.T)
    ordered.sort()
    return np.vstack([mean, std, np.arcsinh(skew), ordered[:, ranks].T])


def _trends(values: Floats, voiced: Floats) -> Floats:
    time = np.linspace(-1, 1, len(values), dtype=np.float32)
    mean = values.mean(0)
    centred = values - mean
    # The small constants leave the overall mean where a clip has no frames of a kind.
    on, off = voiced / (voiced.sum() + 1), (1 - voiced) / ((1 - voiced).sum() + 1)
    voiced_mean = on @ centred
    return np.vstack(
        [
            time @ centred / len(values),
            time**2 @ centred / len(values),
            mean + voiced_mean,
            np.sqrt(on @ (centred - voiced_mean) ** 2),
            mean + off @ centred,
        ]
    )


def _modulation(values: Floats, hop_ms: int) -> Floats:
    """How much each contour moves in each octave of rate, from syllables to roughness."""
    from scipy.fft import rfft

    size = max(64, 1 << (len(values) - 1).bit_length())
    power = np.abs(rfft(values - values.mean(0), size, axis=0)) ** 2 / (size * len(values))
    hz = np.maximum(np.fft.rfftfreq(size, hop_ms / 1000), 1e-3)
    octaves = np.maximum(0, 1 - np.abs(np.log2(hz / np.array(_MODULATION_HZ)[:, None])))
    return np.asarray(np.log(octaves.astype(np.float32) @ power + 1e-7))


@functools.cache
def _ripple_basis(bins: int, f0_floor_hz: float, f0_ceiling_hz: float) -> Floats:
    """Takes the log spectrum under 4 kHz to its cepstrum at the periods of the F0 range."""
    hz = np.linspace(0, RATE_HZ / 2, bins)[: bins // 2]
    periods_s = np.arange(1 / f0_ceiling_hz, 1 / f0_floor_hz, 2 / RATE_HZ)
    basis = np.cos(2 * np.pi * np.outer(hz, periods_s)) * np.hanning(len(hz))[:, None]
    return np.asarray((basis - basis.mean(0)) / len(hz), np.float32)


def _spectral_shape(power: Floats, bands: Floats, settings: FrameSettings) -> list[Floats]:
    loudness = np.exp(0.3 * bands)
    total = loudness.sum(1)
    share = loudness / total[:, None]
    place = np.arange(MEL_BANDS, dtype=np.float32)
    centroid = share @ place
    basis = _ripple_basis(power.shape[1], settings.f0_floor_hz, settings.f0_ceiling_hz)
    cepstrum = safe_log(power[:, : len(basis)]) @ basis
    return [
        total,
        centroid,
        np.sqrt(np.maximum(share @ place**2 - centroid**2, 0)),
        -(share * np.log(share)).sum(1),
        np.abs(np.diff(loudness, axis=0, prepend=loudness[:1])).sum(1),
        cepstrum.max(1),
        cepstrum.std(1),
    ]


def _prosody(f0_hz: Floats, settings: FrameSettings) -> Floats:
    voiced = f0_hz > 0
    log_f0 = np.log(np.maximum(f0_hz, settings.f0_floor_hz))
    duration_s = len(f0_hz) * settings.hop_ms / 1000
    within = voiced[1:] & voiced[:-1]
    steps = np.diff(log_f0)[within] if within.sum() > 1 else np.zeros(2, np.float32)
    measures = [
        voiced.mean(),
        (voiced.sum() - within.sum()) / duration_s,
        np.log(duration_s),
        np.abs(steps).mean(),
        np.abs(np.diff(steps)).mean(),
        (steps > 0).mean(),
    ]
    levels = summaries((log_f0[voiced] if voiced.any() else log_f0)[:, None])
    return np.concatenate([levels.ravel(), measures])


def extract(samples: Floats, settings: FrameSettings) -> Floats:
    grid = Grid.of(samples, settings)
    power = power_spectrum(samples, grid)
    frames = frame35.from_spectrum(samples, grid, power, settings)
    f0_hz = frames[:, frame35.COLUMNS.index("f0_hz")]
    bands = log_mel(power)
    contours = np.column_stack(
        [
            mfcc(bands, _CEPSTRA),
            np.logaddexp(bands[:, 0::2], bands[:, 1::2]),
            frames[:, [frame35.COLUMNS.index(name) for name in _KEPT]],
            *_spectral_shape(power, bands, settings),
        ]
    )
    parts = [
        summaries(np.hstack([contours, deltas(contours)])),
        _trends(contours, (f0_hz > 0).astype(np.float32)),
        _modulation(contours, settings.hop_ms),
        _prosody(f0_hz, settings),
    ]
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)[None]


STATISTICS = FeatureSet("statistics", extract, COLUMNS, settings={"frames": FrameSettings})
