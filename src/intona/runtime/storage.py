"""Files that survive a crash: atomic writes, and the checksummed entries of the cache."""

import io
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from intona.runtime.arrays import Arrays


def cache_root() -> Path:
    """Where features, trained folds and downloads are kept. `INTONA_CACHE` moves it."""
    if chosen := os.environ.get("INTONA_CACHE"):
        return Path(chosen).resolve()
    import platformdirs

    return Path(platformdirs.user_cache_dir("intona")).resolve()


def measures_folder() -> Path:
    """Where the cache remembers what files decode to."""
    return cache_root() / "measures"


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for writing so that it appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
        partial.replace(path)
    except OSError as error:
        # A failed write, as on a full disk, does not say which file it was.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as stream:
        stream.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomic(path) as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def remember(path: Path, arrays: Arrays) -> None:
    """Write a cache entry that only saves time. A cache that cannot be written is no error."""
    with suppress(OSError):
        write_arrays(path, arrays)


def read_entry(path: Path) -> Arrays | None:
    """The arrays of a cache entry, or None if it is absent or fails the zip format's checksums."""
    try:
        with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as entry:
            if entry.zip.testzip() is not None:
                return None
            return dict(entry)
    except Exception:  # Damaged bytes raise many kinds of error, and all mean "compute it again".
        return None


def remembered(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    """A cache entry that only saves time, computed if it is absent."""
    if (entry := read_entry(path)) is None:
        remember(path, entry := compute())
    return entry


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder in the cache for one run. Those that killed runs left behind are removed."""
    from filelock import FileLock, Timeout

    root = cache_root() / "scratch"
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / "lock"):
        for other in root.glob("run-*"):
            try:
                with FileLock(other / "lock", timeout=0):
                    shutil.rmtree(other, ignore_errors=True)
            except Timeout, OSError:
                continue  # In use, or another user's.
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=root))
        held = FileLock(folder / "lock")
        held.acquire()
    try:
        yield folder
    finally:
        held.release()
        shutil.rmtree(folder, ignore_errors=True)
