"""Finding again the pretrained encoder that a bundle was trained on, which it does not hold."""

from dataclasses import replace
from pathlib import Path

from intona.config.parts import Values
from intona.features.encoders.checkpoints import Checkpoint, checkpoint_of, has_revision
from intona.features.encoders.hub import places
from intona.features.encoders.pooled import encoder_of
from intona.features.sets import FeatureSpec
from intona.inference.bundle import Encoder
from intona.runtime.errors import IntonaError
from intona.runtime.storage import cache_root, read_json, write_json


def _last_seen(encoder: Encoder) -> Path:
    """A bundle holds no paths, so the cache notes where this machine keeps an encoder."""
    variant = "" if encoder.normalize is None else f"-{encoder.normalize}"
    return cache_root() / "encoders" / f"{encoder.revision}{variant}.json"


def stored_encoder(spec: FeatureSpec) -> Encoder:
    found: Checkpoint = spec.arguments[0]
    on_hub = found.commit is not None
    repository = spec.settings["encoder"].checkpoints[encoder_of(spec.name)]
    name = repository.partition("@")[0] if on_hub else found.folder.name
    encoder = Encoder(name, on_hub, found.revision, found.commit, found.normalize)
    if not on_hub:
        write_json(_last_seen(encoder), str(found.folder))
    return encoder


def _places(key: str, encoder: Encoder) -> list[str]:
    if encoder.on_hub:
        return places(encoder.name, encoder.commit)
    try:
        if (folder := Path(read_json(_last_seen(encoder)))).is_dir():
            return [str(folder)]
    except OSError, ValueError:
        pass
    raise IntonaError(
        f"The bundle needs the pretrained encoder from a folder named '{encoder.name}'. "
        f"Say where it is, with -S encoder.checkpoints.{key}=FOLDER."
    )


def _at(place: str, key: str, encoder: Encoder, values: Values) -> Values:
    """The settings with the encoder from this place, if it is the one that training used."""
    values = values | {"encoder": replace(values["encoder"], checkpoints={key: place})}
    found = checkpoint_of(key, *values.values())
    if not has_revision(found, encoder.revision):
        difference = f"has other weights ({found.revision})"
    elif encoder.normalize not in (None, found.normalize):
        difference = f"has do_normalize set to {found.normalize}, not {encoder.normalize}"
    else:
        return values
    raise IntonaError(
        f"The bundle was trained on the encoder '{encoder.name}' at revision {encoder.revision}, "
        f"but '{place}' {difference}. Set encoder.checkpoints.{key} to a folder with the first, "
        "or train again."
    )


def with_encoder(key: str, encoder: Encoder, values: Values, default: str) -> Values:
    """An encoder's settings, with the place where its weights are on this machine."""
    given, failures = values["encoder"].checkpoints[key], []
    # The name that it was trained with, given again, still means the commit of that time.
    usual = given in (default, encoder.on_hub and encoder.name)
    for place in _places(key, encoder) if usual else [given]:
        try:
            return _at(place, key, encoder, values)
        except IntonaError as error:
            failures.append(error)
    raise failures[0]
