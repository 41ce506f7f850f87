"""How a stage starts, and where the stages keep their files. dvc.yaml names the same places."""

import os
from collections.abc import Callable
from pathlib import Path

from intona.settings import load_config
from intona.config.schema import Config
from intona.runtime.errors import IntonaError, reported
from intona.runtime.memory import spare_the_collector

SOURCES = Path("data/sources")
MANIFESTS = Path("data/manifests")
SPLITS = Path("data/splits")
FEATURES = Path("data/features")
GRAPHS = Path("data/graphs.npz")
PLANS = Path("data/plans")
FITTED = Path("data/fitted.json")
PREDICTIONS = Path("data/predictions")
TRACKED = Path("data/tracked.json")
METRICS = Path("metrics")
RESULTS = Path("results")
BUNDLES = RESULTS / "bundles"
REPORT = RESULTS / "report"
MLFLOW = Path("mlflow")
PLACES = (
    *(SOURCES, MANIFESTS, SPLITS, FEATURES, GRAPHS, PLANS, FITTED, PREDICTIONS, TRACKED),
    *(METRICS, RESULTS, MLFLOW),
)


def run(main: Callable[[Config], None]) -> None:
    """Call `main` with the checkout's params.yaml. A user's mistake exits without a traceback."""
    spare_the_collector()
    with reported():
        if "DVC_STAGE" not in os.environ:
            raise IntonaError("DVC starts the scripts in stages/. Run 'dvc repro STAGE'.")
        main(load_config())


def project_root() -> Path:
    """The user's own checkout, also while an experiment runs in a temporary copy of it."""
    return Path(os.environ["DVC_ROOT"])


def stage_item() -> str:
    """`demo` of the stage `ingest@demo`."""
    return os.environ["DVC_STAGE"].partition("@")[2]


def stage_pair() -> tuple[str, str]:
    """`demo` and `svm` of the stage `train@demo-svm`. Only the first may hold a hyphen."""
    corpus, _, name = stage_item().rpartition("-")
    return corpus, name


def active_models(config: Config) -> tuple[str, ...]:
    """Those that are scored, and the one that is bundled."""
    return (*config.models, config.bundle.model)
