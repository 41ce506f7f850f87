"""The project that a command runs in, where the settings' relative paths start."""

import os
from pathlib import Path

PARAMS = "params.yaml"


def absolute(path: str | Path) -> Path:
    """Without `..`, but with links kept: a linked table's paths start beside the link."""
    return Path(os.path.normpath(Path(os.path.expanduser(path)).absolute()))  # noqa: PTH111


def is_project(folder: Path) -> bool:
    """Other DVC projects have a params.yaml too, but not Intona's stages."""
    return all(os.path.isfile(folder / name) for name in (PARAMS, "dvc.yaml", "stages/run"))  # noqa: PTH113


def project_folder() -> Path | None:
    """The working directory or the nearest folder above it that is a project."""
    return next(filter(is_project, (here := Path.cwd(), *here.parents)), None)


def from_project(path: str | Path) -> Path:
    """A setting's path. A DVC experiment runs in a copy that lacks the ignored files."""
    start = os.environ.get("DVC_ROOT") or project_folder() or "."
    return absolute(Path(start, os.path.expanduser(path)))  # noqa: PTH111
