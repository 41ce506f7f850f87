"""Features of a corpus, extracted once per distinct audio, settings and extractor code."""

import functools
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.runtime.arrays import Floats
from intona.audio.loading import load_audio
from intona.config.schema import AudioConfig, Config
from intona.corpus.manifest import Manifest, Utterance
from intona.runtime.keys import code_digest, digest
from intona.runtime.errors import IntonaError, log
from intona.features.adaptation import speaker_scale
from intona.audio.altered import altered
from intona.audio.level import prepare
from intona.features.sets import EXTRACTORS, Recipe, Request
from intona.features.store import write_store
from intona.runtime.workers import one_thread, run_jobs
from intona.runtime.storage import atomic, cache_root, measures_folder

_CLIPS_PER_JOB = 16


@dataclass(frozen=True)
class _Shelf:
    """The cache of one stored request: a file per clip, holding a checksum and the frames."""

    folder: Path
    recipe: Recipe
    copy: str
    audio: AudioConfig

    @classmethod
    def of(cls, request: Request, config: Config) -> "_Shelf":
        recipe = Recipe.of(request.name, config)
        steps = ["prepare", "copies"] if request.copy else ["prepare"]
        key = digest(recipe.key, config.audio, [code_digest(f"intona.features.{s}") for s in steps])
        folder = cache_root() / "features" / f"{request.folder}-{key}"
        return cls(folder, recipe, request.copy, config.audio)

    def name(self, utterance: Utterance) -> str:
        return (
            digest(utterance.digest, utterance.gender)
            if self.recipe.by_gender
            else utterance.digest
        )

    def read(self, utterance: Utterance) -> bytes | None:
        try:
            entry = (self.folder / self.name(utterance)).read_bytes()
        except FileNotFoundError:
            return None
        return entry[4:] if entry[4:] and entry[:4] == zlib.crc32(entry[4:]).to_bytes(4) else None

    def write(self, utterance: Utterance, values: Floats) -> None:
        data = values.astype("<f4").tobytes()
        with atomic(self.folder / self.name(utterance)) as stream:
            stream.write(zlib.crc32(data).to_bytes(4) + data)


_Work = tuple[Path, Utterance, list[_Shelf]]


def _extract(job: list[_Work]) -> None:
    for file, utterance, shelves in job:
        samples = load_audio(file, utterance.start_s, utterance.end_s, utterance.channel)
        if digest(samples) != utterance.digest:
            # The decoder may be what changed, and then reading again must not trust the cache.
            shutil.rmtree(measures_folder(), ignore_errors=True)
            raise IntonaError(f"{file} changed after the corpus was read. Run again.")
        prepared: dict[str, Floats] = {}
        for shelf in shelves:
            if shelf.copy not in prepared:
                copy = altered(samples, shelf.copy, utterance.digest) if shelf.copy else samples
                prepared[shelf.copy] = prepare(copy, shelf.audio)
            values = shelf.recipe.extract(prepared[shelf.copy], utterance.gender)
            if not np.isfinite(values).all():
                raise IntonaError(f"{file} gives features that are not finite. Leave it out.")
            shelf.write(utterance, values)


def _fill(manifest: Manifest, shelves: list[_Shelf], config: Config, memory_gb: float) -> int:
    """Extract what the shelves lack, and return how many clips that took."""
    held = [{p.name for p in s.folder.iterdir()} if s.folder.is_dir() else set() for s in shelves]
    work: list[_Work] = []
    for utterance in manifest.utterances:
        missing = []
        for shelf, names in zip(shelves, held, strict=True):
            if shelf.name(utterance) not in names:
                names.add(shelf.name(utterance))
                missing.append(shelf)
        if missing:
            work.append((manifest.file(utterance), utterance, missing))
    jobs = [work[i : i + _CLIPS_PER_JOB] for i in range(0, len(work), _CLIPS_PER_JOB)]
    run_jobs(_extract, jobs, config.run, "features", memory_gb)
    return len(work)


def _clip(manifest: Manifest, shelf: _Shelf, width: int, utterance: Utterance) -> Floats:
    while (data := shelf.read(utterance)) is None:
        log.warning(f"The cached features of {utterance.path} are damaged; extracting them again.")
        with one_thread():
            _extract([(manifest.file(utterance), utterance, [shelf])])
    return np.frombuffer(data, "<f4").reshape(-1, width)


def _clips(manifest: Manifest, shelf: _Shelf, width: int, adapt: bool) -> Iterator[Floats]:
    read = functools.partial(_clip, manifest, shelf, width)
    if not adapt:
        yield from map(read, manifest.utterances)
        return
    by_speaker = defaultdict(list)
    for utterance in manifest.utterances:
        if not utterance.speaker:
            raise IntonaError(f"adapt.speaker needs speakers, and {utterance.path} has none.")
        by_speaker[utterance.corpus, utterance.speaker].append(utterance)
    scales = {k: speaker_scale(map(read, own), f"speaker {k[1]}") for k, own in by_speaker.items()}
    for utterance in manifest.utterances:
        mean, std = scales[utterance.corpus, utterance.speaker]
        yield (read(utterance) - mean) / std


def build_stores(manifest: Manifest, requests: Iterable[Request], config: Config, out: Path) -> int:
    """Write a store per request under `out`, and return how many clips had to be extracted."""
    wanted = sorted(set(requests))
    shelves = {r: _Shelf.of(r, config) for r in dict.fromkeys(r.stored for r in wanted)}
    memory_gb = sum(EXTRACTORS[name].memory_gb for name in {r.name for r in shelves})
    extracted = _fill(manifest, list(shelves.values()), config, memory_gb)
    adapt = config.adapt.speaker
    speakers = [(u.corpus, u.speaker) for u in manifest.utterances] if adapt else None
    for request in wanted:
        shelf = shelves[request.stored]
        columns = shelf.recipe.columns()
        names = [shelf.name(u) for u in manifest.utterances]
        adaptation = (speakers, code_digest("intona.features.adaptation")) if adapt else None
        write_store(
            out / request.folder,
            (clip[:, : request.width] for clip in _clips(manifest, shelf, len(columns), adapt)),
            columns[: request.width],
            digest(shelf.folder.name, names, adaptation),
        )
    return extracted
