"""The log mel spectrogram that the wide residual network reads."""

from intona.runtime.arrays import Floats
from intona.config.schema import FramesConfig
from intona.features.grid import Grid
from intona.features.spectrum import log_mel, power_spectrum

BANDS = 64


def columns(settings: FramesConfig) -> list[str]:
    return [f"mel_{band}" for band in range(1, BANDS + 1)]


def extract(samples: Floats, settings: FramesConfig) -> Floats:
    return log_mel(power_spectrum(samples, Grid.of(samples, settings)), BANDS)
