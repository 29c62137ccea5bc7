"""Continuing a farthest-point order in rounds, in time that is near-linear in its length.

A round lowers the covering radius to a threshold: of the rows beyond it, it takes a maximal
set that is that far apart. Rows are compared with the neighboring cells of a
partition only, so their distances are upper bounds, and the covering radius remains one.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._numerics.blocks import make_blocks
from ..._numerics.distances import ReferencePoints, compute_assigned_distances
from ..._numerics.partition import Partition
from ..._numerics.rows import Array, Rows
from ..._numerics.sampling import find_largest

_GROWTH = 0.5  # The fraction by which a round should extend the order.
_MAX_CANDIDATE_FACTOR = 16  # Candidates for each row that a round should add.
_NEGLIGIBLE_FRACTION = 0.005  # Of ``size``. A round for so few rows may be truncated.


def _select_separated(X: Rows, partition: Partition, candidates: Array, threshold: float) -> Array:
    """Return a maximal subset whose squared distances exceed ``threshold``.

    In each cell, the candidates that cover the most others come first.
    """
    is_covered, is_selected = np.zeros((2, len(candidates)), bool)
    for own, near in partition.list_neighborhoods(partition.labels[candidates]):
        for block in make_blocks(len(own), len(near)):
            ranks, others = own[block][~is_covered[own[block]]], near[~is_covered[near]]
            if not len(ranks):
                continue
            references = ReferencePoints(X[candidates[others]], X.is_sparse, X.dtype)
            is_close = references.compute_distances(X[candidates[ranks]]) <= threshold
            order = np.argsort(-is_close.sum(axis=1), kind="stable")
            for rank, mask in zip(ranks[order].tolist(), is_close[order]):
                if not is_covered[rank]:
                    is_selected[rank] = is_covered[rank] = is_covered[others[mask]] = True
    return candidates[is_selected]


class FarApartRounds:
    """An order, and each row's nearest member so far with its squared distance."""

    def __init__(self, X: Rows, partition: Partition, order: Array, labels: Array) -> None:
        self._X, self._partition, self.order, self.labels = X, partition, order, labels
        self._squared_distances = compute_assigned_distances(X, X[order], labels)

    def add_rows(self, rows: Array) -> None:
        """Append ``rows`` to the order."""
        partition = self._partition
        labels, squared_distances = partition.find_nearest(self._X[rows], partition.labels[rows])
        labels[rows], squared_distances[rows] = np.arange(len(rows)), -1
        closer = np.flatnonzero(squared_distances < self._squared_distances)
        self._squared_distances[closer] = squared_distances[closer].clip(0)
        self.labels[closer] = len(self.order) + labels[closer]
        self.order = np.append(self.order, rows)

    def extend_order(
        self, size: int, tolerance: float, report_progress: Callable[[float], object]
    ) -> float:
        """Select up to ``size`` rows, until all are within ``tolerance``; return the radius."""
        scores, factor = self._squared_distances, 2.0
        while len(self.order) < size and scores.max() > tolerance**2:
            remaining = size - len(self.order)
            count = math.ceil(min(_GROWTH * len(self.order), 0.9 * remaining))
            candidates = np.sort(find_largest(scores, max(int(factor * count), 1)))
            candidates = candidates[scores[candidates] > tolerance**2]
            candidates = candidates[np.argsort(-scores[candidates], kind="stable")]
            rows = _select_separated(self._X, self._partition, candidates, scores[candidates[-1]])
            factor = min(len(candidates) / len(rows), _MAX_CANDIDATE_FACTOR)
            # The rows that a truncated round leaves out may be all that cover the farthest ones.
            if len(rows) <= remaining or remaining <= _NEGLIGIBLE_FRACTION * size:
                self.add_rows(rows[:remaining])
            report_progress(len(self.order) / size)
        return float(np.sqrt(scores.max()))
