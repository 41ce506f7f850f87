"""The recording whose segments are being read stays open, so that none of it is read twice.

That saves building its index again or, where it cannot seek, decoding it from its start again.
Only time depends on it: a segment has the same samples whatever was read before.
"""

import atexit
import dataclasses
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from intona.audio.decoders.common import FOREVER_S, PREROLL_S, Block, Recording
from intona.audio.decoders.opening import open_recording
from intona.runtime.arrays import Floats

_MOST_KEPT = 8  # All of one file: it is open once for each track and thread.


class _Onward:
    """Segments in the order of their starts, from one pass. They may overlap."""

    def __init__(self, recording: Recording) -> None:
        self._coming = recording.blocks(0, FOREVER_S)
        self._rate_hz, self._position = recording.rate_hz, 0
        self._held: deque[tuple[int, int, Floats]] = deque()  # Position, rate and samples.

    def _placed(self) -> Iterator[tuple[int, int, Floats]]:
        yield from list(self._held)
        for rate_hz, samples in self._coming:
            position = round(self._position * rate_hz / self._rate_hz)
            self._rate_hz, self._position = rate_hz, position + len(samples)
            self._held.append((position, rate_hz, samples))
            yield self._held[-1]

    def blocks(self, start_s: float, stop_s: float) -> Iterator[Block]:
        for position, rate_hz, samples in self._placed():
            start, stop = (round(time_s * rate_hz) - position for time_s in (start_s, stop_s))
            if start >= len(samples):
                self._held.popleft()
                continue
            yield rate_hz, samples[max(0, start) : max(0, stop)]
            if stop <= len(samples):
                return


@dataclasses.dataclass
class _Open:
    file: tuple[object, ...]
    track: int
    recording: Recording
    closing: ExitStack
    from_s: float = 0  # What lies before this is out of its reach.


_KEPT: list[_Open] = []  # Those that nobody is reading.
_LOCK = threading.Lock()


def _state(path: Path) -> tuple[object, ...]:
    try:
        s = path.stat()
    except OSError, ValueError:  # Opening it will say why.
        return ()
    return path, s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns


@atexit.register
def close_kept() -> None:
    with _LOCK:
        while _KEPT:
            _KEPT.pop().closing.close()


def _taken(path: Path, track: int, start_s: float) -> _Open:
    file = _state(path)
    with _LOCK:
        for kept in reversed(_KEPT):
            if (kept.file, kept.track) == (file, track) and kept.from_s <= start_s:
                _KEPT.remove(kept)
                return kept
    closing = ExitStack()
    recording = closing.enter_context(open_recording(path, track, segments=True))
    if not recording.seeks:
        recording = dataclasses.replace(recording, blocks=_Onward(recording).blocks)
    return _Open(file, track, recording, closing)


def _keep(opened: _Open) -> None:
    with _LOCK:
        while _KEPT and (_KEPT[0].file != opened.file or len(_KEPT) >= _MOST_KEPT):
            _KEPT.pop(0).closing.close()
        _KEPT.append(opened)


@contextmanager
def recording_from(path: Path, track: int, start_s: float) -> Iterator[Recording]:
    """`open_recording`, for blocks that start at this time."""
    if start_s <= PREROLL_S:
        with open_recording(path, track) as recording:
            yield recording
        return
    opened = _taken(path, track, start_s)
    with ExitStack() as closing:
        closing.enter_context(opened.closing)  # After an error, its state is not known.
        yield opened.recording
        if opened.recording.indexed or not opened.recording.seeks:
            closing.pop_all()
            opened.from_s = 0 if opened.recording.seeks else start_s
            _keep(opened)
