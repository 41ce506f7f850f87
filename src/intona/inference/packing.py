"""A model's description into a bundle, and back. No setting that it needs comes from a default."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from intona.config.papers import statement
from intona.config.parts import Part, Values
from intona.config.schema import Config, SelectConfig
from intona.config.spaces import assignments
from intona.features.encoders.pooled import encoder_of
from intona.features.sets import FeatureSpec
from intona.inference.bundle import About, Described
from intona.inference.card import Card
from intona.inference.pretrained import stored_encoder, with_encoder
from intona.models.interface import Model, ModelSpec, with_members
from intona.registry import Registry, Resolver, parts_of, setting
from intona.runtime.bundle_files import ABOUT, damaged
from intona.runtime.errors import IntonaError, log
from intona.runtime.keys import code_key, digest
from intona.settings import load_config, merged, nested, validated

# These say where something runs or lies, so the machine that predicts gives them, not the bundle.
_OF_THE_MACHINE = ("model.device", "encoder.checkpoints", "general.start")


def _stored(values: Values) -> dict[str, Any]:
    """The settings that a bundle keeps, by dotted key."""
    flat = {key: value for key, value in values.items() if "." in key}
    for section in (key for key in values if "." not in key):
        flat |= {f"{section}.{k}": v for k, v in dataclasses.asdict(values[section]).items()}
    local = [key for key in flat if key in _OF_THE_MACHINE or key.startswith("precomputed.")]
    return {key: value for key, value in flat.items() if key not in local}


def _described(spec: ModelSpec | FeatureSpec) -> Described:
    file = spec.part.plugin
    plugin = (file.name, code_key(file.read_bytes())) if file else None
    known = Described(spec.part.version, nested(_stored(spec.settings)), plugin=plugin)
    if isinstance(spec, FeatureSpec):
        return dataclasses.replace(known, columns=digest(spec.columns), table=spec.part.precomputed)
    features = (request.folder for request in spec.requests[:1])
    return dataclasses.replace(known, inputs=(*features, *(m.name for m in spec.members)))


def _subset(select: SelectConfig) -> str:
    return assignments({key: value for key, value in _stored({"select": select}).items() if value})


def with_choices(
    card: Card, model: ModelSpec, searches: Iterable[dict[str, Any]], config: Config
) -> Card:
    """The card with the paper, what each search chose, and the columns that each model reads."""
    subsets = {each.name: _subset(each.select) for each in with_members([model]) if each.select}
    chosen = {search["model"]: assignments(search["chosen"]) for search in searches}
    paper = statement(config, [model.name])
    return dataclasses.replace(card, paper=paper, chosen=chosen, subsets=subsets)


def pack(model: ModelSpec, labels: tuple[str, ...], card: Card, config: Config) -> About:
    parts = parts_of([model])
    sets = [spec for spec in parts if isinstance(spec, FeatureSpec)]
    return About(
        model.name,
        labels,
        config.audio,
        config.adapt,
        {spec.name: _described(spec) for spec in sets},
        {spec.name: _described(spec) for spec in parts if spec not in sets},
        {spec.name: stored_encoder(spec) for spec in sets if "encoder" in spec.settings},
        card,
        config.target,
    )


def _require_enabled(folder: Path, about: About, machine: Config, registry: Registry) -> None:
    """A bundle only names its plug-ins and tables. It is the user's settings that supply them."""
    for described, known in (about.models, registry.models), (about.features, registry.sets):
        for name, stored in described.items():
            if stored.plugin and name not in known:
                file = stored.plugin[0]
                raise IntonaError(
                    f"The bundle {folder} needs {name} from the plug-in {file}. If you trust that "
                    f"file's code, enable it with -S 'plugins=[PATH/{file}]'."
                )
            if stored.table and name not in machine.precomputed:
                raise IntonaError(
                    f"The bundle {folder} reads {name} from a table. Give one for the recordings "
                    f"to predict, with -S precomputed.{name}=TABLE."
                )


def _require_whole(value: Any, tree: Any, key: str) -> None:
    """Refuse a gap in `tree` that a default of a plug-in's dataclass has filled."""
    setting(tree, key)
    for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
        _require_whole(getattr(value, field.name), tree, f"{key}.{field.name}")


def _values(folder: Path, part: Part, stored: Described | None, machine: Config) -> Values:
    """A part's settings as the bundle has them, checked as those of params.yaml are."""
    if stored and stored.version != part.version:
        raise IntonaError(
            f"The bundle {folder} was trained with version {stored.version} of {part.name}, and "
            f"this is version {part.version}. Use the code that trained it, or train again."
        )
    try:
        if stored is None:
            raise IntonaError(f"{ABOUT} does not describe {part.name}.")
        tree = merged(stored.settings, nested({k: setting(machine, k) for k in _OF_THE_MACHINE}))
        # `validated` takes plain names, and a single setting has a dotted one.
        kinds = {key.replace(".", "_"): kind for key, kind in part.settings.items()}
        found = {key.replace(".", "_"): setting(tree, key) for key in part.settings}
        values = dict(zip(part.settings, validated(found, kinds).values(), strict=True))
        for key, value in values.items():
            _require_whole(value, tree, key)
    except IntonaError as error:
        raise IntonaError(
            f"The bundle {folder} does not fit {part.name}: it is damaged, or comes from a newer "
            f"release or another plug-in. Upgrade Intona, or train it again.\nCause: {error}"
        ) from None
    return values


def _compare(folder: Path, spec: ModelSpec | FeatureSpec, stored: Described | None) -> None:
    """Refuse a part that now reads or gives something else. Format 1 records none of this."""
    now = _described(spec)
    if not stored or stored.inputs not in ((), now.inputs):
        raise IntonaError(
            f"The bundle {folder} does not fit {spec.name}, which was trained on other inputs. "
            "Use the code that trained it, or train again."
        )
    if stored.columns not in (None, now.columns):
        raise IntonaError(
            f"{spec.name} has other columns than the bundle {folder} was trained on. Give it the "
            "same ones, or train again."
        )
    if stored.plugin and (not now.plugin or stored.plugin[1] != now.plugin[1]):
        log.warning(
            f"{spec.name}: {spec.part.source} or its libraries have changed since {folder} was "
            "trained, so predictions may differ."
        )


def unpack(folder: Path, about: About, machine: Config) -> ModelSpec:
    """The bundle's model with the bundle's settings, on this machine."""
    # Only to tell which settings the user has changed.
    defaults = load_config({"plugins": machine.plugins}, in_project=False)

    def stored(part: Part, name: str) -> Described | None:
        return (about.models if isinstance(part, Model) else about.features).get(name)

    def values(part: Part) -> Values:
        own = _values(folder, part, stored(part, part.name), machine)
        if isinstance(part, Model) or "encoder" not in own:
            return own
        if part.name not in about.encoders:
            raise damaged(folder, f"{ABOUT} does not name its encoder")
        key = encoder_of(part.name)
        return with_encoder(key, about.encoders[part.name], own, defaults.encoder.checkpoints[key])

    resolver = Resolver(machine, values, {name: m.inputs for name, m in about.models.items()})
    _require_enabled(folder, about, machine, resolver.registry)
    model = resolver.model(about.model)
    trained = _stored({"audio": about.audio, "adapt": about.adapt})
    for spec in parts_of([model]):
        _compare(folder, spec, stored(spec.part, spec.name))
        trained |= _stored(spec.settings)
    for key, value in trained.items():
        asked = setting(machine, key)
        if key not in machine.searched and asked not in (setting(defaults, key), value):
            log.warning(f"{key} stays {value}, as the bundle was trained.")
    searched = any(key.startswith("select.") for key in machine.searched)
    if not searched and _subset(machine.select) not in ("", *about.card.subsets.values()):
        log.warning("select is not applied: the bundle reads the columns that it was trained on.")
    return model
