"""The log mel spectrogram that the wide residual network reads."""

from intona.features.grid import FrameSettings, Grid
from intona.features.sets import FeatureSet
from intona.features.spectrum import log_mel, power_spectrum
from intona.runtime.arrays import Floats

BANDS = 64
COLUMNS = [f"mel_{band}" for band in range(1, BANDS + 1)]


def extract(samples: Floats, settings: FrameSettings) -> Floats:
    return log_mel(power_spectrum(samples, Grid.of(samples, settings)), BANDS)


SPECTROGRAM = FeatureSet("spectrogram", extract, COLUMNS, settings={"frames": FrameSettings})
