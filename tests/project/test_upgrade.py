"""`intona init . --upgrade`, on a project that Intona 0.1.0 made and ran."""

import io
import subprocess
import sys
import tarfile

import pytest
from project.driving import (
    ROOT,
    commit,
    contents,
    dvc,
    edit,
    environment,
    git,
    logged,
    ran,
    summary,
    warmed,
)

from intona.cli import main
from intona.project.pins import PINS, check_pin
from intona.settings import load_config

RELEASE = "1f44b07"
SETTINGS = [
    "models=[svm]",
    "svm.copies=[]",
    "split.folds=2",
    "split.inner_folds=2",
    "run.workers=1",
]


@pytest.fixture
def old_project(tmp_path, demo):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE}, which a shallow clone lacks")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    folder, corpus = tmp_path / "project", demo.roots["demo"] / "demo.csv"
    command = [sys.executable, "-c", "from intona.cli import main; main()", "init", folder]
    command += ["--corpus", corpus, *(f"-S{setting}" for setting in SETTINGS)]
    subprocess.run(command, env=environment(PYTHONPATH=str(tmp_path / "release/src")), check=True)
    edit(folder / "params.yaml", "label_map: {}", "label_map: {fear: 01}  # As in our paper.\n ")
    assert "fit" in ran(dvc(warmed(folder), "repro"))
    commit(folder, "Results")
    return folder


def test_an_upgrade_keeps_settings_comments_metrics_and_runs(
    old_project, demo, monkeypatch, capsys
):
    monkeypatch.chdir(old_project)
    config, scores, runs = load_config(), summary(old_project), logged(old_project, "intona.key")
    recordings = contents(demo.roots["demo"])
    edit(old_project / "stages/report.py", "import", "import os\nimport")
    with pytest.raises(SystemExit, match=r"Commit these changes first.*\n.*stages/report.py"):
        main(["init", ".", "--upgrade"])
    commit(old_project, "Edit a stage")

    assert main(["init", ".", "--upgrade"]) == 0
    assert capsys.readouterr().err.count("Your edits to") == 1
    assert not git(old_project, "status", "--porcelain")
    assert not any((old_project / n).exists() for n in ("src", "stages/fit.py", "data/sources"))
    assert contents(demo.roots["demo"]) == recordings
    assert (old_project / ".venv").samefile(sys.prefix)  # No longer the earlier environment.
    assert load_config() == config
    params = (old_project / "params.yaml").read_text()
    assert "# As in our paper." in params
    assert "\nplugins: []" in params  # So that `dvc exp run -S` reaches the new settings.
    assert summary(old_project) == scores

    # The two settings that CHANGELOG.md names bring back the release's scores.
    edit(old_project / "params.yaml", "detector: silero", "detector: energy")
    edit(old_project / "params.yaml", "f0_tracker: autocorrelation", "f0_tracker: dio")
    assert ran(dvc(warmed(old_project), "repro")) >= {"train@mine-svm", "bundle@mine", "track"}
    now = summary(old_project)
    del now["mine"]["svm"]["validation_uar"]  # The release did not write it.
    assert now == scores
    assert set(runs) < set(logged(old_project, "intona.key"))
    assert ran(dvc(old_project, "repro")) == {"plan"}


def test_an_upgrade_moves_the_pin_and_leaves_what_is_the_users(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    (folder / "mine.py").write_text("import intona\nlevel = intona.FeatureSet('level', abs)\n")
    main(["init", str(folder), "-S", f"plugins=[{folder / 'mine.py'}]"])
    edit(folder / "params.yaml", "label_map: {}", "label_map: {1: anger, no: yes}")
    (folder / PINS).write_text("intona==0.0.1\n")
    commit(folder, "Mine")
    main(["init", str(folder), "--upgrade"])
    assert git(folder, "show", "--name-only", "--format=").split() == [PINS]
    monkeypatch.chdir(folder)
    check_pin()
    assert load_config().plugins == ("mine.py",)


def test_only_a_project_is_upgraded(tmp_path):
    with pytest.raises(SystemExit, match="is not a project"):
        main(["init", str(tmp_path), "--upgrade"])
    main(["init", str(tmp_path)])
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "intona"\n')  # Intona's own source.
    with pytest.raises(SystemExit, match="is not a project"):
        main(["init", str(tmp_path), "--upgrade"])
