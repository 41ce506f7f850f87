"""The one frame grid. Frame i covers samples [i * hop, i * hop + window), zero-padded at the end.

It is python_speech_features' grid. Other analysers are aligned to its frame centres by time.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intona.runtime.arrays import RATE_HZ, Floats


@dataclass(frozen=True)
class FrameSettings:
    window_ms: int = field(metadata={"ge": 10, "le": 100})
    hop_ms: int = field(metadata={"ge": 2, "le": 100})
    f0_floor_hz: float = field(metadata={"ge": 40, "le": 150})
    f0_ceiling_hz: float = field(metadata={"ge": 200, "le": 1000})
    f0_tracker: Literal["autocorrelation", "dio"]


@dataclass(frozen=True)
class Grid:
    window: int  # In samples, like hop.
    hop: int
    count: int

    @classmethod
    def of(cls, samples: Floats, settings: FrameSettings) -> Grid:
        window, hop = settings.window_ms * RATE_HZ // 1000, settings.hop_ms * RATE_HZ // 1000
        return cls(window, hop, 1 + max(0, -(-(len(samples) - window) // hop)))

    @property
    def centres_s(self) -> Floats:
        return (np.arange(self.count) * self.hop + self.window / 2) / RATE_HZ

    @property
    def fft_size(self) -> int:
        return 1 << (self.window - 1).bit_length()

    def frames(self, samples: Floats) -> Floats:
        """A [frames, window] view of the samples."""
        padded = np.zeros((self.count - 1) * self.hop + self.window, samples.dtype)
        padded[: len(samples)] = samples
        return sliding_window_view(padded, self.window)[:: self.hop]


def deltas(values: Floats) -> Floats:
    """The slope per frame of each column, by regression over two frames on each side."""
    padded = np.concatenate([values[:1], values[:1], values, values[-1:], values[-1:]])
    slopes: Floats = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
    return slopes
