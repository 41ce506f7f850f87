"""Utterances that are copies of one another, at any gain, rate or codec, or trimmed."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from intona.audio.fingerprint import Fingerprint, fingerprint
from intona.audio.loading import load_audio
from intona.audio.matching import same_sounds
from intona.config.schema import RunConfig
from intona.corpus.manifest import Utterance
from intona.runtime.arrays import Arrays, Floats
from intona.runtime.keys import code_key, digest
from intona.runtime.storage import cache_root, read_entry, remember, remembered
from intona.runtime.workers import map_items, one_thread


def _entry(*key: object) -> Path:
    return cache_root() / "fingerprints" / digest(code_key(__name__), *key)


def reading_order(u: Utterance) -> tuple[str, str, float]:
    """Sorted by this, the segments of a recording are read in one pass over it."""
    return u.corpus, u.path, u.start_s or 0


def _samples(root: Path, u: Utterance) -> Floats:
    return load_audio(root / u.path, u.start_s, u.end_s, u.channel)


def _fingerprint(root: Path, utterance: Utterance) -> Fingerprint:
    return fingerprint(_samples(root, utterance))


def _fingerprints(
    root: Path, rows: Sequence[Utterance], fresh: Mapping[str, Fingerprint], run: RunConfig
) -> dict[str, Fingerprint]:
    """Each row's fingerprint by its digest. Those not in `fresh` or the cache are computed."""
    path, prints = _entry(str(root)), dict(fresh)
    if stored := read_entry(path):
        parts = np.split(stored["words"], stored["ends"][:-1])
        prints |= zip(stored["digests"].astype(str).tolist(), parts, strict=True)
    lacking = sorted((u for u in rows if u.digest not in prints), key=reading_order)
    made = map_items(functools.partial(_fingerprint, root), lacking, run)
    prints |= zip((u.digest for u in lacking), made, strict=True)
    if not stored or len(prints) > len(stored["ends"]):
        each = list(prints.values())
        arrays: Arrays = {"words": np.concatenate(each), "ends": np.cumsum(list(map(len, each)))}
        remember(path, arrays | {"digests": np.array(list(prints), bytes)})
    return prints


def fingerprints(
    rows: Sequence[Utterance],
    roots: Mapping[str, Path],
    run: RunConfig,
    fresh: Mapping[str, Fingerprint] | None = None,
) -> list[Fingerprint]:
    prints: dict[str, Fingerprint] = {}
    for corpus, root in roots.items():
        if own := [u for u in rows if u.corpus == corpus]:
            prints |= _fingerprints(root, own, fresh or {}, run)
    return [prints[u.digest] for u in rows]


def with_copies(
    rows: Sequence[Utterance],
    roots: Mapping[str, Path],
    run: RunConfig,
    fresh: Mapping[str, Fingerprint] | None = None,
) -> list[Utterance]:
    """The rows with `copy_of` filled in. `fresh` holds any fingerprints at hand, by digest."""
    distinct = sorted({u.digest: u for u in rows}.values(), key=lambda u: u.digest)
    if len(distinct) < 2:
        return list(rows)

    def compared() -> Arrays:
        prints = fingerprints(distinct, roots, run, fresh)
        with one_thread():
            firsts = same_sounds(prints, lambda i: _samples(roots[distinct[i].corpus], distinct[i]))
        return {"firsts": firsts}

    entry = remembered(_entry([u.digest for u in distinct]), compared)
    copy_of = {
        u.digest: distinct[first].digest
        for u, first in zip(distinct, entry["firsts"].tolist(), strict=True)
        if distinct[first] is not u
    }
    return [
        u if u.copy_of == (first := copy_of.get(u.digest, "")) else u.changed(copy_of=first)
        for u in rows
    ]
