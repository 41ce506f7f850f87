"""The named feature sets.

An extractor is a module with `columns(settings) -> list[str]` and
`extract(samples, settings) -> float32 [frames, columns]`. A view is the first columns of a set.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from intona.runtime.arrays import Floats
from intona.config.schema import Config
from intona.runtime.keys import code_digest, digest
from intona.runtime.errors import unknown
from intona.features.encoders.checkpoints import checkpoint_of


@dataclass(frozen=True)
class Extractor:
    module: str
    settings: Callable[[Config], Any]
    memory_gb: float = 0.3


def _encoder(name: str, memory_gb: float) -> Extractor:
    return Extractor("encoder", lambda config: checkpoint_of(name, config), memory_gb)


EXTRACTORS = {
    "frame35": Extractor("frame35", lambda config: config.frames),
    "prm87": Extractor("prm87", lambda config: (config.frames, config.praat)),
    "spectrogram": Extractor("spectrogram", lambda config: config.frames),
    "statistics": Extractor("statistics", lambda config: config.frames),
    "whisper_base": _encoder("whisper_base", 0.8),
    "whisper_small": _encoder("whisper_small", 1.5),
    "whisper_large": _encoder("whisper_large", 4),
}
VIEWS = {
    "frame32": ("frame35", 32),
    "mfcc": ("prm87", 19),
    "mfcc_delta1": ("prm87", 38),
    "mfcc_delta12": ("prm87", 57),
    "prm60": ("prm87", 60),
    "prm79": ("prm87", 79),
}


class Request(NamedTuple):
    """A feature set of the clean audio, or of one of its altered copies."""

    name: str
    copy: str = ""

    @property
    def stored(self) -> "Request":
        """The array that holds this set."""
        if self.name not in EXTRACTORS and self.name not in VIEWS:
            raise unknown("feature set", self.name, sorted([*EXTRACTORS, *VIEWS]))
        return Request(VIEWS[self.name][0], self.copy) if self.name in VIEWS else self

    @property
    def width(self) -> int | None:
        """How many of the stored array's columns belong to it; None is all."""
        return VIEWS[self.name][1] if self.name in VIEWS else None

    @property
    def folder(self) -> str:
        return f"{self.name}+{self.copy}" if self.copy else self.name


@dataclass(frozen=True)
class Recipe:
    """An extractor with its settings filled in."""

    module: str
    settings: Any
    by_gender: bool

    @classmethod
    def of(cls, name: str, config: Config) -> "Recipe":
        extractor = EXTRACTORS[name]
        by_gender = extractor.module == "prm87" and config.praat.gender_ceilings
        return cls(f"intona.features.{extractor.module}", extractor.settings(config), by_gender)

    @property
    def key(self) -> str:
        return digest(code_digest(self.module), self.settings)

    def columns(self) -> list[str]:
        return list(importlib.import_module(self.module).columns(self.settings))

    def extract(self, prepared: Floats, gender: str = "") -> Floats:
        extra = [gender] if self.by_gender else []
        values: Floats = importlib.import_module(self.module).extract(
            prepared, self.settings, *extra
        )
        return values
