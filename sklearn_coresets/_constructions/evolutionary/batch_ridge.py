"""Batched fitting and prediction of small ridge classifiers."""

import numpy as np

from ..._numerics.rows import Array
from ..._numerics.voting import find_top_classes


def predict_ridge(
    X: Array, y: Array, weights: Array, queries: Array, n_classes: int, alpha: float
) -> Array:
    """Fit one-vs-rest on each padded set, and return its class for each query."""
    targets = np.where(y[:, :, None] == np.arange(n_classes), 1.0, -1.0)
    fractions = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    X_mean, target_mean = fractions @ X, fractions @ targets
    centered = X - X_mean
    weighted = (centered * weights[:, :, None]).mT
    # On large features, alpha alone would be lost to rounding.
    identity = np.eye(X.shape[2])
    gram = weighted @ centered * (1 + 1e-13 * identity) + alpha * identity
    coefficients = np.linalg.solve(gram, weighted @ (targets - target_mean))
    scores = (coefficients.mT.reshape(-1, X.shape[2]) @ queries.T).reshape(len(X), n_classes, -1)
    scores += (target_mean - X_mean @ coefficients).mT
    return find_top_classes(scores)
