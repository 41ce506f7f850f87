import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from made_up import made_up
from sklearn.metrics import accuracy_score, f1_score, recall_score

from intona.evaluation.result_files import RESULT_FILES, write_plots, write_results


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_summary_follows_from_the_predictions(tmp_path):
    write_results([made_up(name="demo", synthetic=True)], tmp_path)
    assert sorted(p.name for p in tmp_path.iterdir()) == sorted(RESULT_FILES)
    rows = rows_of(tmp_path / "predictions.csv")
    assert ",".join(rows[0]) == (
        "path,speaker,fold,model,actual,predicted,p_anger,p_joy,p_sadness,"
        "corpus,seed,start,end,marks"
    )
    assert {(r["corpus"], r["marks"]) for r in rows} == {("demo", "synthetic")}
    assert (rows[0]["speaker"], rows[0]["fold"], rows[-1]["fold"]) == ("00", "1", "2")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert {corpus: list(models) for corpus, models in summary.items()} == {"demo": ["svm", "gcn"]}
    for model, scores in summary["demo"].items():
        pairs = [[r[key] for r in rows if r["model"] == model] for key in ("actual", "predicted")]
        assert scores == pytest.approx(
            {
                "accuracy": accuracy_score(*pairs),
                "uar": recall_score(*pairs, average="macro"),
                "macro_f1": f1_score(*pairs, average="macro"),
                "validation_uar": 0.75,
            }
        )


def test_corpora_with_other_labels_share_one_table_whose_text_stays_text(tmp_path):
    other = made_up(labels=("=1+1", "ཁོང་ཁྲོ", "joy"), name="other")
    write_results([made_up(), other], tmp_path)
    rows = rows_of(tmp_path / "predictions.csv")
    first = next(r for r in rows if r["corpus"] == "other")
    assert (first["actual"], first["p_anger"], rows[0]["p_ཁོང་ཁྲོ"]) == ("'=1+1", "", "")
    shares = [float(first[f"p_{label}"]) for label in other.manifest.labels]
    assert shares == pytest.approx(other.runs[0].probabilities[0], abs=1e-8)


def test_details_hold_folds_emotions_marks_and_what_was_skipped(tmp_path):
    evaluation = made_up(seeds=2, settings=["split.protocol=random"])
    manifest = replace(evaluation.manifest, skipped=("a.wav: silent",), notes=("A note.",))
    write_results([replace(evaluation, manifest=manifest)], tmp_path)
    details = json.loads((tmp_path / "details.json").read_text())["mine"]
    assert (details["protocol"], details["marks"]) == ("random", ["speaker-dependent"])
    assert (details["skipped"], details["notes"]) == (["a.wav: silent"], ["A note."])
    second, run = details["models"]["svm"]["seeds"][1], evaluation.runs[1]
    right = run.predicted == evaluation.actual
    assert second["folds"][1]["accuracy"] == pytest.approx(right[run.folds == 1].mean())
    assert second["folds"][1]["chosen"] == {"temperature": 1.5}
    assert second["emotions"]["joy"]["recall"] == pytest.approx(
        right[evaluation.actual == 1].mean()
    )


def test_an_emotion_that_is_never_predicted_has_no_precision(tmp_path):
    evaluation = made_up({"svm": 1.0})
    evaluation.runs[0].probabilities[:, 0] = 0
    write_results([evaluation], tmp_path)
    run = json.loads((tmp_path / "details.json").read_text())["mine"]["models"]["svm"]["seeds"][0]
    assert run["emotions"]["anger"] == {"utterances": 24, "recall": 0, "precision": None, "f1": 0}


def test_the_bytes_repeat(tmp_path):
    for name in "ab":
        write_results([made_up()], tmp_path / name)
    for name in RESULT_FILES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_plot_files_carry_the_marks_in_their_names(tmp_path):
    evaluation = made_up(name="../demo", synthetic=True)
    write_plots([evaluation], tmp_path)
    assert sorted(p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob("*.csv")) == [
        "confusion/demo-synthetic.gcn.csv",
        "confusion/demo-synthetic.svm.csv",
        "curves/demo-synthetic.gcn.csv",
        "rating_curves/none.csv",
        "ratings/none.csv",
    ]
    pairs = rows_of(tmp_path / "confusion/demo-synthetic.svm.csv")
    right = np.mean([r["actual"] == r["predicted"] for r in pairs])
    assert right == pytest.approx(evaluation.scores("svm")["accuracy"])
    curves = rows_of(tmp_path / "curves/demo-synthetic.gcn.csv")
    assert len(curves) == 8
    assert list(curves[1].values()) == ["2", "0.5", "0.8", "0.55"]
