"""A model's description into a bundle, and back. No setting that it needs comes from a default."""

import dataclasses
from pathlib import Path
from typing import Any

from intona.config.parts import Part, Values
from intona.config.schema import Config
from intona.features.sets import FeatureSpec
from intona.inference.bundle import ABOUT, About, Described, damaged
from intona.inference.card import Card
from intona.inference.pretrained import stored_encoder, with_encoder
from intona.models.interface import Model, ModelSpec
from intona.registry import Resolver, parts_of, setting
from intona.runtime.errors import IntonaError, log
from intona.runtime.keys import code_key, digest
from intona.settings import load_config, merged, nested, validated

# These come from the machine that predicts.
_OF_THE_MACHINE = ("model.device", "encoder.checkpoints", "precomputed.")


def _flat(values: Values) -> dict[str, Any]:
    """By dotted key."""
    flat = {key: value for key, value in values.items() if "." in key}
    for section in (key for key in values if "." not in key):
        flat |= {f"{section}.{k}": v for k, v in dataclasses.asdict(values[section]).items()}
    return {key: value for key, value in flat.items() if not key.startswith(_OF_THE_MACHINE)}


def _plugin(part: Part) -> tuple[str, str] | None:
    file = part.source
    return (file.name, code_key(file.read_bytes())) if isinstance(file, Path) else None


def _described(spec: ModelSpec | FeatureSpec) -> Described:
    known = Described(spec.part.version, nested(_flat(spec.settings)), plugin=_plugin(spec.part))
    if isinstance(spec, FeatureSpec):
        inputs = ("table",) * spec.part.precomputed
        return dataclasses.replace(known, inputs=inputs, columns=digest(spec.columns))
    inputs = (*(r.folder for r in spec.requests), *(member.name for member in spec.members))
    return dataclasses.replace(known, inputs=inputs)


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
    )


def _values(folder: Path, part: Part, stored: Described | None, machine: Config) -> Values:
    if stored is None:
        raise damaged(folder, f"{ABOUT} does not describe {part.name}")
    if stored.version != part.version:
        raise IntonaError(
            f"The bundle {folder} was trained with version {stored.version} of {part.name}, and "
            f"this is version {part.version}. Use the code that trained it, or train again."
        )
    tree = merged(stored.settings, nested({k: setting(machine, k) for k in _OF_THE_MACHINE[:2]}))
    try:
        for key, kind in part.settings.items():  # A plug-in's dataclass would fill a gap.
            for field in dataclasses.fields(kind) if "." not in key else ():
                setting(tree, f"{key}.{field.name}")
        kinds = {key.replace(".", "_"): kind for key, kind in part.settings.items()}
        found = {key.replace(".", "_"): setting(tree, key) for key in part.settings}
        return dict(zip(part.settings, validated(found, kinds).values(), strict=True))
    except (KeyError, AttributeError, IntonaError) as error:
        cause = error if isinstance(error, IntonaError) else f"It lacks the setting {error}."
        raise IntonaError(
            f"The bundle {folder} does not fit {part.name}: it is damaged, or comes from a newer "
            f"release or another plug-in. Upgrade Intona, or train it again.\nCause: {cause}"
        ) from None


def _require_sources(folder: Path, about: About, machine: Config, resolver: Resolver) -> None:
    """A bundle only names its plug-ins. It is the user's settings that enable one."""
    enabled = {part.name for part in resolver.registry.parts}
    for name, stored in (*about.models.items(), *about.features.items()):
        if stored.plugin and name not in enabled:
            raise IntonaError(
                f"The bundle {folder} needs {name} from the plug-in {stored.plugin[0]}. If you "
                f"trust that file's code, enable it with -S 'plugins=[PATH/{stored.plugin[0]}]'."
            )
        if stored.columns and stored.inputs and name not in machine.precomputed:
            raise IntonaError(
                f"The bundle {folder} reads {name} from a table. Give one for the recordings to "
                f"predict, with -S precomputed.{name}=TABLE."
            )


def unpack(folder: Path, about: About, machine: Config) -> ModelSpec:
    """The bundle's model with the bundle's settings, on this machine."""
    defaults = load_config({"plugins": machine.plugins}, in_project=False)

    def values(part: Part) -> Values:
        is_model = isinstance(part, Model)
        stored = (about.models if is_model else about.features).get(part.name)
        own = _values(folder, part, stored, machine)
        if stored and stored.plugin and stored.plugin[1] != (_plugin(part) or "  ")[1]:
            log.warning(f"{part.source} or its libraries have changed since {folder} was trained.")
        if is_model or "encoder" not in own:
            return own
        if part.name not in about.encoders:
            raise damaged(folder, f"{ABOUT} does not name its encoder")
        default = defaults.encoder.checkpoints[part.name]
        return with_encoder(part.name, about.encoders[part.name], own, default)

    resolver = Resolver(machine, values)
    _require_sources(folder, about, machine, resolver)
    model, trained = (
        resolver.model(about.model),
        _flat({"audio": about.audio, "adapt": about.adapt}),
    )
    for spec in parts_of([model]):
        trained |= _flat(spec.settings)
        stored = about.features.get(spec.name)
        if isinstance(spec, FeatureSpec) and (
            not stored or stored.columns not in (None, digest(spec.columns))
        ):
            raise IntonaError(f"{spec.name} has other columns than the bundle {folder} knows.")
    for key, value in trained.items():
        if setting(machine, key) not in (setting(defaults, key), value):
            log.warning(f"{key} stays {value}, as the bundle was trained.")
    return model
