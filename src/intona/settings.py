"""Settings from params.yaml and `-S key=value`, validated once."""

import dataclasses
import functools
import re
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from intona.config.schema import Config, CorpusConfig
from intona.runtime.errors import IntonaError

Overrides = Sequence[str] | Mapping[str, Any]

_VERBATIM = re.compile(r"corpus\.[^.]+\.(path|pattern|audio|columns\.[^.]+)")


def template_folder() -> Path:
    """The folder of the default params.yaml: inside an installed wheel, or the checkout's root."""
    package = Path(__file__).resolve().parents[1]
    packaged = package / "template"
    return packaged if packaged.is_dir() else package.parents[1]


class _RepeatedKeyError(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """Leaves every scalar but null as text, for the schema to type.

    YAML 1.1's own guesses would make the label `no` a boolean and the speaker `03` a number.
    """

    yaml_implicit_resolvers = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Refuses a repeated key, of which PyYAML would keep the last."""
        mapping = super().construct_mapping(node, deep)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            line = key.start_mark.line + 1
            if key.value in lines:
                where = f"in lines {lines[key.value]} and {line}"
                raise _RepeatedKeyError(f"the key '{key.value}' twice, {where}")
            lines[key.value] = line
        return mapping


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(~|null|)$"), ["~", "n", ""])


def _parse(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except _RepeatedKeyError as error:
        raise IntonaError(f"{source} has {error}. Put its settings under one of them.") from None
    except yaml.YAMLError as error:
        raise IntonaError(f"{source} is not valid YAML in UTF-8: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    tree = _parse(path.read_bytes(), path) or {}
    if not isinstance(tree, dict):
        raise IntonaError(f"{path} must hold settings as 'key: value' lines, like params.yaml.")
    return tree


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise IntonaError(f"-S {text}: write it as key=value, such as -S model.loss=ce_center.")
    key = key.strip().lstrip("+")  # DVC marks a new key with a plus.
    # A path or a pattern such as {speaker}_{emotion} is text, though YAML would read a mapping.
    verbatim = _VERBATIM.fullmatch(key) and not value.startswith(("'", '"', "null"))
    return key, value if verbatim else _parse(value, f"-S {text}")


def entries_set(overrides: Sequence[str]) -> set[str]:
    """The names under `corpus` that these `key=value` texts touch."""
    names: set[str] = set()
    for key, value in map(_assignment, overrides):
        section, *below = key.split(".")
        if section == "corpus":
            names.update(below[:1] or value)
    return names


def _keys_at(location: Sequence[int | str]) -> list[str]:
    section: Any = Config
    for key in location:
        fields = {f.name: f.type for f in dataclasses.fields(section)}
        section = fields[str(key)]
        if key == "corpus":
            section = CorpusConfig
            break
    return [f.name for f in dataclasses.fields(section)]


def _explain(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "unexpected_keyword_argument":
        return f"Unknown setting '{key}'. Choose from: {', '.join(_keys_at(problem['loc'][:-1]))}."
    if problem["type"] == "missing":
        return f"The setting '{key}' is missing."
    if problem["type"] == "tuple_type":
        return f"{key} must be a list in brackets, such as [{problem['input']}]."
    return f"{key} cannot be {problem['input']!r}. {problem['msg']}."


@functools.cache
def _adapter() -> TypeAdapter[Config]:
    return TypeAdapter(Config)


def _validated(tree: dict[str, Any], overrides: Overrides) -> Config:
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_assignment, overrides)
    for key, value in pairs:
        for part in reversed(key.split(".")):
            value = {part: value}
        tree = _merged(tree, value)
    try:
        return _adapter().validate_python(tree)
    except ValidationError as error:
        raise IntonaError("\n".join(map(_explain, error.errors()))) from None


def load_config(overrides: Overrides = (), params: Path | None = None) -> Config:
    """The defaults, then a params file if given, then `key=value` texts or a dotted mapping."""
    tree = _read(template_folder() / "params.yaml")
    return _validated(_merged(tree, _read(params)) if params else tree, overrides)


def with_overrides(config: Config, overrides: Overrides) -> Config:
    return _validated(dataclasses.asdict(config), overrides)
