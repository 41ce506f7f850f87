"""A few phonetic measures of each clip, and how they differ within speakers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from intona.config.schema import Config
from intona.corpus.manifest import Manifest
from intona.features.cache import build_stores
from intona.features.store import Clips
from intona.registry import Resolver
from intona.runtime.arrays import Floats, Ints
from intona.runtime.storage import scratch_folder
from intona.settings import with_overrides

_SEMITONES, _DB = 12 / math.log(2), 10 / math.log(10)  # In a natural logarithm's unit.
_UNDER_1_KHZ, _TO_5_KHZ = range(1, 5), range(6, 12)  # Of the bands of `statistics`.


@dataclass(frozen=True)
class Cue:
    group: str
    name: str
    unit: str
    more: str
    less: str
    weights: Mapping[str, float]  # Of columns of `statistics`.


_BALANCE = {f"band_{i}_voiced_mean": _DB / len(_TO_5_KHZ) for i in _TO_5_KHZ}
_BALANCE |= {f"band_{i}_voiced_mean": -_DB / len(_UNDER_1_KHZ) for i in _UNDER_1_KHZ}
# fmt: off
CUES = (
    Cue("pitch", "Median F0", "semitones", "higher pitch", "lower pitch",
        {"log_f0_p50": _SEMITONES}),
    Cue("pitch", "F0 range", "semitones", "more varied pitch", "flatter pitch",
        {"log_f0_p80": _SEMITONES, "log_f0_p20": -_SEMITONES}),
    Cue("energy", "Level", "dB", "a louder voice", "a softer voice",
        {"log_energy_voiced_mean": _DB}),
    Cue("energy", "Level variation", "dB", "more varied loudness", "more even loudness",
        {"log_energy_std": _DB}),
    Cue("spectrum", "Spectral balance", "dB", "a brighter voice", "a darker voice", _BALANCE),
    Cue("voice_quality", "Periodicity", "points", "clearer voicing", "noisier voicing",
        {"voicing_voiced_mean": 100}),
    Cue("voice_quality", "F0 perturbation", "points", "a shakier F0", "a steadier F0",
        {"f0_jitter": 100}),
    Cue("timing", "Duration", "log %", "longer utterances", "shorter utterances",
        {"log_duration": 100}),
    Cue("timing", "Voicing rate", "runs/s", "a quicker rhythm", "a slower rhythm",
        {"voiced_runs_per_s": 1}),
    Cue("timing", "Voiced share", "points", "more voiced time", "less voiced time",
        {"voiced_share": 100}),
)
# fmt: on


def measure_cues(manifest: Manifest, config: Config) -> list[tuple[Cue, Floats]]:
    """Each cue's value for every row. The level is no cue once it has been normalised."""
    config = with_overrides(config, {"adapt.speaker": False})
    request = Resolver(config).features("statistics")
    cues = [cue for cue in CUES if cue.name != "Level" or not config.audio.normalize_level]
    with scratch_folder() as folder:
        build_stores(manifest, [request], config, folder)
        clips = Clips.open(folder / request.folder)
        column = dict(zip(clips.columns, clips.values.T, strict=True))
        return [
            (cue, np.sum([w * column[name].astype(float) for name, w in cue.weights.items()], 0))
            for cue in cues
        ]


def _ratios(top: Floats, bottom: Floats, voices: Ints) -> Floats:
    """Of each speaker's sums. NaN where there is nothing to divide by."""
    above, below = np.bincount(voices, top), np.bincount(voices, bottom)
    return np.asarray(above / np.where(below > 1e-12, below, np.nan))


def centred(values: Floats, voices: Ints) -> Floats:
    return values - _ratios(values, np.ones(len(values)), voices)[voices]


def contrasts(values: Floats, labels: Ints, voices: Ints, base: int | None) -> Floats:
    """[emotions, speakers]: an emotion's mean less that of `base`, or of the speaker's others."""
    chosen = labels == np.arange(labels.max() + 1)[:, None]
    means = np.array([_ratios(values * own, own, voices) for own in chosen])
    if base is not None:
        return np.asarray(means - means[base])
    others = np.isfinite(means).sum(0) - 1.0
    return np.asarray(means - (np.nansum(means, 0) - means) / np.where(others > 0, others, np.nan))


def slopes(y: Floats, x: Floats, voices: Ints) -> Floats:
    """Each speaker's least-squares slope through the origin."""
    return _ratios(x * y, x * x, voices)
