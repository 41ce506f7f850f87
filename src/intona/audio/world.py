"""The WORLD vocoder, imported without its warning."""

import functools
import warnings
from typing import Any


@functools.cache
def pyworld() -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*pkg_resources.*")
        import pyworld as module
    return module
