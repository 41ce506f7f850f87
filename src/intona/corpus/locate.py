"""Where a corpus is on this machine. The demo and the downloads live in the cache."""

import os
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from intona.config.schema import Config
from intona.corpus.known import KNOWN, Download
from intona.digests import code_digest, digest
from intona.errors import IntonaError, log
from intona.storage import cache_root, read_json, write_json

DEMO = "demo"

_CHECKSUMS = ".checksums.json"


def absolute(path: str | Path) -> Path:
    """Without `..`, but with links kept: a linked table's paths start beside the link."""
    return Path(os.path.normpath(Path(os.path.expanduser(path)).absolute()))  # noqa: PTH111


def configured_path(name: str, config: Config) -> Path:
    """`corpus.<name>.path`. A DVC experiment runs in a copy that lacks the ignored files."""
    path = os.path.expanduser(config.corpus[name].path)  # noqa: PTH111
    return absolute(Path(os.environ.get("DVC_ROOT", "."), path))


def source_of(name: str, config: Config) -> Path | None:
    """The configured table or folder, if it exists. None for the demo and for a download."""
    if name == DEMO or name not in config.corpus:
        return None
    path = configured_path(name, config)
    return path if path.exists() else None


def _intact(folder: Path) -> bool:
    try:
        listed = read_json(folder / _CHECKSUMS).items()
        return all(zlib.crc32((folder / name).read_bytes()) == crc for name, crc in listed)
    except (OSError, ValueError):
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

    return _cached(f"{DEMO}-{digest(config.demo, code_digest('intona.corpus.demo'))}", make)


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
            f"{', '.join([DEMO, *config.corpus])}."
        )
    if source := source_of(name, config):
        return source if source.is_dir() else source.parent
    place = configured_path(name, config)
    if name in KNOWN and (download := KNOWN[name].download):
        return _downloaded(name, download, place)
    nearby = f" For the one in this folder, write ./{name}." if Path(name).exists() else ""
    raise IntonaError(
        f"The corpus '{name}' is not at {place}, and there is no download of it. Put its "
        f"recordings there, or set corpus.{name}.path to its table or folder. For labels in file "
        f"names, also set corpus.{name}.pattern, such as {{speaker}}_{{emotion}}_{{text}}.{nearby}"
    )
