"""The timeline of audio that arrives block by block."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.audio.channels import Voices
from intona.audio.conversion import Mixer, Resampler
from intona.audio.decoders.common import Block
from intona.audio.live import Cutter, Speech
from intona.audio.loading import how_to_choose
from intona.inference.inputs import checked_rate, columns_of, one_channel
from intona.inference.outcomes import Segment
from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError, log

_COMPARED_S = 10  # The channels' voices are compared after every so many seconds.
_WHERE = "with --channel 1 (channel=1 in Python)"


class Stream:
    """From `Recognizer.stream`. It is for one thread at a time."""

    def __init__(
        self,
        cutter: Cutter,
        judge: Callable[[Speech], Segment],
        rate_hz: float | None,
        channel: str,
    ) -> None:
        self._cutter, self._judge, self._rate_hz, self._channel = cutter, judge, rate_hz, channel
        self._mixer, self._resampler, self._finished = Mixer(), Resampler(), False
        self._voices = None if channel else Voices()
        self._uncompared: list[Floats] = []
        self._kind = 0.0, 0  # The rate and the channels of those blocks.
        self._waiting_s = 0.0

    def _compare(self) -> None:
        """A file would be refused. A stream goes on, since it cannot be given again."""
        blocks, self._uncompared, self._waiting_s = self._uncompared, [], 0
        if self._voices and blocks:
            rate_hz, count = self._kind
            self._voices.hear(np.concatenate(blocks), rate_hz)
            if self._voices.differ():
                self._voices, choices = None, how_to_choose(count, _WHERE)
                log.warning(
                    f"The stream's channels hold different voices, and are mixed. {choices}"
                )

    def _hear(self, columns: Floats, rate_hz: float) -> None:
        if (kind := (rate_hz, columns.shape[1])) != self._kind or self._waiting_s >= _COMPARED_S:
            self._compare()
        self._kind, self._waiting_s = kind, self._waiting_s + len(columns) / rate_hz
        self._uncompared.append(columns)

    def _answers(self, pieces: list[Floats]) -> list[Segment]:
        if self._finished:
            raise IntonaError("This stream is finished. Start another with recognizer.stream().")
        return [self._judge(stretch) for piece in pieces for stretch in self._cutter.feed(piece)]

    def feed(self, block: NDArray[Any], rate_hz: float | None = None) -> list[Segment]:
        """The stretches that have ended by now. `block` is [samples] or [samples, channels].

        `rate_hz` is for a stream that was started without one, or whose rate changes.
        """
        rate_hz = checked_rate(rate_hz or self._rate_hz, "A stream", "stream(16000)")
        # A copy, since a sound card's library fills the same buffer again.
        columns = columns_of(block, may_be_empty=True).copy()
        columns = one_channel(columns, self._channel, "The stream", _WHERE)
        if self._finished or not len(columns):
            return self._answers([])
        if self._voices and columns.shape[1] > 1:
            self._hear(columns, rate_hz)
        return self._answers(self._resampler(rate_hz, self._mixer(columns)))

    def finish(self) -> list[Segment]:
        """The stretches that were still open."""
        if self._finished:
            return []
        self._compare()
        answers, self._finished = self._answers(self._resampler.rest()), True
        return [*answers, *map(self._judge, self._cutter.finish())]

    def follow(self, blocks: Iterable[Block]) -> Iterator[Segment]:
        """Feed and finish. If the blocks break off, what they held is still answered."""
        try:
            for rate_hz, samples in blocks:
                yield from self.feed(samples, rate_hz)
        except IntonaError:
            yield from self.finish()
            raise
        yield from self.finish()
