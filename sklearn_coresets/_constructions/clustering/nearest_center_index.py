"""Each row's distance to a growing set of points, maintained in buckets of rows.

In few dimensions a bucket is a small box, and most new points are too far from it
to matter. In many, a bucket is a range of rows, and the points come in batches.
"""

import numpy as np

from ..._numerics.blocks import make_blocks, map_blocks, map_threads
from ..._numerics.distances import ReferencePoints, compute_squared_norms, estimate_center
from ..._numerics.rows import Array, Matrix, Rows

_LOW_DIMENSION = 6
_BOX_SIZE = 16384
_BATCH_SIZE = 64  # Points in one product. A power of two, since their index is packed in bits.


def _compute_z_order(X: Rows) -> Array:
    """Order the rows along a Z-order curve, so that consecutive rows are close."""
    sample = X[:: 1 + len(X) // 8192]
    n_features = X.n_features
    bins = max(2, int(65536 ** (1 / n_features)))
    low, high = np.quantile(sample, [0.0005, 0.9995], axis=0).astype(np.float64)
    scale = bins / np.where(high > low, high - low, np.inf)
    strides = (bins ** np.arange(n_features)[::-1]).astype(np.float32)

    def find_cells(block: slice) -> Array:
        columns = np.ascontiguousarray(X[block].T)
        grid = (columns - low[:, None].astype(X.dtype)) * scale[:, None].astype(X.dtype)
        return (strides @ np.floor(grid.clip(0, bins - 1, out=grid), out=grid)).astype(np.uint16)

    # Grid cells in Z-order: interleave the bits of their coordinates.
    coordinates = np.indices((bins,) * n_features).reshape(n_features, -1)
    interleaved = sum(
        ((np.arange(bins) >> bit) & 1) << (bit * n_features) for bit in range(16 // n_features + 1)
    )
    codes = sum(np.asarray(interleaved)[axis] << shift for shift, axis in enumerate(coordinates))
    ranks = np.empty(coordinates.shape[1], np.uint16)
    ranks[np.argsort(codes)] = np.arange(len(ranks))
    keys = map_blocks(lambda block: ranks[find_cells(block)], len(X), 4 * n_features)
    return np.concatenate(keys).argsort(kind="stable")


def _select_product_dtype(X: Rows) -> np.dtype:
    """Return float32 for float32 rows, unless its rounding exceeds neighbor distances."""
    if X.is_sparse or X.dtype != np.float32:
        return np.dtype(np.float64)
    sample = X[:: 1 + len(X) // 128]
    squared_distances = ReferencePoints(sample).compute_distances(sample)
    spacing = np.median(np.sort(squared_distances)[:, min(1, len(sample) - 1)])
    is_accurate = 1e-20 < squared_distances.max() < min(1e20, 1e4 * spacing)
    return X.dtype if is_accurate else np.dtype(np.float64)


class NearestCenterIndex:
    """For each row, its nearest point so far and an upper bound on the squared distance.

    The arrays are in bucket order: entry i describes row ``indices[i]``.
    """

    def __init__(self, X: Rows) -> None:
        self._X, self._count, self._dtype = X, 0, _select_product_dtype(X)
        self._uses_boxes = not X.is_sparse and X.n_features <= _LOW_DIMENSION and len(X) > 2**15
        step = _BOX_SIZE if self._uses_boxes else min(max(2**17 // X.width, 256), 4096)
        self._buckets = [slice(start, start + step) for start in range(0, len(X), step)]
        self.indices = _compute_z_order(X) if self._uses_boxes else np.arange(len(X))
        self.squared_distances = np.full(len(X), np.inf, self._dtype)
        self.labels = np.zeros(len(X), np.int32)
        # Inflating |x|² and |c|² by this keeps every result above the true distance.
        self._margin = 1 + 4 * np.sqrt(X.n_features + 2) * float(np.finfo(self._dtype).eps)
        if self._uses_boxes:
            boxes = map_threads(self._build_box, self._buckets)
            self._columns = [box[0] for box in boxes]
            self._low, self._high = (np.array([box[i] for box in boxes]) for i in (1, 2))
            self._max_distances = np.full(len(boxes), np.inf)
        elif not X.is_sparse:
            self._origin = estimate_center(X[:: 1 + len(X) // 64])
            self._norms: dict[int, Array] = {}

    def _build_box(self, bucket: slice) -> tuple[Array, Array, Array]:
        """Return the bucket's columns (x - low, 1, |x - low|²), and its two corners."""
        rows = self._X[self.indices[bucket]]
        columns = np.ones((rows.shape[1] + 2, len(rows)), self._dtype)
        columns[:-2] = rows.T
        low, high = columns[:-2].min(axis=1), columns[:-2].max(axis=1)
        columns[:-2] -= low[:, None]
        columns[-1] = np.einsum("ij,ij->j", columns[:-2], columns[:-2]) * self._margin
        return columns, low, high

    def _build_columns(self, bucket: slice) -> Array:
        """Return the same columns for a range of rows, which are too many to store."""
        rows = self._X[bucket]
        centered = np.empty((len(rows), rows.shape[1] + 2), self._dtype)
        np.subtract(rows, self._origin, out=centered[:, :-2], dtype=self._dtype)
        if bucket.start not in self._norms:
            self._norms[bucket.start] = compute_squared_norms(centered[:, :-2]) * self._margin
        centered[:, -2], centered[:, -1] = 1, self._norms[bucket.start]
        return centered.T

    def _build_factors(self, centered: Array) -> Array:
        """Return (-2c, |c|², 1) for each centered point c."""
        norms = np.einsum("...k,...k->...", centered, centered)[..., None] * self._margin
        return np.concatenate([-2 * centered, norms, np.ones_like(norms)], -1, dtype=self._dtype)

    def _update_bucket(self, bucket: slice, squared_distances: Array, labels: Array) -> None:
        """Update a bucket from squared distances with one row for each of ``labels``."""
        # With the point's index in the lowest bits, one minimum finds which is nearest.
        bits = squared_distances.view(f"i{squared_distances.itemsize}")
        bits |= _BATCH_SIZE - 1
        bits += np.arange(1, len(bits) + 1, dtype=bits.dtype)[:, None]
        minima = bits.min(axis=0)
        closer = np.flatnonzero(minima < self.squared_distances[bucket].view(bits.dtype))
        minima = minima[closer]
        self.squared_distances[bucket][closer] = minima.view(squared_distances.dtype)
        self.labels[bucket][closer] = labels[minima & (_BATCH_SIZE - 1)]

    def add_points(self, points: Matrix) -> None:
        """Add ``points``, with labels that follow those of the existing points."""
        labels = self._count + np.arange(points.shape[0])
        self._count += len(labels)
        if self._uses_boxes:
            for part in make_blocks(len(labels), len(self._buckets) * self._X.width):
                self._add_to_boxes(points[part], labels[part])
            return
        batches = [
            slice(start, start + _BATCH_SIZE) for start in range(0, len(labels), _BATCH_SIZE)
        ]
        if self._X.is_sparse:
            for batch in batches:
                self._add_to_sparse(ReferencePoints(points[batch], True), labels[batch])
            return
        factors = self._build_factors(points - self._origin)

        def process_bucket(bucket: slice) -> None:
            columns = self._build_columns(bucket)
            for batch in batches:
                self._update_bucket(bucket, factors[batch] @ columns, labels[batch])

        map_threads(process_bucket, self._buckets)

    def _add_to_sparse(self, references: ReferencePoints, labels: Array) -> None:
        def process_bucket(bucket: slice) -> None:
            squared_distances = references.compute_distances(self._X[bucket]) * (1 + 1e-9)
            self._update_bucket(bucket, np.ascontiguousarray(squared_distances.T), labels)

        map_threads(process_bucket, self._buckets)

    def _add_to_boxes(self, points: Array, labels: Array) -> None:
        # By feature, box and point. NumPy is slow along a short last axis.
        to_low, to_high = (
            points.T[:, None] - each.T[..., None] for each in (self._low, self._high)
        )
        gaps = np.square(np.maximum(np.maximum(-to_low, to_high), 0)).sum(axis=0)
        # No row of a box is farther from a point than its opposite corner is.
        limits = np.square(np.maximum(to_low, -to_high)).sum(axis=0).min(axis=1) * self._margin
        is_in_range = gaps <= np.minimum(limits, self._max_distances)[:, None]

        def process_bucket(j: int) -> None:
            near, bucket = np.flatnonzero(is_in_range[j]), self._buckets[j]
            factors = self._build_factors(points[near] - self._low[j])
            for start in range(0, len(near), 16):
                batch = slice(start, start + 16)
                self._update_bucket(bucket, factors[batch] @ self._columns[j], labels[near[batch]])
            self._max_distances[j] = self.squared_distances[bucket].max()

        map_threads(process_bucket, np.flatnonzero(is_in_range.any(axis=1)).tolist())
