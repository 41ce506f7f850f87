"""`dvc exp run -S target=...`, with a model in the list that cannot learn it."""

import json
import shutil

from project.driving import LABELS, NAME, RECORDINGS, dvc, logged, summary, warmed

from intona.corpus.demo import TABLE


def test_an_experiment_on_a_rating_leaves_out_the_mixtures(unrun, tmp_path):
    project = warmed(shutil.copytree(unrun, tmp_path / "project", symlinks=True))
    header, *rows = (table := project / RECORDINGS / TABLE).read_text("utf-8").splitlines()
    arousal = dict(zip(LABELS.values(), (5, 1, 3), strict=True))
    rows = [f"{row},{arousal[row.split(',')[1]]}" for row in rows]
    table.write_text("\n".join([f"{header},arousal", *rows]), "utf-8")
    output = dvc(project, "exp", "run", "-S", "target=arousal", "-S", "models=[svm, gmm]")
    assert "Left out of models: gmm, which cannot learn arousal." in output
    scores = summary(project)[NAME]
    assert list(scores) == ["svm"]
    assert scores["svm"]["ccc"] > 0.6
    assert set(logged(project, "model")) == {"svm"}
    about = json.loads((project / "results" / "bundles" / NAME / "bundle.json").read_bytes())
    assert about["target"] == "arousal"
