"""The encoders' head for emotions, from nothing and from another head."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from intona.features.store import Clips
from intona.models.interface import Data, Task
from intona.models.kernel import softmax as head
from intona.models.kernel.tuning import COPY_WEIGHT, scaled
from intona.models.starts import Start

WIDTH = 200
COLUMNS = [f"layer1_{pooling}_{i}" for pooling in ("mean", "std") for i in range(WIDTH // 2)]
MEANS = np.random.default_rng(0).normal(0, 0.2, (4, WIDTH)).astype("f4")  # Of each emotion.
NAMES = ("anger", "fear", "joy", "sadness")
START = Start("", Path(), "", NAMES, {"scale": np.ones(WIDTH, "f4"), "weights": MEANS.T}, None, ())


def clips_of(labels, seed):
    noise = np.random.default_rng(seed).standard_normal((len(labels), WIDTH), "f4")
    # The offset and the factor are those of another studio.
    return Clips.of(list((1 + 2 * (MEANS[labels] + noise))[:, None]), COLUMNS)


def task_of(labels, seed=0, **more):
    even = np.arange(len(labels)) // 4 % 2 == 0
    if even.all():
        even = np.arange(len(labels)) % 2 == 0
    halves = np.flatnonzero(even), np.flatnonzero(~even)
    data = Data({"": clips_of(labels, seed)})
    return Task("head", data, labels, 4, (halves, halves[::-1]), 0, **more)


def scores_of(state, clips):
    return scaled(clips, state) @ state["weights"] + state["bias"]


def accuracy(each, **more):
    labels, test = np.tile(np.arange(4), each), np.tile(np.arange(4), 100)
    fits = [head.fit_softmax(task_of(labels, seed, **more)) for seed in range(8)]
    return np.mean([scores_of(fit.state, clips_of(test, 99)).argmax(1) == test for fit in fits])


def test_it_is_a_class_balanced_logistic_regression_with_lighter_copies(monkeypatch):
    monkeypatch.setattr(head, "FULL_SIZE", 180)  # So the 90 clips get half of each value.
    labels = np.minimum(np.arange(90) % 6, 3)
    task = task_of(labels)
    task = replace(task, data=Data({"": task.data.clips, "room": clips_of(labels, 1)}))
    state = head.fit_softmax(task).state
    shares = np.repeat([1, head.DEVIATION_WEIGHT / 2], WIDTH // 2)

    def design(clips):
        return np.c_[scaled(clips, state) * np.sqrt(shares / shares.sum()), np.ones(len(clips))]

    weights = np.outer([1, COPY_WEIGHT], compute_sample_weight("balanced", labels)).ravel()
    reference = LogisticRegression(alpha=head.PENALTY / 2, fit_intercept=False, tol=1e-8)
    rows = np.vstack([design(clips) for clips in task.data.copies.values()])
    reference.fit(rows, np.tile(labels, 2), weights)
    new = clips_of(labels, 2)
    expected = reference.predict_proba(design(new))
    np.testing.assert_allclose(softmax(scores_of(state, new), 1), expected, atol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_duals_minimise_the_loss_for_any_shares_and_offsets(seed, monkeypatch):
    monkeypatch.setattr(head, "STEPS", 300)
    random, classes = np.random.default_rng(seed), 2 + seed
    rows, offsets = random.normal(0, 0.4, (30, 6)), random.normal(0, 2, (30, classes))
    targets, penalties = random.dirichlet(np.ones(classes), 30), random.uniform(0.02, 0.5, 30)

    def loss(flat):
        logs = log_softmax(offsets + rows @ flat.reshape(6, classes), 1)
        return flat @ flat / 2 - (targets * logs).sum(1) @ (1 / penalties)

    expected = minimize(loss, np.zeros(6 * classes)).x.reshape(6, classes)
    duals = head.softmax_duals(rows @ rows.T, targets, penalties, offsets)
    np.testing.assert_allclose(rows.T @ duals, expected, atol=1e-3)


def test_a_start_makes_one_clip_an_emotion_worth_many():
    assert accuracy(1, start=START, names=NAMES) > accuracy(10) > accuracy(1)


@pytest.mark.parametrize("names", [("怒", "惧", "喜", "哀"), NAMES[::-1]])
def test_labels_in_another_language_or_with_another_meaning_gain_too(names):
    assert accuracy(8, start=START, names=names) > accuracy(8) + 0.1


def test_a_start_that_knows_nothing_costs_little_with_many_labels():
    noise = np.random.default_rng(1).normal(size=(WIDTH, 4)).astype("f4")
    useless = replace(START, state=START.state | {"weights": noise})
    assert accuracy(60, start=useless, names=NAMES) > accuracy(60) - 0.01


def test_held_out_scores_do_not_depend_on_the_held_out_labels(monkeypatch):
    monkeypatch.setattr(head, "TRUSTS", (1.0,))
    task = task_of(np.tile(np.arange(4), 6), start=START, names=("a", "b", "c", "d"))
    task = replace(task, inner=task.inner[:1])
    changed = task.labels.copy()
    changed[task.inner[0][1]] = 0
    scores = [head.fit_softmax(each).scores for each in (task, replace(task, labels=changed))]
    np.testing.assert_array_equal(*scores)
