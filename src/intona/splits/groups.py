"""What must stay together in a split, and dealing such groups into parts."""

from collections.abc import Sequence

import numpy as np

from intona.arrays import Ints
from intona.corpus.manifest import Manifest


def codes(values: Sequence[object]) -> Ints:
    """Equal values get equal numbers, which do not depend on the order of the rows."""
    number = {value: i for i, value in enumerate(sorted(set(values), key=str))}
    return np.array([number[value] for value in values], np.int64)


def recordings(manifest: Manifest) -> Ints:
    """One number for all rows that are linked by identical audio or by a shared file."""
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while (above := parent.setdefault(key, key)) != key:
            parent[key] = parent[above]
            key = parent[key]
        return key

    for u in manifest.utterances:
        first, second = sorted([root(u.digest), root(f"~{u.corpus}/{u.path}")])
        parent[second] = first
    return codes([root(u.digest) for u in manifest.utterances])


def deal(groups: Ints, parts: int, seed: int, strata: Ints | None = None) -> Ints:
    """A part for each row. Groups go whole and in turn, so each stratum is spread evenly."""
    _, first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(first))
    if strata is not None:
        order = order[np.argsort(strata[first][order], kind="stable")]
    part_of_group = np.empty(len(first), np.int64)
    part_of_group[order] = np.arange(len(first)) % parts
    return part_of_group[group_of_row]


def apart(rows: Ints, others: Ints, recording: Ints) -> Ints:
    """`rows` without those that share a recording with `others`."""
    return rows[~np.isin(recording[rows], recording[others])]
