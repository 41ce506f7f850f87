from dataclasses import replace

import numpy as np
import pytest
from bundled import files, tiny
from scipy.spatial.distance import mahalanobis

import intona
from intona.audio.loading import RATE_HZ, load_audio
from intona.features.store import Clips
from intona.models.familiarity import MOST_FAMILIAR, doubt, fit_familiarity, novelty
from intona.models.interface import Data, Task


def clips_of(rows):
    return Clips.of(list(rows.astype("f")[:, None]), [f"c{i}" for i in range(rows.shape[1])])


def task_of(rows):
    parts = np.array_split(np.arange(len(rows)), 4)
    inner = tuple((np.setdiff1d(np.arange(len(rows)), part), part) for part in parts)
    return Task("model", Data({"": clips_of(rows)}), np.arange(len(rows)) % 2, 2, inner, 0)


def test_the_novelty_is_a_mahalanobis_distance():
    random = np.random.default_rng(0)
    rows, new = np.split(random.standard_normal((105, 6)) @ random.standard_normal((6, 6)), [100])
    state, _ = fit_familiarity(task_of(rows))
    inverse = np.linalg.inv(np.corrcoef(rows.T) + 3 * np.eye(6))
    distances = [mahalanobis(z, np.zeros(6), inverse) for z in (new - rows.mean(0)) / rows.std(0)]
    mean, spread = state["familiar.usual"]
    found = novelty(clips_of(new), state) * spread + mean
    np.testing.assert_allclose(found, 2 * np.log(distances), atol=1e-4)


@pytest.mark.parametrize("width", [40, 3000])
def test_new_rows_of_the_same_kind_are_familiar_and_shifted_ones_are_not(width):
    random = np.random.default_rng(width)
    rows = random.standard_normal((600, 20)) @ random.standard_normal((20, width))
    rows += random.standard_normal(rows.shape)
    state, held_out = fit_familiarity(task_of(rows[:300]))
    assert held_out.mean() == pytest.approx(0, abs=1e-6)
    assert np.mean(novelty(clips_of(rows[300:]), state) <= MOST_FAMILIAR) > 0.95
    shifted = rows[300:] + 1.5 * rows.std(0) * random.choice([-1, 1], width)
    assert np.all(novelty(clips_of(shifted), state) > MOST_FAMILIAR)


def test_a_validation_part_that_never_trains_is_not_what_is_familiar():
    rows = np.random.default_rng(0).standard_normal((80, 5))
    rows[:20] += 9
    task = task_of(rows)
    state, _ = fit_familiarity(replace(task, inner=task.inner[:1], refits=False))
    np.testing.assert_allclose(state["familiar.mean"], rows[20:].mean(0), atol=1e-5)


def test_doubt_only_grows_and_spares_the_usual():
    values = doubt(np.linspace(-3, 30, 34), most=4)
    assert values[:4].tolist() == [1] * 4
    assert np.all(np.diff(values) >= 0)
    assert values[-1] == 4


@pytest.mark.parametrize("model", ["svm", "gmm", "lstm", "fusion"])
def test_a_real_voice_is_unfamiliar_to_a_model_of_the_demo(model, shared, tmp_path):
    config = tiny({"fusion.members": ["svm", "gmm"]})
    recognizer = intona.load(intona.train("demo", model, tmp_path / "bundle", config))
    assert np.mean([recognizer.predict(file).familiar for file in files()[::4]]) >= 0.9
    real = sorted((shared / "corpora" / "emodb").rglob("*.wav"))[::60]
    results = [recognizer.predict(load_audio(file), RATE_HZ) for file in real]
    assert [result.familiar for result in results] == [False] * len(real)
    assert np.mean([max(result.probabilities.values()) for result in results]) < 0.6
