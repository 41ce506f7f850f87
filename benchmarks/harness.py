"""What the benchmarks share: the corpora, timing, and environments for peers."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def emodb_folder():
    """EmoDB from the folder beside the checkout, or wherever the pipeline keeps it."""
    from intona.config.load import load_config
    from intona.corpus.locate import root_of

    beside = ROOT.parent / "shared" / "corpora" / "emodb"
    return beside if beside.is_dir() else root_of("emodb", load_config())


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def best_time(function, repeats=3):
    return min(seconds(function) for _ in range(repeats))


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
    command = [Path(sys.executable).with_name("intona"), *map(str, arguments)]
    environment = os.environ | {"INTONA_CACHE": str(cache)}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout


def finish(ratio):
    """The last line of every benchmark. Above 1, Intona is ahead."""
    print(f"{ratio:.2f}")
