"""Making a git and DVC project from Intona's own pipeline files, and upgrading one."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import chdir, suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path
from typing import Any

from intona.config.places import PARAMS, absolute, is_project
from intona.config.schema import Config
from intona.corpus.folders import read_folder
from intona.corpus.locate import reading_of
from intona.corpus.table import read_table
from intona.project.stage import PLACES
from intona.project.staleness import check_params
from intona.runtime.errors import IntonaError, log
from intona.settings import load_config, template_folder, with_overrides

# pyproject.toml puts the same files into the wheel.
_KEPT = (".dvc/config", ".dvc/.gitignore", ".dvcignore", "studies.yaml")  # If they exist already.
_REPLACED = ("dvc.yaml", "stages")
TEMPLATE = (*_KEPT, *_REPLACED, ".gitignore", PARAMS)
_README, _PINS, _OLD_CODE = "README.md", "requirements-intona.txt", "src/intona"
# Their versions can change a score.
_LIBRARIES = "numpy scipy scikit-learn torch dgl pyworld praat-parselmouth python_speech_features"
_LIBRARIES += " soundfile soxr av transformers"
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
    """Of these files alone, whatever else is staged or a global ignore file says."""
    _git(folder, "init", "--quiet")
    _git(folder, "add", "--force", "--all", "--", *names)
    # DVC's experiments make commits too, so a missing identity is filled in for the project.
    for key, value in _ANONYMOUS.items():
        if not _git(folder, "config", key, check=False):
            _git(folder, "config", key, value)
    if _git(folder, "diff", "--cached", "--name-only", "--", *names, *removed):
        _git(folder, "commit", "--quiet", "--message", message, "--", *names, *removed)


def _update(document: Any, before: dict[str, Any], wanted: dict[str, Any]) -> None:
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(document.get(key), dict):
            _update(document[key], before.get(key, {}), value)
        elif key not in document or value != before.get(key):
            document[key] = json.loads(json.dumps(value))


def _write_params(path: Path, config: Config) -> None:
    """Put in the settings that the file lacks or has otherwise, keeping its comments."""
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.preserve_quotes, yaml.default_flow_style, yaml.width = True, None, 4096
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document = yaml.load(path)
    _update(document, load_config(params=path, in_project=False).tree(), config.tree())
    yaml.dump(document, path)


def _pins() -> str:
    own = f"intona=={version('intona')}"
    origin = json.loads(distribution("intona").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        own = f"intona @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    lines = [f"# What this project was made with. {_README} says how to install it.", own]
    for name in _LIBRARIES.split():
        with suppress(PackageNotFoundError):
            lines.append(f"{name}=={version(name).partition('+')[0]}")
    return "\n".join(lines) + "\n"


def check_pin() -> None:
    """Refuse to run a project's stages with another release than they were written for."""
    text = Path(_PINS).read_text("utf-8") if Path(_PINS).exists() else ""
    if (pin := re.search(r"^intona==(\S+)", text, re.MULTILINE)) and pin[1] != version("intona"):
        raise IntonaError(
            f"{_PINS} asks for Intona {pin[1]}, and this is {version('intona')}. Install that "
            "release, or move the project to this one with `intona init . --upgrade`."
        )


def _write_files(folder: Path) -> list[str]:
    """Bring in the template, sparing the user's own files. Returns the names written."""
    written = [*_REPLACED, ".gitignore", _PINS, PARAMS]
    sources = {name: template_folder() / name for name in TEMPLATE}
    for name, source in (sources | {_README: Path(__file__).with_name(_README)}).items():
        if name in _REPLACED or not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            files = [f for f in source.iterdir() if f.is_file()] if source.is_dir() else [source]
            for file in files:
                (target := folder / name / file.relative_to(source)).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, target)
            written.append(name)
    # A line for all of data/ would keep DVC from versioning recordings in data/raw.
    ours = sources[".gitignore"].read_bytes().splitlines()
    lines = [
        line for line in (folder / ".gitignore").read_bytes().splitlines() if line != b"/data/"
    ]
    (folder / ".gitignore").write_bytes(
        b"\n".join([*lines, *(x for x in ours if x not in lines), b""])
    )
    (folder / _PINS).write_text(_pins(), "utf-8")
    link = folder / ".venv"  # So that the stages find the environment without its activation.
    if Path(sys.prefix, "bin", "dvc").exists() and link.resolve() != Path(sys.prefix).resolve():
        if link.is_symlink():
            link.unlink()
        if not link.exists():
            link.symlink_to(sys.prefix)
    return written


def _refuse_taken(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise IntonaError(f"{folder} is a file. Give a folder for the project.")
    if is_project(folder):
        raise IntonaError(f"{folder} is a project already. To upgrade it, add --upgrade.")
    # DVC deletes what lies where a stage writes, so those places must be free as well.
    names = ("dvc.lock", *_REPLACED, PARAMS, "studies.yaml", _PINS, *map(str, PLACES))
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
        if reading.columns or reading.audio:  # A mistake in them stops here, not in the project.
            (read_folder if corpus.is_dir() else read_table)(corpus, reading)
    check_params(config := with_overrides(config, changes))
    _refuse_taken(folder)
    written = _write_files(folder)
    _write_params(folder / PARAMS, replace(config, plugins=tuple(map(portable, config.plugins))))
    _commit(folder, written, "Start an Intona project")


def upgrade_project(folder: Path) -> None:
    """Replace the stages and the pins, add new settings with their defaults, and commit that."""
    if not is_project(folder := absolute(folder)) or folder == template_folder():
        raise IntonaError(f"{folder} is not a project that `intona init` made.")
    owned = [*_REPLACED, _OLD_CODE, _PINS, PARAMS, ".gitignore"]
    if changed := _git(folder, "status", "--porcelain", "--", *owned):
        raise IntonaError(f"Commit these changes first, so that the upgrade loses none:\n{changed}")
    with chdir(folder):
        config = load_config()
    # Earlier projects hold a copy of the package, and stages that are gone.
    gone = [
        name for name in (_OLD_CODE, "stages/link.py", "stages/fit.py") if (folder / name).exists()
    ]
    if (
        len(_git(folder, "log", "--oneline", "--", _OLD_CODE).splitlines()) > 1
        and _OLD_CODE in gone
    ):
        log.warning(f"Your edits to {_OLD_CODE} stay in git's history. Move them to a plug-in.")
    for name in gone:
        _git(folder, "rm", "-r", "--quiet", "--", name)
    for name in (_OLD_CODE, "data/sources", "data/plans"):  # What git ignores there, and links.
        shutil.rmtree(folder / name, ignore_errors=True)
    written = _write_files(folder)
    _write_params(folder / PARAMS, config)
    _commit(folder, written, f"Upgrade to Intona {version('intona')}", gone)
