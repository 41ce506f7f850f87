"""Speaker adaptation: each column is standardised over one speaker's own recordings."""

from collections.abc import Iterable

import numpy as np

from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError

LEAST_CLIPS = 5


def speaker_scale(clips: Iterable[Floats], speaker: str) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each column over a speaker's clips."""
    sizes, sums, squares = 0, np.zeros(1), np.zeros(1)
    count = 0
    for clip in clips:
        count, sizes = count + 1, sizes + len(clip)
        sums = sums + clip.sum(0, np.float64)
        squares = squares + np.square(clip, dtype=np.float64).sum(0)
    if count < LEAST_CLIPS:
        raise IntonaError(
            f"adapt.speaker needs at least {LEAST_CLIPS} recordings of each speaker, and {speaker} "
            f"has {count}. Add recordings, in several emotions, or work without adaptation."
        )
    mean = sums / sizes
    std = np.sqrt(np.maximum(squares / sizes - mean**2, 0))
    return mean.astype(np.float32), np.where(std > 1e-6, std, 1).astype(np.float32)
