"""`dvc repro`, with the real dvc and MLflow."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

from project.driving import (
    BIN,
    LABELS,
    NAME,
    RECORDINGS,
    contents,
    dvc,
    edit,
    environment,
    git,
    logged,
    overwrite_unseen,
    ran,
    summary,
)

from intona.api import evaluate
from intona.cli import main
from intona.settings import load_config
from intona.training.predictions import load_predictions

TRAINING = {"train-svm", "train-gmm", "train-gcn"}


def test_the_first_run_does_everything_and_the_second_only_plans(first_run, project):
    output = first_run[1]
    assert ran(output) == TRAINING | {
        *("plan", "ingest", "split", "features", "graphs", "aggregate", "bundle", "report", "track")
    }
    scores = summary(project)[NAME]
    assert list(scores) == ["svm", "gmm", "gcn"]
    assert re.search(rf"^svm +{scores['svm']['uar']:.3f}", output, re.MULTILINE)
    for file in ("predictions.csv", "report/report.html"):
        assert all(label in (project / "results" / file).read_text() for label in LABELS.values())
    assert logged(project, "level") == ["fold"] * 6 + ["model"] * 3
    assert set(logged(project, "corpus")) == {NAME}
    assert not list(project.rglob("pwned*"))
    assert git(project, "show", "--name-only", "--format=").splitlines() == [
        *(f"{RECORDINGS}.dvc", "dvc.lock", "metrics/details.json", "metrics/summary.json")
    ]
    assert ran(dvc(project, "repro")) == {"plan"}
    assert not git(project, "status", "--porcelain")


def test_the_command_line_gives_the_pipelines_scores_anywhere_in_the_project(
    project, monkeypatch, empty_cache, capsys
):
    monkeypatch.chdir(project / "data" / "raw")
    assert main(["evaluate", NAME, "--model", "svm", "--model", "gmm", "--out", "out"]) == 0
    assert str(project / "params.yaml") in capsys.readouterr().err
    scores = json.loads(Path("out/summary.json").read_bytes())[NAME]
    assert scores == {model: summary(project)[NAME][model] for model in ("svm", "gmm")}
    own = Path("out/predictions.csv").read_text().splitlines()
    assert own == (project / "results/predictions.csv").read_text().splitlines()[: 1 + 2 * 36]


def test_plots_show_confusions_and_curves(project):
    plots = json.loads(dvc(project, "plots", "show", "--json"))
    assert not plots.get("errors")
    assert sorted(
        (Path(p).parent.name, Path(p).suffixes[-2]) for p, drawn in plots["data"].items() if drawn
    ) == [
        *(("confusion", model) for model in (".gcn", ".gmm", ".svm")),
        ("curves", ".gcn"),
    ]


def test_checkout_restores_every_result(project):
    folders = [project / "results", project / "data" / "predictions"]
    before = contents(*folders)
    for folder in folders:
        shutil.rmtree(folder)
    dvc(project, "checkout")
    assert contents(*folders) == before


def test_overwritten_audio_is_extracted_again_though_its_size_and_time_are_kept(project):
    overwrite_unseen(project / RECORDINGS / "s01" / "s01_anger_01.wav")
    output = dvc(project, "repro", f"train@{NAME}-svm")
    assert ran(output) == {"plan", "ingest", "split", "features", "train-svm"}
    assert "Extracted 1 of 36" in output


def test_one_model_trains_alone_and_several_share_a_pool(project, tmp_path):
    cache = tmp_path / "cache"

    def trained():
        return sorted(path.name.partition("-")[0] for path in cache.glob("folds/*"))

    edit(project / "params.yaml", "\nseed: 0", "\nseed: 1")
    svm, gmm = (f"train@{NAME}-{model}" for model in ("svm", "gmm"))
    assert ran(dvc(project, "repro", gmm, INTONA_CACHE=str(cache))) == {"plan", "train-gmm"}
    assert trained() == ["gmm"] * 2

    shutil.rmtree(cache / "folds")
    edit(project / "params.yaml", "\nseed: 1", "\nseed: 2")
    assert "train-gcn" not in ran(dvc(project, "repro", svm, gmm, INTONA_CACHE=str(cache)))
    assert trained() == ["gcn"] * 2 + ["gmm"] * 2 + ["svm"] * 2  # The second stage took the rest.

    shutil.rmtree(cache / "folds")
    edit(project / "params.yaml", "loss: squared", "loss: hinge")
    edit(project / "params.yaml", "components: 4", "components: 2")
    edit(project / "params.yaml", "\nseed: 2", "\nseed: 0")
    dvc(project, "repro", svm, gmm, INTONA_CACHE=str(cache))
    assert trained() == ["gmm"] * 2 + ["svm"] * 2  # But not what is up to date.


def test_an_edited_card_outlives_the_next_bundle(project):
    bundle = project / "results" / "bundles" / NAME
    (bundle / "README.md").write_text("Cite us.")
    edit(project / "params.yaml", "model: svm", "model: gmm")
    assert "README.edited-1.md" in dvc(project, "repro", f"bundle@{NAME}")
    assert (bundle / "README.edited-1.md").read_text() == "Cite us."
    assert "gmm" in (bundle / "README.md").read_text()


def test_a_bad_param_is_explained(project):
    edit(project / "params.yaml", "loss: ce", "loss: hinge")
    assert "model.loss cannot be 'hinge'" in dvc(project, "repro", ok=False)


def test_tracking_follows_a_new_server_a_dead_one_and_a_lost_database(project):
    before = logged(project, "level")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        output = dvc(project, "repro", ok=False, MLFLOW_TRACKING_URI=address)
    assert ran(output) == {"plan", "track"}
    assert "The results are safe" in output
    assert ran(dvc(project, "repro")) == {"plan", "track"}
    assert logged(project, "level") == before

    (project / "mlflow" / "mlflow.db").unlink()
    assert ran(dvc(project, "repro")) == {"plan", "track"}
    assert logged(project, "level") == before


def test_a_killed_stage_resumes_with_its_finished_folds(project, tmp_path, monkeypatch):
    cache, command = tmp_path / "cache", ["repro", f"train@{NAME}-gcn"]
    predictions = project / "data" / "predictions" / NAME / "gcn.npz"
    edit(project / "params.yaml", "  epochs: 3", "  epochs: 9")
    with subprocess.Popen(
        [BIN / "dvc", *command],
        cwd=project,
        env=environment(INTONA_CACHE=str(cache), VIRTUAL_ENV=str(BIN.parent)),
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as running:
        while not (finished := list(cache.glob("folds/*.npz"))):
            assert running.poll() is None
            time.sleep(0.002)
        os.killpg(running.pid, signal.SIGKILL)
    assert not predictions.exists()
    written = finished[0].stat().st_mtime_ns
    assert ran(dvc(project, *command, INTONA_CACHE=str(cache))) == {"plan", "train-gcn"}
    assert finished[0].stat().st_mtime_ns == written
    monkeypatch.chdir(project)
    (undisturbed,) = evaluate(NAME, ["gcn"], load_config()).runs
    (resumed,) = load_predictions(predictions)
    assert resumed.probabilities.tobytes() == undisturbed.probabilities.tobytes()
