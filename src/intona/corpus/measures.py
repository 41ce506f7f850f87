"""The facts of each utterance's audio. A file is decoded again only after it has changed."""

import functools
import json
import math
import os
import platform
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from intona.audio.fingerprint import fingerprint
from intona.audio.loading import AudioError, is_silent, load_clip
from intona.config.schema import RunConfig
from intona.corpus.duplicates import reading_order, with_copies
from intona.corpus.manifest import Utterance, describe
from intona.runtime.arrays import RATE_HZ
from intona.runtime.keys import code_key, digest
from intona.runtime.storage import measures_folder, read_entry, remember
from intona.runtime.workers import map_items, with_progress

_SETTLED_NS = 2 * 10**9  # A file system's clock may not show a second change within this time.

_Facts = dict[str, Any] | str  # Fields of an Utterance, or why its audio cannot be used.


def _facts(root: Path, utterance: Utterance) -> _Facts:
    try:
        clip = load_clip(
            root / utterance.path, utterance.start_s, utterance.end_s, utterance.channel
        )
    except AudioError as error:
        return f"{describe(utterance)} {error.reason}"
    if is_silent(clip.samples):
        return f"{describe(utterance)} is silent. Replace it or leave it out."
    return {
        "digest": digest(clip.samples),
        "duration_s": len(clip.samples) / RATE_HZ,
        "rate_hz": clip.rate_hz,
        "channels": clip.channels,
        "level_db": round(10 * math.log10(np.square(clip.samples).mean(dtype=np.float64)), 2),
        "fingerprint": fingerprint(clip.samples),
        "clipped": round(float(clip.clipped), 6),
    }


def _stamp(root: Path, utterance: Utterance, before_ns: int) -> str:
    """A cache key that changes with the file. Empty if it is missing or was only just written.

    A program can restore a file's size and modification time, but not its change time.
    """
    try:
        s = os.stat(os.path.join(root, utterance.path))  # noqa: PTH116, PTH118 - Path is slow.
    except OSError, ValueError:
        return ""
    if max(s.st_mtime_ns, s.st_ctime_ns) > before_ns:
        return ""
    state = s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns
    return repr((utterance.path, utterance.start_s, utterance.end_s, utterance.channel, *state))


def measured(
    source: Path, root: Path, listed: Sequence[Utterance], run: RunConfig
) -> list[Utterance | str]:
    """Each utterance of a table or folder with the facts of its audio, or why it is of no use."""
    # The last bits of the samples, and so their digest, depend on the libraries and the processor.
    decoders = code_key(__name__), platform.node()
    path = measures_folder() / digest(str(source), decoders)
    entry = read_entry(path)
    known: dict[str, _Facts] = json.loads(entry["json"].tobytes()) if entry else {}
    before_ns = time.time_ns() - _SETTLED_NS
    stamps = [_stamp(root, utterance, before_ns) for utterance in listed]
    unknown = [i for i, stamp in enumerate(stamps) if stamp not in known]
    unknown.sort(key=lambda i: reading_order(listed[i]))
    decoding = map_items(functools.partial(_facts, root), [listed[i] for i in unknown], run)
    fresh = dict(zip(unknown, with_progress(decoding, len(unknown), "Reading audio"), strict=True))
    facts = [known.get(stamp) or fresh[i] for i, stamp in enumerate(stamps)]
    made = (f for f in facts if isinstance(f, dict) and "fingerprint" in f)
    prints = {f["digest"]: f.pop("fingerprint") for f in made}
    kept = {
        stamp: f for stamp, f in zip(stamps, facts, strict=True) if stamp and isinstance(f, dict)
    }
    if kept.keys() - known.keys():
        remember(path, {"json": np.frombuffer(json.dumps(kept).encode(), np.uint8)})
    pairs = zip(listed, facts, strict=True)
    usable = [u.changed(**f) for u, f in pairs if isinstance(f, dict)]
    rows = iter(with_copies(usable, {u.corpus: root for u in usable}, run, prints))
    return [f if isinstance(f, str) else next(rows) for f in facts]
