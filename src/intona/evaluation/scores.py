"""Scores of predicted labels, all from the confusion matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from intona.runtime.arrays import Floats, Ints


def confusion(actual: Ints, predicted: Ints, classes: int) -> Ints:
    """Counts [actual, predicted]."""
    return np.bincount(actual * classes + predicted, minlength=classes**2).reshape(classes, -1)


def _ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    """top / bottom, and NaN where there is nothing to divide by."""
    quotient: Floats = np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)
    return quotient


def row_shares(counts: Ints) -> Floats:
    """Each count as a share of its actual emotion; NaN for an emotion that does not occur."""
    return _ratio(counts, counts.sum(1, keepdims=True))


def per_emotion(counts: Ints | Floats) -> dict[str, Floats]:
    """Recall, precision and F1 for counts [..., actual, predicted]; NaN if undefined."""
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    actual, predicted = counts.sum(-1), counts.sum(-2)
    return {
        "recall": _ratio(hits, actual),
        "precision": _ratio(hits, predicted),
        "f1": _ratio(2 * hits, actual + predicted),
    }


def overall(counts: Ints | Floats) -> dict[str, Floats]:
    """Accuracy, UAR and macro F1 for confusion matrices [..., actual, predicted].

    As in scikit-learn, UAR averages the emotions that occur, and F1 those that occur or are
    predicted.
    """
    detail = per_emotion(counts)
    return {
        "accuracy": np.trace(counts, axis1=-2, axis2=-1) / counts.sum((-2, -1)),
        "uar": np.nanmean(detail["recall"], -1),
        "macro_f1": np.nanmean(detail["f1"], -1),
    }


def score(actual: Ints, predicted: Ints, classes: int) -> dict[str, float]:
    return {k: float(v) for k, v in overall(confusion(actual, predicted, classes)).items()}
