import csv
import json
import os
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import recall_score

from intona.cli import main

RESULTS = ("predictions.csv", "summary.json", "details.json")


@pytest.fixture(scope="module")
def start(tiny_flags):
    def run(out, cache, corpus="demo", env=None, **options):
        models = ["--model", "svm", "--model", "gmm"]
        command = [sys.executable, "-m", "intona", "evaluate", corpus, *models, "--out", out]
        environment = os.environ | {"INTONA_CACHE": str(cache)} | (env or {})
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen([*command, *tiny_flags], env=environment, **pipes, **options)

    return run


def finished(process, out):
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    return [(out / name).read_bytes() for name in RESULTS]


@pytest.fixture(scope="module")
def undisturbed(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    return finished(start(folder, folder / "cache"), folder)


def test_the_summary_is_the_score_of_the_predictions(undisturbed):
    rows = [r for r in csv.DictReader(undisturbed[0].decode().splitlines()) if r["model"] == "svm"]
    assert list(rows[0])[:7] == [
        "path",
        "speaker",
        "fold",
        "model",
        "actual",
        "predicted",
        "p_anger",
    ]
    assert len({row["path"] for row in rows}) == len(rows) == 60
    uar = recall_score([r["actual"] for r in rows], [r["predicted"] for r in rows], average="macro")
    assert json.loads(undisturbed[1])["demo"]["svm"]["uar"] == pytest.approx(uar, abs=1e-4)


def test_a_killed_run_keeps_its_finished_work(start, undisturbed, tmp_path):
    cache = tmp_path / "cache"
    for sign in ("features/*/[!.]*", "folds/*.npz"):
        process = start(tmp_path, cache)
        while not any(cache.glob(sign)) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    done = {
        p: p.stat().st_mtime_ns for s in ("features/*/[!.]*", "folds/*.npz") for p in cache.glob(s)
    }
    assert finished(start(tmp_path, cache), tmp_path) == undisturbed
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert not any(cache.glob("scratch/run-*"))


def test_a_failed_write_is_a_clear_error_and_costs_nothing(start, undisturbed, tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    process = start(tmp_path, tmp_path / "cache", preexec_fn=no_room)
    _, errors = process.communicate()
    assert process.returncode == 1
    assert "values.npy" in errors
    assert "Traceback" not in errors
    assert finished(start(tmp_path, tmp_path / "cache"), tmp_path) == undisturbed


def test_two_runs_share_a_cache(start, undisturbed, tmp_path):
    runs = {tmp_path / name: start(tmp_path / name, tmp_path / "cache") for name in "ab"}
    assert [finished(process, out) for out, process in runs.items()] == [undisturbed] * 2


def test_two_runs_share_a_folder(start, undisturbed, tmp_path):
    runs = [start(tmp_path, os.environ["INTONA_CACHE"]) for _ in range(2)]
    assert [run.communicate() and run.returncode for run in runs] == [0, 0]
    assert [(tmp_path / name).read_bytes() for name in RESULTS] == undisturbed


@pytest.mark.parametrize("command", [["evaluate"], ["train"], ["study", "tibetan"]])
def test_an_out_that_cannot_be_made_is_refused_before_the_corpus_is_read(command, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="file/out cannot be written"):
        main([*command, str(tmp_path / "absent.csv"), "--out", str(tmp_path / "file/out")])


def test_a_study_leaves_no_scores_of_an_earlier_evaluation(tmp_path, tiny_flags):
    main(["evaluate", "demo", "--model", "svm", "--out", str(tmp_path), *tiny_flags])
    main(["study", "ensemble", "demo", "--out", str(tmp_path), *tiny_flags, "-Smodel.epochs=1"])
    names = {path.name for path in tmp_path.glob("[!.]*")}
    assert names == {"claims.json", "predictions.csv", "report.html", "tables", "figures"}


def test_names_in_any_script_survive_an_ascii_locale(start, demo, table_of, tmp_path):
    names = dict(zip(demo.labels, ["ཁོང་ཁྲོ", "sợ hãi", "高兴", "=1+1", "buồn"], strict=True))
    table = table_of(demo, [replace(u, emotion=names[u.emotion]) for u in demo.utterances], "语料")
    table.write_text(table.read_text("utf-8").replace("'=", "="), "utf-8")
    process = start(
        tmp_path / "out", os.environ["INTONA_CACHE"], table, {"PYTHONIOENCODING": "ascii"}
    )
    assert "语料" in process.stdout.read()
    predictions = finished(process, tmp_path / "out")[0].decode().splitlines()
    assert {row["actual"] for row in csv.DictReader(predictions)} == {*names.values()} - {
        "=1+1"
    } | {"'=1+1"}


@pytest.mark.parametrize("own", ["summary.json", "report.html", "tables/mine.tex"])
def test_out_never_overwrites_a_users_file(own, tmp_path, tiny_flags):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("mine")
    with pytest.raises(SystemExit, match="which Intona did not write"):
        main(["evaluate", "demo", "--model", "svm", "--out", str(tmp_path), *tiny_flags])
    assert (tmp_path / own).read_text() == "mine"


def test_a_file_put_where_a_failed_run_would_have_written_is_safe(tmp_path, tiny_flags):
    arguments = ["--model", "svm", "--out", str(tmp_path), *tiny_flags]
    with pytest.raises(SystemExit):
        main(["evaluate", str(tmp_path / "absent.csv"), *arguments])
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(SystemExit, match="which Intona did not write"):
        main(["evaluate", "demo", *arguments])


def test_a_users_figure_is_safe_in_a_folder_that_intona_made(tmp_path, tiny_flags):
    arguments = ["evaluate", "demo", "--out", str(tmp_path), *tiny_flags, "--model"]
    main([*arguments, "svm"])
    (mine := tmp_path / "figures" / "confusion-gmm.svg").write_text("mine")
    before = (tmp_path / "summary.json").read_bytes()
    with pytest.raises(SystemExit, match=r"confusion-gmm\.svg, which Intona did not write"):
        main([*arguments, "gmm"])
    assert mine.read_text() == "mine"
    assert (tmp_path / "summary.json").read_bytes() == before


def test_an_unreadable_file_stops_the_run_with_its_name(demo, table_of, tmp_path):
    (tmp_path / "broken.wav").write_bytes(b"not audio")
    broken = replace(demo.utterances[0], path=str(tmp_path / "broken.wav"))
    table = table_of(demo, [*demo.utterances, broken])
    with pytest.raises(SystemExit, match=r"broken\.wav"):
        main(["evaluate", str(table), "--model", "svm", "--out", str(tmp_path / "out")])


def test_features_writes_arrays_that_numpy_maps(tmp_path, tiny_flags, capsys):
    assert main(["features", "demo", "--set", "frame32", "--out", str(tmp_path), *tiny_flags]) == 0
    offsets = np.load(tmp_path / "frame32" / "offsets.npy")
    assert len(offsets) == 61
    assert np.load(tmp_path / "frame32" / "values.npy", mmap_mode="r").shape == (offsets[-1], 32)
    assert "synthetic" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "intona", "--help"],
        capture_output=True,
        text=True,
    )
    assert "evaluate" in run.stdout
    assert "numpy" not in run.stderr
