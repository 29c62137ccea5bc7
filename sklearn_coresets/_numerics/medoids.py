"""Representative rows from a fast k-means."""

import numpy as np
from numpy.random import Generator

from .centers import move_centers
from .distances import find_nearest
from .rows import Array, Rows, find_distinct_rows
from .sampling import sample_by_importance, sample_uniformly


def find_approximate_medoids(
    X: Rows, weights: Array, size: int, rng: Generator
) -> tuple[Array, Array]:
    """Return up to ``size`` rows, each nearest to a k-means center, and the cluster weights."""
    indices, importance_weights = sample_by_importance(weights, weights, max(16 * size, 2048), rng)
    distinct, weights = find_distinct_rows(X[indices], importance_weights)
    indices = indices[distinct]
    if len(indices) <= size:
        return indices, weights
    points = X[indices]
    rows, centers = Rows(points), points[sample_uniformly(np.sqrt(weights), size, rng)[0]]
    labels, squared_distances = find_nearest(rows, centers)
    for _ in range(2):
        centers = move_centers(points, weights, centers, labels, squared_distances, 2)
        labels, squared_distances = find_nearest(rows, centers)
    order = np.lexsort((squared_distances, labels))
    medoids = order[np.diff(labels[order], prepend=-1) > 0]
    return indices[medoids], np.bincount(labels, weights)[labels[medoids]]
