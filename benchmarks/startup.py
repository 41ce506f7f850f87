"""What the demo pipeline spends on anything but work. The ratio is a quarter over that share.

The same stages run on a project with next to nothing to do: under DVC, and then in one process
that has imported everything and started its workers. The difference is start-up.
Last, `dvc exp run -S model.loss=ce_center` is timed beside the same training in Python.
"""

import io
import os
import runpy
import shutil
import subprocess
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from benchmarks.harness import BIN, dvc, finish, intona, seconds
from intona import evaluate, load_config

NEXT_TO_NOTHING = [
    *("demo.speakers=5", "demo.sentences=1", "model.epochs=1", "gmm.components=1"),
    *("augment.copies=[]", "gmm.copies=[]", "svm.copies=[]"),
]
EXPERIMENT = "model.loss=ce_center"


def new_project(folder, settings=()):
    os.environ["INTONA_CACHE"] = cache = str(folder / "cache")
    intona("init", folder / "project", *(f"-S{setting}" for setting in settings), cache=cache)
    return folder / "project"


def in_this_process(project):
    """The seconds that the stages of a NEXT_TO_NOTHING project take without DVC."""
    listing = [BIN / "dvc", "stage", "list", "--name-only"]
    stages = subprocess.run(listing, cwd=project, check=True, capture_output=True, text=True)
    config = load_config(NEXT_TO_NOTHING)
    os.environ["DVC_ROOT"] = str(project)

    def run_all():
        for stage in stages.stdout.split():
            os.environ["DVC_STAGE"] = stage
            runpy.run_path(f"stages/{stage.partition('@')[0]}.py")["main"](config)

    with chdir(project), redirect_stdout(io.StringIO()):
        return seconds(run_all)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        idle = dvc(new_project(folder / "idle", NEXT_TO_NOTHING), "repro")
        project = new_project(folder / "demo")
        columns = {"next to no work": idle, "demo": dvc(project, "repro")}
        columns["unchanged"] = dvc(project, "repro")
        spare = shutil.copytree(os.environ["INTONA_CACHE"], folder / "spare")
        columns["experiment"] = dvc(project, "exp", "run", "-S", EXPERIMENT)
        *_, work_s = (in_this_process(new_project(folder / run, NEXT_TO_NOTHING)) for run in "ab")
        os.environ["INTONA_CACHE"] = str(spare)
        training_s = seconds(lambda: evaluate("demo", None, load_config([EXPERIMENT])))
    print(f"| Seconds | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for stage in columns["demo"][0]:
        cells = (f"{own[stage]:.1f}" if stage in own else "" for own, _ in columns.values())
        print(f"| {stage} | {' | '.join(cells)} |")
    print(f"| all | {' | '.join(f'{total:.1f}' for _, total in columns.values())} |")
    startup_s = idle[1] - work_s
    share = startup_s / columns["demo"][1]
    print(f"Start-up, imports and DVC itself: {startup_s:.1f} s, {share:.0%} of the demo run.")
    print(f"The experiment's training alone takes {training_s:.1f} s in Python.")
    finish(0.25 / share)


if __name__ == "__main__":
    main()
