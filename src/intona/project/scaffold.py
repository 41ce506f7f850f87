"""A new git and DVC project, made of Intona's own pipeline files and a copy of its code."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from intona.api import check_names
from intona.settings import load_config, template_folder, with_overrides
from intona.config.schema import Config
from intona.corpus.folders import read_folder
from intona.corpus.locate import absolute, reading_of
from intona.corpus.table import read_table
from intona.runtime.errors import IntonaError
from intona.project.stage import PLACES

# pyproject.toml puts the same files into the wheel.
TEMPLATE = (
    *(".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore"),
    *("dvc.yaml", "params.yaml", "studies.yaml", "stages"),
)
_PACKAGE = Path(__file__).resolve().parents[1]
_CODE = "src/intona"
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


def _commit(folder: Path) -> None:
    _git(folder, "init", "--quiet")
    _git(folder, "add", "--force", "--", *TEMPLATE, _CODE)  # Whatever a global ignore file says.
    # DVC's experiments make commits too, so a missing identity is filled in for the project.
    for key, value in _ANONYMOUS.items():
        if not _git(folder, "config", key, check=False):
            _git(folder, "config", key, value)
    _git(folder, "commit", "--quiet", "--message", "Start an Intona project")


def _update(document: Any, defaults: dict[str, Any], wanted: dict[str, Any]) -> None:
    for key, value in wanted.items():
        if isinstance(value, dict) and key in document:
            _update(document[key], defaults[key], value)
        elif key not in defaults or value != defaults[key]:
            document[key] = list(value) if isinstance(value, tuple) else value


def _write_params(path: Path, config: Config) -> None:
    """Put the settings that differ from the defaults into the file, keeping its comments."""
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.preserve_quotes, yaml.default_flow_style, yaml.width = True, None, 4096
    document = yaml.load(path)
    _update(document, dataclasses.asdict(load_config()), dataclasses.asdict(config))
    yaml.dump(document, path)


def _refuse_taken(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise IntonaError(f"{folder} is a file. Give a folder for the project.")
    # DVC deletes what lies where a stage writes, so those places must be free as well.
    names = (".git", ".dvc", "dvc.lock", _CODE, *TEMPLATE, *map(str, PLACES))
    taken = [name for name in names if os.path.lexists(folder / name)]
    taken += [name for name in ("src", "data") if (folder / name).is_file()]
    if taken:
        raise IntonaError(
            f"{folder} already holds {', '.join(taken)}, which the project needs for itself. "
            "Move that away or choose another folder."
        )


def create_project(folder: Path, config: Config, corpus: Path | None = None) -> None:
    """Make the project with these settings, and commit it. `corpus` becomes the corpus `mine`."""
    folder = absolute(folder)
    if corpus:
        if not (corpus := absolute(corpus)).exists():
            raise IntonaError(f"--corpus: {corpus} does not exist. Give a table or a folder.")
        places = {"corpus.mine.path": corpus}
        if (reading := reading_of("mine", config)).audio:
            places["corpus.mine.audio"] = reading.audio
        paths = {
            key: str(path.relative_to(folder) if path.is_relative_to(folder) else path)
            for key, path in places.items()
        }
        config = with_overrides(config, {"corpora": ["mine"], **paths})
        if reading.columns or reading.audio:  # A mistake in them stops here, not in the project.
            (read_folder if corpus.is_dir() else read_table)(corpus, reading)
    check_names(config)
    _refuse_taken(folder)
    if not shutil.which("git"):
        raise IntonaError("A project needs git, which is not installed. Install it and run again.")

    sources = {name: template_folder() / name for name in TEMPLATE} | {_CODE: _PACKAGE}
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            # Without its `template`, the copied package reads the project's own params.yaml.
            skipped = shutil.ignore_patterns("__pycache__", "template")
            shutil.copytree(source, folder / name, ignore=skipped, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(source, folder / name)
    if config != load_config():
        _write_params(folder / "params.yaml", config)
    if Path(sys.prefix, "bin", "dvc").exists() and not os.path.lexists(folder / ".venv"):
        (folder / ".venv").symlink_to(sys.prefix)  # So the stages find it without activation.
    _commit(folder)
