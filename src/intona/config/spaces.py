"""A list of values or a range, written in the place of one value, is a space to search."""

import dataclasses
import json
import math
import re
import typing
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from intona.config.schema import SharedSettings
from intona.runtime.errors import IntonaError

Space = tuple[Any, ...] | str  # The values, or a range such as "0.1..0.5" with its ends included.
# (tree, each section's dataclass) -> each section as that dataclass. It refuses a wrong value.
Check = Callable[[Any, Mapping[str, Any]], dict[str, Any]]

_RANGE = re.compile(r"\s*(\S+?)\s*\.\.\s*(\S+)\s*")
MOST_VALUES = 1000  # In one list, as in search.trials.
_DOUBLING = ("gmm.components",)  # Mixtures grow by splitting each component.


def ends(space: str) -> tuple[Any, Any]:
    """Integers for a whole-numbered setting, and else floats."""
    low, high = map(json.loads, space.split(".."))
    return low, high


def listed(space: Space) -> Sequence[Any]:
    """The values, or a range's ends."""
    return ends(space) if isinstance(space, str) else space


def written(value: Any) -> str:
    """One value, as -S takes it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(written, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={written(value)}" for key, value in values.items())


def described(space: Space) -> str:
    return space if isinstance(space, str) else f"one of {' / '.join(map(written, space))}"


def _depth(value: Any) -> int:
    """How deeply lists are nested in it."""
    return 1 + max(map(_depth, value), default=0) if isinstance(value, tuple | list) else 0


def _allowed_depth(kind: Any) -> float:
    origin = typing.get_origin(kind)
    if kind in (Any, object, tuple, list, Sequence, dict) or origin in (dict, Mapping):
        return math.inf  # The type does not tell a list of values from one value.
    is_list = origin in (tuple, list, Sequence)
    return is_list + max(map(_allowed_depth, typing.get_args(kind)), default=0)


def _spaces(tree: Any, kinds: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys that hold several values where their type takes one."""
    for name, value in tree.items() if isinstance(tree, dict) else ():
        if (kind := kinds.get(name)) is None:
            continue
        if dataclasses.is_dataclass(kind):
            yield from _spaces(value, typing.get_type_hints(kind), f"{prefix}{name}.")
            continue
        if isinstance(value, range | np.ndarray):
            value = np.asarray(value[: MOST_VALUES + 1] if np.iterable(value) else value).tolist()
        numeric = {int, float} & {kind, *typing.get_args(kind)} and not _allowed_depth(kind)
        is_range = numeric and isinstance(value, str) and _RANGE.fullmatch(value)
        if is_range or (_depth(value) > _allowed_depth(kind) and value):
            yield f"{prefix}{name}", value


def _space(key: str, given: Any, typed: Callable[[Any], Any]) -> Space:
    if not (isinstance(given, str) and (found := _RANGE.fullmatch(given))):
        if len(given) > MOST_VALUES:
            raise IntonaError(f"{key} lists over {MOST_VALUES} values. Give a range, as in 1..50.")
        return tuple({written(value): value for value in map(typed, given)}.values())
    if "..." in given:
        raise IntonaError(f"{key} cannot be {given}. Write a range with two dots, as in 0.1..0.5.")
    low, high = map(typed, found.groups())
    if not low < high:
        raise IntonaError(f"{key} cannot be {given}. Write a range from its lower end upwards.")
    if key not in _DOUBLING:
        return f"{low}..{high}"
    if not (powers := tuple(2**n for n in range(high.bit_length()) if 2**n >= low)):
        raise IntonaError(f"{key} cannot be {given}, which holds no power of two. Widen it.")
    return powers


def split_searches(
    tree: dict[str, Any], sections: Mapping[str, Any], searchable: Collection[str], check: Check
) -> tuple[dict[str, Any], dict[str, Space]]:
    """The settings with the first value of each space in its place, and the spaces by key."""
    kinds = {**typing.get_type_hints(SharedSettings), **sections}
    found, tree = dict(_spaces(tree, kinds)), dict(tree)
    for key, given in found.items():
        if key not in searchable:
            raise IntonaError(
                f"{key} takes one value: only a model's own settings can be searched, and not "
                "those of the corpus, the split, the seed, the audio, the features or the machine. "
                "Run once for each value, and compare their validation scores."
            )
        section, name = key.split(".")
        first = given.partition("..")[0].strip() if isinstance(given, str) else given[0]
        tree[section] = tree[section] | {name: first}
    searched: dict[str, Space] = {}
    for key in sorted(found):
        section, name = key.split(".")

        def typed(value: Any, section: str = section, name: str = name) -> Any:
            own = check({section: tree[section] | {name: value}}, {section: kinds[section]})
            return getattr(own[section], name)

        space = _space(key, found[key], typed)
        tree[section] = tree[section] | {name: listed(space)[0]}
        if len(listed(space)) > 1:
            searched[key] = space
    return tree, searched
