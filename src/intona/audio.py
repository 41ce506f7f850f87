"""Audio files in, mono samples at one rate out."""

from pathlib import Path

import numpy as np

from intona.arrays import Floats
from intona.errors import IntonaError

RATE_HZ = 16_000
SUFFIXES = frozenset({".wav", ".flac", ".mp3", ".ogg", ".aiff"})


def to_mono_16k(samples: Floats, rate_hz: float) -> Floats:
    """float32 [samples] at RATE_HZ from [samples] or [samples, channels] at any rate."""
    import soxr

    mono = np.asarray(samples.mean(axis=1) if samples.ndim == 2 else samples, np.float32)
    return mono if rate_hz == RATE_HZ else np.asarray(soxr.resample(mono, rate_hz, RATE_HZ))


def load_audio(path: Path, start_s: float | None = None, end_s: float | None = None) -> Floats:
    """A file, or a segment of it, as float32 mono at RATE_HZ."""
    import soundfile

    try:
        samples, rate_hz = soundfile.read(path, dtype="float32")
    except soundfile.SoundFileError as error:
        raise IntonaError(f"{path}: {error}") from None
    stop = None if end_s is None else round(end_s * rate_hz)
    return to_mono_16k(samples[round((start_s or 0) * rate_hz) : stop], rate_hz)
