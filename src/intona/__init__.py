"""Speech emotion recognition for small corpora, with honest evaluation."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from intona.api import evaluate, extract_features
    from intona.bundling import train
    from intona.settings import load_config
    from intona.runtime.errors import IntonaError
    from intona.inference.recognizer import load

__all__ = ["IntonaError", "evaluate", "extract_features", "load", "load_config", "train"]

# Imported on first use, so that `import intona` costs nothing.
_HOMES = {
    "IntonaError": "errors",
    "evaluate": "api",
    "extract_features": "api",
    "load": "recognizer.recognizer",
    "load_config": "config.load",
    "train": "bundling",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'intona' has no attribute '{name}'")
    return getattr(importlib.import_module(f"intona.{_HOMES[name]}"), name)
