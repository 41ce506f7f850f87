"""`dvc exp run -S paper=...`, in a project whose `models` lacks the paper's."""

import json
import shutil

import pytest
import yaml
from project.driving import NAME, dvc, logged, summary

from intona.project.exchange import scored_by_stage, stage_models
from intona.project.params_file import keys_set_by
from intona.project.scaffold import create_project
from intona.settings import load_config


def test_an_experiment_scores_and_bundles_the_papers_model(unrun, tmp_path):
    project = shutil.copytree(unrun, tmp_path / "project", symlinks=True)
    changes = "paper=tibetan", "models=[svm]", "model.batch_size=32", "model.loss=ce"
    output = dvc(project, "exp", "run", *(word for each in changes for word in ("-S", each)))
    assert "model.loss=ce (paper: ce_center), model.batch_size=32 (paper: 50)" in output
    assert set(summary(project)[NAME]) == {"svm", "gcn_bilstm"}
    assert set(logged(project, "marks")) == {"synthetic, speaker-dependent"}
    assert set(logged(project, "paper")) == {"tibetan"}
    about = json.loads((project / "results" / "bundles" / NAME / "bundle.json").read_bytes())
    assert about["model"] == "gcn_bilstm"
    trained = about["models"]["gcn_bilstm"]["settings"]["model"]
    assert (trained["loss"], trained["batch_size"], trained["retrain"]) == ("ce", 32, True)


def test_a_new_project_names_the_paper_and_trains_only_its_model(tmp_path, monkeypatch):
    config = load_config(["paper=tibetan", "model.loss=ce", "model.batch_size=32"])
    create_project(tmp_path, config)
    monkeypatch.chdir(tmp_path)
    assert load_config() == config
    assert yaml.safe_load((tmp_path / "params.yaml").read_bytes())["model"]["epochs"] == 40
    stages = scored_by_stage(config)
    assert len(stages) == 12
    assert {name: own for name, own in stages.items() if own} == {"gcn_bilstm": ["gcn_bilstm"]}
    assert [model.name for model in stage_models(config)["svm"]] == ["gcn_bilstm"]  # The bundle's.


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("python bin/dvc exp run -S a.b=1 --temp -n x -Sc=[d=e] train", ["a.b", "c"]),
        ("dvc -q experiments run --set-param=params.yaml:+a=1 --set-param b=2", ["a", "b"]),
        ("dvc repro run", []),
        ("python -S make run", []),
    ],
)
def test_the_keys_that_a_command_sets(command, keys):
    assert keys_set_by(command.split()) == keys
