"""Keys, which say whether a result is stale: digests of settings, arrays, code and libraries."""

import ast
import dataclasses
import functools
import hashlib
import importlib.metadata
import importlib.util
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from intona.runtime.storage import cache_root, read_json, write_json

_PACKAGE = Path(__file__).parents[1]
# Modules that are in no key. They decide where and whether something is computed, not its result.
_INERT = (
    *("config", "registry", "settings", "project.stage", "runtime.errors", "runtime.keys"),
    *("runtime.memory", "runtime.staging", "runtime.storage", "runtime.workers"),
)
# A short cut for Intona's own libraries: searching for an import's distribution is slow.
_DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "parselmouth": "praat-parselmouth",
    "yaml": "PyYAML",
    "pympi": "pympi-ling",
    "ruamel": "ruamel.yaml",
}
_DOCUMENTED = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_ALL = "*"  # In place of a name: all that a module defines.
_ON_IMPORT = ""  # Likewise: a module's statements that define no single name.

# For each name that a module defines: a digest of its code, and the names and imports that it uses.
_Outline = dict[str, list[Any]]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}


def digest(*parts: Any) -> str:
    """A short key for any mix of JSON values, dataclasses and arrays."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _imports(node: ast.AST) -> list[tuple[str, str, str]]:
    """The name that each of a statement's imports binds, its module, and the name in that."""
    if isinstance(node, ast.ImportFrom):
        return [(a.asname or a.name, node.module or "", a.name) for a in node.names]
    names = node.names if isinstance(node, ast.Import) else []
    return [(a.asname or a.name.partition(".")[0], a.name, _ALL) for a in names]


def _defined(statement: ast.stmt) -> str:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.TypeAlias(name=ast.Name(id=name)):
            return name
    return _ON_IMPORT


def _outlined(source: bytes) -> _Outline:
    """Python's own printing of the parsed code leaves out comments and layout."""
    outline: _Outline = {_ON_IMPORT: ["", [], []]}
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    for statement in tree.body:
        for name, *origin in (imports := _imports(statement)):
            outline.setdefault(name, ["", [], []])[2].append(origin)
        code = ast.unparse(statement)
        if imports or code == "pass" or code.startswith("if TYPE_CHECKING:"):
            continue
        nodes = list(ast.walk(statement))
        entry = outline.setdefault(_defined(statement), ["", [], []])
        entry[0] = digest(entry[0], code)
        entry[1] += sorted({node.id for node in nodes if isinstance(node, ast.Name)})
        entry[2] += [origin for node in nodes for _, *origin in _imports(node)]
    return outline


@functools.cache
def _outline(source: bytes) -> _Outline:
    """Cached, since parsing the whole package takes a second."""
    path = cache_root() / "code" / hashlib.sha256(source + _source(Path(__file__))).hexdigest()
    with suppress(OSError, ValueError):
        return dict(read_json(path))
    outline = _outlined(source)
    with suppress(OSError):
        write_json(path, outline)
    return outline


@functools.cache
def _source(file: Path) -> bytes:
    """A module's text as this process first read it, with the HTML template of its name."""
    page = file.with_suffix(".html")
    return file.read_bytes() + (b"\n%r" % page.read_bytes() if page.exists() else b"")


@functools.cache
def _version(library: str) -> str:
    """The installed version of what `import library` imports. Empty if it has none."""
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(_DISTRIBUTIONS.get(library, library))
    if not importlib.util.find_spec(library):
        return ""
    distributions = importlib.metadata.packages_distributions().get(library, ())
    return " ".join(sorted(map(importlib.metadata.version, distributions)))


@functools.cache
def _file_of(module: str) -> Path | None:
    """The file of a module of Intona's, or of a single file that a plug-in imports."""
    top, _, below = module.partition(".")
    if top == "intona":
        file = _PACKAGE.joinpath(*below.split(".")).with_suffix(".py")
        return file if below and file.is_file() and not below.startswith(_INERT) else None
    spec = None if below or _version(top) else importlib.util.find_spec(top)
    origin = str(spec and spec.origin)
    return Path(origin) if origin.endswith(".py") and "site-packages" not in origin else None


@functools.cache
def code_key(*roots: str | bytes) -> str:
    """A key for some modules, given by name or as source, and for all that they use.

    It follows imports name by name, and includes the versions of the libraries that it reaches.
    Comments and docstrings do not count.
    """
    found: dict[tuple[str | bytes, str], str] = {}
    waiting = [(root, _ALL) for root in roots]
    while waiting:
        module, name = item = waiting.pop()
        if item in found:
            continue
        found[item], source = "", module
        if isinstance(source, str):
            if (top := source.partition(".")[0]) in sys.stdlib_module_names or not top:
                continue
            if not (file := _file_of(source)):
                if top == "intona":  # A package, from which a module is imported.
                    waiting += [(f"{source}.{name}", _ALL)] if name != _ALL else []
                else:
                    found[top, "version"] = _version(top)
                continue
            source = _source(file)
        outline = _outline(source)
        found[item], names, imports = outline.get(name, ["", outline if name == _ALL else [], []])
        waiting += [(module, used) for used in (_ON_IMPORT, *names) if used in outline]
        waiting += map(tuple, imports)
    return digest(sorted([name, code] for (_, name), code in found.items() if code))
