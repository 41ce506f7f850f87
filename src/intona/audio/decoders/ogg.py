"""Where the links of a chained Ogg file lie.

libsndfile stops after the first link, and FFmpeg where the channels change. Neither tells a
file that was cut from one whose last page merely lacks its flag, as Android's voice notes do.
"""

import functools
import mmap
import os
from pathlib import Path

from intona.audio.decoders.common import TRUNCATED, AudioError

PAGE = b"OggS"
_HEADER_BYTES = 27  # RFC 3533, section 6. Its last byte counts the lengths that follow.
_FLAGS_AT, _FIRST, _LAST = 5, 2, 4


@functools.lru_cache(maxsize=8)  # A long recording is opened once for each of its segments.
def _starts(path: Path, *state: int) -> list[int]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        starts, position, flags = [], 0, 0
        while 0 <= position < len(data):
            header = data[position : position + _HEADER_BYTES]
            if not header.startswith(PAGE):
                if not flags & _LAST:
                    raise AudioError(path, TRUNCATED)
                position = data.find(PAGE + bytes([0, _FIRST]), position)  # Past a tag.
                continue
            body = position + _HEADER_BYTES + header[-1]
            end = body + sum(data[position + _HEADER_BYTES : body])
            if end > len(data):
                raise AudioError(path, TRUNCATED)
            # A link opens with the first pages of all its streams.
            if not position or (header[_FLAGS_AT] & _FIRST and not flags & _FIRST):
                starts.append(position)
            position, flags = end, header[_FLAGS_AT]
        return starts


def links(path: Path, status: os.stat_result) -> list[range]:
    """The bytes of each recording in the file. A file that ends inside a page is refused."""
    starts = _starts(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return list(map(range, starts, [*starts[1:], status.st_size], strict=True))
