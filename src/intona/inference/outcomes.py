"""The answer for an utterance, for a stretch of speech, and for all of a clip's stretches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from intona.inference.stretches import pooled
from intona.runtime.arrays import Floats

NO_SPEECH = "no_speech"


@dataclass(frozen=True)
class Result:
    probabilities: dict[str, float]  # By emotion. Empty without speech, and for a rating.
    # Whether the speech is like the training data. None without speech, and for a format 1 bundle.
    familiar: bool | None = field(default=None, kw_only=True)
    value: float | None = field(default=None, kw_only=True)  # A rating, in its own units.
    # The speech's features as one row, if `Recognizer.embeds` is set.
    embedding: Floats | None = field(default=None, kw_only=True, compare=False, repr=False)

    @property
    def speech(self) -> bool:
        return bool(self.probabilities) or self.value is not None

    @property
    def predicted(self) -> str | float:
        """The most probable emotion, the rating, or NO_SPEECH."""
        if self.value is not None:
            return self.value
        return max(self.probabilities, key=self.probabilities.__getitem__, default=NO_SPEECH)

    def cells(self, labels: Sequence[str]) -> list[str | float | bool | None]:
        """A table's row under `Recognizer.columns`."""
        return [self.predicted, *map(self.probabilities.get, labels), self.familiar]


@dataclass(frozen=True)
class Segment(Result):
    start_s: float
    end_s: float


def summary(stretches: Sequence[Segment], plain_mean: bool = False) -> Result:
    """The answer for a recording: the mean by duration.

    Unless `plain_mean`, the emotion is that of one of its stretches.
    """
    if not stretches:
        return Result({})
    first, durations = stretches[0], [s.end_s - s.start_s for s in stretches]
    if len(stretches) == 1:
        return Result(**{f.name: getattr(first, f.name) for f in fields(Result)})

    def mean(values: Sequence[Any]) -> Any:
        return None if values[0] is None else np.average(values, 0, durations)

    share, value = mean([bool(s.familiar) for s in stretches]), mean([s.value for s in stretches])
    rows = [list(s.probabilities.values()) for s in stretches]
    shares = mean(rows) if plain_mean or value is not None else pooled(np.array(rows), durations)
    return Result(
        dict(zip(first.probabilities, shares.tolist(), strict=True)),
        familiar=None if first.familiar is None else bool(share >= 0.5),
        value=None if value is None else float(value),
        embedding=mean([s.embedding for s in stretches]),
    )
