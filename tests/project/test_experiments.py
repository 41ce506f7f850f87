"""`dvc exp run`: in the workspace, in a temporary copy and from the queue."""

import json
import shutil
from pathlib import Path

from project.driving import NAME, RECORDINGS, activated, commit, dvc, edit, git, logged, ran

LOSS_STAGES = {"plan", "train-gcn", "aggregate", "report", "track"}
PLUGIN = """
import intona

open({marks!r}, "a").write(__file__ + "\\n")
level = intona.FeatureSet("level", lambda samples: [samples.std()])
"""


def test_a_new_loss_retrains_the_network_alone(project):
    added = shutil.copy(next(project.rglob("*.wav")), project / RECORDINGS / "unlisted.wav")
    output = dvc(project, "exp", "run", "-n", "centers", "-S", "model.loss=ce_center")
    assert ran(output) == LOSS_STAGES
    assert added.exists()  # Though DVC starts an experiment with a forced checkout.
    changed = json.loads(dvc(project, "metrics", "diff", "--json"))["metrics/summary.json"]
    assert changed
    assert all(key.startswith(f"{NAME}.gcn.") for key in changed)
    assert list(json.loads(dvc(project, "params", "diff", "--json"))["params.yaml"]) == [
        "model.loss"
    ]
    assert logged(project, "model").count("svm") == 3
    assert logged(project, "dvc.experiment") == ["centers"] * 3
    assert git(project, "rev-parse", "@").strip() in logged(project, "mlflow.source.git.commit")


def test_temp_and_queue_run_their_own_plug_in_and_log_to_the_project(project, tmp_path):
    marks = tmp_path / "marks"
    (project / "mine.py").write_text(PLUGIN.format(marks=str(marks)))
    edit(project / "params.yaml", "plugins: []", "plugins: [mine.py]")
    git(project, "rm", f"{RECORDINGS}.dvc")  # So only the original project has the recordings.
    commit(project, "Add a plug-in")

    output = dvc(project, "exp", "run", "--temp", "-n", "aside", "-S", "model.loss=ce_center")
    assert ran(output) == LOSS_STAGES
    dvc(project, "exp", "run", "--queue", "-n", "queued", "-S", "gmm.components=2")
    dvc(project, "exp", "run", "--run-all", **activated())  # DVC starts its worker by name.
    copies = set(marks.read_text().splitlines())
    assert len(copies) == 2
    assert all(Path(file).is_relative_to(project / ".dvc" / "tmp") for file in copies)
    assert logged(project, "dvc.experiment") == ["aside"] * 3 + ["queued"] * 3
    assert json.loads(dvc(project, "metrics", "diff", "HEAD", "aside", "--json"))
    assert not git(project, "status", "--porcelain")
