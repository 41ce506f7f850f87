"""What must stay together in a split, and dealing such groups into parts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from intona.audio.matching import linked
from intona.corpus.manifest import Manifest
from intona.runtime.arrays import Ints


def codes(values: Sequence[object]) -> Ints:
    """Equal values get equal numbers, which do not depend on the order of the rows."""
    number = {value: i for i, value in enumerate(sorted(set(values), key=str))}
    return np.array([number[value] for value in values], np.int64)


def recordings(manifest: Manifest) -> Ints:
    """One number for all rows that are linked by their sound or by a shared file."""
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while (above := parent.setdefault(key, key)) != key:
            parent[key] = parent[above]
            key = parent[key]
        return key

    for u in manifest.utterances:
        first, second = sorted([root(u.sound), root(f"~{u.corpus}/{u.path}")])
        parent[second] = first
    return codes([root(u.sound) for u in manifest.utterances])


def voices(manifest: Manifest, recording: Ints) -> Ints:
    """A number for each speaker, and for each recording whose speaker is unknown.

    Two ids are one voice if half of the sounds of either, and at least two, are also the other's.
    """
    rows = manifest.utterances
    speaker = codes([(u.corpus, u.speaker or int(r)) for u, r in zip(rows, recording, strict=True)])
    owners = defaultdict(set)
    for u, number in zip(rows, speaker.tolist(), strict=True):
        owners[u.sound].add(number)
    sizes = Counter(number for each in owners.values() for number in each)
    shared = Counter(pair for each in owners.values() for pair in pairwise(sorted(each)))
    same = [(a, b) for (a, b), n in shared.items() if n > 1 and 2 * n >= min(sizes[a], sizes[b])]
    joined = linked(len(sizes), *np.array(same, np.int64).reshape(-1, 2).T)
    return np.unique(joined, return_inverse=True)[1][speaker]


def hosts(speaker: Ints, recording: Ints) -> Ints:
    """The speakers who, like an interviewer, are in the recordings of many who are not.

    Scoring one would keep over a third of the other speakers' rows off the training side.
    """
    pairs = np.unique(speaker * (recording.max() + 1) + recording)
    who, where = np.divmod(pairs, recording.max() + 1)
    own = np.bincount(speaker)
    heard_with = np.bincount(who, np.bincount(recording)[where], len(own)) - own
    cost = heard_with / np.maximum(len(speaker) - own, 1)
    least = np.full(recording.max() + 1, np.inf)  # Of any speaker in each recording.
    np.minimum.at(least, where, cost[who])
    return np.unique(who[(cost[who] > 1 / 3) & (least[where] < cost[who] / 2)])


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
