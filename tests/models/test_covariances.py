"""Full covariances, and the shortlists of large mixtures."""

import numpy as np
import pytest
from models.mixtures import beside_scikit_learn, devices
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from intona.models.gmm import mixture as training
from intona.models.gmm.covariances import floored
from intona.models.gmm.em import Mixture, adapt, em_step, log_likelihoods, statistics
from intona.models.gmm.mixture import _doubled, grow, largest_size
from intona.models.gmm.posteriors import posterior_sums
from intona.models.gmm.shortlists import Shortlists, listed_sums
from intona.runtime.errors import IntonaError

WIDTH = 6
FLOOR = np.full(WIDTH, 1e-3)
spreads = pytest.mark.parametrize("spread", [0.5, 4.0])  # Dense and sparse posteriors.


def tilted(spread, count=2400, size=12, width=WIDTH):
    """Standardised clusters, each with correlations of its own, and a rough mixture of them."""
    rng = np.random.default_rng(0)
    shapes = np.eye(width) + 0.2 * rng.normal(size=(size, width, width))
    which = np.arange(count) % size
    frames = np.matvec(shapes[which], rng.normal(size=(count, width)))
    frames += spread * rng.normal(size=(size, width))[which]
    frames = ((frames - frames.mean(0)) / frames.std(0)).astype(np.float32)
    covariances = np.array([np.atleast_2d(np.cov(frames[k::size].T)) for k in range(size)])
    return frames, Mixture.of(rng.dirichlet(np.full(size, 20)), frames[:size], covariances)


def joint_log_densities(mixture, frames):
    each = zip(mixture.means, mixture.variances.astype(float), strict=True)
    densities = [multivariate_normal(*parts).logpdf(frames) for parts in each]
    return np.transpose(densities) + np.log(mixture.weights)


@devices
@spreads
@pytest.mark.parametrize("width", [1, 2, WIDTH])
def test_full_likelihoods_and_statistics_match_scipy(device, spread, width):
    frames, mixture = tilted(spread, width=width)
    joint = joint_log_densities(mixture, frames)
    second = np.einsum("nm,ni,nj->mij", softmax(joint, 1), frames, frames)
    (found,) = log_likelihoods([mixture], frames, device)
    assert found == pytest.approx(logsumexp(joint, 1), abs=1e-3)
    assert statistics(mixture, frames, device).second == pytest.approx(second, abs=0.02)


@devices
@spreads
def test_full_em_matches_scikit_learn_from_the_same_start(device, spread):
    frames, start = tilted(spread)
    mixture, score, peer = beside_scikit_learn(start, frames, FLOOR, device, 3)
    assert score == pytest.approx(peer.lower_bound_, abs=1e-3)
    assert mixture.means == pytest.approx(peer.means_, abs=1e-3)
    assert mixture.variances == pytest.approx(peer.covariances_, abs=1e-3)


def test_the_floor_raises_only_the_directions_under_it():
    line = np.array([[[2.0, 2], [2, 2]]])  # 4 along (1, 1), and 0 across.
    assert floored(line, np.ones(2))[0] == pytest.approx(np.array([[2.5, 1.5], [1.5, 2.5]]))
    assert floored(np.diag([3.0, 3])[None], np.array([1, 4]))[0] == pytest.approx(np.diag([3, 4]))


def test_likelihood_never_falls_on_collinear_and_constant_columns():
    frames, mixture = tilted(0.5)
    frames[:, 0], frames[:, 1] = 0, frames[:, 2]
    mixture, scores = em_step(mixture, frames, FLOOR)[0], []
    for _ in range(15):
        mixture, score = em_step(mixture, frames, FLOOR)
        scores.append(score)
    assert np.diff(scores).min() > 0
    assert np.linalg.eigvalsh(mixture.variances)[:, :2] == pytest.approx(1e-3, rel=1e-2)


def test_a_split_keeps_the_mean_and_covariance():
    covariance = np.array([[4, 1.9], [1.9, 1]])
    halves, _ = _doubled(Mixture.of(np.ones(1), np.zeros((1, 2)), covariance[None]), 100)
    assert halves.means[1] == pytest.approx(-halves.means[0])
    assert halves.means[1] == pytest.approx(np.sqrt(2 / np.pi) * covariance[0] / 2)
    assert halves.variances[0] + np.outer(*halves.means[[0, 0]]) == pytest.approx(covariance)


def test_adaptation_pools_the_frames_with_the_background():
    frames, _ = tilted(0.5)
    old, new = frames[::12], frames[1::12]
    (background,) = grow(old, 1, 1, FLOOR, covariance="full")
    pooled = adapt(background, statistics(background, new), len(old), FLOOR)
    expected = np.cov(np.concatenate([old, new]).T, bias=True)
    assert pooled.variances[0] == pytest.approx(expected, abs=1e-5)


def test_the_largest_full_mixture():
    counts = [87, 88, 88 * 64 - 1, 88 * 64, 10**6]
    assert [largest_size(count, "full", 87) for count in counts] == [0, 1, 32, 64, 2048]


@pytest.mark.parametrize(
    ("shape", "components", "floor", "advice"),
    [
        ((1000, 87), 16, 0.1, "needs 88. Set it to 8 or less"),
        ((10**6, 87), 4096, 0.1, "memory.*gmm.components to 2048"),
        ((1000, 257), 1, 0.1, "at most 256 columns"),
        ((1000, 87), 1, 1e-4, "gmm.variance_floor to 0.001"),
    ],
)
def test_full_covariances_past_a_limit_are_refused_at_the_call(shape, components, floor, advice):
    with pytest.raises(IntonaError, match=advice):
        grow(np.broadcast_to(0.0, shape), components, 1, np.full(shape[1], floor), "cpu", "full")


def test_shortlists_start_exact_and_keep_each_frames_close_components():
    frames, mixture = tilted(2.0)
    exact, total = posterior_sums(mixture.coefficients, frames, "cpu")
    sums, first, lists = listed_sums(mixture.coefficients, frames, Shortlists.complete(2400, 12))
    assert (sums, first) == (pytest.approx(exact, abs=0.01), pytest.approx(total, abs=0.05))
    joint = joint_log_densities(mixture, frames)
    assert (lists.groups == joint.argmax(1)).all()
    assert lists.listed[lists.groups][joint > joint.max(1, keepdims=True) - 4.9].all()
    assert lists.listed.mean() < 0.6
    kept = np.where(lists.listed[lists.groups], joint, -np.inf)
    sums, second, _ = listed_sums(mixture.coefficients, frames, lists)
    assert sums[:, :WIDTH] == pytest.approx(softmax(kept, 1).T @ frames, abs=5e-3)
    assert second == pytest.approx(logsumexp(kept, 1).sum(), abs=0.05)


def test_a_group_whose_components_were_all_dropped_gets_them_all():
    lists = Shortlists(np.int16([0, 1]), np.eye(2, dtype=bool))
    assert lists.inherited(np.array([1, 1])).listed.all()


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_growth_with_shortlists_is_repeatable_and_as_likely_as_without(covariance, monkeypatch):
    frames, _ = tilted(1.5, count=12_000, size=40)

    def grown():
        return list(grow(frames, 64, 3, FLOOR, covariance=covariance))[-1]

    exact = grown()
    monkeypatch.setattr(training, "LEAST_FRAMES", 0)
    listed = grown()
    assert listed.means.tobytes() == grown().means.tobytes() != exact.means.tobytes()
    assert np.ptp(log_likelihoods([exact, listed], frames).mean(1)) < 0.005
