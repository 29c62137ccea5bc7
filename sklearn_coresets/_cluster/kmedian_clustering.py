"""k-median clustering."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.random import Generator

from .._constructions.clustering.bicriteria import find_bicriteria_solution, sample_by_sensitivity
from .._constructions.clustering.center_fitting import fit_centers
from .._numerics.rows import Array, Matrix, Rows
from .._utils.sklearn_compat import Interval
from .clusterer import CoresetClusterer


class KMedian(CoresetClusterer):
    """Centers that minimize the sum of Euclidean distances: geometric medians.

    They are more robust to outliers than means. The solver seeds as greedy k-means++
    does, then alternates assignment with Weiszfeld steps.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centers.
    coreset_size : int, "auto" or None, default="auto"
        Larger input is solved on a k-median coreset of this many rows. "auto" is 100
        for each cluster, and at least 5,000. None solves on all rows.
    n_init : int, default=1
        The number of initializations. The one with the lowest cost on the coreset is kept.
    max_iter : int, default=100
        The maximum number of iterations for each initialization.
    tol : float, default=1e-5
        The relative decrease of the cost at which the iterations stop.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same centers each time.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centers.
    labels_ : ndarray of shape (n_samples,)
        The nearest center of each row.
    cost_ : float
        The weighted sum of distances, over all rows.
    n_iter_ : int
        The number of iterations of the best initialization.

    See Also
    --------
    KMedianCoreset : Sensitivity sampling for this cost.
    KCenter : Minimizes the maximum distance.

    Examples
    --------
    >>> from sklearn_coresets import KMedian
    >>> KMedian(1, tol=0).fit([[0], [1], [2], [3], [1000]]).cluster_centers_.round(3)
    array([[2.]])
    """

    _parameter_constraints = {
        **CoresetClusterer._parameter_constraints,
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        coreset_size: int | str | None = "auto",
        n_init: int = 1,
        max_iter: int = 100,
        tol: float = 1e-5,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.coreset_size = coreset_size
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _get_auto_size(self) -> int:
        return max(100 * self.n_clusters, 5000)

    def _reduce_rows(
        self, X: Rows, weights: Array, size: int, rng: Generator
    ) -> tuple[Array, Array]:
        clustering = find_bicriteria_solution(X, weights, min(2 * self.n_clusters, size), 1, rng)
        sample = sample_by_sensitivity(clustering, size, rng)
        return sample.rows, sample.weights

    def _find_centers(
        self, points: Matrix, weights: Array, rng: Generator
    ) -> tuple[list[Matrix], int]:
        runs = (
            fit_centers(points, weights, self.n_clusters, 1, rng, self.max_iter, self.tol)
            for _ in range(self.n_init)
        )
        centers, _, n_iter = min(runs, key=lambda run: run[1])
        return [centers], n_iter

    def _compute_cost(self, squared_distances: Array, weights: Array) -> float:
        return float(weights @ np.sqrt(squared_distances))
