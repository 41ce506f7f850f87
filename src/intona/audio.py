"""Audio files in, mono samples at one rate out."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.arrays import RATE_HZ, Floats
from intona.decoders import DECODERS, AudioError, open_recording

__all__ = [
    "MAX_UTTERANCE_S",
    "RATE_HZ",
    "SUFFIXES",
    "AudioError",
    "Clip",
    "is_silent",
    "load_audio",
    "load_clip",
    "stream_audio",
    "to_mono_16k",
]

SUFFIXES = frozenset(DECODERS)
MAX_UTTERANCE_S = 300

_END_TOLERANCE_S = 0.05  # Segment times are rounded when they are written down.
_FULL_SCALE = 0.99  # The largest 8-bit sample is 0.992.
_SILENT_SWING = 1e-4  # Three steps of 16-bit audio.
_LARGEST_SAMPLE = 2.0**32  # Float files may be scaled like integers; beyond that, squares overflow.
_NO_SAMPLES = "is empty: it holds no samples. Copy or export it again."


@dataclass(frozen=True)
class Clip:
    samples: Floats  # float32 mono at RATE_HZ.
    rate_hz: int  # Of the file.
    clipped: float  # Share of the file's own samples at full scale.
    channels: int = 1  # Of the file.


def _mono(samples: Floats) -> Floats:
    """The mean of the channels, or one loud channel where opposite polarities would cancel."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    channels = np.ascontiguousarray(samples.T)
    mean: Floats = channels.mean(axis=0)
    energy = np.square(channels).sum(axis=1)
    # Even unrelated channels keep 1/n of their energy in the mean.
    if np.square(mean).sum() < 0.25 * energy.mean() / len(channels):
        # Not the loudest: a near tie would flip the polarity from block to block.
        return np.asarray(channels[np.argmax(energy >= energy.max() / 2)])
    return mean


def _resampled(blocks: Iterable[Floats], rate_hz: float) -> Iterator[Floats]:
    if rate_hz == RATE_HZ:
        yield from blocks
        return
    import soxr

    resampler = soxr.ResampleStream(rate_hz, RATE_HZ, 1)
    for block in blocks:
        yield resampler.resample_chunk(np.ascontiguousarray(block))
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _finite(blocks: Iterable[Floats], path: Path) -> Iterator[Floats]:
    for block in blocks:
        if not np.abs(block).max(initial=0) < _LARGEST_SAMPLE:
            raise AudioError(path, "has non-finite or overflowing samples. Export it again.")
        yield block


def to_mono_16k(samples: Floats, rate_hz: float) -> Floats:
    """float32 [samples] at RATE_HZ from [samples] or [samples, channels] at any rate."""
    samples = np.asarray(samples, np.float32)
    mono = _mono(samples) if samples.ndim == 2 else samples
    return np.concatenate(list(_resampled([mono], rate_hz)))


def is_silent(samples: Floats) -> bool:
    """Whether there is no signal at all. A constant offset is none."""
    return not len(samples) or bool(np.ptp(samples) < _SILENT_SWING)


def _too_long(path: Path) -> AudioError:
    return AudioError(
        path,
        f"is longer than the limit of {MAX_UTTERANCE_S} s for one utterance. Cut it into "
        "utterances with a table's start and end columns, or predict with --timeline.",
    )


def _past_end(path: Path, length_s: float | None) -> AudioError:
    length = "" if length_s is None else f" at {length_s:.2f} s"
    return AudioError(path, f"runs past the file's end{length}. Give start and end in seconds.")


def load_clip(
    path: Path, start_s: float | None = None, end_s: float | None = None, channel: str = ""
) -> Clip:
    """`load_audio`, with what the audit needs to know of the file."""
    start_s = start_s or 0.0
    if not 0 <= start_s < (np.inf if end_s is None else end_s):
        raise AudioError(path, "has a segment without length. It needs 0 <= start < end.")
    frames = at_full_scale = 0.0

    def counted(blocks: Iterable[Floats]) -> Iterator[Floats]:
        nonlocal frames, at_full_scale
        for block in blocks:
            frames += len(block)
            at_full_scale += np.count_nonzero(np.abs(block) >= _FULL_SCALE) / block.shape[1]
            yield _mono(block)

    with open_recording(path) as recording:
        rate_hz, stated_s = recording.rate_hz, recording.duration_s
        if stated_s and (start_s >= stated_s or (end_s or 0) > stated_s + _END_TOLERANCE_S):
            raise _past_end(path, stated_s)
        if (end_s or stated_s or 0) - start_s > MAX_UTTERANCE_S:
            raise _too_long(path)
        # Where the header gives no length, decoding stops just past the limit.
        stop_s = end_s or start_s + MAX_UTTERANCE_S + 1
        blocks = recording.blocks(round(start_s * rate_hz), round(stop_s * rate_hz))
        pieces = list(_resampled(counted(_finite(blocks, path)), rate_hz))
    read_s = frames / rate_hz
    if read_s > MAX_UTTERANCE_S + _END_TOLERANCE_S:
        raise _too_long(path)
    if (start_s and not frames) or (end_s or 0) > start_s + read_s + _END_TOLERANCE_S:
        raise _past_end(path, start_s + read_s if frames else None)
    if not sum(map(len, pieces)):
        raise AudioError(path, _NO_SAMPLES)
    return Clip(np.concatenate(pieces), rate_hz, at_full_scale / frames)


def load_audio(
    path: Path, start_s: float | None = None, end_s: float | None = None, channel: str = ""
) -> Floats:
    """A file, or a segment of it, as float32 mono at RATE_HZ. A segment is reached by seeking."""
    return load_clip(path, start_s, end_s, channel).samples


def stream_audio(path: Path, block_s: float) -> Iterator[Floats]:
    """A recording of any length, as `load_audio` gives it, in blocks of `block_s` and a rest."""
    size = max(1, round(block_s * RATE_HZ))
    pending = np.zeros(0, np.float32)
    total = 0
    with open_recording(path) as recording:
        blocks = _finite(recording.blocks(0, sys.maxsize), path)
        for piece in _resampled(map(_mono, blocks), recording.rate_hz):
            total += len(piece)
            pending = np.concatenate([pending, piece])
            while len(pending) >= size:
                yield pending[:size]
                pending = pending[size:]
    if not total:
        raise AudioError(path, _NO_SAMPLES)
    if len(pending):
        yield pending
