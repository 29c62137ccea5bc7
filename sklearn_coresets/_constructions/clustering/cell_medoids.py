"""Many medoids, by greedy facility location within each cell of a partition.

A cell's gains decrease, so the rows of highest gain over all cells are those that one greedy
run would select if no row could be served from another cell.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ..._numerics.blocks import map_threads
from ..._numerics.centers import compute_cluster_means, compute_costs
from ..._numerics.distances import ReferencePoints, compute_assigned_distances
from ..._numerics.partition import Partition
from ..._numerics.rows import Array, Matrix, Rows
from ..._numerics.sampling import allocate_counts

_CELL_SIZE = 384
_SIZE_MARGIN = 1.3  # The first pass selects this many times ``size``, so that few cells need more.


def _run_greedy(
    points: Matrix, weights: Array, limits: Array, power: int, size: int, min_gain: float
) -> tuple[Array, Array]:
    """Return up to ``size`` rows and their gains, ending with the first at most ``min_gain``.

    ``limits`` are the rows' costs so far. If they are infinite, so is the first gain.
    """
    references = ReferencePoints(points, not isinstance(points, np.ndarray), points.dtype)
    pair_costs = compute_costs(references.compute_distances(points), power).astype(np.float64)
    np.fill_diagonal(pair_costs, 0)
    rows, chosen_gains, costs = [], [], limits.copy()
    if np.isinf(costs).any():
        rows, chosen_gains = [int((weights @ pair_costs).argmin())], [np.inf]
        costs = np.minimum(costs, pair_costs[rows[0]])
    gains = weights @ costs - weights @ np.minimum(pair_costs, costs[:, None])
    gains[rows] = -np.inf
    while len(rows) < size and (not rows or chosen_gains[-1] > min_gain):
        best = int(gains.argmax())
        rows.append(best)
        chosen_gains.append(gains[best])
        served = (pair_costs[best] < costs).nonzero()[0]
        old_costs, new_costs, block = costs[served], pair_costs[best, served], pair_costs[served]
        np.minimum(np.maximum(block, new_costs[:, None], out=block), old_costs[:, None], out=block)
        gains += weights[served] @ block - weights[served] @ old_costs
        gains[best], costs[served] = -np.inf, new_costs
    return np.array(rows), np.array(chosen_gains)


def _move_to_cluster_centers(
    X: Rows, weights: Array, medoids: Array, labels: Array, squared_distances: Array, power: int
) -> Array:
    """Replace each medoid by the row nearest to its cluster's mean, where that costs less."""

    def sum_costs(squared_distances: Array) -> Array:
        return np.bincount(labels, weights * compute_costs(squared_distances, power), len(medoids))

    to_means = compute_assigned_distances(
        X, compute_cluster_means(X, weights, labels, len(medoids)), labels
    )
    minima, candidates = np.full(len(medoids), np.inf), medoids.copy()
    np.minimum.at(minima, labels, to_means)
    central = np.flatnonzero(to_means == minima[labels])
    candidates[labels[central]] = central
    is_better = sum_costs(compute_assigned_distances(X, X[candidates], labels)) < sum_costs(
        squared_distances
    )
    return np.where(is_better, candidates, medoids)


def select_medoids_in_cells(
    X: Rows,
    weights: Array,
    limits: Array,
    size: int,
    power: int,
    rng: Generator,
    report_progress: Callable[[float], object],
) -> Array:
    """Return up to ``size`` of the distinct rows ``X``, by decreasing gain."""
    partition = Partition(X, _CELL_SIZE, rng)
    cells, lengths = partition.cells, np.bincount(partition.labels)
    errors = np.bincount(partition.labels, weights) * np.sqrt(partition.spreads)
    sizes = allocate_counts(
        int(_SIZE_MARGIN * size) + 2 * len(cells), errors, np.minimum(lengths, 2), lengths
    )
    runs: dict[int, tuple[Array, Array]] = {}
    pending, min_gain = list(range(len(cells))), 0.0

    def run_cell(j: int) -> None:
        rows = cells[j]
        chosen, gains = _run_greedy(X[rows], weights[rows], limits[rows], power, sizes[j], min_gain)
        runs[j] = rows[chosen], gains

    while pending:
        map_threads(run_cell, pending, bool if runs else report_progress)
        indices, gains = map(np.concatenate, zip(*(runs[j] for j in range(len(cells)))))
        order = np.argsort(-gains, kind="stable")[:size]
        min_gain = max(gains[order[-1]], 0.0) if len(order) == size else 0.0
        pending = [j for j in pending if runs[j][1][-1] > min_gain and sizes[j] < lengths[j]]
        sizes = lengths
    medoids = indices[order[gains[order] > 0]]
    if np.isfinite(limits).any():  # The rows in ``keep`` serve a part of each cluster.
        return medoids
    labels, squared_distances = partition.find_nearest(X[medoids], partition.labels[medoids])
    labels[medoids] = np.arange(len(medoids))  # Rounding may prefer a nearly equal medoid.
    return _move_to_cluster_centers(X, weights, medoids, labels, squared_distances, power)
