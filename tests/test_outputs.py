import csv
import errno
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from intona.features.saved import save_features
from intona.registry import Resolver
from intona.runtime.errors import IntonaError, log, reported
from intona.runtime.outputs import csv_text, replace_files, whole_run
from intona.runtime.storage import write_text

NAMES = ["summary.json", "tables"]


def write(out, text, during=lambda: None):
    with whole_run(out, NAMES) as run:
        write_text(run.folder / "summary.json", text)
        during()
        replace_files(run.folder / "tables", {"scores.csv": text, f"{text}.csv": text})


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.is_file() and p.read_text() for p in folder.rglob("*")
    }


def results(folder):
    return {name: text for name, text in contents(folder).items() if text and ".intona" not in name}


def test_a_run_replaces_one_of_the_first_release_and_spares_the_users_files(tmp_path):
    own = dict.fromkeys(["notes.txt", ".DS_Store", "tables/mine.tex"], "mine")
    released = {
        ".intona-outputs.json": json.dumps(NAMES),
        "tables/.intona-outputs.json": '["old.csv", "scores.csv"]',
        **dict.fromkeys(["summary.json", "tables/old.csv", "tables/scores.csv"], "old"),
    }
    for name, text in (own | released).items():
        write_text(tmp_path / name, text)
    write(tmp_path, "new")
    new = dict.fromkeys(["summary.json", "tables/new.csv", "tables/scores.csv"], "new")
    assert results(tmp_path) == own | new


def test_what_a_file_manager_leaves_takes_no_name(tmp_path):
    write_text(tmp_path / "tables/.DS_Store", "x")
    write(tmp_path, "a")
    assert results(tmp_path)["tables/a.csv"] == "a"


def test_a_full_disk_at_any_step_leaves_the_earlier_run(tmp_path, monkeypatch):
    write(tmp_path, "a")
    before, steps = contents(tmp_path), []

    def failing(real):
        def step(source, target):
            steps.append(target)
            if len(steps) == fails_at:
                raise OSError(errno.ENOSPC, "No space left on device", str(target))
            return real(source, target)

        return step

    monkeypatch.setattr(shutil, "move", failing(shutil.move))
    monkeypatch.setattr(Path, "replace", failing(Path.replace))
    for fails_at in range(1, 16):  # Five files are written, five leave and five come.
        steps.clear()
        with pytest.raises((IntonaError, OSError), match="No space left"):
            write(tmp_path, "b")
        assert contents(tmp_path) == before, fails_at


def test_a_kill_at_any_step_leaves_no_mix_and_blocks_no_run(tmp_path, monkeypatch):
    write(out := tmp_path / "out", "a")
    move, moments = shutil.move, []

    def watched(source, target):
        move(source, target)
        moments.append(shutil.copytree(out, tmp_path / str(len(moments))))

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", watched)
        write(out, "b")
    write(out, "c")
    assert len(moments) == 10
    for killed in moments:
        assert len(set(results(killed).values())) <= 1
        write(killed, "c")
        assert contents(killed) == contents(out)


def test_two_runs_take_turns(tmp_path):
    second = threading.Thread(target=write, args=(tmp_path, "b"))

    def start_second():
        second.start()
        second.join(0.3)
        assert second.is_alive()

    write(tmp_path, "a", start_second)
    second.join()
    assert list(results(tmp_path).values()) == ["b"] * 3


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), whole_run(tmp_path / "new/out", NAMES):
        raise KeyboardInterrupt
    assert not contents(tmp_path)


@pytest.fixture
def reachable():
    """A folder that other users can reach, as pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.mark.parametrize("locked", [".", "tables"])
def test_a_read_only_folder_is_refused_at_the_start(locked, reachable):
    write(out := reachable / "out", "a")
    for folder in (reachable, out, out / "tables"):
        folder.chmod(0o555 if folder == out / locked else 0o777)
    code = """
import os, pathlib, filelock
from intona.runtime.errors import reported
from intona.runtime.outputs import whole_run
with whole_run(pathlib.Path("warm"), []): pass  # Imports all that it needs.
if os.getuid() == 0: os.setuid(65534)  # Permissions do not bind root.
with reported(), whole_run(pathlib.Path("out"), ["tables"]): print("training")
"""
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=reachable, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr.startswith(f"error: {Path('out', locked)} cannot be written")


def test_feature_sets_stay_only_while_they_describe_the_manifest(demo, tiny, tmp_path):
    few, others = (replace(demo, utterances=demo.utterances[i : i + 2]) for i in (0, 2))
    named = Resolver(tiny()).features
    for name in ("frame32", "frame35"):
        save_features(few, [named(name)], tiny(), tmp_path)
    assert {p.parent.name for p in tmp_path.glob("*/values.npy")} == {"frame32", "frame35"}
    (tmp_path / "frame32/notes.txt").write_text("mine")
    save_features(others, [named("spectrogram")], tiny(), tmp_path)
    assert {p.parent.name for p in tmp_path.glob("*/values.npy")} == {"spectrogram"}
    assert os.listdir(tmp_path / "frame32") == ["notes.txt"]  # noqa: PTH208


CONTROLS = "\x1b\x07\r\x9b\x7f\u202e\u2067"
SPELLING = "ཁོང་ཁྲོ\u200d می\u200cترسد\u200f"


def test_control_characters_are_spelled_out_on_both_streams(capsys):
    label = CONTROLS + SPELLING
    with pytest.raises(SystemExit) as stop, reported():
        print(json.dumps(label, ensure_ascii=False))
        sys.stdout.write(csv_text([[f"a{label}", 1]]))
        log.warning("%s", label)
        raise IntonaError(label)
    out, err = capsys.readouterr()
    for text in (out, err, stop.value.code):
        assert SPELLING in text
        assert not set(text) & set(CONTROLS)
    as_json, as_csv = out.splitlines()
    assert json.loads(as_json) == label
    assert next(csv.reader([as_csv]))[1:] == ["1"]


def test_a_carriage_return_stays_within_its_cell():
    rows = [["a\rb", "c\nd"], ["e", ""]]
    assert list(csv.reader(io.StringIO(csv_text(rows), newline=""))) == rows
