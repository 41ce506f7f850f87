"""Where a corpus is on this machine. The demo and the downloads live in the cache."""

import dataclasses
import os
import shutil
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from intona.config.places import absolute, from_project
from intona.config.schema import Config, CorpusConfig
from intona.corpus.fields import Reading, field_of
from intona.corpus.known import KNOWN, Download
from intona.runtime.errors import IntonaError, log
from intona.runtime.keys import code_key, digest
from intona.runtime.storage import cache_root, read_json, write_json

if TYPE_CHECKING:
    from pandas import DataFrame

type Corpus = str | Path | DataFrame

DEMO = "demo"
FRAME = "dataframe"  # The name of a corpus that is given as a DataFrame.

_UNNAMED = "(given)"  # The entry that holds the options for a path which has none of its own.
_CHECKSUMS = ".checksums.json"


def configured_path(name: str, config: Config) -> Path:
    return from_project(config.corpus[name].path)


def folder_of(source: Path) -> Path:
    """The folder itself, or the one that a table is in."""
    return source if source.is_dir() else source.parent


def source_of(name: str, config: Config) -> Path | None:
    """The configured table or folder, if it exists. None for the demo and for a download."""
    if name == DEMO or name not in config.corpus:
        return None
    path = configured_path(name, config)
    return path if path.exists() else None


def in_memory(corpus: Corpus) -> bool:
    return not isinstance(corpus, str | os.PathLike)


def path_given(corpus: Corpus, config: Config) -> Path | None:
    """The table or folder, if the corpus is given as a path and not as a name."""
    if in_memory(corpus):
        return None
    text = str(corpus)
    is_name = isinstance(corpus, str) and (text == DEMO or text in config.corpus)
    return absolute(text) if text and not is_name and absolute(text).exists() else None


def entry_of(corpus: Corpus, config: Config) -> str | None:
    """The corpus's name, or for a path the entry that leads to it, if any."""
    if not (path := path_given(corpus, config)):
        return FRAME if in_memory(corpus) else str(corpus)
    same = [n for n in config.corpus if configured_path(n, config).resolve() == path.resolve()]
    return min(same, key=lambda name: not config.corpus[name].says_how, default=None)


def reading_of(name: str | None, config: Config) -> Reading:
    if name is None or name == DEMO or name not in config.corpus:
        return Reading(target=config.target)
    entry, shown = config.corpus[name], "NAME" if name == _UNNAMED else name
    audio = from_project(entry.audio) if entry.audio else None
    if audio and not audio.is_dir():
        raise IntonaError(
            f"--audio (corpus.{shown}.audio): {audio} is not a folder. Give the one that holds "
            "the recordings."
        )
    columns = {key: text for key, text in entry.columns.items() if text is not None}
    tiers = {key: text for key, text in entry.tiers.items() if text is not None}
    return Reading(columns, audio, entry.pattern, shown, tiers, config.target)


def with_reading(
    corpus: str,
    config: Config,
    columns: Mapping[str, str],
    audio: str | None,
    pattern: str | None,
    tiers: Mapping[str, str] | None = None,
) -> Config:
    """The settings in which this corpus, and no other, is read with these options."""
    name = entry_of(corpus, config) or _UNNAMED
    if name == DEMO:
        raise IntonaError(
            "--tier, --column, --audio and --pattern have no effect on demo. Leave them out."
        )
    if name not in (_UNNAMED, *config.corpus):
        return config  # Reading it says that there is no such corpus.
    entry = config.corpus.get(name) or CorpusConfig(str(absolute(corpus)))
    replaced = set(map(field_of, columns)) - {None}
    kept = {key: text for key, text in entry.columns.items() if field_of(key) not in replaced}
    entry = CorpusConfig(
        entry.path,
        pattern or entry.pattern,
        str(absolute(audio)) if audio else entry.audio,
        {**kept, **columns},
        {**entry.tiers, **(tiers or {})},
    )
    return dataclasses.replace(config, corpus=config.corpus | {name: entry})


def _intact(folder: Path) -> bool:
    try:
        listed = read_json(folder / _CHECKSUMS).items()
        return all(zlib.crc32((folder / name).read_bytes()) == crc for name, crc in listed)
    except OSError, ValueError:
        return False


def _cached(name: str, make: Callable[[Path], None]) -> Path:
    """A folder of the cache that `make` fills once. It is made again if it is found damaged."""
    folder = cache_root() / "corpora" / name
    if _intact(folder):
        return folder
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if _intact(folder):  # Another run made it while this one waited.
            return folder
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            make(partial)
            files = sorted(path for path in partial.rglob("*") if path.is_file())
            sums = {f.relative_to(partial).as_posix(): zlib.crc32(f.read_bytes()) for f in files}
            write_json(partial / _CHECKSUMS, sums)
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _demo(config: Config) -> Path:
    def make(folder: Path) -> None:
        from intona.corpus.demo import generate

        generate(folder, config.demo)

    return _cached(f"{DEMO}-{digest(config.demo, code_key('intona.corpus.demo'))}", make)


def _downloaded(name: str, download: Download, place: Path) -> Path:
    def make(folder: Path) -> None:
        from intona.corpus.download import fetch

        log.info(f"{place} is absent. Downloading {name} ({download.size_bytes / 1e6:.0f} MB).")
        try:
            fetch(download, folder)
        except IntonaError as error:
            raise IntonaError(
                f"Cannot get {name} from {download.url}. {error} Try again, or unpack a copy "
                f"into {place}, or set corpus.{name}.path to one."
            ) from None

    return _cached(f"{name}-{digest(download.checksum)}", make)


def root_of(name: str, config: Config) -> Path:
    """Where the manifest's paths start. Generates the demo, or downloads, when that is needed."""
    if name == DEMO:
        return _demo(config)
    if name not in config.corpus:
        raise IntonaError(
            f"'{name}' is not a table, a folder or a corpus name. Check the path, or choose from: "
            f"{', '.join([DEMO, *(n for n in config.corpus if n != _UNNAMED)])}."
        )
    if source := source_of(name, config):
        return reading_of(name, config).audio or folder_of(source)
    place = configured_path(name, config)
    if any(Path(f"{path}.dvc").is_file() for path in (place, place.parent)):
        raise IntonaError(f"The corpus '{name}' is not at {place}. Fetch it with `dvc pull`.")
    if name in KNOWN and (download := KNOWN[name].download):
        return _downloaded(name, download, place)
    nearby = f" For the one in this folder, write ./{name}." if Path(name).exists() else ""
    raise IntonaError(
        f"The corpus '{name}' is not at {place}, and there is no download of it. Put its "
        f"recordings there, or set corpus.{name}.path to its table or folder. For labels in file "
        f"names, also set corpus.{name}.pattern, such as {{speaker}}_{{emotion}}_{{text}}.{nearby}"
    )
