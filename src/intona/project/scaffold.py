"""Making a git and DVC project from Intona's own pipeline files, and upgrading one."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from intona.config.places import OUTPUTS, PARAMS, absolute, is_project
from intona.config.schema import Config
from intona.corpus.annotations.sources import read_source
from intona.corpus.locate import reading_of
from intona.project.params_file import write_params
from intona.project.pins import PINS, pins_text
from intona.project.staleness import check_params
from intona.runtime.errors import IntonaError, log
from intona.runtime.staging import remove_if_empty
from intona.settings import load_config, template_folder, with_overrides

# The template, by what happens where the project has the file already. pyproject.toml puts the
# same files into the wheel.
_KEPT = (".dvc/config", "studies.yaml", PARAMS)
_EXTENDED = (".gitignore", ".dvcignore", ".dvc/.gitignore")
_REPLACED = ("dvc.yaml", "stages")
TEMPLATE = (*_KEPT, *_EXTENDED, *_REPLACED)
_README = Path(__file__).with_name("README.md")
# What a project of Intona 0.1.0 has besides: in git, and ignored.
_OLD_CODE = ("src/intona", "stages/link.py", "stages/fit.py")
_OLD_DATA = ("data/sources", "data/graphs.npz", "data/fitted.json", "data/tracked.json")
_STARTED, _UPGRADED = "Start an Intona project", "Upgrade to Intona"  # Subjects of commits.
_ANONYMOUS = {"user.name": "Intona", "user.email": "intona@localhost"}


def _git(folder: Path, *arguments: str, check: bool = True) -> str:
    done = subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, errors="replace"
    )
    if check and done.returncode:
        raise IntonaError(
            f"The project's files are in {folder}, but git failed: {done.stderr.strip()}\n"
            "Mend that, then run 'git init', 'git add' and 'git commit' there."
        )
    return done.stdout.strip()


def _commit(folder: Path, names: list[str], message: str, removed: Sequence[str] = ()) -> None:
    """Commit these files alone, whatever else is staged or a global ignore file says."""
    _git(folder, "init", "--quiet")
    _git(folder, "add", "--force", "--all", "--", *names)
    # DVC's experiments make commits too, so a missing identity is filled in for the project.
    for key, value in _ANONYMOUS.items():
        if not _git(folder, "config", key, check=False):
            _git(folder, "config", key, value)
    if _git(folder, "diff", "--cached", "--name-only", "--", *names, *removed):
        _git(folder, "commit", "--quiet", "--message", message, "--", *names, *removed)


def _write_readme(folder: Path) -> list[str]:
    """Under another name if the user has a README.md of their own. Returns the name if written."""
    text = _README.read_bytes()
    for file in (folder / "README.md", folder / "README-intona.md"):
        if not os.path.lexists(file):
            file.write_bytes(text)
            return [file.name]
        if file.is_file() and file.read_bytes().startswith(text.splitlines()[0]):
            break
    return []


def _extend(ignore_file: Path, ours: list[bytes]) -> None:
    """Add the lines that it lacks. They replace any that would hide data/raw's .dvc files."""
    lines = ignore_file.read_bytes().splitlines()
    if not set(ours) <= set(lines):
        lines = [line for line in lines if line.strip(b"!/*") not in (b"data", b"data/raw")]
        lines += [line for line in ours if line not in lines]
        ignore_file.write_bytes(b"\n".join([*lines, b""]))


def _write_files(folder: Path) -> list[str]:
    """Bring in the template, sparing the user's own files. Returns the names to commit."""
    for name in TEMPLATE:
        source, target = template_folder() / name, folder / name
        (target if source.is_dir() else target.parent).mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            for script in filter(Path.is_file, source.iterdir()):
                shutil.copyfile(script, target / script.name)
        elif name in _REPLACED or not target.exists():
            shutil.copyfile(source, target)
        elif name in _EXTENDED:
            _extend(target, source.read_bytes().splitlines())
    (folder / PINS).write_text(pins_text(), "utf-8")
    # With this link, the stages find the environment although it is not activated.
    if Path(sys.prefix, "bin", "dvc").exists() and not os.path.lexists(folder / ".venv"):
        (folder / ".venv").symlink_to(sys.prefix)
    return [*TEMPLATE, PINS, *_write_readme(folder)]


def _refuse_taken(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise IntonaError(f"{folder} is a file. Give a folder for the project.")
    if is_project(folder):
        raise IntonaError(f"{folder} is a project already. To upgrade it, add --upgrade.")
    # DVC deletes what lies where a stage writes, so those places must be free as well.
    names = ("dvc.lock", *_REPLACED, PARAMS, "studies.yaml", PINS, *map(str, OUTPUTS))
    taken = [name for name in names if os.path.lexists(folder / name)]
    taken += [name for name in (".dvc", "data") if (folder / name).is_file()]
    if taken:
        raise IntonaError(
            f"{folder} already holds {', '.join(taken)}, which the project needs for itself. "
            "Move that away or choose another folder."
        )
    if not shutil.which("git"):
        raise IntonaError("A project needs git, which is not installed. Install it and run again.")


def create_project(folder: Path, config: Config, corpus: Path | None = None) -> None:
    """Make the project with these settings, and commit it. `corpus` becomes the corpus `mine`."""
    folder = absolute(folder)

    def portable(path: str | Path) -> str:
        whole = absolute(path)
        return (whole.relative_to(folder) if whole.is_relative_to(folder) else whole).as_posix()

    changes: dict[str, Any] = {
        f"precomputed.{k}": portable(v) for k, v in config.precomputed.items()
    }
    if corpus:
        if not (corpus := absolute(corpus)).exists():
            raise IntonaError(f"--corpus: {corpus} does not exist. Give a table or a folder.")
        changes |= {"corpora": ["mine"], "corpus.mine.path": portable(corpus)}
        if (reading := reading_of("mine", config)).audio:
            changes["corpus.mine.audio"] = portable(reading.audio)
        # A mistake in these stops here, not in the project.
        if reading.columns or reading.audio or reading.tiers:
            read_source(corpus, reading)
    check_params(config := with_overrides(config, changes))
    _refuse_taken(folder)
    written = _write_files(folder)
    own = with_overrides(config, {"paper": None})  # The file names a paper, without its values.
    own = replace(own, paper=config.paper, paper_except=config.paper_except)
    write_params(folder / PARAMS, own.tree() | {"plugins": tuple(map(portable, config.plugins))})
    _commit(folder, written, _STARTED)


def upgrade_project(folder: Path) -> None:
    """Replace the stages and the pins, add new settings with their defaults, and commit that."""
    folder = absolute(folder)
    package = folder / "pyproject.toml"
    is_source = package.is_file() and b'name = "intona"' in package.read_bytes()
    if not is_project(folder) or is_source:
        raise IntonaError(f"{folder} is not a project that `intona init` made.")
    if changed := _git(folder, "status", "--porcelain", "--", *TEMPLATE, *_OLD_CODE, PINS):
        raise IntonaError(f"Commit these changes first, so that the upgrade loses none:\n{changed}")
    with chdir(folder):
        load_config()  # A mistake in params.yaml stops here, before anything is changed.
    for name in (*_REPLACED, _OLD_CODE[0]):
        last = _git(folder, "log", "-1", "--format=%s", "--", name)
        if (folder / name).exists() and not last.startswith((_STARTED, _UPGRADED)):
            log.warning(f"Your edits to {name} are replaced. `git show` lists them.")
    removed = [name for name in _OLD_CODE if _git(folder, "ls-files", "--", name)]
    if removed:
        _git(folder, "rm", "-r", "--quiet", "--", *removed)
    for path in (folder / name for name in (*_OLD_CODE, *_OLD_DATA)):
        if path.is_dir():
            shutil.rmtree(path)  # data/sources holds links to recordings, which are not followed.
        path.unlink(missing_ok=True)
    remove_if_empty(folder / "src")
    link = folder / ".venv"
    if link.is_symlink() and link.resolve() != Path(sys.prefix).resolve():
        link.unlink()  # It leads to the earlier release.
    written = _write_files(folder)
    write_params(folder / PARAMS, load_config(in_project=False).tree())
    _commit(folder, written, f"{_UPGRADED} {version('intona')}", removed)
