import subprocess
import sys
import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest
from models.mixtures import beside_scikit_learn, devices
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from intona.models.gmm.em import Mixture, adapt, em_step, log_likelihoods, statistics
from intona.models.gmm.mixture import _doubled, grow, largest_size
from intona.runtime.errors import IntonaError

WIDTH = 12
FLOOR = np.full(WIDTH, 1e-4)
# Overlapping clusters take NumPy's dense path, and distant ones its sparse path.
spreads = pytest.mark.parametrize("spread", [0.3, 2.0])


def log_likelihood(mixture, frames, device="cpu"):
    return log_likelihoods([mixture], frames, device)[0]


def mixture_of(weights, means, variances):
    return Mixture(*(np.array(part, np.float32) for part in (weights, means, variances)))


def clusters(spread, count=2500, size=32):
    """Standardised frames, and a rough mixture to start from."""
    rng = np.random.default_rng(0)
    centres = spread * rng.normal(size=(size, WIDTH))
    frames = centres[np.arange(count) % size] + rng.normal(size=(count, WIDTH))
    scale = frames.std(0)
    frames = ((frames - frames.mean(0)) / scale).astype(np.float32)
    variances = rng.uniform(1, 2, centres.shape) / scale**2
    return frames, mixture_of(rng.dirichlet(np.full(size, 20)), frames[:size], variances)


def joint_log_densities(mixture, frames):
    densities = norm.logpdf(frames[:, None].astype(float), mixture.means, mixture.variances**0.5)
    return densities.sum(2) + np.log(mixture.weights)


@devices
@spreads
def test_likelihoods_and_statistics_follow_their_definitions(device, spread):
    frames, mixture = clusters(spread)
    frames.setflags(write=False)
    joint = joint_log_densities(mixture, frames)
    posteriors = softmax(joint, 1)
    found = statistics(mixture, frames, device)
    assert log_likelihood(mixture, frames, device) == pytest.approx(logsumexp(joint, 1), abs=1e-4)
    assert found.log_likelihood == pytest.approx(logsumexp(joint, 1).sum(), abs=0.05)
    assert found.counts == pytest.approx(posteriors.sum(0), abs=2e-3)
    assert found.first == pytest.approx(posteriors.T @ frames, abs=5e-3)
    assert found.second == pytest.approx(posteriors.T @ frames**2, abs=1e-2)


@devices
@spreads
def test_em_matches_scikit_learn_from_the_same_start(device, spread):
    frames, start = clusters(spread)
    mixture, score, peer = beside_scikit_learn(start, frames, FLOOR, device, 4)
    assert score == pytest.approx(peer.lower_bound_, abs=1e-4)
    assert mixture.weights == pytest.approx(peer.weights_, abs=1e-5)
    assert mixture.means == pytest.approx(peer.means_, abs=1e-3)
    assert mixture.variances == pytest.approx(peer.covariances_, rel=2e-3)


@devices
@spreads
def test_likelihood_never_falls_even_when_the_floor_binds(device, spread):
    frames, mixture = clusters(spread)
    floor, scores = 0.8 * mixture.variances.min(0), []
    for _ in range(20):
        mixture, score = em_step(mixture, frames, floor, device)
        scores.append(score)
    assert np.diff(scores).min() > -1e-5
    assert scores[-1] > scores[0] + 0.5
    assert (mixture.variances >= floor).all()
    assert (mixture.variances == floor).any()


@devices
@spreads
def test_an_empty_component_stays_where_it_is(device, spread):
    frames, mixture = clusters(spread)
    mixture.means[0] = 50
    updated, _ = em_step(mixture, frames, FLOOR, device)
    assert (updated.means[0] == 50).all()
    assert (updated.variances[0] == mixture.variances[0]).all()
    assert 0 < updated.weights[0] < 1e-6


@devices
def test_far_frames_and_no_frames(device):
    frames, mixture = clusters(2.0)
    far = 100 * frames[:5]
    expected = logsumexp(joint_log_densities(mixture, far), 1)
    assert log_likelihood(mixture, far, device) == pytest.approx(expected, rel=1e-5)
    assert log_likelihood(mixture, frames[:0], device).shape == (0,)
    nothing = statistics(mixture, frames[:0], device)
    same = adapt(mixture, nothing, 16, FLOOR)
    for name, values in asdict(mixture).items():
        assert getattr(same, name) == pytest.approx(values, rel=1e-5)


def test_statistics_add_up():
    frames, mixture = clusters(2.0)
    parts = statistics(mixture, frames[:700]), statistics(mixture, frames[700:])
    for name, whole in asdict(statistics(mixture, frames)).items():
        assert sum(getattr(part, name) for part in parts) == pytest.approx(
            whole, rel=1e-5, abs=1e-3
        )


def test_a_longer_pass_yields_the_same_smaller_mixtures():
    frames, _ = clusters(2.0)
    short, long = list(grow(frames, 8, 3, FLOOR)), list(grow(frames, 64, 3, FLOOR))
    assert [len(mixture.weights) for mixture in long] == [1, 2, 4, 8, 16, 32, 64]
    for one, other in zip(short, long, strict=False):
        for name, values in asdict(one).items():
            assert values.dtype == np.float32
            assert values.tobytes() == getattr(other, name).tobytes()
    assert np.diff([log_likelihood(mixture, frames).mean() for mixture in long]).min() > 0


def test_numpy_and_torch_grow_the_same_mixture():
    frames, _ = clusters(2.0)
    ours, torchs = (list(grow(frames, 8, 3, FLOOR, device))[-1] for device in ("cpu", "cpu:0"))
    assert ours.means == pytest.approx(torchs.means, abs=1e-3)


def test_growth_finds_four_clusters():
    corners = np.array([[-2, -1], [-2, 1], [2, -1], [2, 1]])
    frames = corners.repeat(250, 0) + np.random.default_rng(0).normal(0, 0.2, (1000, 2))
    one, _, four = grow(frames, 4, 4, FLOOR[:2])
    assert one.means[0] == pytest.approx(frames.mean(0), abs=1e-5)
    assert one.variances[0] == pytest.approx(frames.var(0), rel=1e-5)
    assert sorted(four.means.round(1).tolist()) == corners.tolist()
    assert four.variances == pytest.approx(np.full((4, 2), 0.04), rel=0.25)


def test_splitting_replaces_a_starved_component_and_keeps_the_moments():
    mixture = mixture_of([1e-6, 1], [[50, 50], [1, 2]], [[1, 1], [4, 3]])
    doubled, parents = _doubled(mixture, 1000)
    assert parents.tolist() == [1, 1, 1, 1]
    assert len(np.unique(doubled.means, axis=0)) == 4
    assert doubled.weights @ doubled.means == pytest.approx([1, 2])
    assert doubled.weights @ (doubled.variances + doubled.means**2) == pytest.approx([5, 7])


def test_constant_columns_and_repeated_frames_stay_finite():
    frames = np.tile(np.float32([[0, -1], [0, 1]]), (100, 1))
    *_, mixture = grow(frames, 16, 4, 0.01 * frames.var(0))
    assert np.isfinite(log_likelihood(mixture, frames + 1)).all()
    assert mixture.weights.sum() == pytest.approx(1)


def test_largest_size():
    counts = [0, 9, 10, 19, 20, 639, 640, 81_920]
    assert [largest_size(count) for count in counts] == [0, 0, 1, 1, 2, 32, 64, 8192]


@pytest.mark.parametrize(
    ("count", "components", "advice"),
    [(639, 64, "32 or less"), (5, 1, "Add recordings"), (639, 24, "power of two"), (9, 0, "two")],
)
def test_an_impossible_size_is_refused_at_the_call(count, components, advice):
    with pytest.raises(IntonaError, match=rf"gmm\.components is {components}.*{advice}"):
        grow(np.zeros((count, WIDTH)), components, 1, FLOOR)


def test_adaptation_by_hand():
    background = mixture_of([0.5, 0.5], [[0], [100]], [[1], [1]])
    seen = statistics(background, np.float32([[1], [3], [1], [3]]))
    full = adapt(background, seen, 4, FLOOR[:1])
    assert full.means[:, 0] == pytest.approx([1, 100])
    assert full.weights == pytest.approx([0.6, 0.4])  # 0.75 and 0.5, normalised.
    assert full.variances[:, 0] == pytest.approx([(5 + 1) / 2 - 1, 1])
    assert adapt(background, seen, 4, np.array([1.5])).variances[1] == 1.5


def test_memory_does_not_grow_with_the_frames():
    frames, mixture = clusters(2.0, count=40_000, size=1024)
    em_step(mixture, frames[:2000], FLOOR)  # Imports happen before the measurement.
    tracemalloc.start()
    em_step(mixture, frames, FLOOR)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(frames) * 1024 / 8


def test_the_cpu_path_does_not_import_torch():
    code = (
        "import sys, numpy; from intona.models.gmm.mixture import grow;"
        "list(grow(numpy.eye(40), 4, 1, numpy.ones(40))); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
