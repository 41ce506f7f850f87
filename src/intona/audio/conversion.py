"""Blocks of any rate and any channels, as one channel at RATE_HZ."""

from typing import Any

import numpy as np

from intona.runtime.arrays import RATE_HZ, Floats


class Mixer:
    """The mean of the channels, or one loud channel where opposite polarities would cancel.

    It judges by all the blocks that it has been given, since a short one says little.
    """

    def __init__(self) -> None:
        self._energies: dict[int, Floats] = {}  # By number of channels: the mean's, then each's.

    def __call__(self, samples: Floats) -> Floats:
        if (count := samples.shape[1]) == 1:
            return samples[:, 0]
        channels = np.ascontiguousarray(samples.T)
        mean: Floats = channels.mean(axis=0)
        totals = self._energies.setdefault(count, np.zeros(1 + count))
        totals += [np.square(mean).sum(), *np.square(channels).sum(axis=1)]
        energy = totals[1:]
        # Even unrelated channels keep 1/n of their energy in the mean.
        if totals[0] < 0.25 * energy.mean() / count:
            # Not the loudest: a near tie would flip the polarity from block to block.
            return np.asarray(channels[np.argmax(energy >= energy.max() / 2)])
        return mean


class Resampler:
    """Its samples do not depend on where the blocks end. The rate may change between blocks."""

    def __init__(self) -> None:
        self._rate_hz: float = RATE_HZ
        self._stream: Any = None

    def __call__(self, rate_hz: float, samples: Floats) -> list[Floats]:
        pieces = []
        if rate_hz != self._rate_hz:
            import soxr

            pieces, self._rate_hz = self.rest(), rate_hz
            self._stream = None if rate_hz == RATE_HZ else soxr.ResampleStream(rate_hz, RATE_HZ, 1)
        samples = np.ascontiguousarray(samples)
        return [*pieces, self._stream.resample_chunk(samples) if self._stream else samples]

    def rest(self) -> list[Floats]:
        """What the filter still holds after the last block."""
        if not self._stream:
            return []
        return [self._stream.resample_chunk(np.zeros(0, np.float32), last=True)]
