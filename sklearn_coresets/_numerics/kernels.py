"""Kernel matrices and kernel means, computed in blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
lazy from scipy.spatial.distance import cdist
lazy from sklearn.metrics import pairwise_kernels

from .blocks import map_blocks
from .distances import ReferencePoints, compute_squared_norms, estimate_center
from .rows import Array, Matrix, Rows
from .sampling import sample_by_importance

_MAX_EXPANDED_EXPONENT = 1e8  # Above this γ|x|², the expansion of γ|x - y|² is inaccurate.


class Kernel(NamedTuple):
    """A name or callable that ``pairwise_kernels`` takes, and its ``gamma``."""

    name: Any
    gamma: float

    def bind_points(
        self, points: Matrix, rows_are_sparse: bool, dtype: DTypeLike = np.float64
    ) -> Callable[[Matrix], Array]:
        """Return the function from a block of rows to its kernel with ``points``.

        ``dtype`` is that of the exponential in "rbf", which is several times faster in float32.
        """
        if self.name == "rbf":
            references = ReferencePoints(points, rows_are_sparse)
            has_outliers = False
            if not rows_are_sparse:
                offsets = references.points - estimate_center(references.points).astype(float)
                max_exponent = self.gamma * compute_squared_norms(offsets).max()
                has_outliers = max_exponent > _MAX_EXPANDED_EXPONENT

            def compute_rbf(block: Matrix) -> Array:
                if has_outliers:
                    exponents = -self.gamma * cdist(block, references.points, "sqeuclidean")
                else:
                    exponents = references.compute_scaled_distances(block, -self.gamma)
                # Below this, exp is slow and its result is negligible.
                exponents = exponents.astype(dtype, copy=False)
                return np.exp(exponents.clip(-60, 0, out=exponents), out=exponents)

            return compute_rbf
        points = points.astype(np.float64)
        if callable(self.name):
            return lambda block: np.asarray(self.name(block.astype(np.float64), points))
        return lambda block: pairwise_kernels(
            block.astype(np.float64), points, self.name, filter_params=True, gamma=self.gamma
        )

    def compute_diagonal(self, X: Rows) -> Array:
        """Return k(x, x) for each row; for "cosine", its upper bound 1."""
        if self.name in ("rbf", "laplacian", "cosine"):
            return np.ones(len(X))

        def compute_block(block: slice) -> Array:
            rows = X[block].astype(np.float64)
            if callable(self.name):
                return self.bind_points(rows, X.is_sparse)(rows).diagonal().copy()
            norms = compute_squared_norms(rows)
            return norms if self.name == "linear" else (self.gamma * norms + 1) ** 3

        width = 1024 if callable(self.name) else X.width
        return np.concatenate(map_blocks(compute_block, len(X), width))


def estimate_gamma(X: Rows, weights: Array, name: Any = "rbf", sample_size: int = 256) -> float:
    """Return γ by the median heuristic, from the distances between distinct rows."""
    if name not in ("rbf", "laplacian"):
        return 1 / X.n_features
    sample = X[sample_by_importance(weights, weights, sample_size, np.random.default_rng(0))[0]]
    squared_distances = ReferencePoints(sample, X.is_sparse).compute_distances(sample)
    nonzero = squared_distances[squared_distances > 1e-12 * squared_distances.mean()]
    median = float(np.median(nonzero)) if len(nonzero) else 1.0
    return 1 / median if name == "rbf" else 1 / np.sqrt(median * X.width)


def compute_kernel_means(
    X: Rows, weights: Array, points: Matrix, kernel: Kernel, dtype: DTypeLike = np.float64
) -> Array:
    """Return, for each of ``points``, the weighted mean of its kernel with all rows."""
    compute_kernel, count = kernel.bind_points(points, X.is_sparse, dtype), points.shape[0]

    def sum_block(rows: slice) -> Array:
        def sum_part(part: slice) -> Array:
            block = slice(rows.start + part.start, rows.start + part.stop)
            values = compute_kernel(X[block])
            return np.ascontiguousarray(weights[block]) @ values.astype(np.float64, copy=False)

        # Two levels of summation bound the number of partial sums in memory.
        return np.sum(map_blocks(sum_part, rows.stop - rows.start, 2 * count + X.width), axis=0)

    return np.sum(map_blocks(sum_block, len(X), 64), axis=0) / weights.sum()
