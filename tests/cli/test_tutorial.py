import re
import shlex
import shutil
from pathlib import Path

from intona.cli import main

TUTORIAL = Path(__file__).resolve().parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_runs_as_typed(demo, tmp_path, monkeypatch, capsys):
    for u in demo.utterances:
        folder = tmp_path / "recordings" / u.speaker / u.emotion
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(demo.file(u), folder / f"{len(list(folder.iterdir()))}.wav")
    shutil.copy(demo.file(demo.utterances[0]), tmp_path / "new.wav")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^intona (.*)$", TUTORIAL.read_text("utf-8"), re.MULTILINE)
    assert [main(shlex.split(command)) for command in commands] == [0] * 5
    assert f"new.wav,{demo.utterances[0].emotion}," in capsys.readouterr().out
    for made in ("comparison/report.html", "comparison/tables", "model/README.md", "new.svg"):
        assert (tmp_path / made).exists()
