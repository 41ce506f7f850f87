import csv
import json
import random
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from made_up import made_up, made_up_ratings

import intona
from intona.cli import main
from intona.evaluation.result_files import write_results
from intona.evaluation.statistics import holm, paired_difference

RELEASED = Path(__file__).parent / "released"  # Invented predictions, as Intona 0.1 wrote them.


@pytest.fixture
def saved(tmp_path):
    def save(name, *evaluations, edit=None, **dialect):
        write_results(list(evaluations), tmp_path / name)
        if edit:
            with (file := tmp_path / name / "predictions.csv").open(encoding="utf-8") as stream:
                rows = edit(list(csv.DictReader(stream)))
            with file.open("w", encoding="utf-8-sig", newline="") as stream:
                writer = csv.DictWriter(stream, rows[0], **dialect)
                writer.writeheader()
                writer.writerows(rows)
        return tmp_path / name

    return save


def each(**changes):
    return lambda rows: [row | {k: change(row) for k, change in changes.items()} for row in rows]


def refusal(*sides, **options):
    with pytest.raises(intona.IntonaError) as caught:
        intona.compare(*sides, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("make", "metric"),
    [(made_up, "uar"), (made_up, "macro_f1"), (made_up_ratings, "ccc"), (made_up_ratings, "rmse")],
)
def test_saved_results_give_the_test_of_the_evaluations_themselves(saved, make, metric):
    a, b = make(seeds=2), make({"svm": 0.3, "gcn": 1.1}, seeds=3)
    found = intona.compare(saved("a", a), saved("b", b), metric=metric)
    expected = {m: paired_difference(b, m, a, m, metric) for m in ("gcn", "svm")}
    for change, (model, test) in zip(found.changes, expected.items(), strict=True):
        assert (change.difference, change.low, change.high, change.p) == pytest.approx(test, 1e-5)
        assert (change.model_a, change.a) == (model, pytest.approx(a.scores(model)[metric]))
    assert list(found.frame()["better"]) == ["unclear", "A"]
    assert intona.compare(a, b, metric=metric).changes == found.changes
    assert "2 in A and 3 in B" in repr(found)


def test_the_correction_spans_corpora_and_nothing_is_dropped_unsaid(saved):
    a = saved("a", made_up(), made_up(name="two"), made_up(name="three"))
    b = saved("b", made_up(seed=1), made_up({"svm": 0.5, "new": 1}, name="two", synthetic=True))
    found = intona.compare(a, b)
    assert [(c.data, c.models) for c in found.changes] == [
        *(("mine", "gcn"), ("mine", "svm"), ("two (B: synthetic)", "svm"))
    ]
    assert [c.p_holm for c in found.changes] == holm([c.p for c in found.changes])
    assert re.findall(r"Only in (.).*: (\w+)", repr(found)) == [
        *(("A", "three"), ("A", "gcn"), ("B", "new"))
    ]


def test_models_of_other_names():
    svm, gmm, both = made_up({"svm": 1}), made_up({"gmm": 2}), made_up()
    assert [c.models for c in intona.compare(svm, gmm).changes] == ["svm to gmm"]
    assert "--model gcn=gmm" in refusal(both, gmm)
    assert [c.models for c in intona.compare(both, gmm, "svm=gmm").changes] == ["svm to gmm"]
    assert "Unknown model of B 'svm'" in refusal(both, gmm, "svm")


@pytest.mark.parametrize(
    "make", [lambda **o: made_up(labels=("01", "=joy", "ཁོང"), **o), made_up_ratings]
)
def test_a_spreadsheet_s_copy_gives_the_same(saved, make):
    def resave(rows):
        random.Random(0).shuffle(rows)
        cell = lambda text: re.sub(r"^'|^0(?=\d)", "", text).replace(".", ",")  # noqa: E731
        return [{k: v if k == "path" else cell(v) for k, v in reversed(r.items())} for r in rows]

    a, b = saved("a", make()), make(skills={"svm": 1, "gcn": 3})
    clean, resaved = (
        intona.compare(a, side)
        for side in (saved("b", b), saved("c", b, edit=resave, delimiter=";"))
    )
    assert (resaved.changes, resaved.notes) == (clean.changes, clean.notes)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda rows: [r for r in rows if r["path"] != "5.wav"], r"1 only in A \(5.wav\).* 71 "),
        (lambda rows: rows[1:], "rows of svm with seed .* differ"),
        (lambda rows: [*rows, rows[0]], "rows of gcn with seed .* differ"),
        (each(actual=lambda r: r["actual"].replace("joy", "glee")), "'joy' in A and 'glee' in B"),
        (each(speaker=lambda r: r["fold"]), "which utterances share a speaker"),
        (each(predicted=lambda r: ""), "row 2 lacks a value"),
        (lambda rows: [{"path": "1.wav", "model": "svm"}], "lacks the columns corpus, seed"),
    ],
)
def test_what_cannot_be_paired_is_refused(saved, edit, cause):
    assert re.search(cause, refusal(saved("a", made_up()), saved("b", made_up(), edit=edit)))


@pytest.mark.parametrize(
    ("edit", "note"),
    [
        (lambda rows: [r for r in rows if r["path"] != "5.wav"], "left out: 1 only in A"),
        (each(fold=lambda r: r["speaker"]), "The folds differ"),
        (each(path=lambda r: f"/moved/{r['path']}"), "0.wav with /moved/0.wav"),
        (each(speaker=lambda r: ""), "Only A names every speaker"),
        (each(predicted=lambda r: "joy"), "changed or rounded since"),
    ],
)
def test_other_differences_are_said(saved, edit, note):
    a, b = saved("a", made_up()), saved("b", made_up(), edit=edit)
    assert note not in repr(intona.compare(a, a))
    assert note in repr(intona.compare(a, b, shared_only=True))


def test_protocols_and_targets(saved):
    a, b = saved("a", made_up()), saved("b", made_up(settings=["split.protocol=random"]))
    text = repr(intona.compare(a, b))
    assert "speaker in A and random in B" in text
    assert "mine (B: speaker-dependent)" in text
    (b / "details.json").unlink()
    assert "No details.json for B" in repr(intona.compare(a, b / "predictions.csv"))
    assert "A is of emotion and B of arousal" in refusal(a, made_up_ratings())
    (b / "details.json").write_text("[1]")
    assert "not as Intona wrote it" in refusal(a, b)


def test_channels_of_one_file_and_two_ids_of_one_voice():
    def twinned(evaluation):
        rows = [
            replace(u, path=f"{i % 36}.wav", digest=str(i - 12 * (u.speaker == "01")))
            for i, u in enumerate(evaluation.manifest.utterances)
        ]
        return replace(evaluation, manifest=replace(evaluation.manifest, utterances=tuple(rows)))

    a, b = twinned(made_up()), twinned(made_up(seed=1))
    b = replace(b, manifest=a.manifest)
    (change,) = (found := intona.compare(a, b, "svm")).changes
    assert "72 utterances. 95% intervals are over the 5 speakers" in repr(found)
    assert change.p == pytest.approx(paired_difference(b, "svm", a, "svm").p)


def test_the_command_reads_a_released_result_and_writes_tables(saved, tmp_path, capsys):
    new = saved("new", made_up({"gmm": 3}, speakers=2, takes=2, synthetic=True))
    assert main(["compare", str(RELEASED), str(new), "--out", str(tmp_path / "out")]) == 0
    assert "mine (synthetic)  svm to gmm" in capsys.readouterr().out
    (row,) = csv.DictReader((tmp_path / "out/comparison.csv").read_text().splitlines())
    old = json.loads((RELEASED / "summary.json").read_text())["mine"]["svm"]["uar"]
    assert (float(row["a"]), row["marks_a"]) == (pytest.approx(old), "synthetic")
    assert "95\\% interval" in (tmp_path / "out/comparison.tex").read_text()


def test_experiments_revisions_and_the_workspace(saved, tmp_path, monkeypatch):
    from dvc.repo import Repo

    def git(*words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    for folder in "stages", "results", "metrics":
        (tmp_path / "project" / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    for name in "params.yaml", "dvc.yaml", "stages/run":
        Path(name).write_text("{}")
    git("init", "-q")
    skills = {"HEAD~": 0.5, "brave-fox": 1.5, "workspace": 3}
    with Repo.init() as repo:
        for name, skill in skills.items():
            folder = saved(name, made_up({"svm": skill}))
            shutil.copy(folder / "predictions.csv", "results")
            shutil.copy(folder / "details.json", "metrics")
            if name != "workspace":
                repo.add("results/predictions.csv")
                git("add", "-A")
                git("commit", "-qm", name)
    base = git("rev-parse", "HEAD~")
    git("update-ref", f"refs/exps/{base[:2]}/{base[2:]}/brave-fox", "HEAD")
    monkeypatch.chdir("stages")
    for a, b in ("HEAD~", "brave-fox"), ("brave-fox", "workspace"):
        found, expected = intona.compare(a, b), intona.compare(tmp_path / a, tmp_path / b)
        assert (found.changes, found.notes) == (expected.changes, expected.notes)
    assert "dvc exp list" in refusal("HEAD", "timid-fox")
    shutil.rmtree(tmp_path / "project/.dvc/cache")
    assert "dvc fetch" in refusal("HEAD~", "workspace")
