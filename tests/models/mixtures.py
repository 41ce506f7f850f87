"""What the tests of diagonal and of full covariances share."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from intona.models.gmm.em import em_step

# "cpu:0" is a torch device, so it takes the path that CUDA takes.
devices = pytest.mark.parametrize("device", ["cpu", "cpu:0"])


def beside_scikit_learn(start, frames, floor, device, steps):
    """The mixture and its score after some steps of EM, and scikit-learn's from the same start."""
    weights, variances = start.weights.astype(float), start.variances.astype(float)
    full = variances.ndim == 3
    peer = GaussianMixture(
        len(weights),
        covariance_type="full" if full else "diag",
        max_iter=steps,
        tol=0,
        reg_covar=0,
        weights_init=weights / weights.sum(),
        means_init=start.means.astype(float),
        precisions_init=np.linalg.inv(variances) if full else 1 / variances,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer.fit(frames.astype(float))
    mixture = start
    for _ in range(steps):
        mixture, score = em_step(mixture, frames, floor, device)
    return mixture, score, peer
