"""NSGA-II (Deb and others, 2002) for two objectives, both minimized."""

from bisect import bisect_right

import numpy as np
from numpy.random import Generator

from ..._numerics.rows import Array


def compute_front_ranks(first: Array, second: Array) -> Array:
    """Return each point's front: 0 if no point dominates it, 1 if only those do, and so on."""
    # Complex numbers sort by their real part, then by their imaginary part.
    points, labels = np.unique(first + 1j * second, return_inverse=True)
    front_minima: list[float] = []  # The best second objective in each front so far.
    ranks = []
    for value in points.imag.tolist():
        rank = bisect_right(front_minima, value)
        front_minima[rank : rank + 1] = [value]
        ranks.append(rank)
    return np.array(ranks)[labels]


def compute_crowding_distances(first: Array, second: Array, ranks: Array) -> Array:
    """Return each point's crowding distance in its front, which is infinite at the ends."""
    # Along a front one objective rises as the other falls, so one order serves both.
    order = np.lexsort((first, ranks))
    sorted_ranks = ranks[order]
    starts = sorted_ranks.searchsorted(sorted_ranks)
    ends = sorted_ranks.searchsorted(sorted_ranks, side="right") - 1
    gaps = np.zeros(len(order))
    for values in (first[order], second[order]):
        spans = np.abs(values[ends] - values[starts])
        gaps[1:-1] += np.abs(values[2:] - values[:-2]) / np.where(spans > 0, spans, np.inf)[1:-1]
    gaps[starts] = gaps[ends] = np.inf
    distances = np.empty(len(order))
    distances[order] = gaps
    return distances


def argsort_by_fitness(first: Array, second: Array, max_ties: int) -> Array:
    """Order the points by front, then by descending crowding distance, then by index.

    The copies of a point beyond the first ``max_ties`` go last.
    """
    ranks, points = compute_front_ranks(first, second), first + 1j * second
    order = points.argsort(kind="stable")
    is_surplus = np.empty(len(order), bool)
    copy_numbers = np.arange(len(order)) - points[order].searchsorted(points[order])
    is_surplus[order] = copy_numbers >= max_ties
    return np.lexsort((-compute_crowding_distances(first, second, ranks), ranks, is_surplus))


def select_by_tournament(n_points: int, count: int, rng: Generator) -> Array:
    """Return the winners of binary tournaments among points that are ordered best first."""
    return rng.integers(n_points, size=(2, count)).min(axis=0)
