"""The value of ``gamma="scale"``, computed in blocks."""

from typing import NamedTuple

import numpy as np

from .._numerics.blocks import map_blocks
from .._numerics.distances import compute_squared_norms
from .._numerics.rows import Array, Rows


class EntryMoments(NamedTuple):
    """The number, the mean and the variance of the entries of a matrix."""

    entry_count: float
    mean: float
    variance: float


def compute_entry_moments(X: Rows, weights: Array | None = None) -> EntryMoments:
    """Return the moments of ``X``, with optional row weights."""
    origin = 0.0 if X.is_sparse else float(X[:1].mean())

    def sum_moments(block: slice) -> Array:
        rows = X[block].astype(np.float64)
        rows = rows if X.is_sparse else rows - origin
        moments = np.array([rows.sum(axis=1), compute_squared_norms(rows)])
        return moments.sum(axis=1) if weights is None else moments @ weights[block]

    entry_count = (len(X) if weights is None else weights.sum()) * X.n_features
    mean, mean_square = np.sum(map_blocks(sum_moments, len(X), X.width), axis=0) / entry_count
    return EntryMoments(entry_count, origin + mean, mean_square - mean**2)


def combine_scale_gamma(parts: list[EntryMoments], n_features: int) -> float:
    """Return 1 / (n_features · variance of all entries), from the moments of blocks of rows."""
    counts, means, variances = np.array(parts).T
    fractions = counts / counts.sum()
    variance = float(fractions @ (variances + np.square(means - fractions @ means)))
    return 1 / (n_features * variance) if variance > 0 else 1.0


def compute_scale_gamma(X: Rows, weights: Array | None = None) -> float:
    """Return the value for ``X``, with optional row weights."""
    return combine_scale_gamma([compute_entry_moments(X, weights)], X.n_features)
