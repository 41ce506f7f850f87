"""Ctrl-C as a terminal sends it: SIGINT to the whole process group."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from bundled import svm_bundle

from intona.config.schema import RunConfig
from intona.runtime.workers import worker_count


@contextmanager
def started(*arguments):
    with subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def interrupted(process):
    """The status and the output. The pipes close only once every worker has ended too."""
    os.killpg(process.pid, signal.SIGINT)
    output = "".join(process.communicate(timeout=30))
    return process.returncode, output


@pytest.mark.skipif(worker_count(RunConfig(2, None)) < 2, reason="needs two cores")
@pytest.mark.parametrize("cluster", ["null", "local"])
@pytest.mark.parametrize("moment", ["workers start", "workers work"])
def test_evaluate_ends_quietly(cluster, moment, tiny_flags, empty_cache, tmp_path):
    command = ["evaluate", "demo", "--model", "svm", "--out", tmp_path / "out", *tiny_flags]
    with started(
        "-m", "intona", *command, "-Srun.workers=2", f"-Srun.cluster={cluster}"
    ) as process:
        while process.poll() is None and not (
            len(psutil.Process(process.pid).children()) > 2  # Two may be resource trackers.
            if moment == "workers start"
            else any(empty_cache.glob("features/*/*"))
        ):
            time.sleep(0.005)
        time.sleep(0.05)
        status, output = interrupted(process)
    assert status in (130, -signal.SIGINT)  # The same to a shell.
    assert "Traceback" not in output
    assert "leaked" not in output
    assert not (tmp_path / "out").exists()


def test_serve_ends_quietly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Inside a project, a command would name its settings.
    with started("-m", "intona", "serve", svm_bundle(), "--port", "0") as process:
        assert process.stdout.readline().startswith("http")
        time.sleep(0.5)
        assert interrupted(process) == (130, "")


@pytest.mark.parametrize("reaction", ["raise", "raise ImportError", "traceback.print_exc()"])
def test_a_stage_ends_quietly_whatever_an_import_makes_of_the_interrupt(
    reaction, tmp_path, monkeypatch
):
    monkeypatch.setenv("DVC_STAGE", "stage")
    (script := tmp_path / "stage.py").write_text(
        "import time, traceback\n"
        "try: print(flush=True); time.sleep(30)\n"
        f"except KeyboardInterrupt: {reaction}\n"
    )
    with started("-m", "intona.project.stage", script) as process:
        process.stdout.readline()
        assert interrupted(process) == (130, "")
