import os
import subprocess

import pytest

from intona.cli import main
from intona.settings import load_config, template_folder


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


@pytest.fixture(autouse=True)
def no_git_identity(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", os.devnull)


def test_init_commits_the_repositorys_own_files(tmp_path, capsys):
    assert main(["init", str(tmp_path / "new")]) == 0
    assert "dvc repro" in capsys.readouterr().out
    assert not git(tmp_path / "new", "status", "--porcelain")
    tracked = git(tmp_path / "new", "ls-files").split()
    for name in ("dvc.yaml", "params.yaml", ".dvc/config", "stages/run", "src/intona/api.py"):
        assert name in tracked
        assert (tmp_path / "new" / name).read_bytes() == (template_folder() / name).read_bytes()


def test_init_takes_a_corpus_and_settings_and_leaves_other_files_alone(tmp_path):
    (tmp_path / "录音: #1").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    changes = [
        "model.epochs=7",
        "ingest.label_map.no=yes",
        "corpus.mine.pattern={speaker}_{emotion}",
    ]
    options = [word for change in changes for word in ("-S", change)]
    main(["init", str(tmp_path), "--corpus", str(tmp_path / "录音: #1"), *options])
    expected = load_config([*changes, "corpora=[mine]", "corpus.mine.path=录音: #1"])
    assert load_config(params=tmp_path / "params.yaml") == expected
    assert "# ce, ce_center" in (tmp_path / "params.yaml").read_text()
    assert git(tmp_path, "status", "--porcelain") == "?? notes.txt\n"


def test_init_keeps_how_the_corpus_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wav").mkdir()
    (tmp_path / "t.csv").write_text("Clip,emotion,start\n1,sad,3\n")
    options = ["--audio", "wav", "--column", "path=a{Clip}", "--column", "start="]
    with pytest.raises(SystemExit, match="need --corpus"):
        main(["init", "new", *options])
    with pytest.raises(SystemExit, match="lacks: 'Who'"):
        main(["init", "new", "--corpus", "t.csv", *options, "--column", "speaker=Who"])
    main(["init", "new", "--corpus", "t.csv", *options])
    mine = load_config(params=tmp_path / "new/params.yaml").corpus["mine"]
    assert mine.audio == str(tmp_path / "wav")
    assert [mine.columns[field] for field in ("path", "start", "end")] == ["a{Clip}", "", None]


@pytest.mark.parametrize("name", ["params.yaml", ".gitignore", ".git", "results", "data/features"])
def test_init_overwrites_nothing(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(SystemExit, match=f"already holds {name}"):
        main(["init", str(tmp_path)])
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / name).read_text() == "mine"


def test_init_refuses_a_missing_corpus_before_it_writes(tmp_path):
    with pytest.raises(SystemExit, match="does not exist"):
        main(["init", str(tmp_path / "new"), "--corpus", str(tmp_path / "gone")])
    assert not (tmp_path / "new").exists()
