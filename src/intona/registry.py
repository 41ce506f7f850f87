"""Feature sets and models by name: Intona's own, and those of the plug-ins that are enabled."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

from intona.config.parts import Part, Values, part_in, parts_in
from intona.config.places import from_project, project_folder
from intona.config.schema import Config, Copy
from intona.config.spaces import described, listed
from intona.corpus.manifest import EMOTION
from intona.features.encoders.frames import affordable_copies
from intona.features.encoders.pooled import ENCODERS
from intona.features.selection import positions, selected
from intona.features.sets import FeatureSet, FeatureSpec, Request
from intona.models.candidates import searchable_keys, with_chosen, with_search
from intona.models.interface import Model, ModelSpec, with_members
from intona.models.refusals import check_part
from intona.models.starts import read_start
from intona.runtime.bundle_files import GENERAL
from intona.runtime.errors import IntonaError, log, unknown

# Where Intona's own parts are declared. Lists of models follow this order.
MODULES = (
    "features.frame35",
    "features.prm87",
    "features.spectrogram",
    "features.functionals",
    "features.dynamics",
    "features.encoders.pooled",
    "features.encoders.frames",
    "features.encoders.lower",
    "models.networks.tibetan",
    "models.gmm.likelihood",
    "models.networks.rnn",
    "models.networks.wrn",
    "models.ensemble",
    "models.kernel.svm",
    "models.fusion",
    "models.kernel.heads",
    "models.finetuned.lora",
    "models.finetuned.average",
    "models.best",
)


def _plugin_file(name: str) -> Path:
    # A DVC experiment runs its own copy of the project's code, if git tracks the file.
    places = (project_folder() or Path.cwd()) / name, from_project(name)
    if not (file := next(filter(Path.is_file, places), None)):
        raise IntonaError(f"plugins: {places[1]} is not a file. Give the path of a Python file.")
    return file.resolve()


def _plugin_parts(names: Iterable[str]) -> Iterator[Part]:
    seen: dict[str, Path] = {}
    for file in dict.fromkeys(map(_plugin_file, names)):
        if seen.setdefault(file.stem, file) != file:  # Each becomes a module of that name.
            raise IntonaError(f"plugins: {seen[file.stem]} and {file} share a name. Rename one.")
        if not (parts := parts_in(file)):
            raise IntonaError(
                f"The plug-in {file} defines no model or feature set. Assign each to a variable, "
                'as in: forest = intona.classifier("forest", RandomForestClassifier()).'
            )
        yield from parts


class Registry:
    """The parts as they describe themselves, before any setting is known."""

    def __init__(self, plugins: Iterable[str] = ()) -> None:
        self.parts = [part for module in MODULES for part in parts_in(f"intona.{module}")]
        self.parts += _plugin_parts(plugins)
        self.models, self.sets = self._named(Model), self._named(FeatureSet)

    @functools.cached_property
    def searchable_by_model(self) -> dict[str, set[str]]:
        return searchable_keys(self.parts)

    @property
    def searchable(self) -> set[str]:
        """The dotted keys that may hold a list of values or a range."""
        return {key for keys in self.searchable_by_model.values() for key in keys}

    def _named[Kind: Part](self, kind: type[Kind]) -> dict[str, Kind]:
        named: dict[str, Kind] = {}
        for part in (part for part in self.parts if isinstance(part, kind)):
            for name in (part.name, *getattr(part, "views", ())):
                if named.setdefault(name, part) is not part:
                    owner = named[name].plugin or "Intona"
                    raise IntonaError(
                        f"{part.source}: the name '{name}' is taken by {owner}. Choose another."
                    )
        return named


def setting(root: Any, key: str) -> Any:
    """The value under a dotted key, in any mix of dicts and dataclasses."""
    for step in key.split("."):
        try:
            root = root[step] if isinstance(root, dict) else getattr(root, step)
        except KeyError, AttributeError:
            raise IntonaError(f"The setting '{key}' is missing.") from None
    return root


def _every_sample(model: ModelSpec) -> list[ModelSpec]:
    return [sample for each in with_members([model]) for sample in each.samples]


class Resolver:
    """Turns the name of a model or feature set into its spec: the part with its settings.

    The settings come from `config`, unless `values` gives each part's, as it does for a bundle.
    A bundle also knows the `inputs` of its models, so that it does not need their starts. It has
    no search, and the columns that `select` kept are among its weights.
    """

    def __init__(
        self,
        config: Config,
        values: Callable[[Part], Values] | None = None,
        inputs: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.registry, self._config, self._inputs = Registry(config.plugins), config, inputs
        self._values = values or self._configured
        self._kind = "emotion" if config.target == EMOTION else "rating"
        self._specs: dict[str, FeatureSpec] = {}  # One for each set, whichever models read it.
        for name in config.precomputed:
            if name in self.registry.sets or not name.isidentifier():
                raise IntonaError(f"precomputed: '{name}' is taken, or not a word. Choose another.")
        for name in config.encoder.checkpoints.keys() - ENCODERS.keys():
            raise unknown("key of encoder.checkpoints", name, ENCODERS)

    def _configured(self, part: Part, chosen: Values | None = None) -> Values:
        with part.blamed("set up"):
            values = {key: setting(self._config, key) for key in part.settings}
            values = with_chosen(values, chosen or {})
            if isinstance(part, Model) and isinstance(part.members, str):
                # Of the members that a setting lists, those that can learn the target take part.
                names = tuple(setting(values, part.members))
                if (able := tuple(filter(self._declares, names))) != names:
                    values = with_chosen(values, {part.members: able})
            return values

    def _declares(self, name: str) -> bool:
        """An unknown name passes here, to be refused as such."""
        return name not in self.registry.models or self._kind in self.registry.models[name].learns

    def left_out(self, model: ModelSpec) -> list[str]:
        """The members that its settings list in vain."""
        key = model.part.members
        lists = self._options(key) if isinstance(key, str) else [key]
        return [*{name: 0 for names in lists for name in names if not self._declares(name)}]

    def _options(self, key: str) -> Sequence[Any]:
        return listed(self._config.searched.get(key, (setting(self._config, key),)))

    def can_learn(self, name: str) -> bool:
        return self._declares(name) and all(
            self._declares(each.name) and (len(each.members) > 1 or not self.left_out(each))
            for each in _every_sample(self.model(name))
        )

    def learner(self, name: str) -> ModelSpec:
        """The model, if it can learn the target."""
        target = self._config.target
        if not self.can_learn(name):
            why = ": too few of its members can" if self._declares(name) else ""
            able = [each for each in self.registry.models if each != name and self._declares(each)]
            raise IntonaError(
                f"{name} cannot learn the target {target}{why}. Choose from: {', '.join(able)}."
            )
        samples = _every_sample(model := self.model(name))
        for spec in (spec for each in samples for spec in parts_of([each])):
            check_part(spec, self._config)
        if names := [column for names in self._options("select.columns") for column in names]:
            columns = {column: 0 for m in samples for r in m.requests[:1] for column in r.columns}
            positions([*columns], names, f"select.columns for {name}")
        return model

    def features(self, name: str) -> Request:
        sets, tables = self.registry.sets, self._config.precomputed
        if name in tables:
            part = part_in("intona.features.precomputed", FeatureSet, "precomputed")
            spec = FeatureSpec(name, part, {f"precomputed.{name}": tables[name]})
        elif name in sets:
            spec = FeatureSpec(sets[name].name, sets[name], self._values(sets[name]))
        else:
            raise unknown("feature set", name, sorted([*sets, *tables]))
        view = "" if name == spec.name else name
        return Request(self._specs.setdefault(spec.name, spec), view=view)

    def model(
        self, name: str, within: Sequence[str] = (), chosen: Values | None = None
    ) -> ModelSpec:
        """`within` are the models that combine this one. `chosen` gives a candidate of a search."""
        if name not in self.registry.models:
            raise unknown("model", name, self.registry.models)
        if name in within:
            raise IntonaError(f"{name}.members cannot include {name} itself.")
        part, config = self.registry.models[name], self._config
        # `general` reads what the head that it starts from reads, and so has that one's searches.
        start = read_start(config.general) if name == GENERAL and self._inputs is None else None
        searched = config.searched if chosen is None and self._inputs is None else {}
        keys = self.registry.searchable_by_model[start.features if start else name]
        if own := {key: space for key, space in searched.items() if key in keys}:
            candidate = functools.partial(self.model, name, within)
            return with_search(part, own, config.search.trials, candidate)
        values = self._configured(part, chosen) if chosen else self._values(part)
        select = with_chosen({"select": config.select}, chosen or {})["select"]
        if start:
            selected(name, self.features(start.features), select)  # It refuses any subset.
            head = self.model(start.features, (), chosen or {})
            return ModelSpec(part, values, head.requests, (), start)
        if name == GENERAL and self._inputs is not None:
            return ModelSpec(part, values, tuple(map(self.features, self._inputs[name])), ())

        def read(given: Any) -> Any:
            """What a model reads is given outright, or as the key of one of its settings."""
            return setting(values, given) if isinstance(given, str) and "." in given else given

        with part.blamed("set up"):
            features, copies, members = map(read, (part.features, part.copies, part.members))
            for copy in set(copies) - set(get_args(Copy)):
                raise unknown("altered copy", copy, get_args(Copy))
        requests = [self.features(features)] if features else []
        if requests and not requests[0].spec.part.precomputed:  # A table has no altered copies.
            copies = affordable_copies(requests[0].spec, copies)
            requests += [requests[0]._replace(copy=copy) for copy in dict.fromkeys(copies)]
        combined = tuple(self.model(member, (*within, name)) for member in dict.fromkeys(members))
        spec = ModelSpec(part, values, tuple(requests), combined)
        kept = requests and self._inputs is None and selected(name, requests[0], select)
        return replace(spec, select=select, selected=kept) if kept else spec


def model_specs(names: Iterable[str], config: Config) -> tuple[ModelSpec, ...]:
    return tuple(map(Resolver(config).learner, dict.fromkeys(names)))


def able_models(config: Config) -> list[str]:
    """Those of the setting `models` that can learn the target. Without any, all: to be refused."""
    return [*filter(Resolver(config).can_learn, config.models)] or [*config.models]


def say_left_out(asked: Iterable[str], models: Sequence[ModelSpec], config: Config) -> None:
    """Name the models and members that cannot learn the target, and searches that none takes up."""
    taken = {key for model in with_members(models) if model.search for key in model.search.spaces}
    for key in (key for key in config.searched if key not in taken):
        log.warning(f"{key} is not searched: it is no setting of the models in this run.")
    resolver, used = Resolver(config), [model.name for model in models]
    places = {"models": [name for name in asked if name not in used]}
    places |= {model.name: resolver.left_out(model) for model in with_members(models)}
    for place, names in places.items():
        if names:
            log.warning(
                f"Left out of {place}: {', '.join(names)}, which cannot learn {config.target}."
            )


def parts_of(models: Iterable[ModelSpec]) -> list[ModelSpec | FeatureSpec]:
    """The feature sets that these models and their members read, and then the models."""
    every = with_members(models)
    return [*{r.spec.name: r.spec for model in every for r in model.requests}.values(), *every]


def sections_of(specs: Iterable[ModelSpec | FeatureSpec]) -> dict[str, dict[str, Any]]:
    """The whole sections of params.yaml that these parts read, with each search in words."""
    specs = list(specs)
    models = [spec for spec in specs if isinstance(spec, ModelSpec)]
    values = [item for spec in specs for item in spec.settings.items()]
    values += [("select", each.select) for m in models for each in m.samples if each.select]
    sections = {key: asdict(value) for key, value in values if "." not in key}
    for search in (model.search for model in models if model.search):
        sections["search"] = {"trials": search.trials}
        for key, space in search.spaces.items():
            section, name = key.split(".")
            sections.setdefault(section, {})[name] = described(space)
    return sections
