"""A deterministic upper bound on the maximum mean discrepancy (MMD), in linear time.

Let μ and ν be the kernel means of the data and of the coreset, and P the projection on
the span of some landmark rows. Then MMD² = |P(μ - ν)|² + |(1 - P)(μ - ν)|². The first term is
exact after one pass. For the second, split the rows into blocks with means μᵦ and weight
fractions pᵦ: by the triangle inequality its root is at most Σ pᵦ |(1 - P)(μᵦ - ν)|, which
needs the kernel within each block only. Random blocks of B rows overestimate the square
by O(1 / B), so the B that suffices depends on ε and not on the number of rows.
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from ..._numerics.blocks import make_blocks, map_threads
from ..._numerics.kernels import Kernel, compute_kernel_means
from ..._numerics.rows import Array, Rows
from ..greedy.nystrom import MAX_LANDMARKS

_EXTRA_LANDMARKS = 128
_FIRST_BLOCK_SIZE = 256
_BLOCK_GROWTH = 4
_ROUNDING = 1e-14  # The error of a squared MMD, relative to the mean of k(x, x).


def _compute_squared_norm(X: Rows, fractions: Array, kernel: Kernel) -> float:
    """Return the squared norm of the kernel mean of ``X``, whose ``fractions`` sum to 1."""
    total = 0.0
    for block in make_blocks(len(X), 1024):  # The kernel is symmetric, so one triangle suffices.
        points, factors = X[block], 2 * fractions[: block.stop]
        factors[block] = fractions[block]
        similarity = kernel.bind_points(points, X.is_sparse)
        for part in make_blocks(block.stop, 512):
            total += factors[part] @ similarity(X[part]) @ fractions[block]
    return float(total)


def estimate_resolution(X: Rows, weights: Array, kernel: Kernel) -> float:
    """Return the MMD below which rounding in float64 prevents a bound."""
    mean_diagonal = np.average(kernel.compute_diagonal(X), weights=weights)
    # The linear kernel's MMD is computed directly, without cancellation in its square.
    relative_error = _ROUNDING if kernel.name == "linear" else np.sqrt(_ROUNDING)
    return float(relative_error * np.sqrt(mean_diagonal))


def certify_mmd(
    X: Rows,
    weights: Array,
    indices: Array,
    coreset_weights: Array,
    kernel: Kernel,
    epsilon: float,
    rng: Generator,
) -> bool:
    """Return True only if the MMD between ``X`` and its ``indices`` is at most ``epsilon``."""
    fractions, coefficients = weights / weights.sum(), coreset_weights / coreset_weights.sum()
    resolution = estimate_resolution(X, weights, kernel)
    if kernel.name == "linear":
        fractions[indices] -= coefficients
        difference = sum(fractions[block] @ X[block] for block in make_blocks(len(X), X.width))
        return bool(np.linalg.norm(difference) + resolution <= epsilon)

    # Further landmarks, at weight zero, shrink the part that is only bounded.
    order = rng.permutation(len(X))
    indices = np.append(order[:_EXTRA_LANDMARKS], indices)
    coefficients = np.pad(coefficients, (len(indices) - len(coefficients), 0))
    points = X[indices]
    coreset = Rows(points)
    coreset_means = np.empty(len(indices))
    for block in make_blocks(len(indices), 256):
        coreset_means[block] = compute_kernel_means(coreset, coefficients, points[block], kernel)
    landmarks = points[:MAX_LANDMARKS]
    K = kernel.bind_points(landmarks, X.is_sparse)(landmarks)
    factor, pivots, rank, _ = dpstrf(K, tol=1e-11 * K.diagonal().max(), lower=True)
    similarity = kernel.bind_points(points, X.is_sparse)
    factor, basis = np.asfortranarray(factor[:rank, :rank]), pivots[:rank] - 1

    def measure_block(rows: Array) -> tuple[Array, float]:
        """Return pᵦ P(μᵦ - ν) in an orthonormal basis, and pᵦ |(1 - P)(μᵦ - ν)|."""
        block, total = X.subset(rows), fractions[rows].sum()
        block_fractions = fractions[rows] / total
        parts = make_blocks(len(rows), 2 * len(indices) + X.width)
        means = np.sum([block_fractions[part] @ similarity(block[part]) for part in parts], axis=0)
        squared_distance = (
            _compute_squared_norm(block, block_fractions, kernel)
            + (coreset_means - 2 * means) @ coefficients
        )
        projection = solve_triangular(
            factor, (means - coreset_means)[basis], lower=True, check_finite=False
        )
        orthogonal_part = np.sqrt(max(squared_distance - projection @ projection, 0))
        return total * projection, total * orthogonal_part

    block_size, previous_bound = _FIRST_BLOCK_SIZE, np.inf
    while True:
        row_blocks = np.array_split(order, max(len(X) // block_size, 1))
        projections, orthogonal_parts = zip(*map_threads(measure_block, row_blocks))
        lower_bound = np.linalg.norm(np.sum(projections, axis=0))
        bound = np.linalg.norm([lower_bound, sum(orthogonal_parts), resolution])
        # Larger blocks remove at most what the last growth did, also for a slow decay.
        is_unreachable = lower_bound > epsilon or 2 * bound - previous_bound > epsilon
        if bound <= epsilon or is_unreachable or len(row_blocks) == 1:
            return bool(bound <= epsilon)
        block_size, previous_bound = _BLOCK_GROWTH * block_size, bound
