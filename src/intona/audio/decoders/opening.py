"""One rule for every file: libsndfile keeps what it reads exactly, and FFmpeg gets the rest."""

import functools
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from intona.audio.decoders import ogg
from intona.audio.decoders.common import TRUNCATED, AudioError, Block, Recording, check_rate
from intona.audio.decoders.ffmpeg import ffmpeg_recording
from intona.audio.decoders.libsndfile import logs_truncation, reads_exactly, sound_recording

_HEAD_BYTES = 256
# libsndfile's MP3 library complains of harmless tags on stderr, so it is not shown these.
_MPEG = (b"ID3", b"\xff")
_ANNEXED = "is a git-annex pointer, not the audio itself. Run `git annex get` or `datalad get`."
# What is often found under a recording's name. These explain a failure, and choose no decoder.
_STAND_INS = {
    rb"version https://git-lfs": "is a Git LFS pointer, not the audio itself. Run `git lfs pull`.",
    rb"\S*/annex/objects/": _ANNEXED,
    rb"outs:|md5: ": "is a DVC pointer, not the audio itself. Run `dvc pull`, and give its file.",
    rb'(\xef\xbb\xbf)?\s*(<[!?a-zA-Z]|\{\s*")': (
        "is a web page or a server's message, not audio. Download it again."
    ),
    rb"#EXTM3U|ffconcat|\[playlist\]": "is a playlist, not audio. Give the files that it lists.",
}


class _Bytes(io.RawIOBase):
    """A range of an open file, as a file without a name."""

    def __init__(self, file: io.FileIO, span: range) -> None:
        self._file, self._span, self._position = file, span, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, len(self._span))[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not (rest := self._span[self._position :]):
            return 0
        self._file.seek(rest.start)
        count = self._file.readinto(memoryview(buffer)[: len(rest)]) or 0
        self._position += count
        return count


def _why_missing(path: Path) -> str:
    with suppress(OSError):
        if path.is_symlink() and "annex/objects/" in path.readlink().as_posix():
            return _ANNEXED
        if Path(f"{path}.dvc").exists():
            return "is missing, and DVC tracks it. Run `dvc pull`."
    return "is missing. Check the path."


def _opened(path: Path) -> tuple[io.FileIO, os.stat_result]:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise AudioError(path, "is not a file. Give the path of an audio file.")
        if not status.st_size:
            raise AudioError(path, "is empty. Copy or export it again.")
        return io.FileIO(path), status
    except FileNotFoundError, ValueError:
        raise AudioError(path, _why_missing(path)) from None
    except OSError as error:
        raise AudioError(path, f"cannot be read: {error.strerror}.") from None


@contextmanager
def _decoding(
    path: Path,
    file: io.FileIO,
    head: bytes,
    span: range,
    track: int,
    *,
    whole: bool,
    segments: bool = False,
) -> Iterator[Recording]:
    import soundfile

    with ExitStack() as stack:
        sound = None
        if not head.startswith(_MPEG):
            file.seek(0)
            # A descriptor is as fast as a path, and has no suffix for libsndfile to guess from.
            source = os.dup(file.fileno()) if whole else _Bytes(file, span)
            with suppress(soundfile.LibsndfileError):
                sound = stack.enter_context(soundfile.SoundFile(source))
        if sound is not None and logs_truncation(sound):
            raise AudioError(path, TRUNCATED)
        if sound is not None and reads_exactly(sound):
            yield sound_recording(path, sound)
            return
        try:
            opened = ffmpeg_recording(path, _Bytes(file, span), track, segments)
            recording = stack.enter_context(opened)
        except AudioError as error:
            reasons = (reason for start, reason in _STAND_INS.items() if re.match(start, head))
            raise AudioError(path, next(reasons, error.reason)) from None
        yield recording


def _chained(path: Path, file: io.FileIO, spans: list[range]) -> Recording:
    """Ogg recordings that follow each other in one file, each with its own rate and channels."""
    link = functools.partial(_decoding, path, file, ogg.PAGE, track=0, whole=False)
    headers = []
    for span in spans:
        with link(span) as recording:
            headers.append(recording)

    def blocks(start_s: float, stop_s: float) -> Iterator[Block]:
        for span, header in zip(spans, headers, strict=True):
            length_s = header.duration_s or 0.0
            if start_s <= length_s and stop_s > 0:
                with link(span) as recording:
                    yield from recording.blocks(max(0.0, start_s), stop_s)
            start_s, stop_s = start_s - length_s, stop_s - length_s

    channels = max(header.tracks[0] for header in headers)
    return Recording(headers[0].rate_hz, (channels,), None, blocks)


@contextmanager
def open_recording(path: Path, track: int = 0, segments: bool = False) -> Iterator[Recording]:
    """Read a file's header. Whatever is wrong with the file, now or later, is an AudioError."""
    file, status = _opened(path)
    with file:
        head = file.read(_HEAD_BYTES)
        spans = ogg.links(path, status) if head.startswith(ogg.PAGE) else [range(status.st_size)]
        with (
            _decoding(path, file, head, spans[0], track, whole=True, segments=segments)
            if len(spans) == 1
            else nullcontext(_chained(path, file, spans))
        ) as recording:
            check_rate(path, recording.rate_hz)
            yield recording
