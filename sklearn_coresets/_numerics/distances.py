"""Squared Euclidean distances, as one matrix product for each block.

The expansion |x|² - 2 x·c + |c|² loses all precision far from the origin, so dense
rows are centered first. Sparse rows cannot be, and are multiplied in float64.
"""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .blocks import BLOCK_ENTRIES, map_blocks
from .rows import Array, MappedRows, Matrix, Rows, to_dense

_SPARSE_ROUNDING = 32 * np.finfo(np.float64).eps  # Of a squared distance, relative to |c|².


def compute_squared_norms(matrix: Matrix) -> Array:
    """Return the squared norm of each row."""
    if sparse.issparse(matrix):
        return np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel()
    if matrix.shape[1] < 16:  # A dot product for each short row costs more.
        return np.square(matrix) @ np.ones(matrix.shape[1], matrix.dtype)
    return np.vecdot(matrix, matrix)


def _divide_rows(matrix: Matrix, divisors: Array) -> Matrix:
    if not sparse.issparse(matrix):
        return matrix / divisors[:, None]
    values = matrix.data / divisors.repeat(np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def normalize_rows(X: Rows) -> Rows:
    """Return a view of the rows at unit norm, in their own dtype. Zero rows stay zero.

    Each is first divided by its largest entry, so that proportional rows become equal.
    """

    def compute_divisors(block: slice) -> Array:
        rows = X[block]
        maxima = to_dense(abs(rows).max(axis=1)).ravel()
        maxima[maxima == 0] = 1
        scaled = _divide_rows(rows, maxima).astype(np.float64, copy=False)
        return np.array([maxima, np.sqrt(compute_squared_norms(scaled)).clip(1)], X.dtype)

    maxima, norms = np.hstack(map_blocks(compute_divisors, len(X), X.width))
    return MappedRows(
        lambda key: _divide_rows(_divide_rows(X[key], maxima[key]), norms[key]), len(X)
    )


def estimate_center(points: Array) -> Array:
    """Return the coordinate-wise median of a subsample, which is robust to outliers."""
    sample = np.sort(points[:: 1 + len(points) // 64], axis=0)
    return sample[len(sample) // 2]


def _argmin_columns(values: Array) -> Array:
    """Return ``values.argmin(axis=0)`` of a few long rows, several times faster."""
    last = len(values) - 1
    ranks = np.arange(last, -1, -1, dtype=np.uint8)[:, None]
    return last - ((values == values.min(axis=0)).view(np.uint8) * ranks).max(axis=0).astype(int)


class ReferencePoints:
    """A small point set, preprocessed for distance queries from many blocks of rows.

    ``dtype`` is that of the product. float32 is twice as fast, and may confuse two
    points whose squared distances agree to a millionth of the data's squared extent.
    """

    def __init__(
        self, points: Matrix, rows_are_sparse: bool = False, dtype: DTypeLike = np.float64
    ) -> None:
        self.count: int = points.shape[0]
        self._is_sparse = rows_are_sparse
        if rows_are_sparse:
            self.points = points.astype(np.float64)
            self._norms = compute_squared_norms(self.points)
            factors = -2 * self.points.T
            if self.count * points.shape[1] <= 16 * BLOCK_ENTRIES:
                self._factors = np.ascontiguousarray(to_dense(factors))
            else:
                self._factors = sparse.csr_array(factors)
            return
        self.points = to_dense(points)
        self._origin = estimate_center(self.points)
        centered = np.subtract(self.points, self._origin, dtype=np.float64)
        norms = compute_squared_norms(centered)
        # In these units float32 neither overflows nor underflows.
        self._scale = float(norms.max()) or 1.0
        factors = [-2 * centered.T / self._scale, norms / self._scale, np.ones(self.count)]
        self._factors = np.vstack(factors).astype(dtype, order="C")

    def _center_block(self, block: Array) -> Array:
        """Return the centered rows and a column of ones, which adds |c|² within the product."""
        centered = np.empty((len(block), block.shape[1] + 1), self._factors.dtype)
        centered[:, -1] = 1
        precision = np.result_type(block, self._origin, centered)
        np.subtract(block, self._origin, out=centered[:, :-1], dtype=precision)
        return centered

    def compute_scaled_distances(self, block: Matrix, factor: float) -> Array:
        """Return ``factor`` times the squared distances, which rounding may push across zero."""
        if self._is_sparse:
            squared_distances = to_dense(block @ self._factors) + self._norms
            squared_distances += compute_squared_norms(block.astype(np.float64))[:, None]
            return np.multiply(squared_distances, factor, out=squared_distances)
        centered = self._center_block(block)
        norms = compute_squared_norms(centered[:, :-1])[:, None]
        centered *= factor * self._scale
        return np.hstack([centered, factor * norms]) @ self._factors

    def compute_distances(self, block: Matrix) -> Array:
        """Return the squared distance from each row to each reference point."""
        squared_distances = self.compute_scaled_distances(block, 1.0)
        return np.maximum(squared_distances, 0, out=squared_distances)

    def find_nearest(self, block: Matrix) -> tuple[Array, Array]:
        """Return each row's nearest reference point and the squared distance to it."""
        if self._is_sparse:
            squared_distances = self.compute_distances(block)
            labels = squared_distances.argmin(axis=1)
            minima = squared_distances[np.arange(len(labels)), labels]
            # A row that equals its nearest point must have distance 0, despite rounding.
            return labels, minima * (minima > _SPARSE_ROUNDING * self._norms[labels])
        centered, factors = self._center_block(block), self._factors[:-1]
        if self.count < 64:
            labels = _argmin_columns(factors.T @ centered.T)
        else:
            labels = (centered @ factors).argmin(axis=1)
        # Computed directly, so that a row equal to its nearest point has distance exactly 0.
        offsets = np.subtract(self.points.take(labels, axis=0), block, dtype=np.float64)
        return labels, compute_squared_norms(offsets)


def find_nearest(X: Rows, points: Matrix, dtype: DTypeLike = np.float64) -> tuple[Array, Array]:
    """Return each row's nearest point and its squared distance from it."""
    references = ReferencePoints(points, X.is_sparse, dtype)
    labels, squared_distances = np.empty(len(X), np.intp), np.empty(len(X))

    def assign_block(block: slice) -> None:
        labels[block], squared_distances[block] = references.find_nearest(X[block])

    map_blocks(assign_block, len(X), references.count + X.width)
    return labels, squared_distances


def compute_assigned_distances(X: Rows, points: Matrix, labels: Array) -> Array:
    """Return the squared distance from each row to the point at its entry of ``labels``."""

    def compute_block(block: slice) -> Array:
        return compute_squared_norms(X[block].astype(np.float64) - points[labels[block]])

    return np.concatenate(map_blocks(compute_block, len(X), X.width))


class DistanceCache:
    """A working set of rows, preprocessed for repeated distance queries among them."""

    def __init__(self, points: Matrix) -> None:
        if sparse.issparse(points):
            # Columns that are zero throughout change no distance.
            self._points = points[:, np.unique(points.indices)].astype(np.float64)
        else:
            # Products with short rows are faster by columns.
            order: Any = "F" if points.shape[1] < 16 else "C"
            self._points = np.subtract(
                points, estimate_center(points), dtype=np.float64, order=order
            )
        self._norms = compute_squared_norms(self._points)

    def __len__(self) -> int:
        return len(self._norms)

    def subset(self, indices: Array) -> DistanceCache:
        """Return the cache of the rows at ``indices``."""
        cache = copy(self)
        cache._points, cache._norms = self._points[indices], self._norms[indices]
        return cache

    def compute_min_distances(self, indices: Array) -> Array:
        """Return the squared distance from every row to the nearest of the rows at ``indices``."""
        products = to_dense((-2 * self._points[indices]) @ self._points.T)
        products += self._norms[indices, None]
        squared_distances = products.min(axis=0) + self._norms
        squared_distances[indices] = 0
        return np.maximum(squared_distances, 0, out=squared_distances)

    def compute_distances_to(self, index: int) -> Array:
        """Return the squared distance from every row to the row at ``index``."""
        if isinstance(self._points, np.ndarray):
            point = self._points[index]
        else:
            entries = slice(*self._points.indptr[index : index + 2])
            point = np.zeros(self._points.shape[1])
            point[self._points.indices[entries]] = self._points.data[entries]
        squared_distances = self._points @ (-2 * point)
        squared_distances += self._norms
        squared_distances += self._norms[index]
        squared_distances[index] = 0
        return np.maximum(squared_distances, 0, out=squared_distances)
