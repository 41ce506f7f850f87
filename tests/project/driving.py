"""Running git and the real dvc in a project, and reading what they did."""

import atexit
import functools
import json
import os
import re
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
NAME = "tiếng-Việt ཀ; touch pwned"  # Of the corpus. A shell would run the second half.
RECORDINGS = "data/raw/录音 $HOME"
LABELS = {"anger": "giận dữ", "sadness": "སྐྱོ་པོ", "neutral": "平静"}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    command = ["git", *identity, "-c", "core.quotePath=false", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def commit(folder, message):
    git(folder, "add", "--all")
    git(folder, "commit", "--message", message)


def environment(**extra):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MLFLOW", "VIRTUAL_ENV"))}
    return inherited | {"OMP_NUM_THREADS": "1"} | extra


def activated(programs=BIN):
    return {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}


@functools.cache
def warm_bin():
    """The programs of the environment that warm.py describes. It lasts as long as the tests."""
    (programs := Path(tempfile.mkdtemp(), "bin")).mkdir()
    atexit.register(shutil.rmtree, programs.parent)
    script, address = str(Path(__file__).with_name("warm.py")), str(programs.parent / "socket")
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [sys.executable, "-P", script, "serve", str(listener.fileno())],
            env=environment(PYTHONPATH="", MLFLOW_DISABLE_TELEMETRY="true"),
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )
    atexit.register(server.communicate)
    for name, words in {"python": [], "python3": [], "dvc": [str(BIN / "dvc")]}.items():
        command = shlex.join([sys.executable, "-IS", script, "call", address, *words])
        (programs / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (programs / name).chmod(0o755)
    return programs


def warmed(project):
    """The project, with its .venv leading to the warm environment."""
    (project / ".venv").unlink()
    (project / ".venv").symlink_to(warm_bin().parent)
    return project


def dvc(folder, *arguments, ok=True, **env):
    """That on the given PATH, or else that of the project's .venv."""
    done = subprocess.run(
        ["dvc" if "PATH" in env else folder / ".venv/bin/dvc", *arguments],
        cwd=folder,
        env=environment(**env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert (done.returncode == 0) == ok, done.stdout
    assert "Traceback" not in done.stdout
    return done.stdout


def ran(output):
    return {name.replace(f"@{NAME}", "") for name in re.findall("Running stage '(.*)':", output)}


def summary(folder):
    return json.loads((folder / "metrics" / "summary.json").read_bytes())


def logged(folder, tag):
    """The values of a tag over the live MLflow runs."""
    query = (
        "select value from tags join runs using (run_uuid) "
        "where key = ? and lifecycle_stage = 'active'"
    )
    with closing(sqlite3.connect(folder / "mlflow" / "mlflow.db")) as database:
        return sorted(value for (value,) in database.execute(query, [tag]))


def edit(file, old, new):
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), "utf-8")


def contents(*folders):
    return {f: f.read_bytes() for folder in folders for f in folder.rglob("*") if f.is_file()}


def overwrite_unseen(file):
    """Change the second half of a file, and keep its size, inode and modification time."""
    before, data = file.stat(), file.read_bytes()
    half = len(data) // 8 * 4
    with file.open("r+b") as stream:
        stream.seek(len(data) - half)
        stream.write(bytes(half))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
