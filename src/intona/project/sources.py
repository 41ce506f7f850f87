"""Links through which DVC watches a corpus that may lie anywhere.

dvc.yaml cannot look up `corpus.<name>.path`, so ingest depends on two fixed places instead.
`folder` is a link to the folder of the recordings, which shows added and removed files too.
`files` holds a link to each file that lies elsewhere. Neither is ever an output of a stage,
because DVC deletes outputs.
"""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

from intona.config.schema import Config
from intona.corpus.locate import reading_of, source_of
from intona.corpus.table import read_table
from intona.runtime.keys import digest
from intona.runtime.errors import IntonaError
from intona.project.stage import SOURCES, project_root
from intona.runtime.storage import cache_root, write_text

_NOTE = "README"
_ABOUT = "Links through which DVC watches the corpus. Deleting data/sources harms no recording.\n"
_STRANGERS = 1000  # How many more unlisted than listed files a table's folder may hold.


def _contents(folder: Path, at_most: float) -> set[Path] | None:
    """The files that DVC would hash in `folder`, or None if it cannot or should not."""
    if any(busy.is_relative_to(folder) for busy in (project_root().resolve(), cache_root())):
        return None  # Each run would change it.
    found: set[Path] = set()
    for parent, _, names in os.walk(folder):
        files = [Path(parent, name) for name in names]
        found.update(files)
        # DVC stops at a broken link, and at a .dvcignore inside a dependency.
        if len(found) > at_most or ".dvcignore" in names or not all(map(Path.is_file, files)):
            return None
    return found


def _watched_folder(source: Path, root: Path, audio: set[Path]) -> tuple[Path | None, set[Path]]:
    if source.is_dir():
        candidates, at_most = [source.resolve()], float("inf")
    else:
        parents = {file.parent for file in audio}
        groups = [{root.resolve(), *parents}, parents]
        candidates = [Path(os.path.commonpath(list(group))) for group in groups if group]
        at_most = 2 * len(audio) + _STRANGERS
    for folder in candidates:
        if (inside := _contents(folder, at_most)) is not None:
            return folder, inside
    if source.is_dir():
        raise IntonaError(
            f"DVC cannot watch {source} for new recordings: it holds this project, Intona's cache, "
            "a broken link or a .dvcignore file. Move that out of it, or list the recordings in a "
            "table and give the table's path."
        )
    return None, set()


def _linked_folders(folder: Path) -> list[str]:
    below = (Path(parent, name) for parent, names, _ in os.walk(folder) for name in names)
    return sorted(str(path.relative_to(folder)) for path in below if path.is_symlink())


def _point(link: Path, target: Path) -> None:
    """In one step, as DVC refuses to start a stage whose dependency is missing."""
    partial = link.with_name(".link.partial")
    partial.unlink(missing_ok=True)
    partial.symlink_to(target)
    partial.replace(link)


def watch(corpus: str, config: Config, read: Iterable[Path] = ()) -> None:
    """Bring the corpus's links up to date. `read` is what ingest found in a folder."""
    folder, elsewhere = None, set[Path]()
    if source := source_of(corpus, config):
        tables = [] if source.is_dir() else [source]
        reading = reading_of(corpus, config)
        root = reading.audio or source.parent
        if tables:
            read = [root / u.path for u in read_table(source, reading).utterances]
        real = functools.cache(Path.resolve)
        audio = {real(file.parent) / file.name for file in set(read) if file.is_file()}
        folder, inside = _watched_folder(source, root, audio)
        elsewhere = (audio | {real(t.parent) / t.name for t in tables}) - inside

    files = SOURCES / corpus / "files"
    # DVC does not see links to folders, and would restore a manifest from before they were made.
    unseen = _linked_folders(folder) if folder else []
    write_text(files / _NOTE, f"{_ABOUT}Linked folders: {unseen}\n")
    # With this suffix, no folder reader takes the links for recordings.
    links = {files / f"{file.name[:40]}.{digest(str(file))}.link": file for file in elsewhere}
    held = {path for path in files.iterdir() if path.is_symlink()}
    for link in held - links.keys():
        link.unlink()
    for link in links.keys() - held:
        link.symlink_to(links[link])
    if folder:
        _point(files.with_name("folder"), folder)
    else:
        write_text(files.with_name("folder"), _ABOUT)
