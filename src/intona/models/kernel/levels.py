"""A rating as soft levels, which a least-squares machine learns beside the rating itself.

Voices at one end of a scale need not be the opposite of those at the other: both anger and sadness
have a low valence. An output per level lets each part of the scale have its own direction.
"""

import numpy as np

from intona.models.calibration import log_softmax
from intona.runtime.arrays import Floats

LEVELS = np.linspace(-3, 3, 13)  # In standard deviations of the rating, like the next.
_WIDTH = 0.8
SHARE = 0.7  # Of the levels in an answer. The rest is the rating's own output.


def with_levels(targets: Floats) -> Floats:
    """A standardised rating, then its shares of the levels. Emotions stay as they are."""
    if targets.shape[1] > 1:
        return targets
    shares = np.exp(log_softmax(-np.square((targets - LEVELS) / _WIDTH) / 2))
    return np.hstack([targets, shares], dtype=targets.dtype)


def rating_of(outputs: Floats) -> Floats:
    """[rows, 1] from what `with_levels` taught. The levels weigh by their positive part squared."""
    if outputs.shape[1] == 1:
        return outputs
    weights = np.square(outputs[:, 1:].clip(0))  # The outputs sum to 1, so some are positive.
    level = (weights * LEVELS).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    return np.asarray(SHARE * level + (1 - SHARE) * outputs[:, :1])
