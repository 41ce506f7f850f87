"""The level of an utterance, and its trimmed ends."""

import numpy as np

from intona.audio import level, loading
from intona.config.schema import AudioConfig
from intona.inference.export.spans_graph import sliding_energy
from intona.inference.export.tensors import Tensor


def under(peak: Tensor, decibels: float) -> Tensor:
    return peak * 10 ** (-decibels / 10)


def is_silent(samples: Tensor) -> Tensor:
    return samples.max() - samples.min() < loading.SILENT_SWING


def centred(samples: Tensor) -> Tensor:
    return samples - samples.astype(float).mean().astype(np.float32)


def loud_span(energy: Tensor, peak: Tensor) -> slice:
    def quiet_run(contour: Tensor) -> Tensor:
        edge, least = contour[: level.EDGE], under(peak, level.SPEECH_RANGE_DB)
        noisy = (level.ABOVE_NOISE * edge.max()).clip(least, under(peak, level.NOISY_RANGE_DB))
        threshold = (edge.max() < level.STEADY * edge.min()).pick(noisy, least)
        return (contour >= threshold).astype(np.float32).argmax()

    return slice(quiet_run(energy), energy.length - quiet_run(energy[::-1]))


def prepare(samples: Tensor, settings: AudioConfig) -> Tensor:
    """Rounds where NumPy does, to the bit: an encoder in int8 would magnify the difference."""
    samples = centred(samples)
    if settings.trim_silence:
        span = loud_span(energy := sliding_energy(samples), energy.max())
        samples = samples[span.start : span.stop + (level.SMOOTHING - 1)]
    exact = samples.astype(float)
    rms = (exact * exact).mean().sqrt()
    if settings.normalize_level:
        wanted = (rms > 0).pick(rms.like(level.LEVEL_RMS), 0)
        samples, rms = samples * (rms > 0).pick(wanted / rms, 1).astype(np.float32), wanted
    hiss = samples.like(level.hiss())[samples.positions() % len(level.hiss())]
    return samples + hiss * (rms * 10 ** (-level.FLOOR_DB / 20)).astype(np.float32)
