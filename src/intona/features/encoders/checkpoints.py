"""Finding a pretrained encoder's files, in a folder or on the Hugging Face hub."""

import hashlib
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from intona.config.places import from_project
from intona.config.schema import Copy, Device
from intona.features.encoders.hub import snapshot
from intona.features.encoders.weights import (
    CONFIG,
    LAYOUTS,
    PREPROCESSOR,
    description,
    preprocessing,
    weight_files,
)
from intona.runtime.arrays import Arrays
from intona.runtime.errors import IntonaError
from intona.runtime.keys import digest
from intona.runtime.storage import cache_root, remembered

_MOST_LAYERS = 8  # Neighbouring layers of a deep encoder say much the same.
_WAV2VEC2_FAMILY = ("wav2vec2", "hubert", "wavlm", "data2vec-audio", "unispeech-sat")
# The only variant that w2v_bert.py computes, which is also what transformers assumes.
_CONFORMER = {"position_embeddings_type": "relative_key", "hidden_act": "swish", "stride": 2}


@dataclass(frozen=True)
class EncoderSettings:
    # Left out of cache keys, which hold a digest of the weights and not their name.
    checkpoints: dict[str, str] = field(compare=False)
    depth: tuple[float, float]
    precision: Literal["int8", "auto", "float32"]
    copies: tuple[Copy, ...]


@dataclass(frozen=True)
class OwnSettings:
    """An encoder's own section, in place of the same two settings of `encoder`."""

    depth: tuple[float, float]
    copies: tuple[Copy, ...]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path = field(compare=False)  # Where it lies is no part of a cache key.
    revision: str  # A digest of config.json and the weights.
    family: str  # whisper, wav2vec2 or wav2vec2-bert
    layers: tuple[int, ...]  # Counted from 1.
    width: int
    precision: str
    device: str
    normalize: bool | None  # Whether a wav2vec2 encoder standardises each clip's samples.
    commit: str | None = field(compare=False)  # On the hub. None for a folder of the user's.


def _content_digest(file: Path) -> str:
    """Remembered while the file is unchanged, since hashing the weights takes seconds."""
    status = file.stat()
    seen = [str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def hashed() -> Arrays:
        with file.open("rb") as stream:
            return {"sha256": np.array(hashlib.file_digest(stream, "sha256").hexdigest())}

    return str(remembered(cache_root() / "checkpoints" / digest(seen), hashed)["sha256"])


def _revision(folder: Path, weights: list[Path]) -> str:
    return digest([_content_digest(file) for file in (folder / CONFIG, *weights)])


def has_revision(checkpoint: Checkpoint, revision: str) -> bool:
    """Bundles from Intona 0.1.0 count every file of weights in the folder, even unused ones."""
    folder = checkpoint.folder
    every = sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    return revision == checkpoint.revision or revision == _revision(folder, every)


def checkpoint_of(
    model: str, settings: EncoderSettings, device: Device, own: OwnSettings | None = None
) -> Checkpoint:
    key, name = f"encoder.checkpoints.{model}", settings.checkpoints[model]
    folder = from_project(name)
    on_hub = not folder.is_dir()
    folder = snapshot(name, key) if on_hub else folder.resolve()

    def lacks(what: str) -> IntonaError:
        return IntonaError(f"{key}: {folder} has no {what}. Give a whole transformers checkpoint.")

    if not (about := description(folder / CONFIG)):
        raise lacks(CONFIG)
    normalize = None
    if about.get("model_type") == "whisper":
        family, depth, width = "whisper", about["encoder_layers"], about["d_model"]
    elif about.get("model_type") in (*_WAV2VEC2_FAMILY, "wav2vec2-bert"):
        family, depth, width = about["model_type"], about["num_hidden_layers"], about["hidden_size"]
        if not (inputs := preprocessing(folder)):
            raise lacks(PREPROCESSOR)
        if family in _WAV2VEC2_FAMILY:
            family, normalize = "wav2vec2", bool(inputs.get("do_normalize", True))
        elif odd := [k for k, v in _CONFORMER.items() if (about | inputs).get(k, v) != v]:
            raise IntonaError(
                f"{key}: '{name}' has another {odd[0]} than w2v-BERT 2.0's, "
                f"{_CONFORMER[odd[0]]}. Choose that model, or one fine-tuned from it."
            )
    else:
        raise IntonaError(
            f"{key}: '{name}' is of type {about.get('model_type')}. "
            f"Choose one of: whisper, wav2vec2-bert, {', '.join(_WAV2VEC2_FAMILY)}."
        )
    if not (weights := weight_files(folder)):
        raise lacks(f"{LAYOUTS[0][0]}, {LAYOUTS[2][0]} or full set of shards")
    low, high = (own or settings).depth
    if not 0 <= low <= high <= 1:
        raise IntonaError(
            f"{model if own else 'encoder'}.depth must be two rising shares from 0 to 1, "
            "such as [0.4, 0.8]."
        )
    last = max(1, round(high * depth))
    count = last - min(last, max(1, math.ceil(low * depth))) + 1
    layers = range(last, last - count, -math.ceil(count / _MOST_LAYERS))[::-1]
    revision, commit = _revision(folder, weights), folder.name if on_hub else None
    return Checkpoint(
        folder,
        revision,
        family,
        tuple(layers),
        width,
        settings.precision,
        device,
        normalize,
        commit,
    )
