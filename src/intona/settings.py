"""Settings from the defaults, a project, a file and `-S key=value`, validated once."""

import copy
import dataclasses
import functools
import json
import re
import typing
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from intona.config.papers import EVERYDAY, PAPERS, changed, preset, value_of
from intona.config.places import PARAMS, project_folder
from intona.config.schema import Config, CorpusConfig, SharedSettings
from intona.config.spaces import split_searches
from intona.registry import Registry
from intona.runtime.errors import IntonaError, unknown

Overrides = Sequence[str] | Mapping[str, Any]

_OWN = [field.name for field in dataclasses.fields(SharedSettings)]
_VERBATIM = re.compile(
    r"corpus\.[^.]+\.(path|pattern|audio|(columns|tiers)\.[^.]+)|precomputed\..+"
)


def template_folder() -> Path:
    """The folder of the default params.yaml: inside an installed wheel, or the checkout's root."""
    package = Path(__file__).resolve().parent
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


@functools.lru_cache
def _loaded(text: str | bytes) -> Any:
    """Remembered, as parsing params.yaml is most of what `load_config` takes."""
    return yaml.load(text, _Loader)


def _parse(text: str | bytes, source: object) -> Any:
    try:
        return copy.deepcopy(_loaded(text))
    except _RepeatedKeyError as error:
        raise IntonaError(f"{source} has {error}. Put its settings under one of them.") from None
    except yaml.YAMLError as error:
        raise IntonaError(f"{source} is not valid YAML in UTF-8: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    tree = _parse(path.read_bytes(), path) or {}
    if not isinstance(tree, dict):
        raise IntonaError(f"{path} must hold settings as 'key: value' lines, like params.yaml.")
    return tree


def merged(base: Any, changes: Any) -> Any:
    """`base` with `changes`, mapping by mapping."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """{"a": {"b": 1}} from {"a.b": 1}."""
    tree: dict[str, Any] = {}
    for key, value in dotted.items():
        for step in reversed(key.split(".")):
            value = {step: value}
        tree = merged(tree, value)
    return tree


def key_of(assignment: str) -> str:
    """The key of `key=value`. DVC marks a new one with a plus."""
    return assignment.partition("=")[0].strip().lstrip("+")


def _assignment(text: str) -> tuple[str, Any]:
    key, (_, equals, value) = key_of(text), text.partition("=")
    if not equals:
        raise IntonaError(f"-S {text}: write it as key=value, such as -S model.loss=ce_center.")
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


def _explain(problem: Any, root: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "unexpected_keyword_argument":
        for step in problem["loc"][:-1]:
            kinds = typing.get_type_hints(root) if dataclasses.is_dataclass(root) else {}
            root = kinds.get(step, CorpusConfig)
        keys = ", ".join(field.name for field in dataclasses.fields(root))
        return f"Unknown setting '{key}'. Choose from: {keys}."
    if problem["type"] == "missing":
        return f"The setting '{key}' is missing."
    if problem["type"] == "tuple_type":
        return f"{key} must be a list in brackets, such as [{problem['input']}]."
    return f"{key} cannot be {problem['input']!r}. {problem['msg']}."


@functools.cache
def _checker(sections: tuple[tuple[str, Any], ...], base: type) -> tuple[type, TypeAdapter[Any]]:
    # A label or a corpus name such as 1 stays text.
    rules = {"extra": "forbid", "coerce_numbers_to_str": True, "allow_inf_nan": False}
    root = dataclasses.make_dataclass(
        "Settings", sections, bases=(base,), namespace={"__pydantic_config__": rules}, frozen=True
    )
    return root, TypeAdapter(root)


def validated(tree: Any, sections: Mapping[str, Any], base: type = object) -> dict[str, Any]:
    """Each section of the tree as its dataclass."""
    root, adapter = _checker(tuple(sections.items()), base)
    try:
        return dict(vars(adapter.validate_python(tree)))
    except ValidationError as error:
        raise IntonaError("\n".join(_explain(each, root) for each in error.errors())) from None


def _part_sections(plugins: Any) -> dict[str, Any]:
    """The dataclass of each section that a feature set or a model declares."""
    sections: dict[str, Any] = {}
    plugins = validated({"plugins": plugins}, {"plugins": tuple[str, ...]})["plugins"]
    for part in Registry(plugins).parts:
        for key, kind in part.settings.items():
            if "." in key or sections.get(key) is kind:
                continue
            with part.blamed("declare the settings of"):
                if key in (*sections, *_OWN):
                    raise IntonaError(f"the section '{key}' is taken. Choose another name.")
                if part.plugin:
                    _check_storable(kind)
            sections[key] = kind
    return sections


def _check_storable(kind: Any) -> None:
    try:
        json.dumps(dataclasses.asdict(kind()))
        TypeAdapter(kind)
    except TypeError as error:
        raise IntonaError(
            "they must be a dataclass whose fields all have defaults, and hold numbers, text, "
            f"booleans or tuples of these ({error})."
        ) from None


def _tree(overrides: Overrides) -> dict[str, Any]:
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_assignment, overrides)
    return functools.reduce(merged, (nested({key: value}) for key, value in pairs), {})


def _config(*trees: dict[str, Any]) -> Config:
    """Later trees override earlier ones."""
    tree = functools.reduce(merged, trees)
    sections = _part_sections(tree["plugins"])
    # A plug-in's defaults are those of its dataclass.
    tree, searchable = {name: {} for name in sections} | tree, Registry(tree["plugins"]).searchable
    tree, searched = split_searches(tree, sections, searchable, validated)
    values = validated(tree, sections, SharedSettings)
    config = Config(**{name: values.pop(name) for name in _OWN}, parts=values, searched=searched)
    if config.paper is not None and config.paper not in PAPERS:
        raise unknown("paper", config.paper, PAPERS)
    for key in sorted(set(config.paper_except) - set(EVERYDAY)):
        raise unknown("key in paper_except", key, preset(config) or EVERYDAY)
    return config


def _named(tree: dict[str, Any]) -> set[str]:
    """Those of the papers' keys that the tree gives."""
    sections = {name: below for name, below in tree.items() if isinstance(below, dict)}
    return {*tree, *(f"{name}.{key}" for name in sections for key in sections[name])} & {*EVERYDAY}


def _with_paper(config: Config, chosen: set[str]) -> Config:
    """The paper's values, but for the keys that the user has chosen."""
    if not config.paper:
        return config
    kept = {*chosen, *config.paper_except}
    config = _config(
        config.tree(), nested({k: v for k, v in preset(config).items() if k not in kept})
    )
    # So these settings, saved as a file, load as they are.
    return dataclasses.replace(config, paper_except=tuple(changed(config)))


def load_config(
    overrides: Overrides = (), params: str | Path | None = None, *, in_project: bool = True
) -> Config:
    """The defaults, then the params.yaml of the project that the working directory is in, then the
    paper, then a params file if given, then `key=value` texts or a dotted mapping.

    A params.yaml that names the paper keeps its own choices.
    """
    project = project_folder() if in_project else None
    folders = dict.fromkeys([template_folder(), project or template_folder()])
    files = [_read(folder / PARAMS) for folder in folders]
    extra, given = _read(Path(params)) if params else {}, _tree(overrides)
    config = _config(*files, extra, given)
    if not config.paper:
        return config
    chosen, edited = set[str](), {k for k, v in EVERYDAY.items() if value_of(config, k) != v}
    for named in map(_named, [*(f for f in files if f.get("paper") == config.paper), extra]):
        # A copy of params.yaml has every key, so only its edits are choices.
        chosen |= named & edited if 2 * len(named) > len(EVERYDAY) else named
    if "models" in chosen - _named(given) - _named(extra) - {*config.paper_except}:
        # The project's list may be older than its paper, whose own models must still run.
        models = dict.fromkeys((*config.models, *preset(config)["models"]))
        config = dataclasses.replace(config, models=tuple(models))
    return _with_paper(config, chosen | _named(given))


def with_overrides(config: Config, overrides: Overrides) -> Config:
    """Another `paper`, or None, takes the place of the config's own. Deviations from that stay."""
    own, given = changed(config), _tree(overrides)
    everyday = {key: EVERYDAY[key] for key in preset(config) if key not in own}
    everyday |= {"paper_except": ()} if config.paper else {}
    return _with_paper(_config(config.tree(), nested(everyday), given), {*own, *_named(given)})
