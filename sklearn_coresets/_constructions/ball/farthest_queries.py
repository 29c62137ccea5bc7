"""Rows that keep the farthest distance from every query point.

Take convex coefficients λ over the kept rows, with mean μ and variance V. From any point y, the
farthest kept row is at F with F² ≥ |μ - y|² + V. So a row p is at most
|p - μ| + √(F² - V) from y, and by Cauchy–Schwarz that is at most (1 + ε) F whenever
|p - μ|² + V ≤ (1 + ε)² V. Such a row is *covered*. The test is far weaker than lying
near the convex hull, so it keeps fewer rows, and the guarantee still merges.
"""

import numpy as np
from numpy.random import Generator

from ..._numerics.blocks import map_blocks, map_threads
from ..._numerics.distances import ReferencePoints, find_nearest
from ..._numerics.partition import Partition
from ..._numerics.rows import Array, Rows
from ..._numerics.sampling import find_largest
from .badoiu_clarkson import Ball

_MAX_WITNESSES = 1024  # Rows are tested against this many, which keeps the time linear.
_MAX_ITER = 16
_CELL_SIZE = 1024
_GLOBAL_WITNESSES, _LOCAL_WITNESSES, _MAX_SEARCHED_WITNESSES = 32, 64, 16384
_TRIAL_EPSILONS = 0.5 ** np.arange(1, 14)
_MAX_TRIAL_ROWS = 2**15  # With more rows, a sample of a quarter as many chooses ε for a size.


def _compute_violations(D: Array, K: Array, epsilon: float, radius: float) -> Array:
    """Return, for each row, a number that is positive unless it is proved covered.

    D and K are squared distances, from the rows to the witnesses and among those.
    Frank–Wolfe steps lower f(λ) = λ·D - (1 + ε)² ½ λᵀKλ, and f ≤ 0 is the proof.
    """
    Q = (1 + epsilon) ** 2 * K
    start = D.argmin(axis=1)
    linear = D[np.arange(len(D)), start]
    # Every query's farthest distance is at least ``radius``, so a close witness also covers.
    result = np.where(linear <= (epsilon * radius) ** 2, 0.0, linear)
    active = np.flatnonzero(result)
    D, linear, Q_lambda = D[active], linear[active], Q[start[active]]
    quadratic = np.zeros(len(D))  # λᵀQλ, as ``linear`` is λ·D and ``Q_lambda`` is Qλ.
    for _ in range(_MAX_ITER):
        vertex = (D - Q_lambda).argmin(axis=1)
        entries = np.arange(len(D)), vertex
        gap = np.maximum(linear - quadratic - D[entries] + Q_lambda[entries], 0)
        curvature = 2 * Q_lambda[entries] - quadratic
        step = np.divide(gap, curvature, out=np.ones(len(D)), where=curvature > gap)
        is_infeasible = linear - quadratic / 2 > gap  # By convexity, f stays above f - gap.
        linear = linear + step * (D[entries] - linear)
        quadratic = (1 - step) * ((1 - step) * quadratic + 2 * step * Q_lambda[entries])
        result[active] = linear - quadratic / 2
        is_active = (result[active] > 0) & ~is_infeasible
        if not is_active.any():
            break
        active, D, Q_lambda = active[is_active], D[is_active], Q_lambda[is_active]
        linear, quadratic = linear[is_active], quadratic[is_active]
        Q_lambda += step[is_active, None] * (Q[vertex[is_active]] - Q_lambda)
    return result


def _check_rows(X: Rows, rows: Array, witnesses: Array, epsilon: float, radius: float) -> Array:
    """Return the violation of each of ``rows`` against the rows ``witnesses``."""
    points = X[witnesses]
    references = ReferencePoints(points, X.is_sparse)
    K = references.compute_distances(points)

    def check_block(block: slice) -> Array:
        return _compute_violations(references.compute_distances(X[rows[block]]), K, epsilon, radius)

    return np.concatenate(map_blocks(check_block, len(rows), 2 * references.count + X.width))


def _screen_in_cells(
    X: Rows, rows: Array, kept: Array, epsilon: float, radius: float, rng: Generator
) -> Array:
    """Return those of ``rows`` that the few kept rows near their cell do not cover."""
    first, others = kept[:_GLOBAL_WITNESSES], kept[_GLOBAL_WITNESSES:][:_MAX_SEARCHED_WITNESSES]
    references = ReferencePoints(X[others], X.is_sparse)

    def screen_cell(cell: Array) -> Array:
        distances = references.compute_distances(X[rows[cell[:: 1 + len(cell) // 8]]]).min(axis=0)
        witnesses = np.append(first, others[find_largest(-distances, _LOCAL_WITNESSES)])
        return rows[cell][_check_rows(X, rows[cell], witnesses, epsilon, radius) > 0]

    return np.concatenate(
        map_threads(screen_cell, Partition(X.subset(rows), _CELL_SIZE, rng).cells)
    )


def _find_uncovered(
    X: Rows, rows: Array, kept: Array, epsilon: float, radius: float, rng: Generator
) -> Array:
    """Return those of ``rows`` that ``kept`` is not proved to cover, worst first."""
    if len(rows) > 8 * _CELL_SIZE and len(kept) > 2 * (_GLOBAL_WITNESSES + _LOCAL_WITNESSES):
        rows = _screen_in_cells(X, rows, kept, epsilon, radius, rng)
        if not len(rows):
            return rows
    violations = _check_rows(X, rows, kept[:_MAX_WITNESSES], epsilon, radius)
    failed = np.flatnonzero(violations > 0)
    return rows[failed[np.argsort(-violations[failed])]]


def are_most_rows_extreme(X: Rows, epsilon: float, rng: Generator) -> bool:
    """Return whether a sample shows that a cover of a large input holds nearly every row."""
    if len(X) <= 2 * _MAX_WITNESSES:
        return False
    rows, witnesses = np.split(rng.choice(len(X), 64 + 256, replace=False), [64])
    radius = np.sqrt(find_nearest(X.subset(witnesses), X[rows[:1]])[1].max()) / 2
    return bool((_check_rows(X, rows, witnesses, epsilon, radius) > 0).all())


def sort_by_center_distance(X: Rows, ball: Ball) -> tuple[Array, Array]:
    """Return the rows by decreasing distance from the center, and those squared distances."""
    squared_distances = find_nearest(X, ball.center[None])[1]
    order = np.argsort(-squared_distances)
    return order, squared_distances[order]


def find_query_cover(
    X: Rows, ball: Ball, epsilon: float, max_size: int, rng: Generator
) -> Array | None:
    """Return rows that cover all others, or None if that takes more than ``max_size``."""
    kept, radius = ball.support, ball.lower_bound
    order, squared_distances = sort_by_center_distance(X, ball)
    # The ball's own coefficients cover every row near its center.
    queue = order[squared_distances > ((1 + epsilon) ** 2 - 1) * radius**2]
    queue = queue[~np.isin(queue, kept)]
    batch_size = 256
    while len(queue) and len(kept) <= max_size:
        batch, queue = queue[:batch_size], queue[batch_size:]
        batch_size *= 4
        while len(batch) and len(kept) <= max_size:
            batch = _find_uncovered(X, batch, kept, epsilon, radius, rng)
            # Add few at a time, since those may cover the others.
            count = len(batch) if len(kept) >= _MAX_WITNESSES else 1 + len(kept) // 8
            kept, batch = np.append(kept, batch[:count]), batch[count:]
    return kept if len(kept) <= max_size else None


def _tighten_cover(X: Rows, ball: Ball, max_size: int, rng: Generator) -> tuple[Array, int]:
    """Return the cover at the last of ``_TRIAL_EPSILONS`` that fits, and how many fit."""
    best = ball.support
    for count, epsilon in enumerate(_TRIAL_EPSILONS):
        if (cover := find_query_cover(X, ball, epsilon, max_size, rng)) is None:
            return best, count
        best = cover
    return best, len(_TRIAL_EPSILONS)


def find_tightest_cover(X: Rows, ball: Ball, max_size: int, rng: Generator) -> Array:
    """Return rows that cover the others as closely as ``max_size`` allows."""
    if len(X) <= _MAX_TRIAL_ROWS:
        return _tighten_cover(X, ball, max_size, rng)[0]
    sample = np.append(ball.support, rng.choice(len(X), _MAX_TRIAL_ROWS // 4, replace=False))
    sample_size = max(max_size * len(sample) // len(X), min(max_size, _MAX_WITNESSES))
    sample_ball = ball._replace(support=np.arange(len(ball.support)))
    count = _tighten_cover(X.subset(sample), sample_ball, sample_size, rng)[1]
    for epsilon in _TRIAL_EPSILONS[:count][::-1]:
        if (cover := find_query_cover(X, ball, epsilon, max_size, rng)) is not None:
            return cover
    return ball.support
