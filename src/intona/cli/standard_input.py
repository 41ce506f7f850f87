"""Standard input as a live source of bytes, which Ctrl-C ends as the end of a file would."""

import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from intona.runtime.errors import IntonaError

EXAMPLE = "arecord -f S16_LE -r 16000 | intona predict BUNDLE - --timeline"
_READ_BYTES, _MOST_READS = 4096, 1024
_POLL_S = 0.1


class StandardInput:
    """It reads ahead, since a recorder drops audio while its pipe is full and the model is busy."""

    def __init__(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise IntonaError(
                f"- reads audio from standard input, and none is piped in. Try: {EXAMPLE}"
            )
        self.interrupted = False
        self._arrived: queue.Queue[bytes] = queue.Queue(_MOST_READS)
        threading.Thread(target=self._fill, args=(sys.stdin.fileno(),), daemon=True).start()

    def _fill(self, descriptor: int) -> None:
        try:  # Not through sys.stdin, whose lock a waiting thread would hold as Python exits.
            while not self.interrupted and (data := os.read(descriptor, _READ_BYTES)):
                self._arrived.put(data)
        finally:
            self._arrived.put(b"")

    def read(self) -> bytes:
        while not (self.interrupted and self._arrived.empty()):
            with suppress(queue.Empty):
                return self._arrived.get(timeout=_POLL_S)
        return b""

    @contextmanager
    def ended_by_ctrl_c(self) -> Iterator[None]:
        """What has been read is still judged. A second Ctrl-C stops at once."""

        def interrupt(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, usual)

        usual = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
