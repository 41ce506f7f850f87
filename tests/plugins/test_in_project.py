"""The examples of docs/plugins.md in a DVC project, with the real dvc."""

from bundled import TINY
from project.driving import commit, dvc, edit, ran, summary, warmed

import intona
from intona.project.scaffold import create_project

SETTINGS = TINY | {
    "plugins": ["forest.py", "gru.py", "bands.py"],
    "precomputed.egemaps": "egemaps.csv",
    "models": ["forest", "gru", "gmm", "svm"],
    "bundle.model": "forest",
    "forest.trees": 2,
    "gmm": {"features": "bands", "copies": []},
    "svm.features": "egemaps",
}


def rerun(folder, *arguments):
    stages = ran(dvc(folder, *arguments))
    return {name.replace("@demo", "") for name in stages if name.startswith(("train", "bundle"))}


def test_a_setting_or_an_edit_reruns_only_what_reads_it(here):
    create_project(here, intona.load_config(SETTINGS))
    warmed(here)
    stages = "repro", "aggregate", "bundle"  # Tracking is slow, and tested elsewhere.
    assert len(rerun(here, *stages)) == 5
    commit(here, "Results")
    before = summary(here)["demo"]

    assert rerun(here, "exp", "run", "-S", "forest.trees=30", *stages[1:]) == {
        "train-forest",
        "bundle",
    }
    after = summary(here)["demo"]
    assert [model for model in before if before[model] != after[model]] == ["forest"]
    assert intona.load("results/bundles/demo").predict("clip.wav").speech

    edit(here / "gru.py", "batch_first=True", "batch_first=True, bias=False")
    edit(here / "forest.py", "import intona", "import intona  # A remark.")
    assert rerun(here, *stages) == {"train-gru"}
    edit(here / "bands.py", "1e-10", "1e-6")
    edit(here / "egemaps.csv", ",0.", ",1.")
    assert rerun(here, *stages) == {"train-gmm", "train-svm"}
