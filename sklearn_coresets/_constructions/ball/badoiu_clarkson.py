"""The minimum enclosing ball, after Bădoiu and Clarkson (2003).

A ball is represented by support rows and coefficients λ on the simplex. Its center is their
weighted mean. With K their squared distances, ½ λᵀKλ is their variance, a lower
bound on the squared radius of any enclosing ball that is tight at the optimal λ.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg.lapack import dgesv

from ..._numerics.blocks import BLOCK_ENTRIES, make_blocks, map_blocks
from ..._numerics.distances import DistanceCache, compute_squared_norms
from ..._numerics.rows import Array, Matrix, Rows, to_dense
from ..._numerics.sampling import find_largest

_PRECISION = 1e-10  # Relative errors under this are rounding errors.


class Ball(NamedTuple):
    """An enclosing ball, and the support rows that certify its approximation ratio."""

    center: Array
    radius: float
    lower_bound: float
    support: Array
    coreset: Array  # The support, then the rows that were in it in earlier iterations.


def _optimize_coefficients(K: Array, lambdas: Array) -> Array:
    """Maximize λᵀKλ on the simplex, from ``lambdas``, by dropping rows one at a time."""
    lambdas, active = lambdas.copy(), np.arange(len(K))
    K = K / K.max()
    while True:
        m = len(active)
        # The ridge turns affinely dependent rows into a long step that drops one.
        system = np.ones((m + 1, m + 1))
        system[:m, :m] = K if m == len(K) else K[np.ix_(active, active)]
        system.flat[:: m + 2] = -1e-13
        system[m, m] = 0
        optimum = dgesv(system, np.arange(m + 1) == m)[2][:m]
        negative = np.flatnonzero(optimum < 0)
        if not len(negative):
            lambdas[active] = optimum / optimum.sum()
            return lambdas
        current = lambdas[active]
        step_limits = current[negative] / (current - optimum)[negative]
        lambdas[active] = np.maximum(current + step_limits.min() * (optimum - current), 0)
        leaving = negative[step_limits.argmin()]
        lambdas[active[leaving]] = 0
        active = np.delete(active, leaving)


def _run_badoiu_clarkson(
    points: Matrix, lambdas: Array, epsilon: float, max_size: int
) -> tuple[Array, Array, float, list[int]]:
    """Add the farthest row and refit the ball, until none is outside (1 + ε) of it.

    ``lambdas`` belong to the leading rows, which are the initial support. Returns
    the support, its coefficients, the squared radius and the rows that were added.
    """
    cache = DistanceCache(points)
    support = np.arange(len(lambdas))
    D = np.array([cache.compute_distances_to(row) for row in range(len(lambdas))])
    variance = -1.0
    added: list[int] = []
    while True:
        mean_squared_distances = lambdas @ D
        previous, variance = variance, mean_squared_distances[support] @ lambdas / 2
        farthest = int(mean_squared_distances.argmax())
        is_enclosed = mean_squared_distances[farthest] - variance <= (1 + epsilon) ** 2 * variance
        if is_enclosed or variance <= previous:
            return support, lambdas, variance, added
        candidates = np.append(support, farthest)
        D = np.vstack([D, cache.compute_distances_to(farthest)])
        new_lambdas = _optimize_coefficients(D[:, candidates], np.append(lambdas, 0))
        is_active = new_lambdas > 0
        if is_active.sum() > max_size:
            return support, lambdas, variance, added
        support, lambdas = candidates[is_active], new_lambdas[is_active]
        added.append(farthest)
        if not is_active.all():
            D = D[is_active]


class _OutsideRowScanner:
    """Finds the rows outside a ball.

    The first scan stores each row's distance from its center. Later centers are close to that
    one, so by the triangle inequality most rows need not be read again.
    """

    def __init__(self, X: Rows, center: Array, variance: float) -> None:
        is_in_range = not X.is_sparse and 1e-25 < variance < 1e25
        self._X, self._dtype = X, X.dtype if is_in_range else np.dtype(float)
        self._origin = (0 * center if X.is_sparse else center).astype(self._dtype)
        self._norms: dict[int, Array] = {}
        # Subtracting from short rows is several times faster as one flat array.
        self._tiled_origin = np.tile(
            self._origin, 0 if X.is_sparse else make_blocks(len(X), 2 * X.width)[0].stop
        )

    def _center_rows(self, rows: Matrix) -> Matrix:
        if self._X.is_sparse:
            return rows.astype(self._dtype, copy=False)
        if not rows.flags.c_contiguous:
            return rows - self._origin
        return (rows.ravel() - self._tiled_origin[: rows.size]).reshape(rows.shape)

    def find_outside(self, center: Array, squared_radius: float, count: int) -> Array:
        """Return the farthest rows beyond the squared radius, or within rounding of it."""
        X, dtype = self._X, self._dtype
        shift, precision = center - self._origin, 8 * np.finfo(dtype).eps
        factors, length = (-2 * shift).astype(dtype), math.sqrt(shift @ shift)
        threshold = dtype.type(
            squared_radius - length**2 - precision * (squared_radius + length**2)
        )
        min_norm = dtype.type(max(math.sqrt(squared_radius) - length, 0) ** 2 * (1 - 4 * precision))

        def scan_block(block: slice) -> tuple[Array, Array]:
            rows, centered = X.view(block), None
            if block.start not in self._norms:
                centered = self._center_rows(rows)
                self._norms[block.start] = compute_squared_norms(centered)
            norms = self._norms[block.start]
            near = np.flatnonzero(norms >= min_norm)
            if 4 * len(near) < len(norms):
                scores = self._center_rows(rows[near]) @ factors + norms[near]
            else:
                centered = self._center_rows(rows) if centered is None else centered
                scores = (centered @ factors + norms)[near]
            is_outside = scores > threshold
            return near[is_outside] + block.start, scores[is_outside]

        rows, scores = map(np.concatenate, zip(*map_blocks(scan_block, len(X), 2 * X.width)))
        return rows[find_largest(scores, count)]


def _compute_squared_distances(center: Array, points: Matrix) -> Array:
    if isinstance(points, np.ndarray):
        return compute_squared_norms(points - center)
    points = points.astype(np.float64)
    return compute_squared_norms(points) - 2 * (points @ center) + center @ center


def find_enclosing_ball(
    X: Rows, epsilon: float, rng: Generator, max_size: int | None = None
) -> Ball:
    """Return a ball within 1 + ε of the smallest, on at most 2/ε + 1 rows.

    The ball is fitted to a working set and checked against all rows; those outside
    become the next working set.
    """
    epsilon = max(epsilon, _PRECISION)
    max_size = min(max_size or len(X), int(2 / epsilon) + 1)
    working_size = min(max(BLOCK_ENTRIES // X.width, 256), 1024)
    working_set = np.arange(min(len(X), working_size))
    if len(X) > working_size:
        working_set = rng.choice(len(X), working_size, replace=False)
    lambdas, variance, scanner, visited = np.ones(1), -1.0, None, working_set[:1]
    while True:
        points, previous = X[working_set], variance
        members, lambdas, variance, added = _run_badoiu_clarkson(points, lambdas, epsilon, max_size)
        support, visited = working_set[members], np.union1d(visited, working_set[added])
        first = to_dense(points[members[:1]])[0].astype(np.float64)
        center = lambdas @ (points[members] if X.is_sparse else points[members] - first)
        center += 0 if X.is_sparse else first
        outside = working_set
        if len(working_set) < len(X) or scanner is not None:
            scanner = scanner or _OutsideRowScanner(X, center, variance)
            outside = np.append(scanner.find_outside(center, variance, working_size), support)
        squared_radius = max(_compute_squared_distances(center, X[outside]).max(), variance)
        has_stalled = variance <= previous * (1 + _PRECISION)
        if squared_radius <= (1 + epsilon) ** 2 * variance or has_stalled:
            coreset = np.append(support, np.setdiff1d(visited, support))[:max_size]
            return Ball(center, math.sqrt(squared_radius), math.sqrt(variance), support, coreset)
        working_set = np.append(support, np.setdiff1d(outside, support))
