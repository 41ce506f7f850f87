import csv
import os
import shutil

import pytest
from filelock import FileLock
from project.driving import LABELS, NAME, RECORDINGS, commit, dvc, warmed

from intona.corpus.demo import TABLE, generate
from intona.project.scaffold import create_project
from intona.runtime.outputs import csv_text
from intona.settings import load_config

SETTINGS = {
    "corpora": [NAME],
    "corpus": {NAME: {"path": f"{RECORDINGS}/{TABLE}"}},
    "models": ["svm", "gmm", "gcn"],
    "split": {"folds": 2, "inner_folds": 2},
    "model": {"epochs": 3, "min_epochs": 3, "center_weight": 5, "learning_rate": 0.02},
    "network.hidden": 16,
    "gmm": {"components": 4, "features": "frame35", "copies": []},
    "augment.copies": [],
    "svm.copies": [],
    "run.workers": 1,
}


@pytest.fixture(autouse=True)
def no_git_identity(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)


@pytest.fixture(scope="session")
def common(tmp_path_factory, worker_id):
    """A folder that all of pytest's workers share."""
    own = tmp_path_factory.getbasetemp()
    return own if worker_id == "master" else own.parent


@pytest.fixture(autouse=True)
def common_cache(common, monkeypatch):
    monkeypatch.setenv("INTONA_CACHE", str(common / "project-cache"))


@pytest.fixture(scope="session")
def unrun(tmp_path_factory, session_cache):
    """A new project that holds its recordings."""
    folder = tmp_path_factory.mktemp("unrun")
    create_project(folder, load_config(SETTINGS))
    generate(
        audio := folder / RECORDINGS, load_config(["demo.speakers=4", "demo.sentences=3"]).demo
    )
    with (audio / TABLE).open() as listed:
        rows = [row for row in csv.DictReader(listed) if row["emotion"] in LABELS]
    cells = [[row["path"], LABELS[row["emotion"]], row["speaker"]] for row in rows]
    (audio / TABLE).write_text(csv_text([["path", "emotion", "speaker"], *cells]), "utf-8")
    return folder


@pytest.fixture(scope="session")
def first_run(common, unrun):
    """That project, run without an activated environment and committed; and what DVC printed."""
    folder, printed = common / "first-run", common / "first-run.txt"
    with FileLock(common / "first-run.lock"):
        if not printed.exists():
            shutil.copytree(unrun, folder, symlinks=True)
            dvc(folder, "add", RECORDINGS)
            output = dvc(folder, "repro", INTONA_CACHE=str(common / "project-cache"))
            commit(folder, "Results")
            printed.write_text(output, "utf-8")
    return folder, printed.read_text("utf-8")


@pytest.fixture
def project(first_run, tmp_path):
    """A copy of the finished project."""
    return warmed(shutil.copytree(first_run[0], tmp_path / "project", symlinks=True))
