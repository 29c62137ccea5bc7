"""Partitioning rows into compact cells, which makes a large selection near-linear in time.

The cells are the leaves of a k-means tree. Unlike a tree of median cuts, it seldom splits
a cluster in many dimensions. A construction reduces each cell alone, or compares its rows
with the members of the nearest cells only.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from .blocks import map_blocks, map_threads
from .centers import move_centers
from .distances import ReferencePoints, find_nearest
from .rows import Array, Matrix, Rows, group_indices, stack_rows

_MAX_BRANCHING = 256
_SAMPLE_ROWS_PER_CENTER = 64
_LLOYD_ITERATIONS = 4
_NEIGHBOR_COUNT = 24
_MEMBERS_PER_CELL, _MIN_CELL_SIZE = 128, 512


class _Cell(NamedTuple):
    rows: Array
    center: Matrix
    spread: float


def _split_cell(X: Rows, rows: Array, cell_size: float, rng: Generator) -> list[_Cell]:
    """Return the clusters of ``rows`` under a k-means solution on a sample of them."""
    count = min(max(math.ceil(len(rows) / cell_size), 2), _MAX_BRANCHING)
    sample = X[rng.choice(rows, min(len(rows), _SAMPLE_ROWS_PER_CENTER * count), replace=False)]
    centers, weights = sample[:count], np.ones(sample.shape[0])
    for _ in range(_LLOYD_ITERATIONS):
        centers = move_centers(
            sample, weights, centers, *find_nearest(Rows(sample), centers, X.dtype), 2
        )
    labels, squared_distances = find_nearest(X.subset(rows), centers, X.dtype)
    cells = []
    for label, cluster in enumerate(group_indices(labels, count)):
        # Equal rows cannot be separated, so a cluster that barely shrinks is cut arbitrarily.
        for part in np.array_split(cluster, count if len(cluster) > 0.9 * len(rows) else 1):
            if len(part):
                spread = math.sqrt(squared_distances[part].mean())
                cells.append(_Cell(rows[part], centers[label : label + 1], spread))
    return cells


class Partition:
    """Cells of about ``cell_size`` rows, and of at most twice as many.

    Attributes
    ----------
    cells : list of ndarray
        The ascending row indices of each cell.
    labels : ndarray
        The cell of each row.
    centers, spreads : ndarray
        The center of each cell, and the root mean squared distance of its rows from it.
    """

    def __init__(self, X: Rows, cell_size: float, rng: Generator) -> None:
        leaves, pending = [], [np.arange(len(X))]
        while pending:
            tasks = list(zip(pending, rng.spawn(len(pending))))
            splits = map_threads(lambda task: _split_cell(X, task[0], cell_size, task[1]), tasks)
            cells = [cell for split in splits for cell in split]
            leaves += [cell for cell in cells if len(cell.rows) <= 2 * cell_size]
            pending = [cell.rows for cell in cells if len(cell.rows) > 2 * cell_size]
        self._X, self.centers = X, stack_rows([cell.center for cell in leaves])
        self.cells = [cell.rows for cell in leaves]
        self.spreads = np.array([cell.spread for cell in leaves])
        self.labels = np.empty(len(X), np.intp)
        for label, rows in enumerate(self.cells):
            self.labels[rows] = label

    @cached_property
    def _neighbors(self) -> Array:
        """For each cell, itself and the cells with the nearest centers."""
        centers = self.centers
        references = ReferencePoints(centers, self._X.is_sparse)
        count = min(_NEIGHBOR_COUNT, references.count)

        def find_neighbors(block: slice) -> Array:
            squared_distances = references.compute_distances(centers[block])
            np.fill_diagonal(squared_distances[:, block], -1)
            return squared_distances.argpartition(count - 1)[:, :count].copy()

        return np.vstack(map_blocks(find_neighbors, references.count, references.count))

    def list_neighborhoods(self, point_cells: Array) -> list[tuple[Array, Array]]:
        """Return, for each cell, the points in it and those in it or in a neighboring cell.

        ``point_cells`` has the cell of each point.
        """
        points = group_indices(point_cells, len(self.cells))
        return [
            (own, np.concatenate([points[cell] for cell in cells]))
            for own, cells in zip(points, self._neighbors.tolist())
        ]

    def find_nearest(self, points: Matrix, point_cells: Array) -> tuple[Array, Array]:
        """Return each row's nearest point in its neighborhood, and the squared distance.

        The distance is infinite if the neighborhood has no point.
        """
        X = self._X
        labels, squared_distances = np.zeros(len(X), np.intp), np.full(len(X), np.inf)

        def assign_cell(task: tuple[Array, tuple[Array, Array]]) -> None:
            rows, (_, near) = task
            if len(near):
                nearest, distances = find_nearest(X.subset(rows), points[near], X.dtype)
                labels[rows], squared_distances[rows] = near[nearest], distances

        map_threads(assign_cell, list(zip(self.cells, self.list_neighborhoods(point_cells))))
        return labels, squared_distances


def partition_for_members(X: Rows, member_count: int, rng: Generator) -> Partition:
    """Return a partition for searches among ``member_count`` of the rows."""
    return Partition(X, max(_MEMBERS_PER_CELL * len(X) / member_count, _MIN_CELL_SIZE), rng)


def count_exact_members(row_count: int) -> int:
    """Return up to how many members are compared with every one of ``row_count`` rows."""
    return max(2048, 2**27 // row_count)


def find_near_points(
    X: Rows, points: Matrix, rng: Generator, dtype: DTypeLike = np.float64
) -> tuple[Array, Array]:
    """Return each row's nearest point, and the squared distance.

    With more points than ``count_exact_members``, it is the nearest in the row's neighborhood.
    """
    if points.shape[0] <= count_exact_members(len(X)):
        return find_nearest(X, points, dtype)
    partition = partition_for_members(X, points.shape[0], rng)
    point_cells = find_nearest(Rows(points), partition.centers, dtype)[0]
    labels, squared_distances = partition.find_nearest(points, point_cells)
    if len(missed := np.flatnonzero(np.isinf(squared_distances))):
        labels[missed], squared_distances[missed] = find_nearest(X.subset(missed), points, dtype)
    return labels, squared_distances
