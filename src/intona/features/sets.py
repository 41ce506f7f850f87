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
    memory_gb: float = 0.3  # That one worker needs.


@dataclass(frozen=True, eq=False)
class FeatureSpec:
    name: str
    part: FeatureSet
    settings: Values

    @functools.cached_property
    def arguments(self) -> tuple[Any, ...]:
        values = tuple(self.settings.values())
        return (self.part.resolve(*values),) if self.part.resolve else values

    @functools.cached_property
    def key(self) -> str:
        return digest(self.name, self.part.version, self.part.code, self.arguments)

    @functools.cached_property
    def needs_gender(self) -> bool:
        return self.part.needs_gender(*self.settings.values())

    @functools.cached_property
    def columns(self) -> tuple[str, ...]:
        if (named := self.part.columns) is None:
            noise = np.random.default_rng(0).standard_normal(RATE_HZ, np.float32) / 20
            width = np.shape(self.part.extract(noise, *self.arguments))[-1:] or (1,)
            return tuple(f"{self.name}_{number + 1}" for number in range(width[0]))
        return tuple(named(*self.arguments) if callable(named) else named)

    def extract(self, audio: Any, gender: str = "") -> Floats:
        """float32 [frames, columns]"""
        extra = [gender] if self.needs_gender else []
        values = np.asarray(self.part.extract(audio, *self.arguments, *extra), np.float32)
        values = np.atleast_2d(values)
        if values.shape[1:] != (len(self.columns),) or not len(values):
            raise IntonaError(
                f"{self.name} gives an array shaped {values.shape}. It must give [frames, "
                f"{len(self.columns)}], with at least one frame, or [{len(self.columns)}]."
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
    def whole(self) -> "Request":
        return Request(self.spec, self.copy)

    @property
    def folder(self) -> str:
        return "+".join(filter(None, [self.view or self.spec.name, self.copy]))
