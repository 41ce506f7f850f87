"""A corpus in, a validated manifest out."""

import csv
import dataclasses
from pathlib import Path, PurePosixPath

from intona.arrays import RATE_HZ
from intona.audio import SUFFIXES, load_audio
from intona.config.schema import Config
from intona.corpus.known import KNOWN
from intona.corpus.locate import root_of, source_of
from intona.corpus.manifest import Manifest, Utterance
from intona.digests import digest


def ingest(corpus: str | Path, config: Config) -> Manifest:
    name = str(corpus)
    if name == "demo":
        source = root_of(name, config) / "demo.csv"
    elif name in config.corpus:
        source = source_of(name, config) or root_of(name, config)
    else:
        source = Path(corpus).absolute()
        name = source.stem
    root = source if source.is_dir() else source.parent
    rows = []
    if source.is_dir():
        for file in sorted(f for f in root.rglob("*") if f.suffix in SUFFIXES):
            path = PurePosixPath(file.relative_to(root))
            for known, entry in KNOWN.items():
                if entry.naming and (fields := entry.naming(path)):
                    name = name if name in config.corpus else known
                    rows.append({"path": str(path), **fields})
    else:
        rows = list(csv.DictReader(source.read_text().splitlines()))
    utterances = []
    for row in rows:
        text = [row.get(k, "") for k in ("path", "emotion", "speaker", "text", "gender", "fold")]
        start, end = (float(row[k]) if row.get(k) else None for k in ("start", "end"))
        x = load_audio(root / row["path"], start, end)
        u = Utterance(name, *text, start, end)
        utterances.append(
            dataclasses.replace(u, digest=digest(x), duration_s=len(x) / RATE_HZ, rate_hz=RATE_HZ)
        )
    return Manifest(name, tuple(utterances), {name: root}, str(corpus) == "demo")
