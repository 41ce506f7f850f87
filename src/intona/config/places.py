"""The project that a command runs in, and where its stages keep their files."""

import os
import stat
from pathlib import Path

PARAMS = "params.yaml"
SCRIPTS = Path("stages")
# dvc.yaml names the same places.
PLANS = Path("data/plans")
MANIFESTS = Path("data/manifests")
SPLITS = Path("data/splits")
FEATURES = Path("data/features")
GRAPHS = Path("data/graphs")
PREDICTIONS = Path("data/predictions")
METRICS = Path("metrics")
RESULTS = Path("results")
BUNDLES = RESULTS / "bundles"
REPORT = RESULTS / "report"
MLFLOW = Path("mlflow")
OUTPUTS = (PLANS, MANIFESTS, SPLITS, FEATURES, GRAPHS, PREDICTIONS, METRICS, RESULTS, MLFLOW)


def absolute(path: str | Path) -> Path:
    """Without `..`, but with links kept: a linked table's paths start beside the link."""
    return Path(os.path.normpath(Path(os.path.expanduser(path)).absolute()))  # noqa: PTH111


def is_project(folder: Path) -> bool:
    """Other DVC projects have a params.yaml too, but not Intona's stages."""
    files = (folder / PARAMS, folder / "dvc.yaml", folder / SCRIPTS / "run")
    # A folder that all users write to, such as /tmp, must not choose their settings and plug-ins.
    return all(map(os.path.isfile, files)) and not folder.stat().st_mode & stat.S_ISVTX


def project_folder() -> Path | None:
    """The working directory or the nearest folder above it that is a project."""
    return next(filter(is_project, (here := Path.cwd(), *here.parents)), None)


def from_project(path: str | Path) -> Path:
    """Where a path in the settings leads: it starts at the project, or else the working directory.

    A DVC experiment may run in a copy without the recordings. DVC_ROOT is then the original.
    """
    start = os.environ.get("DVC_ROOT") or project_folder() or "."
    return absolute(Path(start, os.path.expanduser(path)))  # noqa: PTH111
