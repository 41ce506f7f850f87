"""Diagonal Gaussian mixtures: EM, growth by splitting, and MAP adaptation.

Frames are [N, D], finite and standardised: the float32 arithmetic relies on values near zero.
`device` is "cpu" for NumPy, or a torch device such as "cuda".
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from intona.models.gmm.posteriors import frame_log_likelihoods, posterior_sums
from intona.runtime.arrays import Floats
from intona.runtime.errors import IntonaError

FRAMES_PER_COMPONENT = 10  # The least that a mixture may have, on average.

_EMPTY_COUNT = 1e-3  # In frames. With less, a component's moments are mostly rounding error.
_STARVED_COUNT = 2.0  # With less, a component has no variance to estimate.
_LEAST_VARIANCE = 1e-6  # For a constant column, whose share of the global variance is zero.
_SPLIT_SHIFT = np.sqrt(2 / np.pi)  # The mean of one half of a standard Gaussian.


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Floats  # [M], float32 like the others.
    means: Floats  # [M, D]
    variances: Floats  # [M, D]

    @functools.cached_property
    def coefficients(self) -> Floats:
        """[M, 2 D + 1]: log(weight x density) as a linear function of [x, x^2, 1]."""
        precisions = 1 / self.variances.astype(np.float64)
        linear = self.means * precisions
        offsets = (np.log(precisions / (2 * np.pi)) - self.means * linear).sum(1) / 2
        columns = [linear, -precisions / 2, offsets + np.log(self.weights)]
        return np.column_stack(columns).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Posterior-weighted sums over frames, in float64."""

    counts: Floats  # [M]
    first: Floats  # [M, D], of x.
    second: Floats  # [M, D], of x^2.
    log_likelihood: float


def _mixture(weights: Floats, means: Floats, variances: Floats) -> Mixture:
    parts = (weights / weights.sum(), means, np.maximum(variances, _LEAST_VARIANCE))
    return Mixture(*(part.astype(np.float32) for part in parts))


def log_likelihood(mixture: Mixture, frames: Floats, device: str = "cpu") -> Floats:
    """The log density of each frame."""
    return frame_log_likelihoods(mixture.coefficients, frames, device)


def statistics(mixture: Mixture, frames: Floats, device: str = "cpu") -> Statistics:
    """The E step."""
    sums, total = posterior_sums(mixture.coefficients, frames, device)
    width = frames.shape[1]
    return Statistics(sums[:, -1], sums[:, :width], sums[:, width:-1], total)


def em_step(
    mixture: Mixture, frames: Floats, variance_floor: Floats, device: str = "cpu"
) -> tuple[Mixture, float]:
    """The next mixture, and the mean log-likelihood of the frames under the given one.

    A component that no frame chose stays where it is, with a weight near zero.
    """
    sums = statistics(mixture, frames, device)
    counts = np.maximum(sums.counts, _EMPTY_COUNT)
    empty = (sums.counts < _EMPTY_COUNT)[:, None]
    means = np.where(empty, mixture.means, sums.first / counts[:, None])
    variances = np.where(empty, mixture.variances, sums.second / counts[:, None] - means**2)
    updated = _mixture(counts, means, np.maximum(variances, variance_floor))
    return updated, sums.log_likelihood / len(frames)


def adapt(
    background: Mixture, statistics: Statistics, relevance: float, variance_floor: Floats
) -> Mixture:
    """MAP adaptation of the weights, means and variances.

    A component that took n frames moves n / (n + relevance) of the way to their estimate.
    """
    counts = statistics.counts
    evidence = (counts + relevance)[:, None]
    prior_means = background.means.astype(np.float64)
    means = (statistics.first + relevance * prior_means) / evidence
    trust = counts / (counts + relevance)
    weights = trust * counts / max(counts.sum(), _EMPTY_COUNT) + (1 - trust) * background.weights
    squares = statistics.second + relevance * (background.variances + prior_means**2)
    return _mixture(weights, means, np.maximum(squares / evidence - means**2, variance_floor))


def _doubled(mixture: Mixture, frame_count: int) -> Mixture:
    """Cut each component in two across its widest column, which keeps its mean and variance.

    Starved components are dropped, and the heaviest are cut again to take their places.
    """
    size = 2 * len(mixture.weights)
    fed = mixture.weights >= min(_STARVED_COUNT / frame_count, mixture.weights.max())
    weights, means, variances = mixture.weights[fed], mixture.means[fed], mixture.variances[fed]
    while len(weights) < size:
        cut = np.argsort(-weights, kind="stable")[: size - len(weights)]
        # Standardised columns tie, and rounding, which differs by device, should not pick one.
        column = (variances[cut] >= 0.99 * variances[cut].max(1, keepdims=True)).argmax(1)
        shifts = np.zeros_like(means[cut])
        shifts[np.arange(len(cut)), column] = _SPLIT_SHIFT * np.sqrt(variances[cut, column])
        weights[cut] /= 2
        variances[cut] -= shifts**2
        means = np.concatenate([means, means[cut] + shifts])
        means[cut] -= shifts
        weights = np.concatenate([weights, weights[cut]])
        variances = np.concatenate([variances, variances[cut]])
    return _mixture(weights, means, variances)


def largest_size(frame_count: int) -> int:
    """The most components that `grow` accepts for this many frames; 0 when there are too few."""
    return (1 << (frame_count // FRAMES_PER_COMPONENT).bit_length()) // 2


def grow(
    frames: Floats, components: int, iterations: int, variance_floor: Floats, device: str = "cpu"
) -> Iterator[Mixture]:
    """The trained mixture at 1, 2, 4 ... `components`, with `iterations` of EM after each split.

    Nothing is random, and no size depends on the sizes that follow it.
    """
    if components < 1 or components & (components - 1):
        raise IntonaError(
            f"gmm.components is {components}, but a mixture grows by doubling. "
            "Choose a power of two, such as 16, 64 or 512."
        )
    if components > (largest := largest_size(len(frames))):
        fix = f"Set it to {largest} or less, or add" if largest else "Add"
        raise IntonaError(
            f"gmm.components is {components}, too large for {len(frames):,} training frames: "
            f"each component needs {FRAMES_PER_COMPONENT}. {fix} recordings."
        )
    return _sizes(frames, components, iterations, variance_floor, device)


def _sizes(
    frames: Floats, components: int, iterations: int, variance_floor: Floats, device: str
) -> Iterator[Mixture]:
    """Apart from `grow`, so that its checks run at the call and not at the first item."""
    shape = (1, frames.shape[1])
    mixture = _mixture(np.ones(1), np.zeros(shape), np.ones(shape))
    mixture, _ = em_step(mixture, frames, variance_floor, device)  # Exact for one component.
    yield mixture
    while len(mixture.weights) < components:
        mixture = _doubled(mixture, len(frames))
        for _ in range(iterations):
            mixture, _ = em_step(mixture, frames, variance_floor, device)
        yield mixture
