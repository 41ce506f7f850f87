"""Audio that arrives as a stream of bytes, decoded as soon as it is there.

FFmpeg reads 64 kB of a WAV before it gives a sample, which is two seconds of speech, and believes a
length that a recorder could only guess. So plain WAV is read as samples behind a header.
"""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from intona.audio.decoders.common import NO_SAMPLES, AudioError, Block, check_rate, check_samples
from intona.audio.decoders.ffmpeg import ffmpeg_stream

Read = Callable[[], bytes]  # Waits for some bytes. It gives none at the end.

_SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_SAMPLE_BYTES |= {"ULAW": 1, "ALAW": 1}
_WAV = re.compile(rb"(RIFF|RF64)....WAVE", re.DOTALL)
_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9 ]{3}")
_MOST_HEADER_BYTES = 2**24
_MOST_READ_BYTES = 2**16


class _Arriving:
    """A file without a name that cannot seek, and whose next bytes can be looked at."""

    def __init__(self, read: Read) -> None:
        self._read, self._held, self._ended, self.position = read, bytearray(), False, 0

    def peek(self, count: int) -> bytes:
        """Fewer only at the end."""
        while len(self._held) < count and not self._ended:
            self._held += (more := self._read())
            self._ended = not more
        return bytes(self._held[:count])

    def read(self, most: int, unit: int = 1) -> bytes:
        """As many whole units as have arrived. It waits for one."""
        self.peek(unit)
        taken = bytes(self._held[: min(most, len(self._held)) // unit * unit])
        del self._held[: len(taken)]
        self.position += len(taken)
        return taken


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")


def _wav_header(source: _Arriving) -> bytes:
    """All that comes before a WAV's samples. Empty for anything else."""
    size = 12
    while _WAV.match(source.peek(12)) and size < _MOST_HEADER_BYTES:
        if len(header := source.peek(size + 8)) < size + 8:
            break
        if header[size:].startswith(b"data"):
            return header
        length = _number(header[-4:])
        size += 8 + length + length % 2
    return b""


def _wav_layout(header: bytes) -> dict[str, Any] | None:
    """None if the samples are compressed."""
    import soundfile

    with suppress(soundfile.LibsndfileError), soundfile.SoundFile(io.BytesIO(header)) as file:
        if file.subtype in _SAMPLE_BYTES:
            return {key: getattr(file, key) for key in ("samplerate", "channels", "subtype")}
    return None


def _tags_follow(source: _Arriving, header: bytes) -> bool:
    """At the stated end of the samples: whether a chunk that the header allows for begins here."""
    odd = source.position % 2
    chunk = source.peek(odd + 8)[odd:]
    if len(chunk) < 8:
        return odd == 1 and not chunk
    fits = source.position + odd + _number(chunk[4:]) <= _number(header[4:8])
    return bool(_CHUNK_NAME.match(chunk)) and fits


def _samples(source: _Arriving, layout: dict[str, Any], header: bytes = b"") -> Iterator[Block]:
    import soundfile

    frame = layout["channels"] * _SAMPLE_BYTES[layout["subtype"]]
    stated_end = len(header) + _number(header[-4:])
    source.read(len(header))
    while not (header and source.position == stated_end and _tags_follow(source, header)):
        left = stated_end - source.position
        most = left if frame <= left < _MOST_READ_BYTES else _MOST_READ_BYTES
        if not (data := source.read(most, frame)):
            return
        samples, rate_hz = soundfile.read(
            io.BytesIO(data),
            dtype="float32",
            always_2d=True,
            format="RAW",
            endian="LITTLE",
            **layout,
        )
        yield rate_hz, samples


def piped_blocks(name: Path, read: Read, raw_rate_hz: int | None = None) -> Iterator[Block]:
    """With a rate, the bytes are 16-bit little-endian mono samples. `name` is for messages."""
    source = _Arriving(read)
    if not source.peek(1):
        raise AudioError(name, "is empty. Check the program that should send the audio.")
    header = _wav_header(source)
    if raw_rate_hz and header:
        raise AudioError(name, "is WAV, which states its own rate. Leave out --rate.")
    if raw_rate_hz:
        blocks = _samples(source, {"samplerate": raw_rate_hz, "channels": 1, "subtype": "PCM_16"})
    elif header and (layout := _wav_layout(header)):
        blocks = _samples(source, layout, header)
    else:
        blocks = ffmpeg_stream(name, source, is_wav=bool(header))
    if (first := next(blocks, None)) is None:
        raise AudioError(name, NO_SAMPLES)
    for rate_hz, samples in itertools.chain([first], blocks):
        check_rate(name, rate_hz)
        check_samples(name, samples)
        yield rate_hz, samples
