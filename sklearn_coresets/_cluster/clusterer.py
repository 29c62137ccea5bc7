"""The base class of the clusterers."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._numerics.blocks import map_blocks, use_threads
from .._numerics.distances import ReferencePoints, find_nearest
from .._numerics.memory import check_memory_available
from .._numerics.rows import Array, Matrix, Rows, find_distinct_rows, to_dense
from .._utils.containers import as_container
from .._utils.sklearn_compat import Interval, StrOptions
from .._utils.validation import check_numbers, check_weights, draw_seed


class CoresetClusterer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator, ABC
):
    """Base class: a subclass defines the reduction, the solver and the cost."""

    _parameter_constraints: dict[str, Any] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "coreset_size": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"}), None],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }
    n_clusters: int
    coreset_size: Any
    random_state: Any

    @abstractmethod
    def _get_auto_size(self) -> int:
        """Return the size of the coreset for ``coreset_size="auto"``."""

    @abstractmethod
    def _reduce_rows(
        self, X: Rows, weights: Array, size: int, rng: Generator
    ) -> tuple[Array, Array]:
        """Return the indices and weights of a coreset."""

    @abstractmethod
    def _find_centers(
        self, points: Matrix, weights: Array, rng: Generator
    ) -> tuple[list[Matrix], int]:
        """Return sets of centers to compare on all rows, and the iterations taken."""

    @abstractmethod
    def _compute_cost(self, squared_distances: Array, weights: Array) -> float:
        """Return the cost of rows at these squared distances from their centers."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centers and label every row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How often each row is repeated.

        Returns
        -------
        self : object
            The fitted clusterer.
        """
        self._validate_params()
        X, k = as_container(X), self.n_clusters
        rng = np.random.default_rng(draw_seed(self.random_state))
        size = self._get_auto_size() if self.coreset_size == "auto" else self.coreset_size
        with use_threads():
            rows = check_numbers(X, type(self).__name__)
            weights = check_weights(sample_weight, len(rows))
            if min(len(rows), size or k) < k:
                raise ValueError(
                    f"n_samples={len(rows)} and coreset_size={size} should be >= n_clusters={k}."
                )
            check_memory_available(16 * k * rows.n_features, f"{k:,} dense centers")
            indices = np.flatnonzero(weights)
            coreset_weights = weights[indices]
            if size is not None and len(indices) > size:
                positive_rows = rows if len(indices) == len(rows) else rows.subset(indices)
                members, coreset_weights = self._reduce_rows(
                    positive_rows, coreset_weights, size, rng
                )
                indices = indices[members]
            elif len(indices) <= self._get_auto_size():
                # In a fixed order, weighted and repeated rows give the same centers.
                members, coreset_weights = find_distinct_rows(rows[indices], coreset_weights)
                indices = indices[members]
            candidates, n_iter = self._find_centers(rows[indices], coreset_weights, rng)
            assignments = [(centers, *find_nearest(rows, centers)) for centers in candidates]
        centers, labels, squared_distances = min(
            assignments, key=lambda assignment: self._compute_cost(assignment[2], weights)
        )
        validate_data(self, X, skip_check_array=True)
        # With fewer distinct rows than clusters, the extra centers repeat the others.
        centers = np.resize(to_dense(centers), (k, rows.n_features))
        self.cluster_centers_ = centers.astype(np.float64)
        self.labels_, self.cost_ = labels, self._compute_cost(squared_distances, weights)
        self.n_iter_, self._n_features_out = max(n_iter, 1), k
        return self

    def _validate_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        X = as_container(X)
        if len(X.shape) == 2:
            validate_data(self, X, skip_check_array=True, reset=False)
        return check_numbers(X, type(self).__name__)

    def predict(self, X: Any) -> Array:
        """Return the nearest center of each row."""
        with use_threads():
            return find_nearest(self._validate_rows(X), self.cluster_centers_)[0]

    def transform(self, X: Any) -> Array:
        """Return the distance from each row to each center."""
        with use_threads():
            rows = self._validate_rows(X)
            references = ReferencePoints(self.cluster_centers_, rows.is_sparse)
            result = np.empty((len(rows), references.count), rows.dtype)
            map_blocks(
                lambda block: np.sqrt(references.compute_distances(rows[block]), out=result[block]),
                len(rows),
                references.count + rows.width,
            )
        return result

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the negative cost of the centers on ``X``."""
        with use_threads():
            squared_distances = find_nearest(self._validate_rows(X), self.cluster_centers_)[1]
        weights = check_weights(sample_weight, len(squared_distances))
        return -self._compute_cost(squared_distances, weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
