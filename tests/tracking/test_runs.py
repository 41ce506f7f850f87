import csv
import json
import socket
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
from made_up import made_up, made_up_ratings

from intona.runtime.errors import IntonaError
from intona.tracking import runs
from intona.tracking.connection import connect
from intona.tracking.runs import provenance, track

TIBETAN = "ཁོང་ཁྲོ"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "DVC_EXP_BASELINE_REV"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("DVC_EXP_NAME", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One database for all the tests, which use corpora of their own, since making it is slow."""
    return tmp_path_factory.mktemp("tracking") / "kết quả 100%41?"


def logged(folder, corpus):
    with connect(folder) as connection:
        found = connection.client.search_runs([connection.experiment_id])
    return {run.info.run_name: run for run in found if run.data.tags["corpus"] == corpus}


def test_a_rating_is_logged_by_its_own_scores(folder):
    evaluation = made_up_ratings({"gcn": 1.0}, raters=3, name="rated")
    track([evaluation], folder)
    found = logged(folder, "rated")
    parent, child = (found[f"gcn on arousal in rated{end}"].data for end in ("", ", fold 1"))
    assert parent.metrics["ccc"] == evaluation.scores("gcn")["ccc"]
    assert parent.metrics["ccc_low"] < parent.metrics["ccc"] < parent.metrics["ccc_high"]
    assert {"rmse", "pearson", "baseline_ccc", "human_ccc"} <= parent.metrics.keys()
    assert (parent.tags["target"], child.metrics["validation_ccc"]) == ("arousal", 0.7)


def test_what_a_search_chose_and_the_validation_score_are_logged(folder):
    (run,) = (evaluation := made_up({"svm": 1}, name="searched")).runs
    details = [
        replace(d, searches=[{"model": "svm", "chosen": {"svm.loss": loss}, "score": 0.5}])
        for d, loss in zip(run.details, ("hinge", "softmax"), strict=True)
    ]
    track([replace(evaluation, runs=[replace(run, details=details)])], folder)
    parent, child = (logged(folder, "searched")[f"svm on searched{e}"] for e in ("", ", fold 2"))
    assert parent.data.params["chosen.svm.svm.loss"] == "hinge / softmax"
    assert child.data.params["chosen.svm.svm.loss"] == "softmax"
    assert parent.data.metrics["validation_uar"] == 0.75
    saved = json.loads(next(folder.rglob(f"{parent.info.run_id}/**/details.json")).read_bytes())
    (seed,) = saved["searched"]["models"]["svm"]["seeds"]
    assert seed["folds"][0]["searches"] == details[0].searches


def test_a_run_per_model_and_a_child_per_fold(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_EXP_NAME", "brave-fox")
    monkeypatch.setenv("DVC_EXP_BASELINE_REV", "abc123")
    evaluation = made_up(labels=("joy", TIBETAN), name="it's 藏", synthetic=True)
    (tmp_path / "report.html").write_text("page")
    track([evaluation], folder, tmp_path / "report.html")

    found = logged(folder, "it's 藏")
    assert len(found) == 6
    parent = found["gcn on it's 藏 (synthetic)"]
    child = found["gcn on it's 藏 (synthetic), fold 2"]
    run, tags = evaluation.runs[1], parent.data.tags
    right = run.predicted == evaluation.actual
    assert parent.data.metrics["uar"] == pytest.approx(evaluation.scores("gcn")["uar"])
    assert parent.data.metrics["recall/joy"] == pytest.approx(right[evaluation.actual == 0].mean())
    assert parent.data.metrics["recall/label.1"] == right[evaluation.actual == 1].mean()
    assert (tags["label.1"], tags["marks"]) == (TIBETAN, "synthetic")
    assert (tags["dvc.experiment"], tags["mlflow.source.git.commit"]) == ("brave-fox", "abc123")
    assert parent.data.params["model.loss"] == "ce"
    assert "model.loss" not in found["svm on it's 藏 (synthetic)"].data.params
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert child.data.metrics["accuracy"] == pytest.approx(right[run.folds == 1].mean())
    assert child.data.params["chosen.temperature"] == "1.5"
    with connect(folder) as connection:
        history = connection.client.get_metric_history(child.info.run_id, "curve/train_loss")
    assert sorted((m.step, m.value) for m in history) == [(i, 1 / i) for i in range(1, 10)]

    artifacts = folder / "artifacts" / parent.info.run_id / "artifacts"
    assert (artifacts / "report.html").read_text() == "page"
    with (artifacts / "predictions.csv").open(encoding="utf-8") as stream:
        assert {row["model"] for row in csv.DictReader(stream)} == {"gcn"}
    assert list(Path.cwd().iterdir()) == [tmp_path / "report.html"]
    assert list(folder.parent.iterdir()) == [folder]


def test_a_repeat_adds_only_what_changed(folder):
    def ids():
        with connect(folder) as connection:
            return {
                r.info.run_id for r in connection.client.search_runs([connection.experiment_id])
            }

    track([made_up(name="repeat")], folder, None)
    before = ids()
    track([made_up(name="repeat")], folder, None)
    assert ids() == before
    track([made_up({"svm": 2.0, "gcn": 1.5}, name="repeat")], folder, None)
    assert before < ids()
    assert len(ids() - before) == 3


def test_an_interrupted_attempt_is_replaced(folder, monkeypatch):
    log = runs._log

    def interrupted(connection, run_id, params, *rest):
        if params.get("fold") == "2":
            raise KeyboardInterrupt
        log(connection, run_id, params, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runs, "_log", interrupted)
        track([made_up(name="killed")], folder, None)
    track([made_up(name="killed")], folder, None)
    with connect(folder) as connection:
        found = connection.client.search_runs([connection.experiment_id], "tags.corpus = 'killed'")
    assert [run.info.status for run in found] == ["FINISHED"] * 6


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_server_fails_within_seconds(folder, monkeypatch, listening):
    logged(folder, "")  # Importing MLflow is not part of the wait.
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@{address}")
        start = time.monotonic()
        with pytest.raises(IntonaError, match=f"{address}.*results are safe") as caught:
            track([made_up()], folder, None)
    assert time.monotonic() - start < 10
    assert "secret" not in str(caught.value)


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database" * 20)
    with pytest.raises(IntonaError, match=r"mlflow\.db.*results are safe"):
        track([made_up()], tmp_path, None)


def test_the_commit_comes_from_git(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert provenance() == {}
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q", "-b", "main"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    head = (tmp_path / ".git/refs/heads/main").read_text().strip()
    assert provenance() == {"mlflow.source.git.commit": head}
