"""Gaussian mixtures with diagonal or full covariances: an EM iteration, and MAP adaptation.

Frames are [N, D], finite and standardised: the float32 arithmetic relies on values near zero.
`device` is "cpu" for NumPy, or a torch device such as "cuda".
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from intona.models.gmm.covariances import coefficients_of, floored, squared, unpacked
from intona.models.gmm.posteriors import frame_log_likelihoods, posterior_sums
from intona.runtime.arrays import Floats

_EMPTY_COUNT = 1e-3  # In frames. With less, a component's moments are mostly rounding error.


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Floats  # [M], float32 like the others.
    means: Floats  # [M, D]
    variances: Floats  # [M, D], or [M, D, D] for full covariances.

    @classmethod
    def of(cls, weights: Floats, means: Floats, variances: Floats) -> Self:
        parts = (weights / weights.sum(), means, variances)
        return cls(*(part.astype(np.float32) for part in parts))

    @functools.cached_property
    def coefficients(self) -> Floats:
        return coefficients_of(self.weights, self.means, self.variances)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Posterior-weighted sums over frames, in float64."""

    counts: Floats  # [M]
    first: Floats  # [M, D], of x.
    second: Floats  # Of x times itself, shaped as the variances.
    log_likelihood: float

    @classmethod
    def of(cls, mixture: Mixture, sums: Floats, log_likelihood: float) -> Self:
        """From the sums of the terms."""
        width = mixture.means.shape[1]
        second = unpacked(sums[:, width:-1], mixture.variances)
        return cls(sums[:, -1], sums[:, :width], second, log_likelihood)


def log_likelihoods(mixtures: Sequence[Mixture], frames: Floats, device: str = "cpu") -> Floats:
    """[mixtures, frames] of log densities."""
    return frame_log_likelihoods([mixture.coefficients for mixture in mixtures], frames, device)


def statistics(mixture: Mixture, frames: Floats, device: str = "cpu") -> Statistics:
    """The E step."""
    return Statistics.of(mixture, *posterior_sums(mixture.coefficients, frames, device))


def _estimated(
    prior: Mixture, sums: Statistics, relevance: Floats | float, weights: Floats, floor: Floats
) -> Mixture:
    """The moments of the frames, together with `relevance` frames from each prior component."""
    evidence, before = sums.counts + relevance, prior.means.astype(np.float64)
    squares = prior.variances + squared(before, prior.variances)
    means, squares = (
        ((new.T + relevance * old.T) / evidence).T
        for new, old in ((sums.first, before), (sums.second, squares))
    )
    return Mixture.of(weights, means, floored(squares - squared(means, squares), floor))


def maximised(mixture: Mixture, sums: Statistics, variance_floor: Floats) -> Mixture:
    """The M step. A component that no frame chose stays where it is, with a weight near zero."""
    held = (sums.counts < _EMPTY_COUNT) * 1e9
    return _estimated(mixture, sums, held, np.maximum(sums.counts, _EMPTY_COUNT), variance_floor)


def em_step(
    mixture: Mixture, frames: Floats, variance_floor: Floats, device: str = "cpu"
) -> tuple[Mixture, float]:
    """The next mixture, and the mean log-likelihood of the frames under the given one."""
    sums = statistics(mixture, frames, device)
    return maximised(mixture, sums, variance_floor), sums.log_likelihood / len(frames)


def adapt(
    background: Mixture, statistics: Statistics, relevance: float, variance_floor: Floats
) -> Mixture:
    """MAP adaptation of the weights, means and variances.

    A component that took n frames moves n / (n + relevance) of the way to their estimate.
    """
    counts = statistics.counts
    trust = counts / (counts + relevance)
    weights = (
        trust * counts / np.maximum(counts.sum(), _EMPTY_COUNT) + (1 - trust) * background.weights
    )
    return _estimated(background, statistics, relevance, weights, variance_floor)
