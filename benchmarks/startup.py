"""What the demo pipeline spends on anything but work. The ratio is a quarter over that share.

The same stages are run again with next to nothing to do, and all of that time counts as start-up.
Then `dvc exp run -S model.loss=ce_center` is timed beside the same training in Python.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import dvc, finish, intona, seconds

NEXT_TO_NOTHING = [
    *("demo.speakers=5", "demo.sentences=1", "model.epochs=1", "gmm.components=1"),
    *("augment.copies=[]", "gmm.copies=[]", "svm.copies=[]"),
]
EXPERIMENT = "model.loss=ce_center"


def cold_run(folder, settings=()):
    os.environ["INTONA_CACHE"] = cache = str(folder / "cache")
    intona("init", folder / "project", *(f"-S{setting}" for setting in settings), cache=cache)
    return dvc(folder / "project", "repro")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        columns = {
            "next to no work": cold_run(folder / "idle", NEXT_TO_NOTHING),
            "demo": cold_run(folder / "demo"),
        }
        project = folder / "demo" / "project"
        columns["unchanged"] = dvc(project, "repro")
        spare = shutil.copytree(os.environ["INTONA_CACHE"], folder / "spare")
        columns["experiment"] = dvc(project, "exp", "run", "-S", EXPERIMENT)
        os.environ["INTONA_CACHE"] = str(spare)
        code = f"import intona; intona.evaluate('demo', None, intona.load_config(['{EXPERIMENT}']))"
        training_s = seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True))
    print(f"| Seconds | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for stage in columns["demo"][0]:
        cells = (f"{own[stage]:.1f}" if stage in own else "" for own, _ in columns.values())
        print(f"| {stage} | {' | '.join(cells)} |")
    print(f"| all | {' | '.join(f'{total:.1f}' for _, total in columns.values())} |")
    share = columns["next to no work"][1] / columns["demo"][1]
    print(f"Start-up is at most {share:.0%} of the demo run.")
    print(f"The experiment's training alone takes {training_s:.1f} s in Python.")
    finish(0.25 / share)


if __name__ == "__main__":
    main()
