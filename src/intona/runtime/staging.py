"""Changing several files of a folder at once: all of them, or none."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from intona.runtime.errors import IntonaError, log
from intona.runtime.interrupts import interrupts_held

_LOCK, _WORK = ".intona-lock", ".intona-partial"
_OF_FILE_MANAGERS = ("thumbs.db", "desktop.ini", "icon\r")


def visible_names(folder: Path) -> set[str]:
    """What a folder holds, less hidden files and those that a file manager leaves."""
    names = (path.name for path in folder.iterdir())
    return {n for n in names if not n.startswith(".") and n.lower() not in _OF_FILE_MANAGERS}


def unwritable(folder: Path, cause: object) -> IntonaError:
    return IntonaError(f"{folder} cannot be written ({cause}). Choose another folder.")


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info(f"Waiting for another run, which is writing to {folder}.")
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # filelock tries again if the file that it locked is gone.
            (folder / _LOCK).unlink()
        lock.release()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Lock `folder`, and yield an empty subfolder for the files that `swap` will move into it.

    Without a swap, no trace is left. What a killed run left is removed.
    """
    if os.path.isfile(folder):  # noqa: PTH113 - Path.is_file raises where access is denied.
        raise IntonaError(f"{folder} is a file. Give a folder.")
    work = folder / _WORK
    with ExitStack() as stack:
        try:
            for level in reversed((folder, *folder.parents)):
                if not level.exists():
                    level.mkdir(exist_ok=True)
                    stack.callback(remove_if_empty, level)
            stack.enter_context(_locked(folder))
            shutil.rmtree(work, ignore_errors=True)
            stack.callback(shutil.rmtree, work, ignore_errors=True)
            (new := work / "new").mkdir(parents=True)
        except OSError as error:
            raise unwritable(folder, error.strerror) from None
        try:
            yield new
        except OSError as error:
            if not (file := Path(str(error.filename))).is_relative_to(new):
                raise
            raise IntonaError(
                f"{folder / file.relative_to(new)} could not be written ({error.strerror}), so "
                f"{folder} is left as it was. Make room, or choose another folder."
            ) from None


def swap(new: Path, leaving: Sequence[Path], coming: Sequence[Path]) -> None:
    """Take files out of the folder, then bring in others from `new`, each in the order given.

    Paths are relative. A failure undoes it all, and not even a killed process leaves a mix.
    """
    work, folder = new.parent, new.parent.parent
    present = [folder / path for path in leaving if os.path.lexists(folder / path)]
    if taken := [path for path in present if path.is_dir()]:
        raise IntonaError(f"{taken[0]} is a folder, which Intona did not write. Move it away.")
    moves = [(path, work / str(number)) for number, path in enumerate(present)]
    moves += [(new / path, folder / path) for path in coming]
    with interrupts_held(), ExitStack() as undo:
        for source, target in moves:
            if not target.parent.exists():
                target.parent.mkdir(parents=True)
                undo.callback(remove_if_empty, target.parent)
            try:
                shutil.move(source, target)  # A rename, unless a subfolder links to another disk.
            except OSError:
                target.unlink(missing_ok=True)
                raise
            undo.callback(shutil.move, target, source)
        undo.pop_all()
