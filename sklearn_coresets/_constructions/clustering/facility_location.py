"""Facility location: rows that minimize the total cost to the nearest of them.

The greedy algorithm needs each candidate's gain over all rows. Here a row's cost is
capped at that of its fourth nearest center in an approximate clustering, so only nearby
pairs have a gain, and they fit in a sparse matrix.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from ..._numerics.blocks import map_blocks
from ..._numerics.centers import compute_costs, move_centers
from ..._numerics.distances import ReferencePoints, find_nearest
from ..._numerics.duplicates import merge_duplicate_rows
from ..._numerics.partition import find_near_points
from ..._numerics.rows import Array, Matrix, Rows, find_distinct_rows, group_indices, stack_rows
from ..._numerics.sampling import sample_by_importance
from .cell_medoids import select_medoids_in_cells
from .center_fitting import seed_centers

MAX_EXACT_SIZE = 1024  # More medoids are selected in cells.
_CLIENTS_PER_MEDOID = 48
_CANDIDATES_PER_CLUSTER = 32
_CAP_RANK = 4


class MedoidSearch(NamedTuple):
    """The power of the distance in the cost, and the resources of one search."""

    power: int
    rng: Generator
    min_candidate_count: int
    report_progress: Callable[[float], object] = bool


def _sample_clients(
    X: Rows, weights: Array, size: int, power: int, rng: Generator
) -> tuple[Array, Array]:
    """Return a weighted sample of rows that does not miss far clusters."""
    count, scores = max(_CLIENTS_PER_MEDOID * size, 4096), weights / weights.sum()
    if len(X) > count:
        indices, importance_weights = sample_by_importance(weights, weights, 1024, rng)
        sample = X[indices]
        centers = sample[seed_centers(sample, importance_weights, min(size, 64), power, rng)]
        costs = weights * compute_costs(find_nearest(X, centers)[1], power)
        scores += costs / (costs.sum() or 1.0)
    return sample_by_importance(weights, scores, count, rng)


def _select_candidates(
    points: Matrix, weights: Array, size: int, power: int, rng: Generator, min_count: int
) -> tuple[Array, Matrix]:
    """Return the rows nearest to each center of a clustering, and its seeds."""
    rows = Rows(points)
    sample_size = max(8 * size, 2048)
    indices, importance_weights = sample_by_importance(weights, np.sqrt(weights), sample_size, rng)
    seeds = indices[seed_centers(points[indices], importance_weights, size, power, rng)]
    labels, squared_distances = find_nearest(rows, points[seeds])
    centers = move_centers(points, weights, points[seeds], labels, squared_distances, 2)
    labels, squared_distances = find_nearest(rows, centers)
    count = max(min(_CANDIDATES_PER_CLUSTER, min_count // 4), min_count // size)
    clusters = group_indices(labels, len(seeds))
    central = [cluster[squared_distances[cluster].argsort()[:count]] for cluster in clusters]
    highest_cost = np.argsort(-weights * compute_costs(squared_distances, power))[:size]
    return np.unique(np.concatenate([seeds, highest_cost, *central])), points[seeds]


def _compute_savings(
    X: Rows, candidates: Matrix, seeds: Matrix, kept: Matrix, power: int
) -> sparse.csc_array:
    """Return by how much each candidate lowers each row's capped cost."""
    to_candidates = ReferencePoints(candidates, X.is_sparse)
    to_seeds = ReferencePoints(seeds, X.is_sparse)
    limits = find_nearest(X, kept)[1] if kept.shape[0] else np.full(len(X), np.inf)

    def compute_block(block: slice) -> sparse.csr_array:
        points = X[block]
        squared_distances = to_candidates.compute_distances(points)
        if to_seeds.count > _CAP_RANK:
            caps = np.partition(to_seeds.compute_distances(points), _CAP_RANK - 1)[:, _CAP_RANK - 1]
        else:
            caps = squared_distances.max(axis=1)
        caps = np.minimum(caps, limits[block])
        near = np.flatnonzero(squared_distances < caps[:, None])
        rows, columns = np.divmod(near, squared_distances.shape[1])
        costs = compute_costs(squared_distances.ravel()[near], power)
        values = compute_costs(caps, power)[rows] - costs
        starts = rows.searchsorted(np.arange(len(caps) + 1))
        return sparse.csr_array((values, columns.astype(np.int32), starts), squared_distances.shape)

    return sparse.vstack(map_blocks(compute_block, len(X), to_candidates.count + X.width)).tocsc()


def _run_lazy_greedy(savings: sparse.csc_array, weights: Array, size: int) -> list[int]:
    """Select the columns of maximum gain. Gains only decrease, so stale ones are upper bounds."""
    saved = np.zeros(len(weights))
    chosen: list[int] = []
    heap = [(-gain, column) for column, gain in enumerate((weights @ savings).tolist())]
    heapq.heapify(heap)
    starts, all_rows = savings.indptr.tolist(), savings.indices.astype(np.intp)
    while heap and len(chosen) < size:
        column = heapq.heappop(heap)[1]
        entries = slice(starts[column], starts[column + 1])
        rows = all_rows[entries]
        improvements = np.maximum(savings.data[entries] - saved[rows], 0)
        gain = float(improvements @ weights[rows])
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, column))
        elif gain > 0 or not chosen:
            chosen.append(column)
            saved[rows] += improvements
    return chosen


def _refine_medoids(
    points: Matrix, weights: Array, medoids: Array, kept: Matrix, power: int
) -> Array:
    """Move each medoid to the best of the rows near it in its own cluster."""
    rows, medoids = Rows(points), medoids.copy()
    labels, squared_distances = find_nearest(rows, stack_rows([points[medoids], kept]))
    clusters = group_indices(labels, len(medoids) + kept.shape[0])
    for j, cluster in enumerate(clusters[: len(medoids)]):
        if len(cluster) > 1:
            candidates = cluster[squared_distances[cluster].argsort()[:64]]
            references = ReferencePoints(points[candidates], rows.is_sparse)
            costs = compute_costs(references.compute_distances(points[cluster]), power)
            medoids[j] = candidates[(weights[cluster] @ costs).argmin()]
    return medoids


def find_medoids(X: Rows, weights: Array, size: int, kept: Array, search: MedoidSearch) -> Array:
    """Return ``size`` rows to add to ``kept``, by decreasing gain; fewer only at zero cost."""
    chosen = _select_medoids(X, weights, size, kept, search)
    while len(chosen) < size:
        # The candidates are exhausted, so select among the rows that still have a cost.
        members = np.append(kept, chosen)
        costs = compute_costs(find_near_points(X, X[members], search.rng)[1], search.power)
        costs[members] = 0
        remaining = np.flatnonzero(costs)
        if not len(remaining):
            break
        scores = weights[remaining] * (costs[remaining] / costs.max())
        added = _select_medoids(
            X.subset(remaining),
            scores,
            size - len(chosen),
            kept[:0],
            search._replace(report_progress=bool),
        )
        chosen = np.append(chosen, remaining[added])
    return chosen


def _select_medoids(X: Rows, weights: Array, size: int, kept: Array, search: MedoidSearch) -> Array:
    """Return up to ``size`` rows to add to ``kept``, from one sample of candidates."""
    power, rng, min_candidate_count, report_progress = search
    clients, weights = _sample_clients(X, weights, size, power, rng)
    if size > MAX_EXACT_SIZE:
        distinct, weights = merge_duplicate_rows(X.subset(clients), weights)
        clients, limits = clients[distinct], np.full(len(X), np.inf)
        if len(kept):
            limits = compute_costs(find_near_points(X, X[kept], rng)[1], power)
            limits[kept] = 0
        chosen = select_medoids_in_cells(
            X.subset(clients), weights, limits[clients], size, power, rng, report_progress
        )
        return clients[chosen[~np.isin(clients[chosen], kept)]]
    distinct, weights = find_distinct_rows(X[clients], weights)
    clients = clients[distinct]
    points, fixed = X[clients], X[kept]
    candidates, seeds = _select_candidates(points, weights, size, power, rng, min_candidate_count)
    savings = _compute_savings(Rows(points), points[candidates], seeds, fixed, power)
    chosen = candidates[_run_lazy_greedy(savings, weights, size)]
    chosen = clients[_refine_medoids(points, weights, chosen, fixed, power)]
    first = np.unique(chosen, return_index=True)[1]
    chosen = chosen[np.sort(first)]
    return chosen[~np.isin(chosen, kept)]


def assign_to_medoids(
    X: Rows, weights: Array, members: Array, power: int, rng: Generator
) -> tuple[Array, float]:
    """Return the weight nearest to each member, and the mean cost."""
    labels, squared_distances = find_near_points(X, X[members], rng, X.dtype)
    # Equal members each keep their own row.
    labels[members], squared_distances[members] = np.arange(len(members)), 0
    mean_cost = float(weights @ compute_costs(squared_distances, power) / weights.sum())
    return np.bincount(labels, weights), mean_cost
