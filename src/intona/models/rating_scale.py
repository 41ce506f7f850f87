"""A numeric target: standardised for learning, and a model's outputs back on the rating scale."""

import numpy as np

from intona.runtime.arrays import Floats

_MOST_STRETCH = 3  # A model that has learned nothing must not have its noise blown up.


def fit_stretch(scores: Floats, targets: Floats) -> float:
    """The factor that gives held-out scores the spread of their standardised targets.

    A regression shrinks its answers towards the mean, and concordance is highest where the two
    spreads are equal. No offset is fitted: it would be that of a few validation speakers.
    """
    if len(scores) < 2 or not scores.std() or not targets.std():
        return 1.0
    return float(np.clip(targets.std() / scores.std(), 1 / _MOST_STRETCH, _MOST_STRETCH))


def scale_of(ratings: Floats) -> Floats:
    """Their mean, deviation, minimum and maximum."""
    return np.array([ratings.mean(), ratings.std(), ratings.min(), ratings.max()])


def standardised(ratings: Floats, scale: Floats) -> Floats:
    return np.asarray((ratings - scale[0]) / scale[1])


def on_scale(scores: Floats, scale: Floats) -> Floats:
    """Standardised scores as ratings, within the range that the training side has."""
    mean, std, lowest, highest = scale
    ratings: Floats = scores * std + mean
    return ratings.clip(lowest, highest)
