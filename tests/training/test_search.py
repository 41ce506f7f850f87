"""Settings that each fold chooses within its training side."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

import intona
from intona import api
from intona.corpus.manifest import Manifest, Utterance
from intona.features.store import Clips, write_store
from intona.inference.bundle import read_about, save_bundle
from intona.registry import model_specs, parts_of, sections_of
from intona.runtime.concordance import ccc
from intona.runtime.errors import IntonaError
from intona.splits.protocols import make_folds, nested_folds
from intona.training import fitting
from intona.training.jobs import prediction_keys, predictions
from intona.training.predictions import load_predictions, save_predictions

PLAIN = ["svm.copies=[]", "gmm.copies=[]", "augment.copies=[]"]
PLAIN += ["svm.features=frame35", "gmm.features=frame35", "fusion.members=[svm,gmm]"]
LOSSES = "svm.loss=[squared,hinge]"
RANGE = ["gmm.relevance=1..100", "gmm.components=1..4", "search.trials=6"]


@pytest.fixture(scope="module")
def features(demo, tiny, tmp_path_factory):
    config, folder = tiny(*PLAIN, "svm.copies=[noise]"), tmp_path_factory.mktemp("features")
    api.build_features(demo, model_specs(["svm"], config), config, folder)
    return folder


@pytest.fixture
def trial(demo, tiny):
    def planned(name, *settings, manifest=demo, folds=1):
        config = tiny(*PLAIN, *settings)
        return api.trial(manifest, [name], config, make_folds(manifest, config.split)[:folds])

    return planned


def run_of(trial, features):
    ((run,),) = predictions([trial], features)
    return run


def test_each_candidate_is_scored_on_unheard_speakers_and_the_best_is_used(trial, features, demo):
    searched = trial("svm", LOSSES, "svm.copies=[[],[noise]]")
    run, (fold,) = run_of(searched, features), searched.folds
    (search,) = run.details[0].searches
    parts, speakers = nested_folds(demo, searched.config.split, fold), demo.utterances
    for part in parts:
        assert {*part.train, *part.test} == {*fold.train}
        assert not {speakers[r].speaker for r in part.train} & {
            speakers[r].speaker for r in part.test
        }
    assert len(search["candidates"]) == 4
    for candidate in search["candidates"]:
        plain = trial("svm", *(f"{k}={v}" for k, v in candidate["settings"].items()))
        inner = run_of(replace(plain, folds=parts), features)
        uar = balanced_accuracy_score(demo.label_numbers()[inner.rows], inner.predicted)
        assert candidate["score"] == pytest.approx(uar)
        same = np.array_equal(run_of(plain, features).probabilities, run.probabilities)
        assert same == (candidate["settings"] == search["chosen"])
    assert search["score"] == max(each["score"] for each in search["candidates"])


def test_the_scored_folds_labels_and_features_play_no_part(trial, features, demo, tmp_path):
    honest = trial("gmm", *RANGE)
    scored, clips = honest.folds[0].test, Clips.open(features / "frame35")
    rows = [
        replace(u, emotion=demo.labels[0]) if i in scored else u
        for i, u in enumerate(demo.utterances)
    ]
    changed = (clips[i] * (-3 if i in scored else 1) for i in range(len(clips)))
    write_store(tmp_path / "frame35", changed, clips.columns, "another key")
    before = run_of(honest, features)
    after = run_of(replace(honest, manifest=replace(demo, utterances=tuple(rows))), tmp_path)
    assert len({each["score"] for each in before.details[0].searches[0]["candidates"]}) > 1
    assert after.details == before.details
    assert not np.allclose(after.probabilities, before.probabilities)


def test_a_search_resumes_and_gives_the_same_bytes_with_any_workers(
    trial, features, tmp_path, monkeypatch
):
    fit, fitted = fitting.fit_model, []

    def stopping(*arguments):
        fitted.append(1)
        if len(fitted) == 10:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(fitting, "fit_model", stopping)
    monkeypatch.setenv("INTONA_CACHE", str(tmp_path / "one"))
    with pytest.raises(KeyboardInterrupt):
        run_of(searched := trial("gmm", *RANGE), features)
    save_predictions(tmp_path / "1.npz", [run := run_of(searched, features)])
    assert len(fitted) == 6 * 2 + 1 + 1  # Candidates on two parts, the fold, the stopped one.
    assert prediction_keys(searched, features) == {("gmm", 0): run.key}
    assert load_predictions(tmp_path / "1.npz")[0].details == run.details
    monkeypatch.setenv("INTONA_CACHE", str(tmp_path / "two"))
    save_predictions(tmp_path / "2.npz", [run_of(trial("gmm", *RANGE, "run.workers=2"), features)])
    assert (tmp_path / "1.npz").read_bytes() == (tmp_path / "2.npz").read_bytes()


def test_a_bundle_of_searched_members_holds_what_its_fold_chose(trial, features, demo, tmp_path):
    settings = LOSSES, "gmm.components=[1,2]", "select.groups=[[pitch],[spectrum]]"
    searched = trial("fusion", *settings)
    run = run_of(searched, features)
    bundle = api.fit_bundle(replace(searched, folds=[]), features, searched.folds[0])
    save_bundle(bundle, tmp_path / "b")
    about, (svm, gmm) = read_about(tmp_path / "b"), run.details[0].searches
    assert about.models["svm"].settings["svm"]["loss"] == svm["chosen"]["svm.loss"]
    assert about.models["gmm"].settings["gmm"]["components"] == gmm["chosen"]["gmm.components"]
    assert f"svm.loss={svm['chosen']['svm.loss']}" in (tmp_path / "b" / "README.md").read_text()
    recognizer = intona.load(tmp_path / "b", searched.config)
    found = recognizer.predict(demo.file(demo.utterances[run.rows[0]])).probabilities
    assert list(found.values()) == pytest.approx(run.probabilities[0], abs=1e-5)


def test_train_searches_feature_sets_on_the_whole_corpus(tiny, demo, tmp_path):
    config = tiny(*PLAIN, "svm.features=[spectrogram,frame32]")
    about = read_about(api.train("demo", "svm", tmp_path / "b", config))
    chosen = about.models["svm"].settings["svm"]["features"]
    assert (about.card.chosen, len(about.features)) == ({"svm": f"svm.features={chosen}"}, 1)
    assert intona.load(tmp_path / "b").predict(demo.file(demo.utterances[0])).probabilities


def test_a_rating_is_searched_by_its_ccc(trial, features, demo):
    rows = [replace(u, emotion="", rating=demo.labels.index(u.emotion)) for u in demo.utterances]
    rated = replace(demo, utterances=tuple(rows), target="arousal")
    searched = trial("svm", LOSSES, "target=arousal", manifest=rated)
    (search,) = run_of(searched, features).details[0].searches
    plain = trial("svm", "svm.loss=hinge", "target=arousal", manifest=rated)
    parts = nested_folds(rated, plain.config.split, plain.folds[0])
    inner = run_of(replace(plain, folds=parts), features)
    expected = ccc(rated.ratings()[inner.rows], inner.ratings)
    assert search["candidates"][1]["score"] == pytest.approx(expected)
    with pytest.raises(IntonaError, match="ce_center needs emotions"):
        trial("lstm", "model.loss=[ce,ce_center]", "target=arousal", manifest=rated)


def test_each_candidate_gets_its_own_graph(trial, features):
    searched = trial("gcn", "graph.propagation=[kipf,laplacian]")
    planner, (model,) = fitting.Planner(searched, features), searched.models
    for name in "kipf", "laplacian":
        job = planner.job(model.search.candidate({"graph.propagation": name}), searched.folds[0], 0)
        assert np.array_equal(job.graph, trial("gcn", f"graph.propagation={name}").graphs["gcn"])


def test_members_can_be_searched(trial, features):
    searched = trial("fusion", "fusion.members=[[svm,gmm],[svm,rnn]]")
    (detail,) = run_of(searched, features).details
    weights = [key.removeprefix("weight_") for key in detail.chosen if "weight" in key]
    assert weights == detail.searches[0]["chosen"]["fusion.members"]


def test_a_candidate_that_fails_is_passed_over_and_named(trial, features, caplog):
    run = run_of(trial("gmm", "gmm.method=em", "gmm.components=[8192,2]"), features)
    (search,) = run.details[0].searches
    assert (search["candidates"][0]["score"], search["chosen"]) == (None, {"gmm.components": 2})
    assert "1 of 2 candidates failed" in caplog.text
    with pytest.raises(IntonaError, match="No candidate of gmm can be trained in fold 1"):
        run_of(trial("gmm", "gmm.method=em", "gmm.components=[4096,8192]"), features)


def test_a_search_belongs_to_the_models_that_read_its_key(tiny, caplog):
    config = tiny("svm.features=[statistics,frame35]", "model.dropout=0.1..0.5")
    svm, dynamics, gmm = models = model_specs(["svm", "svm_dynamics", "gmm"], config)
    assert (list(svm.search.spaces), dynamics.search, gmm.search) == (["svm.features"], None, None)
    assert sections_of(parts_of(models))["svm"]["features"] == "one of statistics / frame35"
    api.say_left_out([], models, config)
    assert caplog.messages == [
        "model.dropout is not searched: it is no setting of the models in this run."
    ]


def test_optuna_loads_only_for_a_search_that_needs_it():
    code = "import json, sys, intona.api; print(json.dumps('optuna' in sys.modules))"
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) is False


PLUGIN = """
from dataclasses import dataclass
from typing import Any
from sklearn.neighbors import KNeighborsClassifier
import intona

@dataclass(frozen=True)
class Near:
    count: int | None = 3
    notes: Any = ()

near = intona.classifier(
    "near", lambda settings: KNeighborsClassifier(settings.count), "frame35", settings=Near
)
"""


def test_a_plug_ins_setting_is_searched_with_a_subset(trial, features, tmp_path):
    (file := tmp_path / "near.py").write_text(PLUGIN)
    settings = "near.count=1..2", "near.notes=[a,b]", "select.groups=[energy]"
    searched = trial("near", f"plugins=[{file}]", *settings)
    (search,) = run_of(searched, features).details[0].searches
    assert [each["settings"] for each in search["candidates"]] == [
        {"near.count": n} for n in (1, 2)
    ]
    (state,) = api.fit_bundle(replace(searched, folds=[]), features).states.values()
    assert len(state["mean"]) == 2 * 4  # The mean and deviation of the four columns of energy.


@pytest.mark.parametrize("protocol", ["loso", "random", "test2", "test3", "test4"])
def test_nested_folds_are_the_validation_parts_and_validate_within_themselves(tiny, protocol):
    config = tiny(f"split.protocol={protocol}")
    rows = [
        Utterance("c", f"{i}.wav", "ab"[i % 2], str(i // 16), str(i // 2 % 8), digest=str(i))
        for i in range(128)
    ]
    manifest = Manifest("c", tuple(rows), {}, False)
    fold = make_folds(manifest, config.split)[0]
    parts = nested_folds(manifest, config.split, fold)
    for part, (fit, held) in zip(parts, fold.inner, strict=True):
        assert ({*part.train}, {*part.test}) == ({*fold.train[fit]}, {*fold.train[held]})
        assert part.inner and not any({*a} & {*b} for a, b in part.inner)
