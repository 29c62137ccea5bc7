"""k-center clustering."""

from typing import Any

import numpy as np
from numpy.random import Generator

from .._constructions.ball.badoiu_clarkson import find_enclosing_ball
from .._constructions.clustering.farthest_first import FarthestFirst
from .._numerics.distances import find_nearest
from .._numerics.rows import Array, Matrix, Rows, group_indices, to_dense
from .clusterer import CoresetClusterer


class KCenter(CoresetClusterer):
    """Centers that minimize the largest distance from a row to its center.

    The first ``n_clusters`` rows in farthest-point order cost at most twice the
    optimum. Each center then moves to the center of its cluster's enclosing ball, and
    the moves are kept if they lower the cost on all rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centers.
    coreset_size : int, "auto" or None, default="auto"
        Larger input is solved on this many rows in farthest-point order. "auto" is 20
        for each cluster, and at least 1,000. None solves on all rows.
    max_iter : int, default=20
        The maximum number of iterations.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same centers each time.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centers.
    labels_ : ndarray of shape (n_samples,)
        The nearest center of each row.
    cost_ : float
        The largest distance, over all rows of positive weight.
    n_iter_ : int
        The number of iterations run.

    See Also
    --------
    KCenterCoreset : The farthest-point coreset.
    KMedian : Minimizes the sum of distances.

    Examples
    --------
    >>> from sklearn_coresets import KCenter
    >>> round(KCenter(2).fit([[0], [1], [4], [20], [22]]).cost_, 6)
    2.0
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        coreset_size: int | str | None = "auto",
        max_iter: int = 20,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.coreset_size = coreset_size
        self.max_iter = max_iter
        self.random_state = random_state

    def _get_auto_size(self) -> int:
        return max(20 * self.n_clusters, 1000)

    def _reduce_rows(
        self, X: Rows, weights: Array, size: int, rng: Generator
    ) -> tuple[Array, Array]:
        traversal = FarthestFirst(X, rng.integers(len(X), size=1))
        traversal.extend_order(size, 0.0)
        return np.array(traversal.order), weights[traversal.order]

    def _find_centers(
        self, points: Matrix, weights: Array, rng: Generator
    ) -> tuple[list[Matrix], int]:
        # Starting at the first row repeats the order of a coreset, and so its guarantee.
        rows = Rows(points)
        traversal = FarthestFirst(rows, np.zeros(1, np.intp))
        traversal.extend_order(self.n_clusters, 0.0)
        centers, previous_cost, n_iter = to_dense(traversal.points).copy(), np.inf, 0
        while n_iter < self.max_iter:
            labels, squared_distances = find_nearest(rows, centers)
            if squared_distances.max() >= previous_cost * (1 - 1e-3):
                break
            previous_cost, n_iter = squared_distances.max(), n_iter + 1
            for j, cluster in enumerate(group_indices(labels, len(centers))):
                if len(cluster):
                    centers[j] = find_enclosing_ball(rows.subset(cluster), 1e-4, rng).center
        return [centers, traversal.points], n_iter

    def _compute_cost(self, squared_distances: Array, weights: Array) -> float:
        return float(np.sqrt(squared_distances[weights > 0].max()))
