import csv
import itertools
from dataclasses import replace

import numpy as np
import pytest

from intona.api import evaluate, read_corpus
from intona.cli import main
from intona.config.papers import changed
from intona.runtime.errors import IntonaError
from intona.settings import load_config, with_overrides
from intona.studies import ensemble_paper, sweep, tibetan_paper, vietnamese_paper
from intona.studies.evidence import load_evidence
from intona.studies.run import STUDIES, run_study, study_config
from intona.studies.sizes import parameters
from intona.training import fitting

TINY = [
    *("demo.speakers=4", "demo.sentences=2", "split.folds=2", "run.workers=1"),
    *("model.epochs=2", "network.hidden=8", "rnn.hidden=8", "gmm.iterations=1"),
    *("augment.copies=[noise]", "model.device=cpu"),
]
CONFIG = load_config(TINY)


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def run_of(study, protocol, cell):
    (panel,) = [panel for panel in study.panels if panel.protocol == protocol]
    return panel.evaluation.runs_of(cell)[0]


def forbid(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *args: pytest.fail("It trained again."))


def test_tibetan(tmp_path, monkeypatch):
    study = run_study("tibetan", "demo", tmp_path, with_overrides(CONFIG, ["model.loss=ce_center"]))
    random, speaker = (panel.evaluation for panel in study.panels)
    assert (len(random.models), len(speaker.models)) == (11, 14)
    assert len({run.probabilities.tobytes() for run in speaker.runs}) == 14

    claims = rows_of(tmp_path / "tables/claims.csv")
    titles = ["random (synthetic, speaker-dependent)", "speaker (synthetic)"]
    settings = [f"{title}, {reading}" for reading in ("eq. 4", "sum") for title in titles]
    assert [row["Protocol"] for row in claims] == settings * 4
    pairs = [
        *(("gcn", "cnn+small"), ("gcn+chain+sum", "cnn+small")),
        *(("gcn_bilstm", "gcn"), ("gcn_bilstm+chain+sum", "gcn+chain+sum")),
        ("gcn_bilstm+center", "gcn_bilstm"),
        ("gcn_bilstm+center+chain+sum", "gcn_bilstm+chain+sum"),
    ]
    expected = [
        100 * (e.scores(a)["uar"] - e.scores(b)["uar"]) for a, b in pairs for e in (random, speaker)
    ]
    assert [float(row["Difference"]) for row in claims[:12]] == pytest.approx(expected)
    assert [row["Paper"] for row in claims[::4]] == ["2.3", "2.3", "2.2", ""]
    assert load_evidence(tmp_path).findings == study.findings
    assert "another corpus (TBLS1)" in rows_of(tmp_path / "tables/paper.csv")[0]["Data"]

    predictions = rows_of(tmp_path / "predictions.csv")
    hits = [r["actual"] == r["predicted"] for r in predictions if r["model"] == "speaker/cnn"]
    cnn = rows_of(tmp_path / "tables/table-1.csv")[2]
    assert int(cnn["Parameters"]) == (35 * 5 + 1) * 8 + (8 * 3 + 1) * 8 + 32 + 17 * 8 + 9 * 5
    assert float(cnn[titles[1]]) == pytest.approx(100 * np.mean(hits))

    forbid(monkeypatch, fitting, "fit_model")
    paper = ["graph.propagation=laplacian", "graph.topology=chain", "graph.directed=false"]
    (shared,) = evaluate("demo", ["gcn"], with_overrides(CONFIG, paper)).runs
    assert shared.key == run_of(study, "speaker", "gcn").key


def test_ensemble_from_the_command_line_and_again_from_the_cache(tmp_path, capsys, monkeypatch):
    command = ["study", "ensemble", "demo", "--out", str(tmp_path)]
    command += [word for setting in TINY for word in ("-S", setting)]
    assert main(command) == 0
    first, page = capsys.readouterr(), (tmp_path / "report.html").read_bytes()
    assert "speaker (synthetic), not augmented" in first.out
    uar = {row["Cell"]: float(row["UAR"]) for row in rows_of(tmp_path / "tables/scores.csv")}
    expected = [
        uar[model + end] - uar[rival + end]
        for model, rival in (("ensemble", "rnn"), ("ensemble", "wrn"), ("wrn", "rnn"))
        for end in ("", "+augment")
    ]
    claims = rows_of(tmp_path / "tables/claims.csv")
    assert [float(row["Difference"]) for row in claims] == pytest.approx(expected)

    forbid(monkeypatch, fitting, "fit_model")
    assert main(command) == 0
    assert (tmp_path / "report.html").read_bytes() == page


@pytest.fixture(scope="module")
def mixtures(tmp_path_factory):
    out = tmp_path_factory.mktemp("vietnamese")
    return run_study("vietnamese", "demo", out, CONFIG), out


def test_a_size_from_the_sweep_predicts_as_that_size_alone(mixtures):
    study, _ = mixtures
    changes = ["split.protocol=test3", "gmm.method=em", "gmm.components=16", "gmm.features=prm60"]
    alone = with_overrides(CONFIG, [*changes, "gmm.nuisance_directions=0", "gmm.copies=[]"])
    manifest = study.panels[0].evaluation.manifest
    swept = run_of(study, "test3", "prm60/M16")
    assert run_of(study, "test3", "prm60/M32").key != swept.key
    (run,) = evaluate("demo", ["gmm"], alone).runs
    assert len(run.rows) == len(manifest.utterances) / 2
    assert np.array_equal(run.rows, swept.rows)
    assert np.array_equal(run.predicted, swept.predicted)


def test_what_the_corpus_is_too_small_for_is_reported(mixtures):
    study, out = mixtures
    assert list(study.not_run) == ["test2", "test4"]
    assert "needs at least 4 sentences" in (out / "report.html").read_text(encoding="utf-8")
    sizes = [row["M"] for row in rows_of(out / "tables/uar-test3.csv")]
    assert sizes == ["16", "32", *(f"{size}: too large" for size in (64, 128, 256, 512, 1024))]
    tested = {(f.claim.text, f.protocol) for f in study.findings if f.verdict != "not testable"}
    assert tested == {
        *itertools.product(("The F0 variants help", "prm87 is the best set"), ("test1", "test3")),
        ("Test1 is highest", "all tests"),
    }
    assert "so for 0 of 20 scored" in (out / "report.html").read_text(encoding="utf-8")
    figures = {path.stem for path in (out / "figures").glob("figure-*")}
    assert figures == {f"figure-{number}" for number in (1, 2, 5, 6, 9, 10, 11)}


def test_each_f0_variant_is_a_model_of_its_own(mixtures):
    runs = [r for r in mixtures[0].panels[0].evaluation.runs if r.model.startswith("prm79+")]
    assert len({run.probabilities.tobytes() for run in runs}) == 8


def test_sweeps_resume_but_not_under_other_settings(mixtures, tmp_path, monkeypatch):
    forbid(monkeypatch, sweep, "states_by_size")
    run_study("vietnamese", "demo", tmp_path, CONFIG)
    assert rows_of(tmp_path / "predictions.csv") == rows_of(mixtures[1] / "predictions.csv")
    with pytest.raises(pytest.fail.Exception):
        run_study("vietnamese", "demo", tmp_path, with_overrides(CONFIG, ["gmm.iterations=2"]))


def test_the_small_cnn_has_the_size_of_the_gcn():
    config = load_config()
    small = with_overrides(
        config, tibetan_paper.table_rows(config, 7)["CNN, of GCN's size"].changes
    )
    assert parameters("cnn", small, 7) == pytest.approx(parameters("gcn", config, 7), rel=0.02)


def test_full_is_the_papers_preset_but_for_what_the_cells_vary():
    manifest = read_corpus("demo", CONFIG)

    def unlike(name):
        full = with_overrides(load_config(), STUDIES[name].settings(manifest, True))
        keys = changed(replace(full, paper=name))
        return {key for key in keys if key not in ("models", "bundle.model", "split.protocol")}

    assert unlike("tibetan") == {"model.loss"}
    assert unlike("vietnamese") == {"gmm.components", "gmm.covariance"}
    assert {key.split(".")[0] for key in unlike("ensemble")} == {"augment"}
    assert study_config("tibetan", load_config(["paper=tibetan"]), None) == load_config()


def test_full_settings():
    manifest = read_corpus("demo", CONFIG)
    paper = with_overrides(CONFIG, tibetan_paper.settings(manifest, True))
    assert (paper.model.batch_size, paper.model.min_epochs, paper.model.patience) == (50, 300, 10)
    assert paper.model.epochs >= 310
    assert not any(vars(paper.augment).values())
    graphs = {
        with_overrides(paper, c.changes).graph for c in tibetan_paper.graph_variants(True).values()
    }
    assert len(graphs) == 12
    assert with_overrides(CONFIG, ensemble_paper.settings(manifest, True)).rnn.peepholes

    first, *rest = manifest.utterances
    one_unknown = replace(manifest, utterances=(replace(first, gender=""), *rest))
    ceilings = [
        with_overrides(CONFIG, vietnamese_paper.settings(corpus, full)).praat.gender_ceilings
        for corpus, full in ((manifest, True), (manifest, False), (one_unknown, True))
    ]
    assert ceilings == [True, False, False]


def test_mistakes_stop_before_any_training(tmp_path):
    with pytest.raises(IntonaError, match="Choose from: tibetan, vietnamese, ensemble"):
        run_study("german", "demo", tmp_path, CONFIG)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(IntonaError, match=r"already holds report\.html"):
        run_study("ensemble", "demo", tmp_path, CONFIG)
