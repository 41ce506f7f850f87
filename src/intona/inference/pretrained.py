"""Which settings travel in a bundle, and which come from the machine that predicts."""

import dataclasses
from pathlib import Path
from typing import Any

from intona.settings import load_config, with_overrides
from intona.config.schema import Config
from intona.runtime.errors import IntonaError, log
from intona.features.encoders.checkpoints import checkpoint_of, has_revision
from intona.features.encoders.hub import places
from intona.features.sets import EXTRACTORS
from intona.registry import settings_of, stored_requests
from intona.inference.bundle import About, Encoder
from intona.runtime.storage import cache_root, read_json, write_json

_FEATURE_SECTIONS = ("audio", "frames", "praat", "adapt")
_OF_THE_MACHINE = {"model": "device", "encoder": "checkpoints"}


def stored_settings(model: str, config: Config) -> dict[str, dict[str, Any]]:
    sections = {name: dataclasses.asdict(getattr(config, name)) for name in _FEATURE_SECTIONS}
    sections |= settings_of(model, config)
    for section, key in _OF_THE_MACHINE.items():
        sections.get(section, {}).pop(key, None)
    return sections


def _encoder_names(model: str, config: Config) -> list[str]:
    names = dict.fromkeys(request.name for request in stored_requests((model,), config))
    return [name for name in names if EXTRACTORS[name].module == "encoder"]


def _last_seen(encoder: Encoder) -> Path:
    """A bundle holds no paths, so the cache notes where this machine keeps an encoder."""
    variant = "" if encoder.normalize is None else f"-{encoder.normalize}"
    return cache_root() / "encoders" / f"{encoder.revision}{variant}.json"


def stored_encoders(model: str, config: Config) -> dict[str, Encoder]:
    encoders = {}
    for key in _encoder_names(model, config):
        found, repository = checkpoint_of(key, config), config.encoder.checkpoints[key]
        on_hub = found.commit is not None
        name = repository.partition("@")[0] if on_hub else found.folder.name
        encoders[key] = Encoder(name, on_hub, found.revision, found.commit, found.normalize)
        if not on_hub:
            write_json(_last_seen(encoders[key]), str(found.folder))
    return encoders


def _places(key: str, encoder: Encoder) -> list[str]:
    if encoder.on_hub:
        return places(encoder.name, encoder.commit)
    try:
        if (folder := Path(read_json(_last_seen(encoder)))).is_dir():
            return [str(folder)]
    except (OSError, ValueError):
        pass
    raise IntonaError(
        f"The bundle needs the pretrained encoder from a folder named '{encoder.name}'. "
        f"Say where it is, with -S encoder.checkpoints.{key}=FOLDER."
    )


def _with_encoder(folder: Path, key: str, encoder: Encoder, place: str, config: Config) -> Config:
    """The settings with the encoder from this place, if it is the one that training used."""
    config = with_overrides(config, {f"encoder.checkpoints.{key}": place})
    found = checkpoint_of(key, config)
    if not has_revision(found, encoder.revision):
        difference = f"has other weights ({found.revision})"
    elif encoder.normalize not in (None, found.normalize):
        difference = f"has do_normalize set to {found.normalize}, not {encoder.normalize}"
    else:
        return config
    raise IntonaError(
        f"The bundle {folder} was trained on the encoder '{encoder.name}' at revision "
        f"{encoder.revision}, but '{place}' {difference}. Set encoder.checkpoints.{key} to a "
        "folder with the first, or train again."
    )


def _with_encoders(folder: Path, about: About, config: Config, defaults: Config) -> Config:
    for key in _encoder_names(about.model, config):
        if key not in about.encoders:
            raise IntonaError(f"The bundle {folder} does not name its encoder. Train it again.")
        encoder, given = about.encoders[key], config.encoder.checkpoints[key]
        # The name that it was trained with, given again, still means the commit of that time.
        usual = defaults.encoder.checkpoints[key], encoder.on_hub and encoder.name
        failures = []
        for place in _places(key, encoder) if given in usual else [given]:
            try:
                config = _with_encoder(folder, key, encoder, place, config)
                break
            except IntonaError as error:
                failures.append(error)
        else:
            raise failures[0]
    return config


def settings_for_use(folder: Path, about: About, machine: Config | None) -> Config:
    """The installed defaults, then the bundle's settings, then what belongs to this machine."""
    defaults = load_config()
    machine = machine or defaults
    own = {f"{s}.{k}": getattr(getattr(machine, s), k) for s, k in _OF_THE_MACHINE.items()}
    try:
        config = with_overrides(defaults, about.settings | own)
        config = dataclasses.replace(config, run=machine.run)
        used = stored_settings(about.model, config)
    except IntonaError as error:
        raise IntonaError(
            f"The bundle {folder} is damaged or comes from a newer release. Upgrade Intona, or "
            f"train it again.\nCause: {error}"
        ) from None
    for section, values in used.items():
        for key, value in values.items():
            asked, default = (getattr(getattr(c, section), key) for c in (machine, defaults))
            if asked not in (default, value):
                log.warning(f"{section}.{key} stays {value}, as the bundle was trained.")
    return _with_encoders(folder, about, config, defaults)
