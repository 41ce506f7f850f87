"""A trained head that a new one starts from: the shipped model's, or that of a user's bundle."""

import functools
import itertools
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from intona.config.places import from_project
from intona.features.encoders.pooled import ENCODERS
from intona.runtime.arrays import Arrays
from intona.runtime.bundle_files import (
    ABOUT,
    GENERAL,
    HEARD,
    SHIPPED,
    check_format,
    damaged,
    read_fields,
    read_states,
)
from intona.runtime.errors import IntonaError
from intona.runtime.keys import digest

HEADS = (*ENCODERS, GENERAL)  # The models whose bundles can be a start.


@dataclass(frozen=True)
class GeneralSettings:
    start: str | None = field(compare=False)  # Cache keys hold the bundle's content instead.
    other_speakers: bool


@dataclass(frozen=True)
class Start:
    key: str
    folder: Path = field(compare=False)
    features: str = field(compare=False)  # The set that it reads.
    labels: tuple[str, ...] = field(compare=False)  # One for each column of its weights.
    state: Arrays = field(compare=False)
    heard: Arrays | None = field(compare=False)  # None in a bundle from Intona 0.1.0.
    corpora: tuple[str, ...] = field(compare=False)  # That trained it, and its own start.

    @property
    def name(self) -> str:
        return (
            "the shipped model general" if self.folder == SHIPPED else f"the bundle {self.folder}"
        )


def _start(folder: Path, fields: dict[str, Any]) -> Start:
    check_format(folder, fields)
    if fields["model"] not in HEADS or len(fields["labels"]) < 2:
        kind = "a model of a rating" if fields["model"] in HEADS else fields["model"]
        raise IntonaError(
            f"general.start: {folder} holds {kind}. Give a bundle that tells emotions apart with "
            f"one of: {', '.join(HEADS)}."
        )
    states, (features,) = read_states(folder, fields), fields["encoders"]
    state = {name: states[fields["model"]][name] for name in ("scale", "weights", "known")}
    labels = tuple(itertools.compress(fields["labels"], state["known"]))
    card = fields["card"]
    corpora = tuple(dict.fromkeys((*card.get("earlier_corpora", ()), *card["corpora"])))
    return Start(digest(fields), folder, features, labels, state, states.get(HEARD), corpora)


@functools.lru_cache(maxsize=2)
def _read(folder: Path, about: str) -> Start:
    """`about` holds the weights' checksum, so a bundle that was trained anew is read anew."""
    try:
        return _start(folder, json.loads(about))
    except KeyError, TypeError, ValueError:
        raise damaged(folder, f"{ABOUT} does not fit its weights") from None


def read_start(settings: GeneralSettings) -> Start:
    folder = SHIPPED if settings.start is None else from_project(settings.start)
    return _read(folder, json.dumps(read_fields(folder)))
