"""Training a mixture from one Gaussian, by splitting every component and running EM in turn."""

from collections.abc import Iterator

import numpy as np

from intona.models.gmm.covariances import Covariance, half_offsets, squared
from intona.models.gmm.em import Mixture, Statistics, em_step, maximised
from intona.models.gmm.shortlists import LEAST_COMPONENTS, LEAST_FRAMES, Shortlists, listed_sums
from intona.runtime.arrays import Floats, Ints
from intona.runtime.errors import IntonaError

FRAMES_PER_COMPONENT = 10  # The least that a mixture may have, on average.
_STARVED_COUNT = 2.0  # In frames. With less, a component has no variance to estimate.

# For full covariances.
_MOST_COLUMNS = 256  # A block of frames then has 130 MB of terms.
_MOST_VALUES = 2**24  # In a mixture's covariances: 64 MB, and about 1 GB while it trains.
_LEAST_FLOOR = 1e-3  # Under it, float32 loses a log density among the terms that cancel.


def frames_needed(covariance: Covariance = "diagonal", width: int = 1) -> int:
    """For each component, on average. A full covariance needs more than its columns."""
    return max(FRAMES_PER_COMPONENT, width + 1 if covariance == "full" else 0)


def largest_size(frame_count: int, covariance: Covariance = "diagonal", width: int = 1) -> int:
    """The most components that `grow` accepts for this many frames; 0 when there are too few."""
    most = frame_count // frames_needed(covariance, width)
    if covariance == "full":
        most = min(most, _MOST_VALUES // width**2)
    return (1 << most.bit_length()) // 2


def _doubled(mixture: Mixture, frame_count: int) -> tuple[Mixture, Ints]:
    """Cut each component in two across its widest column, which keeps its mean and variance.

    Starved components are dropped, and the heaviest are cut again to take their places. Also gives
    the component that each new one came from.
    """
    size, least = 2 * len(mixture.weights), _STARVED_COUNT / frame_count
    parents = np.flatnonzero(mixture.weights >= np.minimum(least, mixture.weights.max()))
    weights, means = mixture.weights[parents], mixture.means[parents]
    variances = mixture.variances[parents]
    while len(weights) < size:
        cut = np.argsort(-weights, kind="stable")[: size - len(weights)]
        shifts = half_offsets(variances[cut])
        weights[cut] /= 2
        variances[cut] -= squared(shifts, variances)
        means = np.concatenate([means, means[cut] + shifts])
        means[cut] -= shifts
        weights = np.concatenate([weights, weights[cut]])
        variances = np.concatenate([variances, variances[cut]])
        parents = np.concatenate([parents, parents[cut]])
    return Mixture.of(weights, means, variances), parents


def enlarged(
    mixture: Mixture,
    lists: Shortlists | None,
    frames: Floats,
    iterations: int,
    variance_floor: Floats,
    device: str = "cpu",
) -> tuple[Mixture, Shortlists | None]:
    """The trained mixture of twice the size, and its shortlists once they save time."""
    mixture, parents = _doubled(mixture, len(frames))
    if lists:
        lists = lists.inherited(parents)
    elif device == "cpu" and len(frames) >= LEAST_FRAMES and len(parents) >= LEAST_COMPONENTS:
        lists = Shortlists.complete(len(frames), len(parents))
    for _ in range(iterations):
        if lists:
            sums, total, lists = listed_sums(mixture.coefficients, frames, lists)
            mixture = maximised(mixture, Statistics.of(mixture, sums, total), variance_floor)
        else:
            mixture, _ = em_step(mixture, frames, variance_floor, device)
    return mixture, lists


def _check_full(components: int, width: int, variance_floor: Floats) -> None:
    problem = ""
    if width > _MOST_COLUMNS:
        problem = f"takes at most {_MOST_COLUMNS} columns, not {width}. Pick some in gmm.columns"
    elif components > (most := largest_size(_MOST_VALUES, "full", width)):
        problem = f"takes too much memory at M = {components}. Lower gmm.components to {most}"
    elif variance_floor.min() < _LEAST_FLOOR:
        problem = f"is inexact with so low a floor. Raise gmm.variance_floor to {_LEAST_FLOOR}"
    if problem:
        raise IntonaError(f"gmm.covariance=full {problem}, or set gmm.covariance to diagonal.")


def grow(
    frames: Floats,
    components: int,
    iterations: int,
    variance_floor: Floats,
    device: str = "cpu",
    covariance: Covariance = "diagonal",
) -> Iterator[Mixture]:
    """The trained mixture at 1, 2, 4 ... `components`, with `iterations` of EM after each split.

    Nothing is random, and no size depends on the sizes that follow it.
    """
    count, width = frames.shape
    if components < 1 or components & (components - 1):
        raise IntonaError(
            f"gmm.components is {components}, but a mixture grows by doubling. "
            "Choose a power of two, such as 16, 64 or 512."
        )
    if covariance == "full":
        _check_full(components, width, variance_floor)
    if components > (largest := largest_size(count, covariance, width)):
        fix = f"Set it to {largest} or less, or add" if largest else "Add"
        raise IntonaError(
            f"gmm.components is {components}, too large for {count:,} training frames: each "
            f"{covariance} covariance needs {frames_needed(covariance, width)}. {fix} recordings."
        )

    def sizes() -> Iterator[Mixture]:
        """Apart from `grow`, so that its checks run at the call and not at the first item."""
        unit = np.eye(width) if covariance == "full" else np.ones(width)
        mixture, lists = Mixture.of(np.ones(1), np.zeros((1, width)), unit[None]), None
        mixture, _ = em_step(mixture, frames, variance_floor, device)  # Exact for one component.
        yield mixture
        while len(mixture.weights) < components:
            mixture, lists = enlarged(mixture, lists, frames, iterations, variance_floor, device)
            yield mixture

    return sizes()
