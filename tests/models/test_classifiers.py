from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from intona import evaluate
from intona.features.store import Clips
from intona.models.calibration import fit_temperature
from intona.models.fitted import Predictor, fit_model
from intona.models.gmm import likelihood
from intona.models.gmm.frame_context import context_of, in_context
from intona.models.gmm.likelihood import states_by_size
from intona.models.interface import Data, Task
from intona.models.kernel import svm, tuning
from intona.registry import Resolver
from intona.runtime.errors import IntonaError

LABELS = np.arange(120) % 3
HALVES = ((np.arange(60), np.arange(60, 120)), (np.arange(60, 120), np.arange(60)))
COLUMNS = [
    f"layer{n}_{pooling}_{i}" for n in (1, 2) for pooling in ("mean", "std") for i in range(3)
]


def task_for(name, frames=1, labels=LABELS):
    """Only the last layer's deviations tell the labels."""
    rng = np.random.default_rng(0)
    clips = [rng.normal(3 * np.eye(12)[9 + y], size=(frames, 12)).astype("f4") for y in labels]
    return Task(name, Data({"": Clips.of(clips, COLUMNS)}), labels, 3, HALVES, 0)


def fitted(task, config):
    """The fit, and its predictor."""
    model = Resolver(config).model(task.name)
    fit = fit_model(model, task)
    return fit, Predictor(model, fit.state)


def scored(task, config):
    """The fit, and its raw scores for the training side."""
    fit, predictor = fitted(task, config)
    return fit, predictor.scorer(task.data).scores


def test_the_least_squares_svm_solves_its_linear_system(tiny):
    labels = np.minimum(np.arange(120) % 5, 2)
    task = task_for("svm", labels=labels)
    fit, scores = scored(task, tiny())
    kernel = rbf_kernel(tuning.scaled(task.data.clips, fit.state), gamma=svm.GAMMA / 12)
    slack = np.diag(1 / fit.chosen["cost"] / compute_sample_weight("balanced", labels))
    system = np.block([[kernel + slack, np.ones((120, 1))], [np.ones(120), 0]])
    solution = np.linalg.solve(system, np.vstack([np.eye(3)[labels], np.zeros(3)]))
    np.testing.assert_allclose(scores, kernel @ solution[:-1] + solution[-1], atol=1e-3)


@pytest.mark.parametrize("most_rows", [5000, 25])  # One exact machine, and Nyström's method.
def test_each_family_of_columns_counts_as_much_as_another(most_rows, tiny, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROWS", most_rows)
    task = task_for("svm")
    clips = task.data.clips

    def scores(name, order, columns):
        data = Data({"": replace(clips, values=clips.values[:, order], columns=columns)})
        return scored(replace(task, name=name, data=data), tiny())[1]

    families = [f"{'large' if i < 9 else 'small'}_{i}" for i in range(12)]
    repeated = scores("svm", [*range(9), *[9, 10, 11] * 3], list("abcdefghijklmnopqr"))
    np.testing.assert_allclose(scores("svm_dynamics", range(12), families), repeated, atol=2e-3)


def test_the_hinge_svm_equals_scikit_learn(tiny):
    task = task_for("svm")
    fit, scores = scored(task, tiny("svm.loss=hinge"))
    rows = tuning.scaled(task.data.clips, fit.state)
    machine = SVC(C=fit.chosen["cost"], gamma=svm.GAMMA / 12)
    expected = [machine.fit(rows, y == LABELS).decision_function(rows) for y in range(3)]
    np.testing.assert_allclose(scores, np.transpose(expected), atol=0.03)


@pytest.mark.parametrize("name", ["svm", "whisper_base"])
def test_a_large_training_side_is_fitted_in_parts(name, tiny, monkeypatch):
    task = task_for(name)
    whole = scored(task, tiny())[1]
    monkeypatch.setattr(tuning, "MOST_ROWS", 50)
    parts = scored(task, tiny())[1]
    assert 0.9 < np.corrcoef(whole.ravel(), parts.ravel())[0, 1] < 0.9999


def test_a_very_large_svm_keeps_a_fixed_number_of_supports(tiny, monkeypatch):
    labels = np.minimum(np.arange(120) % 5, 2)
    task = task_for("svm", labels=labels)
    clips = task.data.clips
    task = replace(task, data=Data({"": clips, "noise": replace(clips, values=clips.values + 1)}))
    monkeypatch.setattr(tuning, "MOST_ROWS", 50)
    monkeypatch.setattr(svm, "SUPPORTS", 30)
    fit, scores = scored(task, tiny())
    assert fit.state["supports"].shape == (30, 12)

    rows = np.vstack([tuning.scaled(c, fit.state) for c in task.data.copies.values()])
    mapped = Nystroem(gamma=svm.GAMMA / 12, n_components=30).fit(fit.state["supports"]).transform
    expected = Ridge(1 / fit.chosen["cost"]).fit(
        mapped(rows),
        np.eye(3)[np.tile(labels, 2)],
        compute_sample_weight("balanced", np.tile(labels, 2)),
    )
    np.testing.assert_allclose(scores, expected.predict(mapped(rows[:120])), atol=0.01)


def test_a_very_large_svm_bears_equal_supports(tiny, monkeypatch):
    task = task_for("svm")
    task.data.clips.values[:] = np.tile(task.data.clips.values[:6], (20, 1))
    monkeypatch.setattr(tuning, "MOST_ROWS", 25)
    assert (scored(task, tiny())[1].argmax(1) == LABELS).all()


def test_an_svm_score_is_the_same_bytes_alone_and_in_company(tiny, monkeypatch):
    monkeypatch.setattr(svm, "_TILE", 50)
    task = task_for("svm")
    score = fitted(task, tiny())[1].scorer
    singles = [Data({"": task.data.clips.take(np.array([i]))}) for i in range(120)]
    alone = np.vstack([score(data).scores for data in singles])
    np.testing.assert_array_equal(alone, score(task.data).scores)
    monkeypatch.setattr(svm, "_TILE", 120)
    np.testing.assert_allclose(alone, score(task.data).scores, atol=1e-4)


@pytest.mark.parametrize("method", ["map", "em"])
def test_gmm_decides_by_likelihood_and_one_pass_gives_every_size(method, tiny):
    task, config = task_for("gmm", frames=9), tiny(f"gmm.method={method}")
    fit, _ = fitted(task, config)
    assert (fit.scores.argmax(1) == LABELS[fit.heldout]).mean() > 0.95
    states = list(states_by_size(task.data.clips, LABELS, 3, config.gmm, "cpu", [1, 4, 8]))
    assert [state["weights"].shape for state in states] == [(3, 1), (3, 4), (3, 8)]
    np.testing.assert_array_equal(states[1]["means"], fit.state["means"])


@pytest.mark.parametrize(("method", "size"), [("map", 256), ("em", 128)])
def test_only_full_covariances_see_a_correlation_and_they_shrink_to_fit(method, size, tiny):
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    clips = [(rng.normal(size=(50, 2)) @ [[1, 1 - 2 * y], [0, 0.5]]).astype("f4") for y in labels]
    task = Task("gmm", Data({"": Clips.of(clips, "ab")}), labels, 2, HALVES, 0)

    def accuracy(covariance):
        config = tiny(f"gmm.method={method}", f"gmm.covariance={covariance}", "gmm.components=1")
        return (scored(task, config)[1].argmax(1) == labels).mean()

    assert accuracy("diagonal") < 0.7 < 0.99 < accuracy("full")
    large = tiny(f"gmm.method={method}", "gmm.covariance=full", "gmm.components=512")
    fit, _ = fitted(task, large)
    assert fit.state["variances"].shape[:2] == (2, size)
    assert f"gmm used {size}" in fit.warnings[0]


def test_a_frame_in_context():
    ramp = np.arange(21, dtype=np.float32)
    frames = np.column_stack([ramp + 7, ramp + 7, 2 * ramp])
    joined = in_context(frames, context_of(["mfcc12", "mfcc1_delta", "log_energy"]))
    np.testing.assert_allclose(joined[10], [0, 17, 20, -20, -16, -8, 8, 16, 20, 0.5])
    np.testing.assert_allclose(joined[18], [8, 25, 36, -32, -16, -8, 4, 4, 4, 0.9])


@pytest.mark.parametrize(("method", "least", "most"), [("map", 0.9, 1), ("em", 0, 0.7)])
def test_only_the_adapted_mixtures_tell_a_rise_from_a_fall(method, least, most, tiny):
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    clips = [rng.normal(np.linspace(-2, 2, 20)[:: 1 - 2 * y, None]).astype("f4") for y in labels]
    task = Task("gmm", Data({"": Clips.of(clips, ["log_energy"])}), labels, 2, HALVES, 0)
    fit, _ = fitted(task, tiny(f"gmm.method={method}"))
    assert least <= (fit.scores.argmax(1) == labels[fit.heldout]).mean() <= most


@pytest.mark.parametrize("at_most", [1, 7, 50, 1000])
def test_frames_are_thinned_evenly_across_utterances(at_most):
    rng = np.random.default_rng(at_most)
    clips = Clips.of([rng.random((n, 2)) for n in rng.integers(1, 20, 15)], "ab")
    thinned = likelihood._thinned(clips, {"columns": np.arange(2)}, at_most)
    np.testing.assert_array_equal(thinned, clips.frames(at_most))


def test_gmm_takes_any_subset_of_columns_and_refuses_what_it_cannot_do(tiny):
    fit, _ = fitted(task_for("gmm", frames=9), tiny("gmm.columns=[layer1_mean_0, layer2_mean_1]"))
    assert (fit.scores.argmax(1) == LABELS[fit.heldout]).mean() < 0.5
    with pytest.raises(IntonaError, match="Choose from: layer1_mean_0"):
        fitted(task_for("gmm"), tiny("gmm.columns=[pitch]"))
    with pytest.raises(IntonaError, match=r"gmm\.components"):
        fitted(task_for("gmm"), tiny("gmm.components=8192", "gmm.method=em"))


def test_a_background_model_too_large_for_the_data_shrinks_and_says_so(tiny, caplog):
    (run,) = evaluate("demo", ["gmm"], tiny("gmm.components=8192")).runs
    assert run.details[0].chosen["components"] == 128
    assert "gmm.components=8192 is too large" in caplog.text


def test_temperature_recovers_a_known_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (8000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(30 * logits, labels)[0] == pytest.approx(30, rel=0.05)


def test_a_flawless_validation_part_does_not_give_certainty():
    temperature, _ = fit_temperature(np.eye(3)[LABELS[:9]], LABELS[:9])
    assert softmax(np.eye(3)[0] / temperature)[0] == pytest.approx(0.9 + 0.1 / 3, abs=1e-3)


@pytest.mark.parametrize("name", ["svm", "gmm", "whisper_base"])
def test_an_emotion_that_training_lacks_is_never_predicted(name, tiny):
    task = task_for(name, labels=np.arange(120) % 2 * 2)
    probabilities = fitted(task, tiny("gmm.components=1"))[1](task.data).probabilities
    assert (probabilities[:, 1] == 0).all()
    assert (probabilities.argmax(1) == task.labels).mean() > 0.9


def members(*strengths):
    rng = np.random.default_rng(0)
    each = [softmax(s * np.eye(3)[LABELS] + rng.normal(size=(120, 3)), 1) for s in strengths]
    return Data(members=np.stack(each, 1))


def test_fusion_trusts_the_better_member(tiny):
    task = Task("fusion", members(0, 2), LABELS, 3, (), 0)
    fit, _ = fitted(task, tiny("fusion.members=[svm, gmm]"))
    assert fit.chosen["weight_gmm"] > 2 * fit.chosen["weight_svm"]


def test_fusion_weighs_by_the_sixth_power_of_each_members_loss(tiny):
    data = members(1.6, 2)
    fit, _ = fitted(Task("fusion", data, LABELS, 3, (), 0), tiny("fusion.members=[svm, gmm]"))
    first, second = (log_loss(LABELS, data.members[:, i]) for i in range(2))
    ratio = fit.chosen["weight_svm"] / fit.chosen["weight_gmm"]
    assert ratio == pytest.approx((second / first) ** 6, rel=0.1)


@pytest.mark.parametrize("strengths", [(2.5, 0), (2.5, 1, 1), (1.5, 1.5), (2, 1.8, 0.5)])
def test_fusion_is_no_worse_than_its_best_member_on_new_utterances(strengths, tiny):
    rng, labels = np.random.default_rng(1), np.arange(6000) % 3
    noises = rng.normal(size=(len(strengths), 6000, 3)) * 0.6 + rng.normal(size=(6000, 3)) * 0.8
    each = [
        softmax(s * (s * np.eye(3)[labels] + n), 1) for s, n in zip(strengths, noises, strict=True)
    ]
    given, names = np.stack(each, 1), ["svm", "gmm", "cnn"][: len(strengths)]
    task = Task("fusion", Data(members=given[:120]), LABELS, 3, (), 0)
    fused = fitted(task, tiny(f"fusion.members={names}"))[1](Data(members=given[120:]))
    best = max((own.argmax(1) == labels)[120:].mean() for own in each)
    assert (fused.probabilities.argmax(1) == labels[120:]).mean() > best - 0.005


def test_the_ensemble_is_a_softmax_layer_on_the_sum(tiny):
    data = members(1.5, 1.5)
    fit, predictor = fitted(Task("ensemble", data, LABELS, 3, (), 0), tiny())
    state, got = fit.state, predictor(data).probabilities
    layer = data.members.sum(1) @ state["weights"][:3] + state["weights"][3]
    np.testing.assert_allclose(got, softmax(layer / state["temperature"], 1))
    assert (got.argmax(1) == LABELS).mean() > (data.members[:, 0].argmax(1) == LABELS).mean()
