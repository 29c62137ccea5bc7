"""k-means++ seeding and Lloyd iterations for the cost Σ w · distance^power."""

import numpy as np
from numpy.random import Generator

from ..._numerics.centers import compute_costs, move_centers
from ..._numerics.distances import DistanceCache, find_nearest
from ..._numerics.rows import Array, Matrix, Rows


def seed_centers(
    points: Matrix,
    weights: Array,
    n_centers: int,
    power: int,
    rng: Generator,
    squared_distances: Array | None = None,
    n_trials: int = 1,
) -> list[int]:
    """Sample up to ``n_centers`` row indices in proportion to their current cost (k-means++).

    ``squared_distances`` are the squared distances to existing centers. Of ``n_trials``
    candidates for each center, the one with the lowest resulting cost is kept.
    """
    cache = DistanceCache(points)
    seeds: list[int] = []
    for draws in rng.random((n_centers, n_trials)):
        costs = 1.0 if squared_distances is None else compute_costs(squared_distances, power)
        cumulative = (weights * costs).cumsum()
        if cumulative[-1] == 0:
            break
        trials = cumulative.searchsorted(draws * cumulative[-1], side="right")
        trial_distances = [cache.compute_distances_to(trial) for trial in trials]
        if squared_distances is not None:
            trial_distances = [np.minimum(squared_distances, row) for row in trial_distances]
        best = 0
        if n_trials > 1:
            best = int(np.argmin(compute_costs(np.array(trial_distances), power) @ weights))
        seeds.append(trials[best])
        squared_distances = trial_distances[best]
    return seeds


def fit_centers(
    points: Matrix,
    weights: Array,
    n_centers: int,
    power: int,
    rng: Generator,
    max_iter: int,
    tol: float,
) -> tuple[Matrix, float, int]:
    """Seed centers, then iterate until the relative cost decrease is at most ``tol``.

    Returns the centers, their cost and the number of iterations.
    """
    rows, previous_cost = Rows(points), np.inf
    n_trials = 2 + int(np.log(n_centers))
    centers = points[seed_centers(points, weights, n_centers, power, rng, n_trials=n_trials)]
    for n_iter in range(max_iter + 1):
        labels, squared_distances = find_nearest(rows, centers)
        cost = float(weights @ compute_costs(squared_distances, power))
        if n_iter == max_iter or previous_cost - cost <= tol * cost:
            break
        centers = move_centers(points, weights, centers, labels, squared_distances, power)
        previous_cost = cost
    return centers, cost, n_iter
