"""What differs between diagonal covariances, [M, D], and full ones, [M, D, D].

Either way a log density is linear in a frame's *terms*: [x, products, 1]. The products are x^2,
and for a full covariance then each column times the next, times the one after it, and so on.
"""

from typing import Literal

import numpy as np

from intona.runtime.arrays import Floats, Ints

Covariance = Literal["diagonal", "full"]

_LEAST_VARIANCE = 1e-6  # For a constant column, whose share of the global variance is zero.


def _pairs(width: int) -> tuple[Ints, Ints]:
    """The two columns of each product."""
    rows, columns = np.triu_indices(width)
    order = np.argsort(columns - rows, kind="stable")
    return rows[order], columns[order]


def coefficients_of(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """[M, terms]: log(weight x density) as a linear function of the terms."""
    variances = variances.astype(np.float64)
    if variances.ndim == 2:
        linear, quadratic = means / variances, -0.5 / variances
        log_volumes = np.log(2 * np.pi * variances).sum(1)
    else:
        precisions, (rows, columns) = np.linalg.inv(variances), _pairs(means.shape[1])
        linear = np.matvec(precisions, means)
        quadratic = precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1)
        log_volumes = np.linalg.slogdet(2 * np.pi * variances).logabsdet
    offsets = np.log(weights) - (log_volumes + (means * linear).sum(1)) / 2
    return np.column_stack([linear, quadratic, offsets]).astype(np.float32)


def unpacked(products: Floats, like: Floats) -> Floats:
    """Sums of the products, in the shape of the covariances `like`."""
    if like.ndim == 2:
        return products
    matrices, (rows, columns) = np.empty(like.shape), _pairs(like.shape[1])
    matrices[:, rows, columns] = matrices[:, columns, rows] = products
    return matrices


def squared(vectors: Floats, like: Floats) -> Floats:
    """Each vector times itself, in the shape of the covariances `like`."""
    return vectors**2 if like.ndim == 2 else vectors[:, :, None] * vectors[:, None]


def floored(variances: Floats, floor: Floats) -> Floats:
    """The likeliest covariances whose variance in no direction is under that of diag(floor).

    Being the likeliest, they keep EM's promise that the likelihood never falls.
    """
    floor = np.maximum(floor, _LEAST_VARIANCE)
    if variances.ndim == 2:
        return np.maximum(variances, floor)
    units = np.sqrt(np.outer(floor, floor), dtype=np.float64)
    values, vectors = np.linalg.eigh(variances / units)
    roots = vectors * np.sqrt(np.maximum(values, 1))[:, None]
    return np.asarray(roots @ roots.mT * units)


def half_offsets(variances: Floats) -> Floats:
    """[M, D]: from each Gaussian's mean to that of its upper half along its widest column."""
    each, full = np.arange(len(variances)), variances.ndim == 3
    own = variances.diagonal(0, 1, 2) if full else variances
    # Standardised columns tie, and rounding, which differs by device, should not pick one.
    column = (own >= 0.99 * own.max(1, keepdims=True)).argmax(1)
    alone = own * (np.arange(own.shape[1]) == column[:, None])
    along = variances[each, column] if full else alone
    return np.asarray(along * np.sqrt(2 / np.pi / own[each, column, None]))
