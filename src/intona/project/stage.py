"""Running one of the scripts in stages/, which learns its corpus and model from DVC."""

import os
import runpy
import sys

from intona.runtime.errors import IntonaError, reported
from intona.runtime.interrupts import run_interruptibly
from intona.runtime.memory import spare_the_collector


def stage_item() -> str:
    """`demo` of the stage `ingest@demo`."""
    return os.environ["DVC_STAGE"].partition("@")[2]


def stage_pair() -> tuple[str, str]:
    """`demo` and `svm` of the stage `train@demo-svm`. Only the first may hold a hyphen."""
    corpus, _, name = stage_item().rpartition("-")
    return corpus, name


def _run_script() -> int:
    """Call a script's `main` with the project's settings."""
    spare_the_collector()
    with reported():
        if "DVC_STAGE" not in os.environ:
            raise IntonaError("DVC starts the scripts in stages/. Run 'dvc repro STAGE'.")
        from intona.settings import load_config

        runpy.run_path(sys.argv[1])["main"](load_config())
    return 0


if __name__ == "__main__":
    sys.exit(run_interruptibly(_run_script))
