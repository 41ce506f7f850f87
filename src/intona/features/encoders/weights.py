"""A checkpoint's files, in the layouts that transformers saves."""

import functools
import pickle
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from intona.runtime.errors import IntonaError
from intona.runtime.storage import read_json

if TYPE_CHECKING:
    from torch import Tensor

CONFIG, PREPROCESSOR, PROCESSOR = "config.json", "preprocessor_config.json", "processor_config.json"
# One file, or an index and its shards. In the order that transformers looks for them.
LAYOUTS = (
    ("model.safetensors",),
    ("model.safetensors.index.json", "model-*-of-*.safetensors"),
    ("pytorch_model.bin",),
    ("pytorch_model.bin.index.json", "pytorch_model-*-of-*.bin"),
)


def _unreadable(place: Path, cause: str) -> IntonaError:
    return IntonaError(f"{place} cannot be read ({cause}). Delete it and download it again.")


def description(file: Path) -> dict[str, Any]:
    """One of a checkpoint's JSON files. Empty if it is absent."""
    try:
        return dict(read_json(file)) if file.is_file() else {}
    except ValueError, TypeError:
        raise _unreadable(file, "it is not valid JSON") from None


def preprocessing(folder: Path) -> dict[str, Any]:
    """The feature extractor's settings, which transformers 5 may save within the processor's."""
    processor = description(folder / PROCESSOR)
    nested = processor.get("feature_extractor", processor.get("audio_processor"))
    return nested or description(folder / PREPROCESSOR)


def weight_files(folder: Path) -> list[Path]:
    """The files that hold the weights. Empty if any of them is missing."""
    for first, *sharded in LAYOUTS:
        if (folder / first).is_file():
            names = (
                description(folder / first).get("weight_map", {}).values() if sharded else [first]
            )
            files = [folder / name for name in sorted(set(names))]
            return files if all(file.is_file() for file in files) else []
    return []


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    """Turns the errors of reading damaged or foreign weights into a message."""
    from safetensors import SafetensorError

    try:
        yield
    except KeyError as error:
        raise _unreadable(folder, f"it lacks {error}") from None
    except pickle.UnpicklingError:
        raise _unreadable(folder, "its .bin file holds something other than weights") from None
    except (OSError, EOFError, RuntimeError, SafetensorError) as error:
        if "out of memory" in str(error):
            raise
        raise _unreadable(folder, str(error).partition("\n")[0] or "it is cut short") from None


@contextmanager
def tensors(folder: Path) -> Iterator[dict[str, Callable[[], Tensor]]]:
    """A reader for each tensor, by name, so that those not asked for stay on the disk."""
    import torch
    from safetensors import safe_open

    readers: dict[str, Callable[[], Tensor]] = {}
    with loading(folder), ExitStack() as stack:
        for file in weight_files(folder):
            if file.suffix == ".safetensors":
                opened = stack.enter_context(safe_open(file, "pt"))
                readers |= {k: functools.partial(opened.get_tensor, k) for k in opened.keys()}  # noqa: SIM118
            else:
                # weights_only runs no code from the file. Only the zip format can be mapped.
                state = torch.load(file, "cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
                readers |= {name: tensor.clone for name, tensor in state.items()}
        yield readers
