"""Finding a pretrained encoder's files, in a folder or on the Hugging Face hub."""

import hashlib
import math
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from intona.config.schema import Config
from intona.digests import digest
from intona.errors import IntonaError
from intona.storage import cache_root, read_entry, read_json, write_arrays

_FILES = ["config.json", "preprocessor_config.json", "model.safetensors"]
_MOST_LAYERS = 8  # Neighbouring layers of a deep encoder say much the same.
_WAV2VEC2_FAMILY = ("wav2vec2", "hubert", "wavlm", "data2vec-audio", "unispeech-sat")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path = field(compare=False)  # Where it lies is no part of a cache key.
    revision: str
    family: str  # whisper or wav2vec2
    layers: tuple[int, ...]  # Counted from 1.
    width: int
    precision: str
    device: str


def _download(name: str, key: str) -> Path:
    try:
        from huggingface_hub import snapshot_download, try_to_load_from_cache
    except ImportError:
        raise IntonaError("Pretrained encoders need Intona's 'encoders' extra.") from None
    try:
        # What is already here is used without asking the hub, so that results do not move.
        if isinstance(weights := try_to_load_from_cache(name, _FILES[-1]), str):
            return Path(weights).parent
        folder = Path(snapshot_download(name, allow_patterns=_FILES))
        if not (folder / _FILES[-1]).exists():  # transformers reads these without running code.
            snapshot_download(name, allow_patterns=["pytorch_model.bin"])
        return folder
    except Exception as error:  # The hub's client raises its HTTP library's errors, too.
        raise IntonaError(
            f"{key}: '{name}' is not a folder and could not be downloaded from the Hugging Face "
            f"hub ({type(error).__name__}). Check the name and connect once to download it, or "
            f"copy {', '.join(_FILES)} into a folder and set {key} to that folder."
        ) from None


def _content_digest(file: Path) -> str:
    """Remembered while the file is unchanged, since hashing the weights takes seconds."""
    status = file.stat()
    seen = [str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    path = cache_root() / "checkpoints" / digest(seen)
    if (entry := read_entry(path)) is None:
        with file.open("rb") as stream:
            entry = {"sha256": np.array(hashlib.file_digest(stream, "sha256").hexdigest())}
        write_arrays(path, entry)
    return str(entry["sha256"])


def _revision(folder: Path) -> str:
    """Tells checkpoints apart by their description and weights."""
    weights = sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    files = [folder / _FILES[0], *weights]
    return digest([_content_digest(file) for file in files])


def checkpoint_of(model: str, config: Config) -> Checkpoint:
    key, name = f"encoder.checkpoints.{model}", config.encoder.checkpoints[model]
    folder = Path(os.environ.get("DVC_ROOT", ".")) / Path(name).expanduser()
    folder = folder.resolve() if folder.is_dir() else _download(name, key)
    if not (folder / _FILES[0]).is_file():
        raise IntonaError(f"{key}: {folder} has no {_FILES[0]}. Give a transformers checkpoint.")
    about = read_json(folder / _FILES[0])
    if about.get("model_type") == "whisper":
        family, depth, width = "whisper", about["encoder_layers"], about["d_model"]
    elif about.get("model_type") in _WAV2VEC2_FAMILY:
        family, depth, width = "wav2vec2", about["num_hidden_layers"], about["hidden_size"]
    else:
        raise IntonaError(
            f"{key}: '{name}' is of type {about.get('model_type')}. "
            f"Choose one of: whisper, {', '.join(_WAV2VEC2_FAMILY)}."
        )
    low, high = config.encoder.depth
    if not 0 <= low <= high <= 1:
        raise IntonaError(
            "encoder.depth must be two rising shares from 0 to 1, such as [0.4, 0.8]."
        )
    last = max(1, round(high * depth))
    count = last - min(last, max(1, math.ceil(low * depth))) + 1
    layers = range(last, last - count, -math.ceil(count / _MOST_LAYERS))[::-1]
    precision, device = config.encoder.precision, config.model.device
    return Checkpoint(folder, _revision(folder), family, tuple(layers), width, precision, device)
