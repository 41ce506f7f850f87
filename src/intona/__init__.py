"""Speech emotion recognition for small corpora, with honest evaluation."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from intona.api import evaluate, extract_features
    from intona.config.load import load_config
    from intona.errors import IntonaError

__all__ = ["IntonaError", "evaluate", "extract_features", "load_config"]

# Imported on first use, so that `import intona` costs nothing.
_HOMES = {
    "IntonaError": "errors",
    "evaluate": "api",
    "extract_features": "api",
    "load_config": "config.load",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'intona' has no attribute '{name}'")
    return getattr(importlib.import_module(f"intona.{_HOMES[name]}"), name)
