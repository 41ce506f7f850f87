"""select.groups and select.columns, for every kind of model."""

from dataclasses import replace

import numpy as np
import pytest

import intona
from intona import api
from intona.features.selection import positions
from intona.features.store import Clips
from intona.inference.bundle import read_about, save_bundle
from intona.registry import model_specs
from intona.runtime.errors import IntonaError
from intona.runtime.outputs import csv_text
from intona.splits.protocols import make_folds
from intona.training.jobs import predictions
from intona.training.refitted import fitted_folds

PLAIN = ["svm.copies=[]", "gmm.copies=[]", "augment.copies=[]", "svm.features=frame35"]
PITCH = ("f0_hz", "d_f0_hz", "log_f0_relative")


def planned(demo, config, *names):
    return api.trial(demo, names, config, make_folds(demo, config.split)[:1])


def test_groups_and_names_add_up(tiny):
    config = tiny(*PLAIN, "select.groups=[pitch,timing]", "select.columns=[zcr,d_mfcc_1*]")
    svm, rnn = model_specs(["svm", "rnn"], config)
    assert set(svm.columns) == {*PITCH, "zcr", "d_mfcc_1", "d_mfcc_10", "d_mfcc_11", "d_mfcc_12"}
    assert set(svm.columns) - set(rnn.columns) == {"log_f0_relative"}  # Not in the view frame32.
    assert positions(["a[1]", "a1", "a?", "ab"], ["a?", "a[1]"], "key") == [2, 0]


@pytest.mark.parametrize("name", ["svm", "gmm", "lstm", "wrn", "fusion"])
def test_a_model_reads_its_columns_and_no_others(demo, tiny, name):
    subset = "select.columns=[mel_1*]" if name == "wrn" else "select.groups=[pitch]"
    config = tiny(*PLAIN, subset, "gmm.features=frame35", "fusion.members=[svm,gmm]")
    trial = planned(demo, config, name)

    def scrambling(wanted):
        def alter(clips):
            hit = np.array([(c in PITCH or c.startswith("mel_1")) == wanted for c in clips.columns])
            return replace(clips, values=np.where(hit, clips.values[::-1], clips.values))

        return alter

    with api.temporary_features([trial]) as features:
        ((run,),) = predictions([trial], features)
        (fold,) = fitted_folds(trial, features)
        same, others, own = fold.predict([lambda clips: clips, scrambling(False), scrambling(True)])
    assert np.array_equal(same, run.probabilities[np.searchsorted(run.rows, fold.fold.test)])
    assert np.array_equal(others, same)
    assert not np.allclose(own, same)


def test_a_subset_of_a_table_scores_as_a_table_of_those_columns(demo, tiny, tmp_path):
    values = np.random.default_rng(0).normal(size=(len(demo.utterances), 3))

    def scored(kept, *settings):
        header = ["path", *np.array(["pitch_mean", "loudness", "odd"])[kept]]
        rows = [[demo.file(u), *row[kept]] for u, row in zip(demo.utterances, values, strict=True)]
        (file := tmp_path / f"{len(kept)}.csv").write_text(csv_text([header, *rows]))
        config = tiny(f"precomputed.mine={file}", "svm.features=mine", *settings)
        return api.evaluate("demo", "svm", config).runs[0].probabilities

    subset = scored([0, 1, 2], "select.groups=[pitch]", "select.columns=[odd]")
    assert np.array_equal(subset, scored([0, 2]))


def test_a_bundle_keeps_its_subset_whatever_the_settings_say_later(demo, tiny, tmp_path):
    trial = planned(demo, tiny(*PLAIN, "select.groups=[pitch]"), "svm")
    with api.temporary_features([trial]) as features:
        ((run,),) = predictions([trial], features)
        bundle = api.fit_bundle(replace(trial, folds=[]), features, trial.folds[0])
    save_bundle(bundle, tmp_path / "b")
    recognizer = intona.load(tmp_path / "b", tiny("select.groups=[energy]"))
    found = recognizer.predict(demo.file(demo.utterances[run.rows[0]])).probabilities
    assert list(found.values()) == pytest.approx(run.probabilities[0], abs=1e-5)
    assert read_about(tmp_path / "b").card.subsets == {"svm": "select.groups=[pitch]"}


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [
        ("svm", "select.groups=[colour]", "Unknown group in select.groups 'colour'"),
        ("lstm", "select.columns=[zcr,f0]", "Unknown column in select.columns for lstm 'f0'"),
        ("fusion", "select.columns=[f0]", "The nearest names are"),
        ("ensemble", "select.groups=[pitch]", "leaves wrn no column"),
        ("whisper_small", "select.groups=[pitch]", "cannot apply to whisper_small"),
        ("general", "select.columns=[layer*]", "cannot apply to general"),
    ],
)
def test_a_subset_without_meaning_is_refused(tiny, name, setting, message):
    with pytest.raises(IntonaError, match=message):
        model_specs([name], tiny(setting))


def test_taking_columns_copies_only_the_clips_that_were_taken():
    clips = Clips.of([np.arange(6.0).reshape(2, 3), np.arange(6.0, 9).reshape(1, 3)], "abc")
    taken = clips.take(np.array([1])).take_columns(np.array([0, 2]))
    assert (taken.values.tolist(), taken.columns) == ([[6, 8]], ("a", "c"))
