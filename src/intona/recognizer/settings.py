"""Which settings travel in a bundle, and which come from the machine that predicts."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from intona.config.load import load_config, with_overrides
from intona.config.schema import Config
from intona.errors import IntonaError, log
from intona.features.checkpoints import checkpoint_of
from intona.features.sets import EXTRACTORS
from intona.models.table import settings_of, stored_requests
from intona.recognizer.bundle import About, Encoder
from intona.storage import cache_root, read_json, write_json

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


def _last_seen(revision: str) -> Path:
    """A bundle holds no paths, so the cache notes where this machine keeps an encoder."""
    return cache_root() / "encoders" / f"{revision}.json"


def stored_encoders(model: str, config: Config) -> dict[str, Encoder]:
    encoders = {}
    for key in _encoder_names(model, config):
        checkpoint, name = checkpoint_of(key, config), config.encoder.checkpoints[key]
        on_hub = not (Path(os.environ.get("DVC_ROOT", ".")) / Path(name).expanduser()).is_dir()
        if not on_hub:
            name = checkpoint.folder.name
            write_json(_last_seen(checkpoint.revision), str(checkpoint.folder))
        encoders[key] = Encoder(name, on_hub, checkpoint.revision)
    return encoders


def _place(key: str, encoder: Encoder) -> str:
    if encoder.on_hub:
        return encoder.name
    try:
        if (folder := Path(read_json(_last_seen(encoder.revision)))).is_dir():
            return str(folder)
    except (OSError, ValueError):
        pass
    raise IntonaError(
        f"The bundle needs the pretrained encoder from a folder named '{encoder.name}'. "
        f"Say where it is, with -S encoder.checkpoints.{key}=FOLDER."
    )


def _with_encoders(folder: Path, about: About, config: Config, defaults: Config) -> Config:
    for key in _encoder_names(about.model, config):
        if key not in about.encoders:
            raise IntonaError(f"The bundle {folder} does not name its encoder. Train it again.")
        encoder = about.encoders[key]
        if config.encoder.checkpoints[key] == defaults.encoder.checkpoints[key]:
            config = with_overrides(config, {f"encoder.checkpoints.{key}": _place(key, encoder)})
        if (found := checkpoint_of(key, config).revision) != encoder.revision:
            raise IntonaError(
                f"The bundle {folder} was trained on the encoder '{encoder.name}' at revision "
                f"{encoder.revision}, but '{config.encoder.checkpoints[key]}' has other weights "
                f"({found}). Set encoder.checkpoints.{key} to a folder with the first, or "
                "train again."
            )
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
