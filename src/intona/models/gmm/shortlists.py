"""An E step that skips most components, for large mixtures on the CPU.

Frames that had the same best component in the last iteration are scored together, and only against
the components that came close for any of them. Lists can grow as well as shrink, since a frame
whose best component changes brings its own close ones along.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from intona.models.gmm.posteriors import blocks, dense_posteriors
from intona.runtime.arrays import Floats, Ints

# Below either, handling a group costs more than the components that it skips.
LEAST_FRAMES, LEAST_COMPONENTS = 40_000, 32
_CLOSE = 5.0  # In nats below a frame's best component.


@dataclass(frozen=True, eq=False)
class Shortlists:
    groups: NDArray[np.int16]  # [frames]
    listed: NDArray[np.bool_]  # [groups, M]

    @classmethod
    def complete(cls, frames: int, components: int) -> Self:
        return cls(np.zeros(frames, np.int16), np.ones((1, components), bool))

    def inherited(self, parents: Ints) -> Shortlists:
        """After a split, each component is listed wherever its parent was."""
        listed = self.listed[:, parents]
        listed[~listed.any(1)] = True  # All of a group's components were dropped.
        return Shortlists(self.groups, listed)


def listed_sums(
    coefficients: Floats, frames: Floats, lists: Shortlists
) -> tuple[Floats, float, Shortlists]:
    """`posterior_sums` over the listed components, and the lists for the next iteration."""
    size, sums, total = len(coefficients), np.zeros(coefficients.shape), 0.0
    following = Shortlists(np.empty_like(lists.groups), np.zeros((size, size), bool))
    members = np.split(lists.groups.argsort(kind="stable"), np.bincount(lists.groups).cumsum()[:-1])
    for rows, listed in zip(members, lists.listed, strict=False):
        chosen = np.flatnonzero(listed)
        matrix = coefficients[chosen]
        for span, terms in blocks(frames, matrix.shape[1], "cpu", rows):
            scores = matrix @ terms.T
            best = scores.max(0)
            close = np.flatnonzero(scores >= best - _CLOSE)
            component, frame = np.divmod(close, len(terms))
            component, row = chosen[component], rows[span][frame]
            top = scores.take(close) == best[frame]
            following.groups[row[top]] = component[top]
            following.listed[following.groups[row], component] = True
            posteriors, totals = dense_posteriors(np, scores, best)
            sums[chosen] += posteriors @ terms
            total += (best + np.log(totals)).sum(dtype=np.float64)
    return sums, float(total), following
