"""Features of a corpus, extracted once per distinct audio, settings and extractor code."""

import functools
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from intona.audio.loading import load_audio
from intona.audio.silero import network_key
from intona.audio.versions import versions
from intona.config.schema import AudioConfig, Config
from intona.corpus.duplicates import reading_order
from intona.corpus.fields import some
from intona.corpus.manifest import Manifest, Utterance, describe
from intona.features.adaptation import speaker_scale
from intona.features.sets import FeatureSpec, Request
from intona.features.store import write_store
from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError, log
from intona.runtime.keys import code_key, digest
from intona.runtime.storage import atomic, cache_root, measures_folder, write_text
from intona.runtime.workers import one_thread, run_jobs

_CLIPS_PER_JOB = 16
_SPEECHLESS = "speechless"  # A folder with an empty file for each clip without speech.


@dataclass(frozen=True)
class _SetCache:
    """One feature set of the clean audio or of one altered copy.

    Each clip has a file with a checksum and its frames. Precomputed tables are not cached.
    """

    folder: Path
    spec: FeatureSpec
    copy: str
    audio: AudioConfig

    @classmethod
    def of(cls, request: Request, config: Config) -> _SetCache:
        code = code_key("intona.audio.versions"), network_key()
        key = digest(request.spec.key, request.spec.columns, config.audio, code)
        folder = cache_root() / "features" / f"{request.whole.folder}-{key}"
        return cls(folder, request.spec, request.copy, config.audio)

    def name(self, u: Utterance) -> str:
        if self.spec.part.precomputed:
            return describe(u)
        return digest(u.digest, u.gender) if self.spec.needs_gender else u.digest

    def write(self, utterance: Utterance, values: Floats) -> None:
        data = values.astype("<f4").tobytes()
        with atomic(self.folder / self.name(utterance)) as stream:
            stream.write(zlib.crc32(data).to_bytes(4) + data)

    def read(self, manifest: Manifest, u: Utterance) -> Floats:
        if self.spec.part.precomputed:
            return self.spec.extract((manifest.file(u), u.start_s, u.end_s))
        while True:
            entry = file.read_bytes() if (file := self.folder / self.name(u)).exists() else b""
            if (data := entry[4:]) and entry[:4] == zlib.crc32(data).to_bytes(4):
                return np.frombuffer(data, "<f4").reshape(-1, len(self.spec.columns))
            log.warning(f"The cached features of {u.path} are damaged; extracting them again.")
            with one_thread():
                _extract([(manifest.file(u), u, [self])])


_Work = tuple[Path, Utterance, list[_SetCache]]  # A clip, and the caches that lack it.


def _extract(job: list[_Work]) -> None:
    for file, utterance, caches in job:
        samples = load_audio(file, utterance.start_s, utterance.end_s, utterance.channel)
        if digest(samples) != utterance.digest:
            # The decoder may be what changed, and then reading again must not trust the cache.
            shutil.rmtree(measures_folder(), ignore_errors=True)
            raise IntonaError(f"{file} changed after the corpus was read. Run again.")
        copies = [cache.copy for cache in caches]
        prepared, speechless = versions(samples, utterance.digest, copies, caches[0].audio)
        for cache in caches:
            try:
                # A copy, since a plug-in may change the samples in place.
                values = cache.spec.extract(prepared[cache.copy].copy(), utterance.gender)
            except IntonaError as error:
                raise IntonaError(f"{file}: {error}") from None
            if speechless:
                write_text(cache.folder / _SPEECHLESS / utterance.digest, "")
            cache.write(utterance, values)


def _fill(manifest: Manifest, caches: list[_SetCache], config: Config) -> int:
    """Extract what the caches lack, and return how many clips that took."""
    held = [{p.name for p in c.folder.iterdir()} if c.folder.is_dir() else set() for c in caches]
    work: list[_Work] = []
    for utterance in sorted(manifest.utterances, key=reading_order):
        missing = []
        for cache, names in zip(caches, held, strict=True):
            if (name := cache.name(utterance)) not in names:
                names.add(name)
                missing.append(cache)
        if missing:
            work.append((manifest.file(utterance), utterance, missing))
    jobs = [work[i : i + _CLIPS_PER_JOB] for i in range(0, len(work), _CLIPS_PER_JOB)]
    memory_gb = sum({cache.spec.name: cache.spec.part.memory_gb for cache in caches}.values())
    run_jobs(_extract, jobs, config.run, "features", memory_gb)
    noted = {file.name for cache in caches for file in (cache.folder / _SPEECHLESS).glob("*")}
    if whole := [describe(u) for u in manifest.utterances if u.digest in noted]:
        log.warning(f"No speech was found in {some(whole)}. Each is used whole, with its label.")
    return len(work)


def _adapted(manifest: Manifest, read: Callable[[Utterance], Floats]) -> Iterator[Floats]:
    by_speaker = defaultdict(list)
    for utterance in manifest.utterances:
        if not utterance.speaker:
            raise IntonaError(f"adapt.speaker needs speakers, and {utterance.path} has none.")
        by_speaker[utterance.corpus, utterance.speaker].append(utterance)
    scales = {k: speaker_scale(map(read, own), f"speaker {k[1]}") for k, own in by_speaker.items()}
    for utterance in manifest.utterances:
        mean, std = scales[utterance.corpus, utterance.speaker]
        yield (read(utterance) - mean) / std


def _refuse_channels(manifest: Manifest, table: str) -> None:
    channels: dict[object, str] = {}
    for u in manifest.utterances:
        if channels.setdefault((u.corpus, u.path, u.start_s, u.end_s), u.channel) != u.channel:
            raise IntonaError(
                f"The table of {table} cannot tell the channels of {u.path} apart. Save each "
                "channel as a file of its own, and compute its features."
            )


def build_stores(manifest: Manifest, requests: Iterable[Request], config: Config, out: Path) -> int:
    """Write a store per request under `out`, and return how many clips had to be extracted."""
    wanted = {request.folder: request for request in requests}.values()
    caches = {request.whole.folder: _SetCache.of(request, config) for request in wanted}
    if tables := [cache.spec.name for cache in caches.values() if cache.spec.part.precomputed]:
        _refuse_channels(manifest, tables[0])
    extracted = _fill(manifest, [c for c in caches.values() if not c.spec.part.precomputed], config)
    rows, adaptation = manifest.utterances, None
    if config.adapt.speaker:
        adaptation = [(u.corpus, u.speaker) for u in rows], code_key("intona.features.adaptation")
    for request in wanted:
        cache = caches[request.whole.folder]
        read = functools.partial(cache.read, manifest)
        clips = _adapted(manifest, read) if adaptation else map(read, rows)
        write_store(
            out / request.folder,
            (clip[:, : request.width] for clip in clips),
            request.spec.columns[: request.width],
            digest(cache.folder.name, list(map(cache.name, rows)), adaptation),
        )
    return extracted
