"""Feature sets and models by name: Intona's own, and those of the plug-ins that are enabled."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from intona.config.parts import Kind, Part, Values, part_in, parts_in
from intona.config.places import from_project, project_folder
from intona.config.schema import Config
from intona.features.encoders.pooled import MEMORY_GB as ENCODERS
from intona.features.sets import FeatureSet, FeatureSpec, Request
from intona.models.interface import Model, ModelSpec, with_members
from intona.runtime.errors import IntonaError, unknown

MODULES = (
    "features.frame35",
    "features.prm87",
    "features.spectrogram",
    "features.functionals",
    "features.encoders.pooled",
    "models.networks.tibetan",
    "models.gmm.likelihood",
    "models.networks.rnn",
    "models.networks.wrn",
    "models.ensemble",
    "models.kernel.svm",
    "models.fusion",
    "models.kernel.ridge",
)


def _plugin_parts(name: str) -> list[Part]:
    # A DVC experiment runs its own copy of the project's code, if git tracks the file.
    places = (project_folder() or Path.cwd()) / name, from_project(name)
    if not (file := next(filter(Path.is_file, places), None)):
        raise IntonaError(f"plugins: {places[1]} is not a file. Give the path of a Python file.")
    if not (parts := parts_in(file.resolve())):
        raise IntonaError(
            f"The plug-in {file} defines no model or feature set. Assign each to a variable, as "
            'in: forest = intona.classifier("forest", RandomForestClassifier).'
        )
    return parts


class Registry:
    def __init__(self, plugins: Iterable[str] = ()) -> None:
        self.parts = [part for module in MODULES for part in parts_in(f"intona.{module}")]
        self.parts += [part for name in dict.fromkeys(plugins) for part in _plugin_parts(name)]
        self.models, self.sets = self._named(Model), self._named(FeatureSet)

    def _named(self, kind: type[Kind]) -> dict[str, Kind]:
        named: dict[str, Kind] = {}
        for part in (part for part in self.parts if isinstance(part, kind)):
            for name in (part.name, *getattr(part, "views", ())):
                if named.setdefault(name, part) is not part:
                    raise IntonaError(f"{part.source}: the name '{name}' is taken. Choose another.")
        return named


def setting(root: Any, key: str) -> Any:
    """The value under a dotted key."""
    step = lambda at, name: at[name] if isinstance(at, dict) else getattr(at, name)  # noqa: E731
    return functools.reduce(step, key.split("."), root)


class Resolver:
    """Fills in the settings of models and feature sets: from `config`, or from a bundle."""

    def __init__(self, config: Config, values: Callable[[Part], Values] | None = None) -> None:
        self.registry, self._tables = Registry(config.plugins), config.precomputed
        self._values = values or (lambda part: {key: setting(config, key) for key in part.settings})
        for name in self._tables:
            if name in self.registry.sets or not name.isidentifier():
                raise IntonaError(f"precomputed: '{name}' is taken, or not a word. Choose another.")
        for name in config.encoder.checkpoints.keys() - ENCODERS.keys():
            raise unknown("key of encoder.checkpoints", name, ENCODERS)
        self._specs: dict[str, FeatureSpec] = {}

    def features(self, name: str) -> Request:
        if name in self._tables:
            part = part_in("intona.features.precomputed", FeatureSet, "precomputed")
            spec = FeatureSpec(name, part, {f"precomputed.{name}": self._tables[name]})
        elif name in self.registry.sets:
            part = self.registry.sets[name]
            spec = FeatureSpec(part.name, part, self._values(part))
        else:
            raise unknown("feature set", name, sorted([*self.registry.sets, *self._tables]))
        return Request(self._specs.setdefault(spec.name, spec), "", name * (name != spec.name))

    def model(self, name: str, within: Sequence[str] = ()) -> ModelSpec:
        if name not in self.registry.models:
            raise unknown("model", name, self.registry.models)
        if name in within:
            raise IntonaError(f"{name}.members cannot include {name} itself.")
        part = self.registry.models[name]
        values = self._values(part)

        def read(given: Any) -> Any:
            return setting(values, given) if isinstance(given, str) and "." in given else given

        features, copies, members = map(read, (part.features, part.copies, part.members))
        requests = [self.features(features)] if features else []
        if requests and not requests[0].spec.part.precomputed:  # A table has no altered copies.
            requests += [requests[0]._replace(copy=copy) for copy in dict.fromkeys(copies)]
        combined = tuple(self.model(member, (*within, name)) for member in dict.fromkeys(members))
        return ModelSpec(part, values, tuple(requests), combined)


def model_specs(names: Iterable[str], config: Config) -> tuple[ModelSpec, ...]:
    return tuple(map(Resolver(config).model, dict.fromkeys(names)))


def parts_of(models: Iterable[ModelSpec]) -> list[ModelSpec | FeatureSpec]:
    """The feature sets that these models and their members read, and then the models."""
    every = with_members(models)
    return [*{r.spec.name: r.spec for model in every for r in model.requests}.values(), *every]


def sections_of(specs: Iterable[ModelSpec | FeatureSpec]) -> dict[str, dict[str, Any]]:
    """The whole sections of params.yaml that these parts read."""
    values = (item for spec in specs for item in spec.settings.items())
    return {key: asdict(value) for key, value in values if "." not in key}
