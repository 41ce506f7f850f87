"""What every decoder gives: a recording, or an error that names the file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError

TRUNCATED = "is truncated: it ends before its header says. Copy or export it again."
NO_SAMPLES = "is empty: it holds no samples. Copy or export it again."
FOREVER_S = 1e9
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 4_000, 768_000
LARGEST_SAMPLE = 2.0**32  # Float files may be scaled like integers; beyond that, squares overflow.
PREROLL_S = 0.5  # After a seek, a lossy codec needs some packets before it gives true samples.

# A rate, and float32 [frames, channels]. Both may change where recordings were joined.
Block = tuple[int, Floats]


class AudioError(IntonaError):
    """A file that cannot be used. `reason` continues a sentence that starts with its name."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path} {self.reason}"


@dataclass(frozen=True)
class Recording:
    """One audio track of a file."""

    rate_hz: int  # At its start.
    tracks: tuple[int, ...]  # How many channels each of the file's audio tracks has.
    duration_s: float | None  # None unless the header states it.
    blocks: Callable[[float, float], Iterator[Block]]  # From one time to another. Call it once.
    seeks: bool = True  # Otherwise `blocks` decodes all that comes before its start.
    # It has an index that is slow to build, and `blocks` may be called again beyond PREROLL_S.
    indexed: bool = False


def in_bounds(samples: Floats) -> bool:
    return float(np.abs(samples).max(initial=0)) < LARGEST_SAMPLE


def check_samples(path: Path, samples: Floats) -> None:
    if not in_bounds(samples):
        raise AudioError(path, "has non-finite or overflowing samples. Export it again.")


def check_rate(path: Path, rate_hz: int) -> None:
    if not LOWEST_RATE_HZ <= rate_hz <= HIGHEST_RATE_HZ:
        raise AudioError(
            path,
            f"has a sample rate of {rate_hz} Hz. Resample it to between "
            f"{LOWEST_RATE_HZ} and {HIGHEST_RATE_HZ} Hz.",
        )


def undecodable(path: Path, detail: str) -> AudioError:
    detail = f" ({detail.rstrip('.')})" if detail else ""
    return AudioError(path, f"is damaged, truncated or not audio{detail}. Export it again as WAV.")
