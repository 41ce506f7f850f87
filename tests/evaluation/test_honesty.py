"""The rules of docs/evaluation.md, on whole evaluations."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from sklearn import metrics

from intona import IntonaError, evaluate
from intona.evaluation.scores import score
from intona.settings import load_config
from intona.training import fitting
from intona.training.predictions import load_predictions, save_predictions

# The other pretrained models have the same head as whisper_base, or tests of their own.
ALL = [*load_config().models, "whisper_base"]


@pytest.fixture(scope="module")
def settings(tiny, random_whisper):
    return lambda *more: tiny(f"encoder.checkpoints.whisper_base={random_whisper}", *more)


@pytest.fixture(scope="module")
def baseline(settings):
    return evaluate("demo", ALL, settings())


def test_the_scored_fold_changes_no_prediction_of_its_own(
    baseline, settings, table_of, empty_cache, tmp_path
):
    """With other labels on a scored fold, and half of its audio replaced, the rest is unmoved."""
    manifest, scored = baseline.manifest, baseline.folds[0].test
    utterances = list(manifest.utterances)
    for row in scored:
        utterances[row] = replace(utterances[row], emotion=manifest.labels[0])
    for row in scored[1::2]:
        soundfile.write(
            tmp_path / f"{row}.wav", np.random.default_rng(row).uniform(-1, 1, 9000), 16_000
        )
        utterances[row] = replace(utterances[row], path=str(tmp_path / f"{row}.wav"))
    changed = evaluate(table_of(manifest, utterances), ALL, settings())
    files = [changed.manifest.file(u) for u in changed.manifest.utterances]
    rows = [files.index(manifest.file(utterances[row])) for row in scored[::2]]
    for before, after in zip(baseline.runs, changed.runs, strict=True):
        np.testing.assert_array_equal(
            before.probabilities[scored[::2]], after.probabilities[rows], before.model
        )
        assert before.details[0] == after.details[0]
        assert before.details[1] != after.details[1]  # There, the changed rows did train.


def test_shuffled_labels_score_at_chance(tiny, table_of):
    config, models = (
        tiny("demo.sentences=6", "model.epochs=25", "network.hidden=32"),
        ["svm", "gmm", "gcn"],
    )
    real = evaluate("demo", models, config)
    rows = real.manifest.utterances
    labels = np.random.default_rng(0).permutation([u.emotion for u in rows])
    mixed = [replace(u, emotion=str(label)) for u, label in zip(rows, labels, strict=True)]
    shuffled = evaluate(table_of(real.manifest, mixed), models, config)
    for model in models:
        assert shuffled.scores(model)["uar"] == pytest.approx(0.2, abs=0.09)  # Three sigma.
        assert real.scores(model)["uar"] > 0.4


def test_recording_gain_changes_no_prediction(baseline, settings, table_of, tmp_path):
    manifest, scored = baseline.manifest, baseline.folds[0].test
    utterances = list(manifest.utterances)
    for row in scored:
        samples, rate = soundfile.read(manifest.file(utterances[row]))
        soundfile.write(tmp_path / f"{row}.wav", samples / 10, rate, "FLOAT")
        utterances[row] = replace(utterances[row], path=str(tmp_path / f"{row}.wav"))
    models = ["svm", "gmm", "gcn_bilstm", "wrn"]
    quiet = evaluate(table_of(manifest, utterances), models, settings())
    for model in models:
        before, after = (e.runs_of(model)[0].probabilities[scored] for e in (baseline, quiet))
        np.testing.assert_allclose(after, before, atol=0.01)


def test_the_same_seed_gives_the_same_bytes_with_any_number_of_workers(
    baseline, settings, empty_cache
):
    again = evaluate("demo", ALL, settings("run.workers=2"))
    for one, two in zip(baseline.runs, again.runs, strict=True):
        assert one.probabilities.tobytes() == two.probabilities.tobytes(), one.model
        assert one.key == two.key


def test_seeds_differ_and_are_averaged(baseline, settings):
    several = evaluate("demo", ["cnn"], settings("repeats=2"))
    first, second = several.runs
    np.testing.assert_array_equal(first.probabilities, baseline.runs_of("cnn")[0].probabilities)
    assert not np.array_equal(first.probabilities, second.probabilities)
    assert several.scores("cnn")["uar"] == np.mean(
        [several.scores_of(r)["uar"] for r in several.runs]
    )


@pytest.mark.parametrize(
    ("setting", "marks"),
    [
        ("split.protocol=loso", ("synthetic",)),
        ("split.protocol=random", ("synthetic", "speaker-dependent")),
        ("split.protocol=test1", ("synthetic", "speaker-dependent")),
        ("adapt.speaker=true", ("synthetic", "speaker-adapted")),
    ],
)
def test_results_carry_their_marks(tiny, setting, marks):
    assert evaluate("demo", ["svm"], tiny(setting)).marks == marks


@pytest.fixture
def trained(monkeypatch):
    """The names of the models that are fitted, in order."""
    names, fit = [], fitting.fit_model
    monkeypatch.setattr(
        fitting, "fit_model", lambda model, *a: names.append(model.name) or fit(model, *a)
    )
    return names


def test_combinations_reuse_their_members_and_loss_retrains_only_networks(tiny, trained):
    evaluate("demo", ["rnn", "wrn", "gmm", "svm"], tiny("seed=7"))
    trained.clear()
    evaluate("demo", ["ensemble"], tiny("seed=7"))
    assert trained == ["ensemble"] * 3
    trained.clear()
    evaluate("demo", ["gmm", "svm", "rnn"], tiny("seed=7", "model.loss=ce_center"))
    assert trained == ["rnn"] * 3


def test_a_damaged_fold_is_trained_again_alone(tiny, trained, empty_cache):
    before = evaluate("demo", ["svm"], tiny())
    entry = next(empty_cache.glob("folds/*"))
    data = entry.read_bytes()
    entry.write_bytes(data[:700] + b"damage" + data[706:])
    after = evaluate("demo", ["svm"], tiny())
    assert len(trained) == 3 + 1
    np.testing.assert_array_equal(before.runs[0].probabilities, after.runs[0].probabilities)


def test_cross_corpus_with_a_label_map(demo, tiny, table_of):
    own = {u.speaker for u in demo.utterances[:20]}
    scored = table_of(demo, [u for u in demo.utterances if u.speaker in own], "scored")
    others = [replace(u, emotion=u.emotion.replace("happiness", "joy")) for u in demo.utterances]
    other = table_of(demo, [u for u in others if u.speaker not in own], "other")
    settings = ["split.protocol=cross_corpus", f"split.train_on=[{other}]"]
    result = evaluate(scored, ["svm"], tiny(*settings, "ingest.label_map={joy: happiness}"))
    assert result.manifest.labels == demo.labels
    assert {result.manifest.utterances[row].corpus for row in result.runs[0].rows} == {"scored"}
    assert result.scores("svm")["uar"] > 0.35
    assert "speaker-dependent" not in result.marks


def test_two_tables_of_the_same_speakers_are_speaker_dependent(demo, tiny, table_of):
    first = demo.utterances[0].text
    test = table_of(demo, [u for u in demo.utterances if u.text == first], "test")
    train = table_of(demo, [u for u in demo.utterances if u.text != first], "train")
    config = tiny("split.protocol=cross_corpus", f"split.train_on=[{train}]")
    assert "speaker-dependent" in evaluate(test, ["svm"], config).marks


def test_another_corpus_of_the_same_name_is_refused_not_ignored(demo, tiny, table_of, tmp_path):
    (tmp_path / "b").mkdir()
    one, other = (
        table_of(demo, demo.utterances[:30]),
        table_of(demo, demo.utterances[30:], "b/corpus"),
    )
    with pytest.raises(IntonaError, match="a name of its own"):
        evaluate(one, ["svm"], tiny(f"split.train_on=[{other}]"))


def test_the_audit_warns_before_training(demo, tiny, table_of, caplog):
    twice = replace(demo.utterances[0], speaker=demo.utterances[0].speaker.upper())
    evaluate(table_of(demo, [twice, *demo.utterances[1:]]), ["svm"], tiny())
    assert twice.speaker in caplog.text


def test_predictions_survive_saving(baseline, tmp_path):
    save_predictions(tmp_path / "runs.npz", baseline.runs)
    for saved, loaded in zip(baseline.runs, load_predictions(tmp_path / "runs.npz"), strict=True):
        np.testing.assert_equal(vars(saved), vars(loaded))


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_scores_equal_scikit_learn():
    rng = np.random.default_rng(0)
    actual, predicted = rng.choice([0, 0, 1, 2], 50), rng.choice([0, 1, 3], 50)
    assert score(actual, predicted, 5) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(actual, predicted),
            "uar": metrics.balanced_accuracy_score(actual, predicted),
            "macro_f1": metrics.f1_score(actual, predicted, average="macro"),
        }
    )


@pytest.mark.parametrize("model", ["svm", "gmm", "cnn"])
def test_a_named_validation_part_never_trains(model, demo, tiny, tmp_path):
    """With one setting to choose from, its labels can change only the calibration."""
    parts = {"s01": "test", "s02": "dev"}

    def predicted(shift):
        rows = [
            f"{demo.file(u)},{demo.labels[(number + shift * (u.speaker == 's02')) % 5]},"
            f"{u.speaker},{parts.get(u.speaker, 'train')}"
            for u, number in zip(demo.utterances, demo.label_numbers(), strict=True)
        ]
        (tmp_path / "t.csv").write_text("\n".join(["path,emotion,speaker,fold", *rows]))
        config = tiny("split.protocol=given", "model.refit_share=1", "model.balance=none")
        logs = np.log(evaluate(tmp_path / "t.csv", [model], config).runs[0].probabilities)
        logs -= logs.mean(1, keepdims=True)
        return logs / logs.std()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("intona.models.kernel.svm.COSTS", (5.0,))
        np.testing.assert_allclose(predicted(0), predicted(1), atol=1e-4)


def test_an_utterance_without_a_speaker_could_be_by_a_scored_one(demo, tiny, tmp_path):
    rows = [
        f"{demo.file(u)},{u.emotion},{u.speaker * (i != 59)},{'test' if i < 10 else 'train'}"
        for i, u in enumerate(demo.utterances)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["path,emotion,speaker,fold", *rows]))
    evaluation = evaluate(tmp_path / "t.csv", ["svm"], tiny("split.protocol=given"))
    assert evaluation.marks == ("speaker-dependent",)
