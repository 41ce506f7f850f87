"""Lists of spans, and the sums over a sliding window that find them."""

from typing import NamedTuple

import numpy as np

from intona.audio.level import SMOOTHING
from intona.inference.export.tensors import Tensor, chained, concat


class Spans(NamedTuple):
    starts: Tensor
    ends: Tensor  # Each is the position after the last.

    def take(self, index: Tensor | slice) -> Spans:
        return Spans(self.starts[index], self.ends[index])

    def merged(self) -> Spans:
        """Those that meet are joined. There is at least one."""
        apart = self.starts[1:] > self.ends[:-1]
        return Spans(self.starts[concat(True, apart)], self.ends[concat(apart, True)])

    def widened(self, margin: int, size: Tensor) -> Spans:
        starts, ends = (self.starts - margin).at_least(0), (self.ends + margin).at_most(size)
        return Spans(starts, ends).merged()

    def part(self, number: Tensor, samples: Tensor) -> Tensor:
        return samples[self.starts[number] : self.ends[number]]

    def joined(self, samples: Tensor) -> Tensor:
        return chained(self.starts.length, lambda i: self.part(i, samples), samples.dtype)


def no_spans(beside: Tensor) -> Spans:
    none = beside.like([], np.int64)
    return Spans(none, none)


def runs(above: Tensor) -> Spans:
    padded = concat(False, above, False)
    before, after = padded[:-1], padded[1:]
    return Spans((after & ~before).nonzero(), (before & ~after).nonzero())


def sliding_sum(values: Tensor) -> Tensor:
    total, width = values.op("CumSum", 0).pad(1, 0), values.length.at_most(SMOOTHING)
    return total[width:] - total[:-width]


def sliding_energy(samples: Tensor) -> Tensor:
    exact = samples.astype(float)
    return sliding_sum(exact * exact)
