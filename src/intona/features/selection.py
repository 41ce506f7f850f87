"""A subset of a feature set's columns, given by groups and by names."""

import difflib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from intona.config.schema import SelectConfig
from intona.features.column_groups import GROUPS, groups_in, within
from intona.features.sets import Request
from intona.runtime.errors import IntonaError, unknown

_LISTED = 100  # The most names in a message.


def _matching(columns: Sequence[str], name: str) -> list[int]:
    """Only `*` is special: openSMILE's names hold brackets."""
    pattern = name.replace("[", "[[]").replace("?", "[?]")
    return [i for i, column in enumerate(columns) if fnmatchcase(column, pattern)]


def positions(columns: Sequence[str], names: Iterable[str], key: str) -> list[int]:
    """Of the columns that the setting `key` names, in its order. Each name must match some."""
    found = []
    for name in names:
        if not (own := _matching(columns, name)):
            if len(columns) <= _LISTED:
                raise unknown(f"column in {key}", name, columns)
            near = ", ".join(difflib.get_close_matches(name, columns, 10, 0))
            raise IntonaError(f"Unknown column in {key} '{name}'. The nearest names are: {near}.")
        found += own
    return found


def selected(model: str, request: Request, select: SelectConfig) -> tuple[int, ...] | None:
    """The positions that a model reads among the request's columns. None is all.

    A name may belong to the set of another member, so `positions` must check the names.
    """
    if not (select.groups or select.columns):
        return None
    for group in select.groups:
        if group not in GROUPS:
            raise unknown("group in select.groups", group, GROUPS)
    if "encoder" in request.spec.settings:
        raise IntonaError(
            f"select cannot apply to {model}: an encoder's units belong to no group, and measure "
            "no one thing. Empty select.groups and select.columns, or choose another model."
        )
    columns = request.columns
    named = (i for name in select.columns for i in _matching(columns, name))
    if not (kept := sorted({*within(columns, select.groups).tolist(), *named})):
        positions(columns, select.columns, f"select.columns for {model}")
        raise IntonaError(
            f"select.groups leaves {model} no column: {request.folder} has only the groups "
            f"{', '.join(groups_in(columns))}. Add one of these, or choose another model."
        )
    return tuple(kept) if len(kept) < len(columns) else None
