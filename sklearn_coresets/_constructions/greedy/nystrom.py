"""Nyström features, in which a sum of rows represents their distribution."""

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from ..._numerics.distances import compute_squared_norms
from ..._numerics.kernels import Kernel, compute_kernel_means
from ..._numerics.memory import check_memory_available
from ..._numerics.rows import Array, Rows
from ..._numerics.sampling import sample_by_importance, sample_uniformly
from .solver import Dictionary

MAX_LANDMARKS = 2048
_MIN_FLOAT32_PIVOT = 1e-6


def compute_nystrom_features(
    X: Rows,
    weights: Array,
    kernel: Kernel,
    n_candidates: int,
    rng: Generator,
    estimates_floor: bool = False,
) -> tuple[Array, Dictionary, float]:
    """Return sampled candidates, their dictionary for the weighted mean, and ``error_floor``.

    The features are the Cholesky factor of the kernel among the landmarks, plus a
    constant that holds the total weight. Distances in their span are exact, so the
    squared MMD of weighted landmarks is their squared residual plus ``error_floor``²,
    where ``error_floor`` estimates the norm of the mean's component outside the span. It is 0
    unless ``estimates_floor``.
    """
    count = min(n_candidates, len(X))
    check_memory_available(
        24 * count * min(count, MAX_LANDMARKS), f"The features of {count:,} candidates"
    )
    n_probes = 128 if estimates_floor and len(X) > min(n_candidates, MAX_LANDMARKS) else 0
    # Under an unbounded kernel, a rare row of large norm can dominate the mean.
    norms = np.sqrt(kernel.compute_diagonal(X))
    is_unbounded = norms.min() < norms.max()
    scores = weights * (1 + norms / np.average(norms, weights=weights)) if is_unbounded else weights
    candidates = rng.permutation(sample_uniformly(scores, n_candidates, rng)[0])
    landmarks = X[candidates[:MAX_LANDMARKS]]
    K = kernel.bind_points(landmarks, X.is_sparse)(landmarks)
    constant = float(K.diagonal().max()) or 1.0
    K += constant
    tolerance = (1e-13 if is_unbounded else 1e-9) * constant
    factor, pivots, rank, _ = dpstrf(K.T, tol=tolerance, lower=True, overwrite_a=True)
    factor, pivots = np.tril(factor[:, :rank]), pivots - 1
    candidates[: len(pivots)] = candidates[pivots]
    basis = candidates[:rank]
    similarity = kernel.bind_points(X[basis], X.is_sparse)

    def compute_features(values: Array) -> Array:
        return solve_triangular(
            factor[:rank], values.T + constant, lower=True, check_finite=False
        ).T

    probes, probe_weights = sample_by_importance(weights, weights, n_probes or 1, rng)
    # The solve divides rounding errors by the smallest pivot.
    is_stable = rank == len(factor) and factor[-1, -1] ** 2 > _MIN_FLOAT32_PIVOT * constant
    dtype = np.float32 if is_stable and len(X) > 4 * count else np.float64
    means = compute_kernel_means(X, weights, X[np.append(basis, probes)], kernel, dtype)
    target = compute_features(means[:rank])
    residuals = means[rank:] + constant - compute_features(similarity(X[probes])) @ target
    error_floor = np.sqrt(max(np.average(residuals, weights=probe_weights), 0)) if n_probes else 0.0
    if len(candidates) > len(factor):
        factor = np.vstack([factor, compute_features(similarity(X[candidates[len(factor) :]]))])
    factor = np.ascontiguousarray(factor)
    lengths = np.sqrt(compute_squared_norms(factor))
    dictionary = Dictionary(Rows(factor), lengths, target, float(lengths.mean()))
    return candidates, dictionary, float(error_floor)
