"""The real dvc and MLflow, on a tiny corpus that lies outside the project."""

import csv
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from intona.api import evaluate
from intona.corpus.demo import TABLE, generate
from intona.project.scaffold import create_project
from intona.settings import load_config, with_overrides
from intona.training.predictions import load_predictions

BIN = Path(sys.executable).parent
NAME = "tiếng-Việt ཀ; touch pwned"  # A shell would run the second half.
LABELS = {"anger": "giận dữ", "sadness": "སྐྱོ་པོ", "neutral": "平静"}
SETTINGS = {
    "models": ["svm", "gcn"],
    "split": {"folds": 2, "inner_folds": 2},
    "model": {"epochs": 3, "min_epochs": 3, "center_weight": 5, "learning_rate": 0.02},
    "network.hidden": 16,
    "gmm.components": 64,
    "augment.copies": [],
    "svm.copies": [],
    "run.workers": 1,
}
ACTIVATED = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
LOSS_STAGES = {"plan", "fit", "train-gcn", "aggregate", "report", "track"}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    command = ["git", *identity, "-c", "core.quotePath=false", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def environment(**extra):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MLFLOW", "VIRTUAL_ENV"))}
    return inherited | {"OMP_NUM_THREADS": "1"} | extra


def dvc(folder, *arguments, ok=True, **env):
    done = subprocess.run(
        [BIN / "dvc", *arguments],
        cwd=folder,
        env=environment(**env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert (done.returncode == 0) == ok, done.stdout
    assert "Traceback" not in done.stdout
    return done.stdout


def ran(output):
    return {name.replace(f"@{NAME}", "") for name in re.findall("Running stage '(.*)':", output)}


def stale(folder):
    return {name.replace(f"@{NAME}", "") for name in json.loads(dvc(folder, "status", "--json"))}


def summary(folder):
    return json.loads((folder / "metrics" / "summary.json").read_bytes())[NAME]


def logged(folder, tag):
    """The values of a tag over the live MLflow runs."""
    query = (
        "select value from tags join runs using (run_uuid) "
        "where key = ? and lifecycle_stage = 'active'"
    )
    with closing(sqlite3.connect(folder / "mlflow" / "mlflow.db")) as database:
        return sorted(value for (value,) in database.execute(query, [tag]))


@contextmanager
def edited(file, old=b"", new=b"# An edit.\n"):
    before = file.read_bytes()
    assert old in before
    file.write_bytes(before.replace(old, new, 1))
    try:
        yield
    finally:
        file.write_bytes(before)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A table in one folder, of recordings in another."""
    root = tmp_path_factory.mktemp("outside")
    audio, table = root / "录音 $HOME", root / "bảng" / "nhãn.csv"
    audio.mkdir()
    table.parent.mkdir()
    generate(audio, load_config(["demo.speakers=4", "demo.sentences=3"]).demo)
    with (audio / TABLE).open() as listed, table.open("w", encoding="utf-8") as stream:
        rows = [row for row in csv.DictReader(listed) if row["emotion"] in LABELS]
        csv.writer(stream).writerows(
            [["path", "emotion", "speaker"]]
            + [[audio / row["path"], LABELS[row["emotion"]], row["speaker"]] for row in rows]
        )
    return table


@pytest.fixture(scope="module")
def config(table):
    return load_config(SETTINGS | {"corpora": [NAME], "corpus": {NAME: {"path": str(table)}}})


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, config):
    """A project of the working tree's files, run without an activated environment."""
    folder = tmp_path_factory.mktemp("project")
    create_project(folder, config)
    output = dvc(folder, "repro")
    git(folder, "add", "--all")
    git(folder, "commit", "--message", "Results")
    return folder, output


@pytest.fixture
def project(first_run, tmp_path):
    """A copy of the finished project."""
    folder = tmp_path / "project"
    shutil.copytree(first_run[0], folder, symlinks=True)
    return folder


def test_the_first_run_gives_the_librarys_results_and_the_second_does_nothing(first_run, config):
    folder, output = first_run
    assert ran(output) == LOSS_STAGES | {
        *("link", "ingest", "split", "features", "graphs", "train-svm", "bundle")
    }
    assert output.index("Running stage 'fit'") < output.index("Running stage 'train@")
    scores = summary(folder)
    assert list(scores) == ["svm", "gcn"]
    assert scores["svm"] == evaluate(NAME, ["svm"], config).scores("svm")
    assert re.search(rf"^svm +{scores['svm']['uar']:.3f}", output, re.MULTILINE)
    for file in ("predictions.csv", "report/report.html"):
        assert all(label in (folder / "results" / file).read_text() for label in LABELS.values())
    assert logged(folder, "level") == ["fold"] * 4 + ["model"] * 2
    assert set(logged(folder, "corpus")) == {NAME}
    assert not list(folder.rglob("pwned*"))
    assert git(folder, "show", "--name-only", "--format=").split() == [
        *("dvc.lock", "metrics/details.json", "metrics/summary.json")
    ]
    again = dvc(folder, "repro")
    assert not ran(again)
    assert "up to date" in again


def test_plots_show_confusions_and_curves(project):
    plots = json.loads(dvc(project, "plots", "show", "--json"))
    assert not plots.get("errors")
    assert sorted((Path(p).parent.name, Path(p).suffixes[-2]) for p in plots["data"]) == [
        *(("confusion", ".gcn"), ("confusion", ".svm"), ("curves", ".gcn"))
    ]


def test_a_fresh_clone_reproduces_and_experiments(first_run, table, tmp_path):
    git(tmp_path, "clone", first_run[0], "clone")
    clone = tmp_path / "clone"
    git(clone, "config", "user.name", "Test")
    git(clone, "config", "user.email", "test@localhost")
    assert "track" in ran(dvc(clone, "repro", **ACTIVATED))
    assert not git(clone, "status", "--porcelain", "metrics")

    output = dvc(clone, "exp", "run", "-n", "centers", "-S", "model.loss=ce_center", **ACTIVATED)
    assert ran(output) == LOSS_STAGES
    changed = json.loads(dvc(clone, "metrics", "diff", "--json"))["metrics/summary.json"]
    assert changed
    assert all(key.startswith(f"{NAME}.gcn.") for key in changed)
    assert logged(clone, "model").count("svm") == 3
    assert logged(clone, "dvc.experiment") == ["centers"] * 3
    assert set(logged(clone, "mlflow.source.git.commit")) == {git(clone, "rev-parse", "@").strip()}

    (experiment,) = git(
        clone, "for-each-ref", "--format=%(refname)", "refs/exps/*/*/centers"
    ).split()
    assert git(clone, "diff", "--name-only", "HEAD", experiment).split() == [
        *("dvc.lock", "metrics/details.json", "metrics/summary.json", "params.yaml")
    ]
    recordings = sorted(table.parents[1].rglob("*.*"))
    git(clone, "clean", "-xdff")
    assert sorted(table.parents[1].rglob("*.*")) == recordings


def test_temp_and_queue_run_their_own_copy_of_the_code(project, tmp_path):
    """The marks are left by workers, which import the networks' code on their own."""
    loss, marks = project / "src/intona/models/networks/losses.py", tmp_path / "marks"
    mark = f'open({str(marks)!r}, "a").write(__file__ + "\\n")\n'.encode()
    with edited(loss, new=mark):
        changes = ["-S", "model.loss=ce_center", "-S", "run.workers=2"]
        output = dvc(project, "exp", "run", "--temp", "-n", "aside", *changes)
        dvc(project, "exp", "run", "--queue", "-n", "queued", "-S", "model.epochs=2")
    assert ran(output) == LOSS_STAGES | {"link"}
    dvc(project, "exp", "run", "--run-all", **ACTIVATED)  # DVC starts its worker by name.
    copies = set(marks.read_text().splitlines())
    assert len(copies) == 2
    assert all(Path(file).is_relative_to(project / ".dvc" / "tmp") for file in copies)
    assert logged(project, "dvc.experiment") == ["aside"] * 3 + ["queued"] * 3
    assert json.loads(dvc(project, "metrics", "diff", "HEAD", "aside", "--json"))
    assert not git(project, "status", "--porcelain")


def test_a_change_reaches_only_the_stages_that_use_it(project, table):
    with (
        edited(project / "params.yaml", b"workers: 1", b"workers: 2"),
        edited(project / "src/intona/cli/evaluate.py"),
    ):
        assert stale(project) == set()
    with edited(project / "src/intona/report/charts.py"):
        assert stale(project) == {"report"}
    with edited(table, b"s01\r", b"s09\r"):
        assert stale(project) == {"ingest"}
    recording = next(table.parents[1].rglob("*.wav"))
    with edited(recording, b"WAVE", b"WAVe"):
        assert stale(project) == {"ingest"}
    with (
        edited(project / "src/intona/models/svm.py"),
        edited(project / "params.yaml", b"components: 64", b"components: 32"),
    ):
        output = dvc(project, "repro", "aggregate")
    assert ran(output) == {"plan", "fit", "train-svm", "aggregate"}


def test_fit_trains_the_outdated_models_and_no_others_before_their_stages(project, tmp_path):
    cache = tmp_path / "cache"

    def trained(*arguments):
        output = dvc(project, "repro", *arguments, INTONA_CACHE=str(cache))
        return output, sorted(path.name.split("-")[0] for path in cache.glob("folds/*"))

    with edited(project / "params.yaml", b"  epochs: 3", b"  epochs: 2"):
        assert trained("fit")[1] == ["gcn", "gcn"]
        written = {path: path.stat().st_mtime_ns for path in cache.glob("folds/*")}
        trained(f"train@{NAME}-gcn")
        assert {path: path.stat().st_mtime_ns for path in cache.glob("folds/*")} == written
    shutil.rmtree(cache)
    with edited(project / "params.yaml", b"\nseed: 0", b"\nseed: 1"):
        assert trained(f"train@{NAME}-svm")[1] == ["svm", "svm"]
        output, _ = trained("aggregate")
    assert re.findall(r"Running stage '(\w+)", output) == ["fit", "train", "aggregate"]


def test_a_folder_corpus_follows_added_and_removed_files(project, table):
    folder = project / "data" / "raw" / "mine"
    for i, file in enumerate(sorted(table.parents[1].rglob("*.wav"))[:4]):
        target = folder / ("anger", "joy")[i % 2] / f"{i}.wav"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)

    def ingested():
        assert "ingest@mine" in ran(dvc(project, "repro", "ingest@mine"))
        manifest = json.loads((project / "data/manifests/mine.json").read_bytes())
        return [Path(row["path"]).stem for row in manifest["utterances"]]

    with edited(project / "params.yaml", b"corpora: [", b"corpora: [mine, "):
        assert ingested() == ["0", "2", "1", "3"]
        (folder / "joy" / "3.wav").rename(folder / "anger" / "4.wav")
        assert ingested() == ["0", "2", "4", "1"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"loss: ce", b"loss: hinge", "model.loss cannot be 'hinge'"),
        (b"models: [svm", b"models: [forest", "Unknown model 'forest'. Choose from: lstm"),
        (b"train_on: []", b"train_on: [emodb]", "split.train_on names emodb"),
        (b"corpora: [", b"corpora: [nope, ", "Unknown name in corpora 'nope'"),
    ],
)
def test_a_bad_param_is_explained(project, old, new, message):
    with edited(project / "params.yaml", old, new):
        assert message in dvc(project, "repro", ok=False)


def test_tracking_repeats_nothing_and_a_dead_server_costs_nothing(project):
    before = logged(project, "level")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        output = dvc(project, "repro", "-sf", "track", ok=False, MLFLOW_TRACKING_URI=address)
    assert "The results are safe" in output
    assert ran(dvc(project, "repro")) == {"track"}
    assert logged(project, "level") == before


def test_a_killed_stage_resumes_with_its_finished_folds(project, config, tmp_path):
    cache, command = tmp_path / "cache", ["repro", f"train@{NAME}-gcn"]
    predictions = project / "data" / "predictions" / NAME / "gcn.npz"
    with edited(project / "params.yaml", b"  epochs: 3", b"  epochs: 9"):
        with subprocess.Popen(
            [BIN / "dvc", *command],
            cwd=project,
            env=environment(INTONA_CACHE=str(cache)),
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        ) as running:
            while not (finished := list(cache.glob("folds/*.npz"))):
                assert running.poll() is None
                time.sleep(0.002)
            os.killpg(running.pid, signal.SIGKILL)
        assert not predictions.exists()
        written = finished[0].stat().st_mtime_ns
        assert ran(dvc(project, *command, INTONA_CACHE=str(cache))) == {"train-gcn"}
    assert finished[0].stat().st_mtime_ns == written
    (undisturbed,) = evaluate(NAME, ["gcn"], with_overrides(config, ["model.epochs=9"])).runs
    (resumed,) = load_predictions(predictions)
    assert resumed.probabilities.tobytes() == undisturbed.probabilities.tobytes()
