"""What the benchmarks share: the corpora, timing, and environments for peers."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psutil

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent


def emodb_folder():
    """EmoDB from the folder beside the checkout, or wherever the pipeline keeps it."""
    from intona.corpus.locate import root_of
    from intona.settings import load_config

    beside = ROOT.parent / "shared" / "corpora" / "emodb"
    return beside if beside.is_dir() else root_of("emodb", load_config())


def network_task(trial, features):
    """The whole corpus, as the training loop is given it for the trial's one network."""
    from intona.features.store import Clips
    from intona.models.interface import Data, Task

    (model,), manifest = trial.models, trial.manifest
    data = Data({r.copy: Clips.open(features / r.whole.folder) for r in model.requests})
    labels, graph = manifest.label_numbers(), trial.graphs.get(model.name)
    task = Task(model.name, data, labels, len(manifest.labels), (), 0, graph)
    with patch("intona.models.networks.loop.train", lambda task: task):
        return model.part.fit(task, *model.settings.values())


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def best_time(function, repeats=3):
    return min(seconds(function) for _ in range(repeats))


@dataclass(frozen=True)
class Cost:
    seconds: float
    held_gb: float  # The most that this process and all below it held at once,
    resident_gb: float  # and that with mapped files, which the system takes back as it needs.


def _memory_gb():
    held = resident = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            held, resident = held + memory.rss - getattr(memory, "shared", 0), resident + memory.rss
    return held / 1e9, resident / 1e9


def cost(function):
    peaks, done = [], threading.Event()

    def watch():
        while not done.wait(0.2):
            peaks.append(_memory_gb())

    threading.Thread(target=watch, daemon=True).start()
    try:
        return Cost(seconds(function), *map(max, zip(*peaks, _memory_gb(), strict=True)))
    finally:
        done.set()


def peer_python(name, packages):
    """The Python of an environment that holds only this peer, made on first use."""
    folder = ROOT / f".venv-{name}"
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        done.touch()
    return python


def intona(*arguments, cache):
    """Run the command line in a process of its own, and return what it printed."""
    command = [BIN / "intona", *map(str, arguments)]
    environment = os.environ | {"INTONA_CACHE": str(cache)}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout


def dvc(project, *arguments):
    """The seconds of each stage that ran, and of the whole command."""
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    options = {"cwd": project, "env": environment, "stdout": subprocess.PIPE, "text": True}
    marks = [("dvc", start := time.perf_counter())]
    with subprocess.Popen([BIN / "dvc", *arguments], stderr=subprocess.DEVNULL, **options) as run:
        for line in run.stdout:
            if stage := re.match(r"Running stage '(\w+)", line):
                marks.append((stage[1], time.perf_counter()))
    assert run.returncode == 0, f"dvc {' '.join(arguments)} failed"
    end, stages = time.perf_counter(), {}
    for (name, began), (_, ended) in zip(marks, [*marks[1:], ("", end)], strict=True):
        stages[name] = stages.get(name, 0) + ended - began
    return stages, end - start


def finish(ratio, against="Intona's own target"):
    """The last line of every benchmark, for the default settings. Above 1, Intona is ahead."""
    print(f"Against {against}:\n{ratio:.2f}")
