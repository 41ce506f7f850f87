"""The decoder of everything else: FFmpeg, as PyAV carries it."""

import functools
import io
import itertools
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from intona.audio.decoders.common import (
    FOREVER_S,
    NO_SAMPLES,
    PREROLL_S,
    TRUNCATED,
    AudioError,
    Block,
    Recording,
    undecodable,
)
from intona.runtime.arrays import Floats

_PADDING_S = 0.25  # A lossy stream may end this much before the length in its header.
_FRAMES_A_BLOCK = 256  # A codec's frame of some milliseconds is not worth a NumPy call.
_FRAME_BYTES = 2000  # More than any frame of MP3.
_AVI_IN_A_PIPE = 2**30  # The count of frames that stands for "unknown".
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
# FFmpeg indexes MP3 and raw AAC as it reads, at 4 MB an hour, and thins the index beyond this.
_INDEX_BYTES = 2**28
# A stream is told by its first bytes and started at once. FFmpeg would study 5 s of it first.
_AT_ONCE = {"formatprobesize": "65536", "probesize": "32", "analyzeduration": "1"}
# Among all of FFmpeg's formats, samples without a header now and then pass for some game's.
_STREAMED = (
    "aac,ac3,amr,asf,au,avi,caf,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,nut,ogg,sox,wav,wv"
)
_NO_STREAM = (
    "is in no format that can be read as it arrives. Send WAV, or give a file such as M4A or AIFF "
    "by its name. For samples without a header, give their rate, as in --rate 16000; they must be "
    "16-bit little-endian mono."
)
_TAGS = (b"ID3", b"APETAGEX", b"LYRICSBEGIN")

# Formats go by the first of FFmpeg's names for them.
_NAME_OTHER_FILES = {
    "concat",
    "dash",
    "hls",
    "image2",
    "imf",
    "rtp",
    "rtsp",
    "sap",
    "sdp",
    "vobsub",
}
# For the others, FFmpeg guesses the length from the bit rate or from what is left of the file.
_STATE_A_LENGTH = {"ape", "caf", "flac", "mov", "mp3", "nistsphere", "ogg", "tta", "wv"}
_SHARE_A_LENGTH = {"flv", "matroska"}  # They state that of their longest stream.
_STATE_A_LENGTH |= _SHARE_A_LENGTH
# The others are decoded from their start, as their times after a seek are not exact.
_SEEK_EXACTLY = {"aac", "flac", "matroska", "mov", "mp3", "nistsphere"}


@functools.cache
def _options() -> dict[str, str]:
    """FFmpeg gets the bytes of one file, and may open no other file or address."""
    import av

    formats = ",".join(sorted(av.formats_available - _NAME_OTHER_FILES))
    return {"format_whitelist": formats, "protocol_whitelist": "none"}


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    import av

    try:
        yield
    except av.FFmpegError as error:
        raise undecodable(path, error.strerror or "") from None


def _decoded(decoder: Any, packets: Iterable[Any]) -> Iterator[Any]:
    import av

    for packet in packets:
        try:
            yield from decoder.decode(packet)
        except av.InvalidDataError:
            # Between MP3 files that were joined stand their tags, which hold no audio.
            if not bytes(packet).startswith(_TAGS):
                raise


def _floats(frame: Any, to_float: Any) -> list[Floats]:
    """[samples, channels]. A resampler is slow, and its memory waits for the garbage collector."""
    if frame.format.name == "fltp" and frame.layout.nb_channels <= 2:  # As lossy codecs give.
        return [np.ascontiguousarray(frame.to_ndarray().T)]
    return [p.to_ndarray().reshape(-1, p.layout.nb_channels) for p in to_float.resample(frame)]


class _Track:
    def __init__(self, path: Path, container: Any, stream: Any) -> None:
        self.path, self.container, self.stream = path, container, stream
        self.format = container.format.name.split(",")[0]
        self.plain: bool = stream.codec_context.name.startswith("pcm_")
        self.reached_s = 0.0  # By the file's other streams.
        self.seeks = self.format in _SEEK_EXACTLY or (self.plain and self.format in ("caf", "wav"))
        self.opening: list[Any] = []  # The packets that give the first frame.
        self.packets = packets = self._packets()
        for packet in packets:
            self.opening.append(packet)
            if first := list(_decoded(stream, [packet])):
                break
        else:
            raise AudioError(path, NO_SAMPLES)
        self.frames: Iterator[Any] = itertools.chain(first, _decoded(stream, packets))
        self.rate_hz: int = first[0].sample_rate
        self.origin_s: float = first[0].time or 0.0
        self.end_s = self._stated_end_s()

    def _stated_end_s(self) -> float | None:
        """When the track ends, if the file says so."""
        container, stream = self.container, self.stream
        # Of these, FFmpeg shortens the duration to what is left, but not the count of frames.
        counted = self.format == "avi" or (self.format == "caf" and self.plain)
        if counted and 0 < stream.frames < _AVI_IN_A_PIPE:
            return float(stream.frames * stream.time_base)
        if self.format not in _STATE_A_LENGTH or not container.duration:
            return None
        if self.format in _SHARE_A_LENGTH:
            if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", "")):
                tagged_s = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
                return min(tagged_s, float(container.duration / 1e6))
            return float(container.duration / 1e6) if len(container.streams) == 1 else None
        # An MP3 states its length in the same tag that gives it a start delay.
        if not stream.duration or (self.format == "mp3" and not stream.start_time):
            return None
        # FFmpeg distrusts the tag of MP3 files that were joined, and guesses from the file's size.
        guessed_bytes = stream.duration * stream.time_base * (stream.cctx.bit_rate or 0) / 8
        size = container.size or 0  # A stream has none.
        if abs(size - (self.opening[0].pos or 0) - guessed_bytes) < _FRAME_BYTES:
            return None
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)

    def _check_end(self, ended_s: float) -> None:
        end_s = self.end_s
        if end_s is None and self.format in _SHARE_A_LENGTH and self.container.duration:
            # The picture may go on after the sound.
            end_s, ended_s = self.container.duration / 1e6, max(ended_s, self.reached_s)
        if end_s and ended_s < end_s - _PADDING_S:
            raise AudioError(self.path, TRUNCATED)

    def _packets(self) -> Generator[Any]:
        for packet in self.container.demux():
            if packet.stream.index == self.stream.index:
                yield packet
            elif packet.pts is not None:
                end = packet.pts + (packet.duration or 0)
                self.reached_s = max(self.reached_s, float(end * packet.time_base))

    def _frames_from(self, time_s: float) -> Iterator[Any]:
        """From the last key packet up to this time. They do not depend on what was read before."""
        import av

        target = int((self.origin_s + time_s) / self.stream.time_base)
        self.container.seek(target, stream=self.stream)
        packets = self._packets()
        held: list[Any] = []
        for packet in packets:  # How early a seek lands depends on what is in the index by then.
            beyond = packet.pts is not None and packet.pts > target
            if packet.is_keyframe and not beyond:
                held.clear()
            held.append(packet)
            if beyond:
                break
        # Flushing does not reset all of a decoder, such as the noise generator of AAC. A stream
        # made from a template has a new decoder with all of the template's parameters.
        with av.open(io.BytesIO(), "w", format="null") as nowhere:
            decoder = nowhere.add_stream_from_template(self.stream, opaque=True).codec_context
            list(_decoded(decoder, self.opening))  # A new decoder drops the codec's delay.
            decoder.flush_buffers()
            yield from _decoded(decoder, itertools.chain(held, packets))

    def pieces(self, start_s: float, stop_s: float) -> Iterator[Block]:
        import av

        rate_hz, position, frames = self.rate_hz, 0, self.frames
        if start_s > PREROLL_S and self.seeks:
            frames = self._frames_from(start_s - PREROLL_S)
            if (landed := next(frames, None)) is None:
                return
            position = round((landed.time - self.origin_s) * rate_hz)
            frames = itertools.chain([landed], frames)
        for kind, run in itertools.groupby(
            frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)
        ):
            position, rate_hz = round(position * kind[0] / rate_hz), kind[0]
            start, stop = round(start_s * rate_hz), round(stop_s * rate_hz)
            to_float = av.AudioResampler("flt")  # It changes the type of the samples alone.
            for frame in run:
                for block in _floats(frame, to_float):
                    if position + len(block) > start:
                        yield rate_hz, block[max(0, start - position) : stop - position]
                    position += len(block)
                if position >= stop:
                    return
        timed_s = (frame.time or 0) + frame.samples / rate_hz
        self._check_end(max(timed_s, self.origin_s + position / rate_hz))

    def blocks(self, start_s: float, stop_s: float) -> Iterator[Block]:
        pieces = self.pieces(start_s, stop_s)
        with _explained(self.path):
            for (rate_hz, _), run in itertools.groupby(pieces, lambda p: (p[0], p[1].shape[1])):
                while batch := [samples for _, samples in itertools.islice(run, _FRAMES_A_BLOCK)]:
                    yield rate_hz, np.concatenate(batch)


def _asf_is_cut(source: io.RawIOBase) -> bool:
    """WMA and WMV state their size in bytes, which FFmpeg does not pass on."""
    position, size = source.tell(), source.seek(0, io.SEEK_END)
    source.seek(0)
    _, _, fields = (source.read(2**16) or b"").partition(_ASF_FILE_PROPERTIES)
    source.seek(position)
    return int.from_bytes(fields[24:32], "little") > size


def _audio_streams(path: Path, container: Any) -> list[Any]:
    if not container.streams.audio:
        raise AudioError(path, "has no audio track. Replace it or leave it out.")
    # Beside the usual track, a phone may store a spatial one that FFmpeg cannot decode.
    if not (streams := [s for s in container.streams.audio if s.codec_context]):
        raise undecodable(path, "FFmpeg does not know its codec")
    return streams


def ffmpeg_stream(name: Path, source: Any, is_wav: bool) -> Iterator[Block]:
    """The first audio track of a `source` that only has `read`, frame by frame."""
    import av

    options = _options() | _AT_ONCE | {"format_whitelist": _STREAMED}
    if is_wav:  # PyAV warns of an option that the format lacks.
        options["ignore_length"] = "1"
    with ExitStack() as stack:
        try:
            opened = av.open(source, "r", container_options=options)
            read = _Track(name, opened, _audio_streams(name, stack.enter_context(opened))[0])
        except av.FFmpegError:
            raise AudioError(name, _NO_STREAM) from None
        with _explained(name), closing(read.packets):
            yield from read.pieces(0, FOREVER_S)


@contextmanager
def ffmpeg_recording(
    path: Path, source: io.RawIOBase, track: int, segments: bool = False
) -> Iterator[Recording]:
    """`source` has no name, so that no suffix sways FFmpeg. `segments` keeps a full index."""
    import av

    options = _options() | ({"indexmem": str(_INDEX_BYTES)} if segments else {})
    with _explained(path), av.open(source, "r", container_options=options) as opened:
        container: Any = opened
        if container.format.name == "asf" and _asf_is_cut(source):
            raise AudioError(path, TRUNCATED)
        streams = _audio_streams(path, container)
        read = _Track(path, container, streams[track])
        with closing(read.packets):  # Unfinished, it would keep the decoder in memory.
            yield Recording(
                read.rate_hz,
                tuple(stream.codec_context.layout.nb_channels for stream in streams),
                read.end_s and read.end_s - read.origin_s,
                read.blocks,
                read.seeks,
                indexed=read.seeks,
            )
