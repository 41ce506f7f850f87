"""Recordings versioned with the project, as its README describes."""

import shutil

from project.driving import (
    NAME,
    RECORDINGS,
    activated,
    commit,
    contents,
    dvc,
    edit,
    git,
    logged,
    ran,
    warm_bin,
)

from intona.corpus.demo import TABLE


def test_a_co_author_pulls_and_reproduces_the_metrics(project, tmp_path):
    dvc(project, "remote", "add", "--default", "store", str(tmp_path / "store"))
    commit(project, "Add a remote")
    dvc(project, "push")
    git(tmp_path, "clone", project, clone := tmp_path / "clone")
    shutil.rmtree(project)
    elsewhere = activated(warm_bin()) | {"INTONA_CACHE": str(tmp_path / "cache")}

    assert "Fetch it with `dvc pull`" in dvc(clone, "repro", ok=False, **elsewhere)
    dvc(clone, "pull", **elsewhere)
    assert ran(dvc(clone, "repro", **elsewhere)) == {"plan", "track"}  # A clone has no mlflow/.
    assert logged(clone, "level").count("model") == 3
    computed = ran(dvc(clone, "repro", "--force", "aggregate", **elsewhere))
    assert computed >= {"ingest", "features", "train-svm", "train-gmm", "train-gcn", "aggregate"}
    assert not git(clone, "status", "--porcelain")


def test_an_old_commit_brings_back_its_corpus_and_results(project):
    folders = project / RECORDINGS, project / "data" / "predictions"
    before = contents(*folders)
    (project / RECORDINGS / "s01" / "s01_anger_01.wav").unlink()
    edit(project / RECORDINGS / TABLE, "s01/s01_anger_01.wav", "s01/s01_fear_01.wav")
    dvc(project, "add", RECORDINGS)
    assert "train-svm" in ran(dvc(project, "repro", f"train@{NAME}-svm"))
    commit(project, "Replace a recording")

    git(project, "checkout", "HEAD~")
    dvc(project, "checkout")
    assert contents(*folders) == before
    assert ran(dvc(project, "repro")) == {"plan"}
