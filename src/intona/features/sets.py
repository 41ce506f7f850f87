"""How a feature set describes itself, and such a set with its settings filled in."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from intona.config.parts import Part, Values
from intona.runtime.arrays import RATE_HZ, Floats
from intona.runtime.errors import IntonaError
from intona.runtime.keys import digest


@dataclass(frozen=True, eq=False)
class FeatureSet(Part):
    # (16 kHz mono samples, *settings) -> [frames, columns], or [columns] for the whole utterance.
    extract: Callable[..., Any]
    # Their names, or a function of the settings that gives them. None numbers them.
    columns: Sequence[str] | Callable[..., Sequence[str]] | None = None
    views: Mapping[str, int] = field(default_factory=dict)  # Other names, for the first columns.
    # (*settings) -> what the functions get in their place, such as a checkpoint with its digest.
    resolve: Callable[..., Any] | None = None
    # (*settings) -> whether `extract` takes the speaker's gender as a last argument.
    needs_gender: Callable[..., bool] = lambda *settings: False
    precomputed: bool = False  # Then `extract` takes (file, start, end) in place of the samples.
    # The most by which unfamiliar speech divides a model's scores. It is lower for features that
    # carry over well to other languages and microphones.
    most_doubt: float = 6
    memory_gb: float = 0.3  # That one worker needs.


@dataclass(frozen=True, eq=False)
class FeatureSpec:
    """A feature set with its settings filled in."""

    name: str
    part: FeatureSet
    settings: Values

    @functools.cached_property
    def arguments(self) -> tuple[Any, ...]:
        values = tuple(self.settings.values())
        with self.part.blamed("set up"):
            return (self.part.resolve(*values),) if self.part.resolve else values

    @functools.cached_property
    def key(self) -> str:
        return digest(self.name, self.part.version, self.part.code, self.arguments)

    @functools.cached_property
    def needs_gender(self) -> bool:
        with self.part.blamed("set up"):
            return self.part.needs_gender(*self.settings.values())

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        if (named := self.part.columns) is None:  # A second of noise shows how many there are.
            noise = np.random.default_rng(0).standard_normal(RATE_HZ, np.float32) / 20
            width = self._array(noise, "female").shape[-1]
            return tuple(f"{self.name}_{number + 1}" for number in range(width))
        arguments = self.arguments
        with self.part.blamed("name the columns of"):
            return tuple(map(str, named(*arguments) if callable(named) else named))

    def _array(self, audio: Any, gender: str) -> Floats:
        arguments = [*self.arguments, *[gender] * self.needs_gender]
        with self.part.blamed("extract"):
            # A copy, since a plug-in may change the samples in place.
            values = self.part.extract(audio.copy() if self.part.plugin else audio, *arguments)
            if values is None:
                raise IntonaError("its function returns nothing.")
            return np.atleast_2d(np.asarray(values, np.float32))

    def extract(self, audio: Any, gender: str = "") -> Floats:
        """float32 [frames, columns]"""
        width, values = len(self.columns), self._array(audio, gender)
        with self.part.blamed("extract"):
            if values.shape[1:] != (width,) or not values.size:
                raise IntonaError(
                    f"{self.name} gives an array shaped {values.shape}. It must give [{width}], "
                    f"or [frames, {width}] with at least one frame."
                )
            if not np.isfinite(values).all():
                raise IntonaError(f"{self.name} gives features that are not finite.")
        return values


class Request(NamedTuple):
    """A feature set, or a view of it, of the clean audio or of one of its altered copies."""

    spec: FeatureSpec
    copy: str = ""
    view: str = ""

    @property
    def width(self) -> int | None:
        """How many of the set's columns it has; None is all."""
        return self.spec.part.views.get(self.view)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.spec.columns[: self.width]

    @property
    def whole(self) -> Request:
        return Request(self.spec, self.copy)

    @property
    def folder(self) -> str:
        return "+".join(filter(None, [self.view or self.spec.name, self.copy]))
