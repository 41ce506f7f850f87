"""A bundle's files, read and checked, before their content is given any meaning."""

import hashlib
from pathlib import Path
from typing import Any

from intona.runtime.arrays import Arrays
from intona.runtime.errors import IntonaError
from intona.runtime.storage import read_json

FORMAT_VERSION = 2
KIND = "intona-bundle"
ABOUT, WEIGHTS, CARD = "bundle.json", "weights.safetensors", "README.md"
GENERAL = "general"
SHIPPED = Path(__file__).parents[1] / "shipped" / GENERAL
HEARD = ".heard"  # Beside the models' arrays: the fingerprints of what they were trained on.


def located(bundle: Path) -> Path:
    """`general` is the shipped bundle, unless the user has one of that name."""
    return SHIPPED if bundle == Path(GENERAL) and not (bundle / ABOUT).exists() else bundle


def damaged(folder: Path, cause: str) -> IntonaError:
    return IntonaError(f"The bundle {folder} is damaged: {cause}. Copy or train it again.")


def read_fields(folder: Path) -> dict[str, Any]:
    if not (folder / ABOUT).is_file():
        cause = f"it holds no {ABOUT}" if folder.is_dir() else "there is no such folder"
        raise IntonaError(f"{folder} is not a bundle: {cause}. `intona train` makes one.")
    try:
        fields = read_json(folder / ABOUT)
    except ValueError, RecursionError:
        raise damaged(folder, f"{ABOUT} is not valid JSON") from None
    if not isinstance(fields, dict) or fields.get("kind") != KIND:
        raise damaged(folder, f"{ABOUT} does not describe an Intona model")
    return fields


def check_format(folder: Path, fields: dict[str, Any]) -> None:
    version = fields.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise damaged(folder, f"{ABOUT} has no format version")
    if version > FORMAT_VERSION:
        raise IntonaError(
            f"The bundle {folder} has format version {version}, which is newer than this "
            f"release's {FORMAT_VERSION}. Upgrade Intona."
        )


def read_states(folder: Path, fields: dict[str, Any]) -> dict[str, Arrays]:
    """The arrays of each model, by its name."""
    from safetensors import SafetensorError
    from safetensors.numpy import load

    if not (folder / WEIGHTS).is_file():
        raise damaged(folder, f"{WEIGHTS} is missing")
    weights = (folder / WEIGHTS).read_bytes()
    if hashlib.sha256(weights).hexdigest() != fields.get("weights_sha256"):
        raise damaged(folder, f"{WEIGHTS} does not match its checksum")
    try:
        arrays = load(weights)
    except SafetensorError:
        raise damaged(folder, f"{WEIGHTS} is not a safetensors file") from None
    states: dict[str, Arrays] = {}
    for key, array in arrays.items():
        model, _, name = key.partition("/")
        states.setdefault(model, {})[name] = array
    return states
