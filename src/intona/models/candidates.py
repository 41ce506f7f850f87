"""Which settings of a model can be searched, and the model that stands for its candidates."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from intona.config.parts import Part, Values
from intona.config.spaces import Space, listed
from intona.models.interface import Model, ModelSpec, Search

_SELECT = ("select.groups", "select.columns")
_NEVER = re.compile(r"model\.device|general\..*")
# In sections that an encoder's features also read, the settings that leave those as they are.
_ONLY_TRAINS = re.compile(r"\w+\.copies|finetune\.(?!depth).*")


def _keys(part: Part) -> list[str]:
    keys = []
    for key, kind in part.settings.items():
        whole = "." not in key and dataclasses.is_dataclass(kind)
        keys += [f"{key}.{field.name}" for field in dataclasses.fields(kind)] if whole else [key]
    return keys


def _input_keys(model: Model) -> set[str]:
    """The settings that say what it reads."""
    given = model.features, model.copies, model.members
    return {key for key in given if isinstance(key, str) and "." in key}


def searchable_keys(parts: Iterable[Part]) -> dict[str, set[str]]:
    """By model. Features are extracted once for all folds, so their settings are not among them."""
    parts = list(parts)
    models = [part for part in parts if isinstance(part, Model)]
    extracting = {key for part in parts if not isinstance(part, Model) for key in _keys(part)}
    fixed = {key for key in extracting if not _ONLY_TRAINS.fullmatch(key)}
    inputs = {key for model in models for key in _input_keys(model)}
    return {
        # Models may share a section, of which one alone takes its feature set, as svm does.
        model.name: {key for key in _keys(model) if not _NEVER.fullmatch(key)}.difference(
            fixed, inputs - _input_keys(model)
        ).union(_SELECT if model.features else ())
        for model in models
    }


def with_chosen(values: Values, chosen: Values) -> Values:
    """A part's settings, with the values that `chosen` has by dotted key."""
    values = values | {key: chosen[key] for key in values.keys() & chosen.keys()}
    for section in values:
        prefix = f"{section}."
        if own := {k.removeprefix(prefix): v for k, v in chosen.items() if k.startswith(prefix)}:
            values[section] = replace(values[section], **own)
    return values


def with_search(
    part: Model, spaces: Mapping[str, Space], trials: int, candidate: Callable[[Values], ModelSpec]
) -> ModelSpec:
    """Its samples hold every listed value, and every combination of those that decide inputs."""
    values = {key: listed(space) for key, space in spaces.items()}
    first, deciding = {key: own[0] for key, own in values.items()}, {*_input_keys(part), *_SELECT}
    inputs = [key for key in spaces if key in deciding or key.startswith("graph.")]
    changes = [
        *(
            dict(zip(inputs, each, strict=True))
            for each in itertools.product(*(values[key] for key in inputs))
        ),
        *({key: value} for key in spaces if key not in inputs for value in values[key][1:]),
    ]
    samples = tuple(candidate(first | change) for change in changes)
    return replace(
        samples[0],
        requests=tuple({r.folder: r for each in samples for r in each.requests}.values()),
        members=tuple({m.name: m for each in samples for m in each.members}.values()),
        search=Search(spaces, trials, candidate, samples),
    )
