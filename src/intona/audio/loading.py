"""Audio files in, mono samples at one rate out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.audio.channels import MIX, Voices
from intona.audio.conversion import Mixer, Resampler
from intona.audio.decoders.common import (
    FOREVER_S,
    NO_SAMPLES,
    AudioError,
    Block,
    Recording,
    check_samples,
)
from intona.audio.decoders.kept import recording_from
from intona.runtime.arrays import RATE_HZ, Floats

__all__ = [
    "MAX_UTTERANCE_S",
    "RATE_HZ",
    "SUFFIXES",
    "AudioError",
    "ChannelError",
    "Clip",
    "duration_of",
    "is_silent",
    "load_audio",
    "load_clip",
    "stream_audio",
    "to_mono_16k",
]

_AUDIO = """aac ac3 adts aif aifc aiff amr ape au awb bwf caf dss dts eac3 flac gsm m4a m4b m4r mka
    mp2 mp3 mpc mpga nist oga ogg oma opus qcp ra rf64 snd sph spx tak tta voc w64 wav wave weba
    wma wv 3ga"""
_VIDEO = """3g2 3gp 3gpp asf avi dv f4v flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv qt rm rmvb ts
    vob webm wmv"""
# These tell a folder's recordings from its other files. Decoding never looks at a suffix.
SUFFIXES = frozenset(f".{name}" for name in f"{_AUDIO} {_VIDEO}".split())
MAX_UTTERANCE_S = 300

_END_TOLERANCE_S = 0.05  # Segment times are rounded when they are written down.
_FULL_SCALE = 0.99  # The largest 8-bit sample is 0.992.
SILENT_SWING = 1e-4  # Three steps of 16-bit audio.
_WHERE_TO_CHOOSE = (
    "in a table's channel column, with -S ingest.channel=1, or for a prediction with --channel 1 "
    "(channel=1 in Python)"
)


@dataclass(frozen=True)
class Clip:
    samples: Floats  # float32 mono at RATE_HZ.
    rate_hz: int  # Of the file.
    clipped: float  # Share of the file's own samples at full scale, in the channels that are used.
    channels: int = 1  # Of the file.


class ChannelError(AudioError):
    """A file whose channel has to be chosen, or lacks the one that was."""

    def __init__(self, path: Path, fault: str, channels: int) -> None:
        super().__init__(path, f"{fault} {how_to_choose(channels, _WHERE_TO_CHOOSE)}")
        self.args = path, fault, channels
        self.fault, self.channels = fault, channels


def how_to_choose(channels: int, where: str) -> str:
    numbers = {1: "1", 2: "1 (left), 2 (right)"}.get(channels, f"1 to {channels}")
    return f"Choose {numbers} or {MIX}, {where}."


def _check_voices(path: Path, voices: Voices, channels: int) -> None:
    if voices.differ():
        raise ChannelError(path, "has different voices in its channels.", max(2, channels))


def _mono(samples: Floats) -> Floats:
    """A file's blocks are long enough to be mixed each on its own."""
    return Mixer()(samples)


def _converted(blocks: Iterable[tuple[float, Floats]]) -> Iterator[Floats]:
    resampler = Resampler()
    for rate_hz, samples in blocks:
        yield from resampler(rate_hz, _mono(samples))
    yield from resampler.rest()


def to_mono_16k(samples: Floats, rate_hz: float) -> Floats:
    """float32 [samples] at RATE_HZ from [samples] or [samples, channels] at any rate."""
    samples = np.asarray(samples, np.float32)
    columns = samples if samples.ndim == 2 else samples[:, None]
    return np.concatenate(list(_converted([(rate_hz, columns)])))


def is_silent(samples: Floats) -> bool:
    """Whether there is no signal at all. A constant offset is none."""
    return not len(samples) or bool(np.ptp(samples) < SILENT_SWING)


class TooLongError(AudioError):
    pass


def _too_long(path: Path) -> AudioError:
    return TooLongError(
        path,
        f"is longer than the limit of {MAX_UTTERANCE_S} s for one utterance. Cut it into "
        "utterances with a table's start and end columns, or predict with --timeline.",
    )


def _past_end(path: Path, length_s: float | None) -> AudioError:
    length = "" if length_s is None else f" at {length_s:.2f} s"
    return AudioError(path, f"runs past the file's end{length}. Give start and end in seconds.")


def _blocks(
    path: Path, recording: Recording, start_s: float, stop_s: float, column: int | None = None
) -> Iterator[Block]:
    """Finite samples, of one channel or of all."""
    for rate_hz, samples in recording.blocks(start_s, stop_s):
        if column is not None and samples.shape[1] > 1:  # A chain of recordings may turn mono.
            if column >= samples.shape[1]:
                raise ChannelError(path, "loses the chosen channel midway.", samples.shape[1])
            samples = samples[:, column : column + 1]
        check_samples(path, samples)
        yield rate_hz, samples


def _check_tracks(path: Path, tracks: tuple[int, ...], start_s: float, stop_s: float) -> None:
    """The first audio track stands for the file unless another holds a voice that it lacks."""
    stop_s = min(stop_s, start_s + MAX_UTTERANCE_S)

    def heard(track: int) -> Floats:
        pieces: list[Floats] = [np.zeros(0, np.float32)]
        try:
            with recording_from(path, track, start_s) as recording:
                pieces += _converted(_blocks(path, recording, start_s, stop_s))
        except AudioError as error:
            if error.reason != NO_SAMPLES:
                raise
        return np.concatenate(pieces)

    first = heard(0)
    for other in map(heard, range(1, len(tracks))):
        pair = np.zeros((max(len(first), len(other)), 2), np.float32)
        pair[: len(first), 0], pair[: len(other), 1] = first, other
        (voices := Voices()).hear(pair, RATE_HZ)
        if voices.differ() or (is_silent(first) and not is_silent(other)):
            fault = (
                f"has {len(tracks)} audio tracks that differ. Their channels "
                f"({' + '.join(map(str, tracks))}) are numbered through, and {MIX} is the mean of "
                "the first track."
            )
            raise ChannelError(path, fault, sum(tracks))


@contextmanager
def _chosen(
    path: Path, channel: str, start_s: float, stop_s: float
) -> Iterator[tuple[Recording, Iterator[Block]]]:
    """The track that holds a channel, and the blocks of that channel or of all."""
    with recording_from(path, 0, start_s) as recording:
        tracks, track = recording.tracks, 0
        column = None if channel in ("", MIX) else int(channel) - 1
        if not channel and len(tracks) > 1:
            _check_tracks(path, tracks, start_s, stop_s)
        if column is not None and column >= sum(tracks):
            raise ChannelError(path, f"has no channel {channel}.", sum(tracks))
        while column is not None and track + 1 < len(tracks) and column >= tracks[track]:
            column, track = column - tracks[track], track + 1
        if not track:
            yield recording, _blocks(path, recording, start_s, stop_s, column)
            return
    with recording_from(path, track, start_s) as recording:
        yield recording, _blocks(path, recording, start_s, stop_s, column)


def load_clip(
    path: Path, start_s: float | None = None, end_s: float | None = None, channel: str = ""
) -> Clip:
    """`load_audio`, with what the audit needs to know of the file."""
    start_s = start_s or 0.0
    if not 0 <= start_s < (np.inf if end_s is None else end_s):
        raise AudioError(path, "has a segment without length. It needs 0 <= start < end.")
    frames = at_full_scale = read_s = 0.0
    voices = Voices()

    def counted(blocks: Iterable[Block]) -> Iterator[Block]:
        nonlocal frames, at_full_scale, read_s
        for rate_hz, samples in blocks:
            frames, read_s = frames + len(samples), read_s + len(samples) / rate_hz
            at_full_scale += np.count_nonzero(np.abs(samples) >= _FULL_SCALE) / samples.shape[1]
            if not channel:
                voices.hear(samples, rate_hz)
            yield rate_hz, samples

    # Where the header gives no length, decoding stops just past the limit.
    stop_s = end_s or start_s + MAX_UTTERANCE_S + 1
    with _chosen(path, channel, start_s, stop_s) as (recording, blocks):
        stated_s = recording.duration_s
        if stated_s and (start_s >= stated_s or (end_s or 0) > stated_s + _END_TOLERANCE_S):
            raise _past_end(path, stated_s)
        if (end_s or stated_s or 0) - start_s > MAX_UTTERANCE_S:
            raise _too_long(path)
        pieces = list(_converted(counted(blocks)))
    if read_s > MAX_UTTERANCE_S + _END_TOLERANCE_S:
        raise _too_long(path)
    if (start_s and not frames) or (end_s or 0) > start_s + read_s + _END_TOLERANCE_S:
        raise _past_end(path, start_s + read_s if frames else None)
    if not sum(map(len, pieces)):
        raise AudioError(path, NO_SAMPLES)
    channels = sum(recording.tracks)
    _check_voices(path, voices, channels)
    return Clip(np.concatenate(pieces), recording.rate_hz, at_full_scale / frames, channels)


def load_audio(
    path: Path, start_s: float | None = None, end_s: float | None = None, channel: str = ""
) -> Floats:
    """A file, or a segment of it, as float32 mono at RATE_HZ.

    `channel` is a number from 1, or MIX for the mean. Without one, the channels are averaged
    unless they hold different voices, which is a ChannelError.
    """
    return load_clip(path, start_s, end_s, channel).samples


def stream_audio(path: Path, block_s: float, channel: str = "") -> Iterator[Floats]:
    """A recording of any length, as `load_audio` gives it, in blocks of `block_s` and a rest."""
    if not channel:  # A pass of its own, so that no block comes before the question.
        with _chosen(path, channel, 0, FOREVER_S) as (recording, blocks):
            voices = Voices()
            for rate_hz, samples in blocks if recording.tracks[0] > 1 else ():
                voices.hear(samples, rate_hz)
        _check_voices(path, voices, sum(recording.tracks))
    size = max(1, round(block_s * RATE_HZ))
    pending = np.zeros(0, np.float32)
    total = 0
    with _chosen(path, channel or MIX, 0, FOREVER_S) as (_, blocks):
        for piece in _converted(blocks):
            total += len(piece)
            pending = np.concatenate([pending, piece])
            while len(pending) >= size:
                yield pending[:size]
                pending = pending[size:]
    if not total:
        raise AudioError(path, NO_SAMPLES)
    if len(pending):
        yield pending


def duration_of(path: Path) -> float:
    """In seconds, at any length. A file whose header does not state it is decoded."""
    with _chosen(path, MIX, 0, FOREVER_S) as (recording, blocks):
        return recording.duration_s or sum(len(samples) / rate_hz for rate_hz, samples in blocks)
