"""What a caller may give as audio: a file, or an array with its rate."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.audio.channels import MIX, Voices, channel_named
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
_LOWEST_RATE_HZ, _HIGHEST_RATE_HZ = 4_000, 768_000


def chosen_channel(channel: Channel) -> str:
    """As `load_audio` takes it."""
    if channel is None or channel == "":
        return ""
    if (name := channel_named(str(channel))) is None:
        raise IntonaError(
            f"'{channel}' names no channel. Give a number from 1, left, right or {MIX}."
        )
    return name


def _one_voice(array: Floats, rate_hz: float, channel: str) -> Floats:
    """The chosen column of [samples, channels], or all where they may be averaged."""
    count = array.shape[1]
    choices = how_to_choose(count, "as in predict(samples, 16000, channel=1)")
    if not channel:
        voices, size = Voices(), round(_BLOCK_S * rate_hz)
        for start in range(0, len(array), size):
            voices.hear(array[start : start + size], rate_hz)
        if voices.differ():
            raise IntonaError(f"The array has different voices in its channels. {choices}")
    if channel in ("", MIX):
        return array
    if int(channel) > count:
        raise IntonaError(f"The array has no channel {channel}. {choices}")
    return array[:, int(channel) - 1]


def _converted(audio: Audio, rate_hz: float | None, channel: str, limit_s: float) -> Floats:
    array = np.asarray(audio)
    if array.dtype.kind not in "fi" or array.ndim not in (1, 2) or not array.size:
        raise IntonaError(
            "Give one recording: a path, or an array of floats or signed integers that is "
            "shaped [samples] or [samples, channels] and is not empty."
        )
    if array.ndim == 2 and array.shape[1] > _MOST_CHANNELS:
        raise IntonaError(
            f"The array is shaped {array.shape}. Transpose it to [samples, channels]."
        )
    if rate_hz is None or not _LOWEST_RATE_HZ <= rate_hz <= _HIGHEST_RATE_HZ:
        raise IntonaError(
            f"An array needs its sample rate, from {_LOWEST_RATE_HZ} to {_HIGHEST_RATE_HZ} Hz, "
            "as in predict(samples, 16000)."
        )
    if len(array) > limit_s * rate_hz:
        raise IntonaError(
            f"The array is longer than the limit of {limit_s} s for one utterance. Use timeline()."
        )
    if not np.isfinite(array).all():
        raise IntonaError("The array has samples that are not finite. Remove them.")
    if array.dtype.kind == "i":
        # Python's integers become int64, which is no format of audio: they are taken as 16-bit.
        array = array / 2 ** (15 if array.itemsize == 8 else 8 * array.itemsize - 1)
    columns = np.asarray(array, np.float32).reshape(len(array), -1)
    return to_mono_16k(_one_voice(columns, rate_hz, channel), rate_hz)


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
