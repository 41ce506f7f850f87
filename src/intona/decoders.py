"""A table from file suffix to decoder. Each gives samples at the file's own rate, in blocks."""

import itertools
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from intona.arrays import Floats
from intona.errors import IntonaError

_BLOCK_VALUES = 2**20  # Frames times channels.
_RATES_HZ = range(4_000, 768_001)
_PREROLL_S = 0.5  # After a seek, a lossy codec needs some packets before it gives true samples.
_PADDING_S = 0.25  # A lossy stream may end this much before the length in its header.
_TRUNCATED = "is truncated: it ends before its header says. Copy or export it again."
# Without this list FFmpeg would also follow playlists, which name other files and addresses.
_CONTAINERS = "aac,matroska,mov,mp3,ogg,wav"
# The stated and the true size of the samples, as logged for WAV, AIFF, AU and RF64.
_DATA_SIZE = re.compile(
    r"^ *(?:data|SSND|Data Size|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_OGG_CUT_SHORT = "lacks an end-of-stream bit"
_UNKNOWN_FRAMES = 2**63 - 1


class AudioError(IntonaError):
    """A file that cannot be used. `reason` continues a sentence that starts with its name."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path} {self.reason}"


@dataclass(frozen=True)
class Recording:
    rate_hz: int
    duration_s: float | None  # None unless the header states it.
    # float32 [frames, channels] blocks, from one frame up to another. Call it once.
    blocks: Callable[[int, int], Iterator[Floats]]


def _undecodable(path: Path, detail: str) -> AudioError:
    detail = f" ({detail.rstrip('.')})" if detail else ""
    return AudioError(
        path, f"is damaged, truncated or not {path.suffix} audio{detail}. Export it again as WAV."
    )


def _logs_truncation(header_log: str) -> bool:
    """libsndfile reads a cut file without complaint, and notes the cut only in its log."""
    for stated, present in (map(int, sizes) for sizes in _DATA_SIZE.findall(header_log)):
        # A program that writes to a pipe states about 2 or 4 GiB, meaning "to the end".
        open_ended = min(abs(stated - 2**31), abs(stated - 2**32)) <= 2**16
        # Some writers count the header into the size.
        if stated - present > 64 and not open_ended:
            return True
    return _OGG_CUT_SHORT in header_log


@contextmanager
def _libsndfile(path: Path) -> Iterator[Recording]:
    import soundfile

    def blocks(start: int, stop: int) -> Iterator[Floats]:
        stop = min(stop, file.frames)
        step = _BLOCK_VALUES // file.channels
        if 0 < start < stop:
            file.seek(start)
        for position in range(start, stop, step):
            wanted = min(step, stop - position)
            block = file.read(wanted, dtype="float32", always_2d=True)
            if len(block) < wanted:
                raise AudioError(path, _TRUNCATED)
            yield block

    try:
        with soundfile.SoundFile(path) as file:
            if _logs_truncation(file.extra_info):
                raise AudioError(path, _TRUNCATED)
            if file.frames == _UNKNOWN_FRAMES:
                raise _undecodable(path, "its header gives no length")
            yield Recording(file.samplerate, file.frames / file.samplerate, blocks)
    except soundfile.LibsndfileError as error:
        raise _undecodable(path, error.error_string) from None


def _stated_end_s(container: Any, stream: Any) -> float | None:
    """When the stream ends, unless FFmpeg only guessed that from the bit rate."""
    # An MP3 states its length in the same tag that gives it a start delay.
    if container.format.name == "aac" or (container.format.name == "mp3" and not stream.start_time):
        return None
    if stream.duration:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    alone = len(container.streams) == 1
    return container.duration / 1e6 if container.duration and alone else None


@contextmanager
def _ffmpeg(path: Path) -> Iterator[Recording]:
    import av

    def blocks(start: int, stop: int) -> Iterator[Floats]:
        assert first is not None
        frames: Iterator[Any] = itertools.chain([first], decoded)
        position = 0
        if (seek_s := start / rate_hz - _PREROLL_S) > 0:
            container.seek(int((origin_s + seek_s) / stream.time_base), stream=stream)
            frames = container.decode(stream)
            if (landed := next(frames, None)) is None:
                return
            position = round((landed.time - origin_s) * rate_hz)
            frames = itertools.chain([landed], frames)
        to_float = av.AudioResampler("flt")
        for frame in frames:
            if (frame.sample_rate, frame.layout.name) != (rate_hz, first.layout.name):
                raise _undecodable(path, "its rate or channels change midway")
            for packed in to_float.resample(frame):
                block: Any = packed.to_ndarray().reshape(-1, packed.layout.nb_channels)
                if position + len(block) > start:
                    yield block[max(0, start - position) : stop - position]
                position += len(block)
            if position >= stop:
                return
        if end_s and (frame.time or 0) + frame.samples / rate_hz < end_s - _PADDING_S:
            raise AudioError(path, _TRUNCATED)

    options = {"format_whitelist": _CONTAINERS}
    try:
        # An absolute path, because FFmpeg takes "name:" at the start of one for a protocol.
        opened = av.open(str(path.absolute()), container_options=options, metadata_errors="ignore")
        with opened:
            container: Any = opened
            if not container.streams.audio:
                raise AudioError(path, "has no audio track. Replace it or leave it out.")
            stream = container.streams.audio[0]
            decoded = container.decode(stream)
            if (first := next(decoded, None)) is None:
                raise _undecodable(path, "it holds no samples")
            rate_hz, origin_s = first.sample_rate, first.time or 0.0
            end_s = _stated_end_s(container, stream)
            yield Recording(rate_hz, end_s and end_s - origin_s, _gathered(blocks))
    except av.FFmpegError as error:
        raise _undecodable(path, error.strerror or "") from None


def _gathered(
    blocks: Callable[[int, int], Iterator[Floats]],
) -> Callable[[int, int], Iterator[Floats]]:
    """Join a codec's frames of some milliseconds into blocks that are worth a NumPy call."""

    def joined(start: int, stop: int) -> Iterator[Floats]:
        frames = blocks(start, stop)
        while batch := list(itertools.islice(frames, 256)):
            yield np.concatenate(batch)

    return joined


# MP3 goes to FFmpeg, as libsndfile stops at a guessed length when the header states none.
DECODERS: dict[str, Callable[[Path], AbstractContextManager[Recording]]] = {
    **dict.fromkeys((".wav", ".flac", ".ogg", ".oga", ".opus"), _libsndfile),
    **dict.fromkeys((".aif", ".aifc", ".aiff", ".au"), _libsndfile),
    **dict.fromkeys((".mp3", ".aac", ".m4a", ".mp4", ".webm"), _ffmpeg),
}


def _check_file(path: Path) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise AudioError(path, "is not a file. Give the path of an audio file.")
        path.open("rb").close()
    except (FileNotFoundError, ValueError):
        raise AudioError(path, "is missing. Check the path.") from None
    except OSError as error:
        raise AudioError(path, f"cannot be read: {error.strerror}.") from None
    if not status.st_size:
        raise AudioError(path, "is empty. Copy or export it again.")


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Read a file's header. Whatever is wrong with the file, now or later, is an AudioError."""
    _check_file(path)
    if (decoder := DECODERS.get(path.suffix.lower())) is None:
        suffixes = ", ".join(sorted(DECODERS))
        raise AudioError(path, f"is in no supported format. Convert it to one of: {suffixes}.")
    with decoder(path) as recording:
        if recording.rate_hz not in _RATES_HZ:
            raise AudioError(
                path,
                f"has a sample rate of {recording.rate_hz} Hz. Resample it to between "
                f"{_RATES_HZ[0]} and {_RATES_HZ[-1]} Hz.",
            )
        yield recording
