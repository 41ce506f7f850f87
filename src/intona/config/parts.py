"""What feature sets and models have in common: each describes itself, in a file of its own."""

import dataclasses
import functools
import importlib
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from intona.runtime.errors import IntonaError
from intona.runtime.keys import code_key

Values = dict[str, Any]  # For each key of a part's `settings`, its value.


@contextmanager
def _blaming(file: Path, task: str) -> Iterator[None]:
    """Turn any exception into a message that names the plug-in's file and its last line to run."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}," for frame in frames if frame.filename == str(file)]
        kind = "" if isinstance(error, IntonaError) else f"{type(error).__name__}: "
        place = f"{file}{lines[-1] if lines else ''}"
        raise IntonaError(f"The plug-in {place} fails to {task}: {kind}{error}") from error


@dataclass(frozen=True, eq=False)
class Part:
    """A feature set or a model."""

    name: str
    _: dataclasses.KW_ONLY
    # Raise it when bundles saved earlier would no longer predict as they did.
    version: int = 1
    # A dataclass for each section of params.yaml that it reads, or a type for a single setting
    # such as "model.device". Its functions receive those values, in this order, and no others.
    # A dataclass alone is the section that has the part's own name.
    settings: Any = field(default_factory=dict)
    about: str = ""  # A phrase for the methods paragraph.
    source: str | Path = ""  # The module, or the plug-in's file. `parts_in` fills it in.

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z]\w*", str(self.name), re.ASCII):
            raise IntonaError(f"'{self.name}' cannot be a name. Use letters, digits and '_'.")
        if not isinstance(self.settings, Mapping):
            object.__setattr__(self, "settings", {self.name: self.settings})

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker imports the part's file itself."""
        return part_in, (self.source, type(self), self.name)

    @property
    def plugin(self) -> Path | None:
        """Its file, unless it is one of Intona's own."""
        return self.source if isinstance(self.source, Path) else None

    def blamed(self, verb: str) -> AbstractContextManager[None]:
        """Run its code in this block: an exception in a plug-in is a mistake to tell the user."""
        return _blaming(self.plugin, f"{verb} {self.name}") if self.plugin else nullcontext()

    @functools.cached_property
    def code(self) -> str:
        """A key for its file, the helpers that made its functions, and their libraries."""
        own = self.source.read_bytes() if isinstance(self.source, Path) else self.source
        homes = {str(getattr(value, "__module__", "")) for value in vars(self).values()}
        return code_key(own, *sorted(home for home in homes if home.startswith("intona.")))


@functools.cache
def _plugin(file: Path, source: bytes) -> ModuleType:
    module = ModuleType(re.sub(r"\W", "_", f"intona_plugin_{file.stem}"))
    module.__file__, sys.modules[module.__name__] = str(file), module
    with _blaming(file, "load"):
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module


@functools.cache
def _parts_of(module: ModuleType, source: str | Path) -> list[Part]:
    lists = (value if type(value) in (list, tuple) else [value] for value in vars(module).values())
    parts = dict.fromkeys(item for items in lists for item in items if isinstance(item, Part))
    return [dataclasses.replace(part, source=source) for part in parts]


def parts_in(source: str | Path) -> list[Part]:
    """Those that a module or a plug-in's file assigns to its variables, singly or in lists."""
    if isinstance(source, str):
        return _parts_of(importlib.import_module(source), source)
    module = _plugin(source, source.read_bytes())  # An edited file is run again.
    sys.modules[module.__name__] = module
    return _parts_of(module, source)


def part_in[Kind: Part](source: str | Path, kind: type[Kind], name: str) -> Kind:
    return next(part for part in parts_in(source) if isinstance(part, kind) and part.name == name)
