"""Where a corpus is on this machine."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from intona.config.schema import Config
from intona.digests import code_digest, digest
from intona.errors import IntonaError
from intona.storage import cache_root

DEMO = "demo"


def source_of(name: str, config: Config) -> Path | None:
    if name == DEMO or name not in config.corpus:
        return None
    path = Path(os.environ.get("DVC_ROOT", "."), config.corpus[name].path).absolute()
    return path if path.exists() else None


def _made_once(name: str, make: Callable[[Path], None]) -> Path:
    from filelock import FileLock

    folder = cache_root() / "corpora" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder


def root_of(name: str, config: Config) -> Path:
    if name == DEMO:
        from intona.corpus.demo import generate

        key = digest(config.demo, code_digest("intona.corpus.demo"))
        return _made_once(f"demo-{key}", lambda folder: generate(folder, config.demo))
    if source := source_of(name, config):
        return source if source.is_dir() else source.parent
    raise IntonaError(f"The corpus '{name}' is absent. Set corpus.{name}.path.")
