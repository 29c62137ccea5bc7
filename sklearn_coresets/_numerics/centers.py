"""The center update for the cost Σ w · distance^power.

``power`` is 1 for k-median and 2 for k-means.
"""

import numpy as np
from scipy import sparse

from .blocks import make_blocks
from .distances import compute_squared_norms
from .rows import Array, Matrix, Rows


def compute_costs(squared_distances: Array, power: int) -> Array:
    """Return distance^power for each squared distance."""
    return squared_distances if power == 2 else np.sqrt(squared_distances)


def _sum_clusters(points: Matrix, weights: Array, labels: Array, n_clusters: int) -> Matrix:
    indptr = np.arange(len(labels) + 1)
    return sparse.csc_array((weights, labels, indptr), (n_clusters, len(labels))) @ points


def compute_cluster_means(X: Rows, weights: Array, labels: Array, n_clusters: int) -> Matrix:
    """Return the weighted mean of each cluster, or zeros for an empty one."""
    fractions = weights / np.bincount(labels, weights)[labels]
    # A block has as many rows as the result, so that adding the blocks takes linear time.
    means = sum(
        _sum_clusters(X[block], fractions[block], labels[block], n_clusters)
        for block in make_blocks(len(X), X.width, n_clusters)
    )
    return sparse.csr_array(means) if X.is_sparse else means


def move_centers(
    points: Matrix,
    weights: Array,
    centers: Matrix,
    labels: Array,
    squared_distances: Array,
    power: int,
) -> Matrix:
    """Move each center to its cluster's mean, or one step towards its median.

    The step is Weiszfeld's, damped as Vardi and Zhang (2000) do where the center
    coincides with a row. The center of an empty cluster is unchanged.
    """
    n_centers = centers.shape[0]
    step_weights = weights
    if power == 1:
        distances = np.sqrt(squared_distances)
        is_on_center = distances <= 1e-9 * (weights @ distances) / weights.sum()
        step_weights = weights / np.where(is_on_center, np.inf, distances)
    totals = np.bincount(labels, step_weights, n_centers)[:, None]
    directions = _sum_clusters(points, step_weights, labels, n_centers) - centers * totals
    step_sizes = 1 / np.where(totals > 0, totals, np.inf)
    if power == 1:
        center_weights = np.bincount(labels, weights * is_on_center, n_centers)
        norms = np.sqrt(compute_squared_norms(directions))
        is_moving = norms > center_weights
        damping = np.divide(center_weights, norms, out=np.ones(n_centers), where=is_moving)
        step_sizes *= 1 - damping[:, None]
    moved = centers + directions * step_sizes
    return sparse.csr_array(moved) if sparse.issparse(moved) else moved
