"""What a caller may give as audio: a file, or an array with its rate."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.audio.channels import MIX, Voices, channel_named
from intona.audio.decoders.common import HIGHEST_RATE_HZ, LOWEST_RATE_HZ, in_bounds
from intona.audio.loading import (
    MAX_UTTERANCE_S,
    how_to_choose,
    load_audio,
    stream_audio,
    to_mono_16k,
)
from intona.runtime.arrays import RATE_HZ, Floats
from intona.runtime.errors import IntonaError

Audio = str | os.PathLike[str] | NDArray[Any]
Channel = int | str | None  # From 1, "left", "right" or "mix". None and "" choose none.

_BLOCK_S = 30
_MOST_CHANNELS = 32


def chosen_channel(channel: Channel) -> str:
    """As `load_audio` takes it."""
    if channel is None or channel == "":
        return ""
    if (name := channel_named(str(channel))) is None:
        raise IntonaError(
            f"'{channel}' names no channel. Give a number from 1, left, right or {MIX}."
        )
    return name


def columns_of(audio: Audio, may_be_empty: bool = False) -> Floats:
    """A caller's array as float32 [samples, channels]."""
    array = np.asarray(audio)
    if array.dtype.kind not in "fi" or array.ndim not in (1, 2) or not (array.size or may_be_empty):
        raise IntonaError(
            "Give one recording: a path, or an array of floats or signed integers that is "
            "shaped [samples] or [samples, channels] and is not empty."
        )
    if array.ndim == 2 and not 0 < array.shape[1] <= _MOST_CHANNELS:
        raise IntonaError(
            f"The array is shaped {array.shape}. Transpose it to [samples, channels]."
        )
    if array.dtype.kind == "i":
        # Python's integers become int64, which is no format of audio: they are taken as 16-bit.
        array = array / 2 ** (15 if array.itemsize == 8 else 8 * array.itemsize - 1)
    if not in_bounds(array):
        raise IntonaError("The array has samples that are not finite, or overflow. Remove them.")
    return np.asarray(array if array.ndim == 2 else array[:, None], np.float32)


def checked_rate(rate_hz: float | None, subject: str, example: str) -> float:
    if rate_hz is None or not LOWEST_RATE_HZ <= rate_hz <= HIGHEST_RATE_HZ:
        raise IntonaError(
            f"{subject} needs its sample rate, from {LOWEST_RATE_HZ} to {HIGHEST_RATE_HZ} Hz, "
            f"as in {example}."
        )
    return rate_hz


def one_channel(columns: Floats, channel: str, subject: str, where: str) -> Floats:
    """The chosen column of [samples, channels], or all without a choice."""
    if channel in ("", MIX):
        return columns
    if int(channel) > (count := columns.shape[1]):
        raise IntonaError(f"{subject} has no channel {channel}. {how_to_choose(count, where)}")
    return columns[:, int(channel) - 1, None]


def _converted(audio: Audio, rate_hz: float | None, channel: str, limit_s: float) -> Floats:
    columns, where = columns_of(audio), "as in predict(samples, 16000, channel=1)"
    rate_hz = checked_rate(rate_hz, "An array", "predict(samples, 16000)")
    if len(columns) > limit_s * rate_hz:
        raise IntonaError(
            f"The array is longer than the limit of {limit_s} s for one utterance. Use timeline()."
        )
    if not channel:
        voices, size = Voices(), round(_BLOCK_S * rate_hz)
        for start in range(0, len(columns), size):
            voices.hear(columns[start : start + size], rate_hz)
        if voices.differ():
            choices = how_to_choose(columns.shape[1], where)
            raise IntonaError(f"The array has different voices in its channels. {choices}")
    return to_mono_16k(one_channel(columns, channel, "The array", where), rate_hz)


def samples_of(audio: Audio, rate_hz: float | None, channel: str = "") -> Floats:
    """One utterance, mono at RATE_HZ. A file states its own rate."""
    if isinstance(audio, str | os.PathLike):
        return load_audio(Path(audio), channel=channel)
    return _converted(audio, rate_hz, channel, MAX_UTTERANCE_S)


def blocks_of(audio: Audio, rate_hz: float | None, channel: str = "") -> Iterator[Floats]:
    """A recording of any length, in blocks."""
    if isinstance(audio, str | os.PathLike):
        return stream_audio(Path(audio), _BLOCK_S, channel)
    samples, size = _converted(audio, rate_hz, channel, np.inf), _BLOCK_S * RATE_HZ
    return (samples[start : start + size] for start in range(0, len(samples), size))


def audio_files(path: Path) -> list[Path]:
    """The path itself, or a folder's audio at any depth, in order."""
    from intona.corpus.folders import audio_files as within

    if not path.is_dir():
        return [path]
    if not (files := [path / name for name in within(path)]):
        raise IntonaError(
            f"{path} holds no audio files, such as .wav, .mp3 or .mp4. Give a file "
            "with another suffix by its own path."
        )
    return files


def opening(blocks: Iterator[Floats], most: int) -> tuple[Floats, bool]:
    """The first blocks joined, and whether they are all there is, in at most `most` samples."""
    taken: list[Floats] = [np.zeros(0, np.float32)]
    count = 0
    for block in blocks:
        taken.append(block)
        if (count := count + len(block)) > most:
            break
    return np.concatenate(taken), count <= most
