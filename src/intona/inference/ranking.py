"""Which utterances to label first.

A label helps by how much it tells of the other utterances: the variance that it removes from a
Gaussian process over them, in which two utterances are alike by their features and by the model's
answers. That gain is weighed by the model's confidence, and shared with the labels that its
predicted emotion already has, so the first labels are clear examples of every emotion.
"""

import numpy as np

from intona.models.interface import standardiser
from intona.models.kernel.tuning import bounded
from intona.runtime.arrays import Floats, Ints

MOST_ROWS = 4000  # Of the unlabelled utterances, and of the labelled. Memory is their square.
_NOISE = 0.3  # Of a label, against a variance of 1.


def _cosines(rows: Floats) -> Floats:
    unit = (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)).astype(np.float32)
    return np.asarray(unit @ unit.T)


def likeness(embeddings: Floats, probabilities: Floats) -> Floats:
    """[rows, rows], with a diagonal of 1."""
    embeddings = embeddings[:, np.ptp(embeddings, axis=0) > 0]
    kernel = _cosines(bounded(embeddings, *standardiser(embeddings)))
    kernel += _cosines(probabilities - probabilities.mean(0))
    kernel /= 2
    return kernel


def most_useful(embeddings: Floats, probabilities: Floats, count: int, labelled: int = 0) -> Ints:
    """The rows to label, best first. The first `labelled` rows have a label already."""
    from scipy.linalg.blas import sger

    covariance = likeness(embeddings, probabilities)
    guesses, confidence = probabilities.argmax(1), probabilities.max(1)
    taken = np.zeros(probabilities.shape[1])  # By predicted emotion.
    order: list[int] = []
    for step in range(min(labelled + count, len(guesses))):
        best = step
        if step >= labelled:
            removed = np.einsum("ij,ij->i", covariance, covariance)
            gains = removed / (covariance.diagonal() + _NOISE) * confidence / (1 + taken[guesses])
            gains[order] = -1
            best = int(gains.argmax())
        order.append(best)
        taken[guesses[best]] += 1
        told = covariance[best] / np.sqrt(covariance[best, best] + _NOISE)
        covariance = sger(-1, told, told, a=covariance.T, overwrite_a=True).T
    return np.array(order[labelled:], np.int64)
