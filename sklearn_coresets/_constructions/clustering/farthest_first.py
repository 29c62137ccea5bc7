"""Farthest-point order (Gonzalez, 1985), exact, without a pass for each point.

The traversal continues within a candidate set of the farthest rows while its best row is
farther than any other row was. Only then are the distances of all rows updated.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
lazy from scipy.spatial.distance import cdist

from ..._numerics.blocks import map_blocks
from ..._numerics.distances import DistanceCache, ReferencePoints, compute_squared_norms
from ..._numerics.rows import Array, Matrix, Rows, stack_rows
from .nearest_center_index import NearestCenterIndex

_BATCH_CANDIDATES = 256  # The farthest candidates, among which a batch of points is selected.


def _compute_insertion_distances(points: Matrix, count: int) -> Array:
    """Return the squared distance from each of the last ``count`` points to those before it."""
    new_points = points[-count:]
    if isinstance(points, np.ndarray):
        squared_distances = cdist(new_points, points, "sqeuclidean")
    else:
        squared_distances = ReferencePoints(new_points, True).compute_distances(points).T
    squared_distances[:, -count:][np.triu_indices(count)] = np.inf
    return compute_squared_norms(new_points - points[squared_distances.argmin(axis=1)])


def _select_batch(
    cache: DistanceCache, scores: Array, bound: float, max_count: int
) -> tuple[Array, Array]:
    """Continue the order among the farthest rows alone. Return those taken, and their scores."""
    if len(scores) > _BATCH_CANDIDATES:
        bound = max(bound, np.partition(scores, -_BATCH_CANDIDATES)[-_BATCH_CANDIDATES])
    top = np.union1d(np.flatnonzero(scores > bound), scores.argmax())
    cache, scores = cache.subset(top), scores[top]
    batch: dict[int, float] = {}
    while len(batch) < max_count:
        best = int(scores.argmax())
        if batch and scores[best] <= max(bound, 0):
            break
        batch[best] = scores[best]
        np.minimum(scores, cache.compute_distances_to(best), out=scores)
    return top[list(batch)], np.array(list(batch.values()))


class FarthestFirst:
    """Selects rows, each the farthest from those before it. Ties go to the first row.

    Attributes
    ----------
    order : list of int
        The indices of the selected rows.
    points : ndarray or sparse matrix
        Those rows.
    """

    def __init__(self, X: Rows, start: Array) -> None:
        self._X, self._index, self._n_indexed = X, NearestCenterIndex(X), 0
        self.order: list[int] = start.tolist()
        self.points: Matrix = X[start].astype(np.float64)

    def _update_index(self) -> NearestCenterIndex:
        if self._n_indexed < len(self.order):
            self._index.add_points(self.points[self._n_indexed :])
            self._n_indexed = len(self.order)
        return self._index

    def _select_candidates(self, size: int) -> tuple[Array, Array, float]:
        """Return about ``size`` far rows, their nearest points, and a bound on all others."""
        index, bound = self._update_index(), -1.0
        if size < len(self._X):
            stride = 1 + size // 64
            bound = np.sort(index.squared_distances[::stride])[-(size // stride)]
        entries = np.flatnonzero(index.squared_distances > bound)
        entries = entries[index.indices[entries].argsort()]
        return index.indices[entries], index.labels[entries], float(bound)

    def extend_order(
        self, size: int, tolerance: float, report_progress: Callable[[float], object] = bool
    ) -> float:
        """Select up to ``size`` rows, until all are within ``tolerance``; return the radius."""
        default_count = candidate_count = min(max(2**17 // self._X.width, 512), 8192)
        while True:
            candidates, labels, bound = self._select_candidates(candidate_count)
            previous_size = len(self.order)
            if len(candidates):
                radius = self._extend_within(candidates, labels, bound, size, tolerance)
                if radius is not None:
                    return radius
            # Ties at the bound can exclude the farthest row from the candidates.
            has_grown = len(self.order) > previous_size
            candidate_count = default_count if has_grown else 4 * candidate_count
            report_progress(len(self.order) / size)

    def _extend_within(
        self, candidates: Array, labels: Array, bound: float, size: int, tolerance: float
    ) -> float | None:
        """Return the radius if the order ends within ``candidates``, or else None."""
        rows = self._X[candidates].astype(np.float64, copy=False)
        cache = DistanceCache(rows)
        scores = compute_squared_norms(rows - self.points[labels])  # Squared distances.
        while scores.max() > bound:
            capacity = max(size - len(self.order), 0)
            batch, batch_scores = _select_batch(cache, scores, bound, capacity + 1)
            points = stack_rows([self.points, rows[batch]])
            exact = _compute_insertion_distances(points, len(batch))
            is_inexact = exact < batch_scores * (1 - 1e-12)  # Rounding missed a nearer point.
            is_last = (np.arange(len(batch)) == capacity) | (exact <= tolerance**2)
            count = int(np.append(is_inexact | is_last, True).argmax())
            if count:
                self.order += candidates[batch[:count]].tolist()
                self.points = points[: len(self.order)]
                np.minimum(scores, cache.compute_min_distances(batch[:count]), out=scores)
            if count < len(batch):
                if not is_inexact[count]:
                    return float(np.sqrt(exact[count]))
                scores[batch[count]] = exact[count]
        return None

    def compute_labels(self) -> Array:
        """Return each row's nearest selected point."""
        index = self._update_index()
        labels = np.empty_like(index.labels)
        labels[index.indices] = index.labels
        labels[self.order] = np.arange(len(self.order))
        return labels


def are_most_rows_isolated(X: Rows, distance: float, rng: Generator) -> bool:
    """Return whether 90% of the rows of a large input have no other within ``distance``.

    A cover that tight holds nearly every row, and would take quadratic time to find.
    """
    if len(X) <= 4096:
        return False
    references = ReferencePoints(X[rng.choice(len(X), 64, replace=False)], X.is_sparse)

    def count_neighbors(block: slice) -> Array:
        return (references.compute_distances(X[block]) <= distance**2).sum(axis=0)

    counts = map_blocks(count_neighbors, len(X), 64 + X.width)
    return bool((np.sum(counts, axis=0) <= 1).mean() >= 0.9)
