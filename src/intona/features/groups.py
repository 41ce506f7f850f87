"""Moved to column_groups."""

from intona.features.column_groups import GROUPS, groups_in, within

__all__ = ["GROUPS", "groups_in", "within"]
