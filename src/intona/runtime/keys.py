"""Cache keys: digests of settings, of arrays and of the code that a result came from."""

import dataclasses
import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rb"^\s*from (intona[\w.]*) import ([\w, ]*)", re.MULTILINE)
# These decide where and whether something is computed, never what it comes to.
_INERT = tuple(
    f"intona.{name}" for name in ("arrays", "config", "digests", "errors", "parallel", "storage")
)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}


def digest(*parts: Any) -> str:
    """A short key for any mix of JSON values, dataclasses and arrays."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@functools.cache
def code_digest(module: str) -> str:
    """A key for a module's source and that of every Intona module which it imports."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        path = _PACKAGE.joinpath(*name.split(".")[1:]).with_suffix(".py")
        if name in sources or name.startswith(_INERT) or not path.is_file():
            continue
        source = path.read_bytes()
        sources[name] = hashlib.sha256(source).hexdigest()
        for parent, names in _IMPORT.findall(source):
            waiting.append(parent.decode())
            waiting += [f"{parent.decode()}.{n.split()[0]}" for n in names.decode().split(",") if n]
    return digest(sources)
