"""Many files through one bundle, on as many cores as repay it."""

import dataclasses
import functools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from intona.inference.recognizer import Recognizer, Result
from intona.runtime.devices import resolve_device
from intona.runtime.errors import IntonaError
from intona.runtime.workers import map_items
from intona.settings import load_config

_WORKERS_REPAY_FROM_S = 5.0  # Each of them opens the bundle, and perhaps imports torch.
_OPENED: dict[str, Recognizer] = {}  # By key, so that a process opens a bundle once.


def _attempt(
    folder: Path, key: str, machine: dict[str, Any], gender: str, channel: str, file: Path
) -> Result | IntonaError:
    if key not in _OPENED:
        if (recognizer := Recognizer(folder, load_config(machine))).key != key:
            raise IntonaError(f"The bundle {folder} was replaced while in use. Predict again.")
        _OPENED[key] = recognizer
    try:
        return _OPENED[key].predict(file, gender=gender, channel=channel)
    except IntonaError as error:
        return error


def predict_files(
    recognizer: Recognizer, files: Sequence[Path], gender: str
) -> Iterator[Result | IntonaError]:
    """Each file's result, or why it has none, in order and as they come."""
    _OPENED[recognizer.key], config = recognizer, recognizer.config
    attempt = functools.partial(
        _attempt, recognizer.folder, recognizer.key, config.tree(), gender, recognizer.channel
    )
    # An encoder already keeps every core busy, and workers would crowd one GPU's memory.
    on_gpu = "torch" in sys.modules and resolve_device(config.model.device) == "cuda"
    if recognizer.encoders or on_gpu:
        return map(attempt, files)
    run = dataclasses.replace(config.run, cluster=None)
    return map_items(attempt, files, run, _WORKERS_REPAY_FROM_S)
