"""The size of a k-median or k-means coreset for a given ε.

Measured distortion follows h · (3k·u + 1.4√u), with u = 1/m - 1/n for m of n rows.
The first term is k centers overfitting the sample, and the second is sampling noise.
The error scale h depends on the data, and varies about sixfold.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ..._numerics.rows import Array, Rows
from .bicriteria import Clustering
from .distortion import WeightedRows, compute_cost_ratio, iter_trial_centers

type Sampler = Callable[[Clustering, int, Generator], Clustering]

_OVERFIT, _NOISE = 3.0, 1.4
_GROWTH_FACTOR = 4
_MIN_ERROR_SCALE = 0.1


def _predict_error(size: int, k: int, n_rows: int) -> float:
    u = 1 / size - 1 / n_rows
    return _OVERFIT * k * u + _NOISE * math.sqrt(u)


def predict_size(epsilon: float, k: int, n_rows: int, error_scale: float) -> int:
    """Return the size at which data with h = ``error_scale`` has distortion 1 + ε."""
    error = epsilon / max(error_scale, 1e-9)
    root_u = 2 * error / (_NOISE + math.sqrt(_NOISE**2 + 4 * _OVERFIT * k * error))
    return min(max(math.ceil(1 / (root_u**2 + 1 / n_rows)), 4 * k), n_rows)


def measure_size(
    X: Rows, clustering: Clustering, sampler: Sampler, epsilon: float, k: int, seed: int
) -> int:
    """Return the size for ε, from the distortion of smaller trial coresets.

    The trial size grows geometrically until the predicted size is at most the next trial
    size. The trials of one size do not depend on ε, so a smaller ε never gives fewer rows.
    """
    n_rows, trial_size = len(X), 4 * k
    while trial_size * _GROWTH_FACTOR <= predict_size(epsilon, k, n_rows, _MIN_ERROR_SCALE):
        trial_size *= _GROWTH_FACTOR
    while trial_size < n_rows:
        rng = np.random.default_rng([seed, trial_size])
        error = _measure_error(X, clustering, sampler, trial_size, k, rng)
        error_scale = min(error, 1e9) / _predict_error(trial_size, k, n_rows)
        size = predict_size(epsilon, k, n_rows, error_scale)
        if size <= trial_size * _GROWTH_FACTOR:
            return max(size, trial_size)
        trial_size *= _GROWTH_FACTOR
    return n_rows


def _measure_error(
    X: Rows, clustering: Clustering, sampler: Sampler, size: int, k: int, rng: Generator
) -> float:
    """Estimate the distortion minus 1 that coresets of ``size`` rows seldom exceed."""
    # A much larger sample approximates the data.
    clustering, power = sampler(clustering, max(16 * size, 1024), rng), clustering.power
    reference = WeightedRows(X.subset(clustering.rows), clustering.weights)
    errors = []
    for _ in range(math.ceil(16 / math.sqrt(k))):
        sample = sampler(clustering, size, rng)
        trial = WeightedRows(Rows(X[sample.rows]), sample.weights)
        centers = iter_trial_centers(reference, trial, k, power, rng, tol=3e-3)
        ratios = [compute_cost_ratio(reference, trial, candidate, power) for candidate in centers]
        errors.append(max(ratios) - 1)
    # With few centers the distortion varies more from seed to seed.
    return math.sqrt(np.mean(np.square(errors))) * max(3.7 - 0.36 * math.log(k), 2.0)


def compute_theoretical_size(
    ring_labels: Array, epsilon: float, k: int, beta: float, delta: float
) -> int:
    """Return the total size with s = 36β²/ε² · ln(4n^(2k)/δ) rows from each ring."""
    log_term = math.log(4 / delta) + 2 * k * math.log(len(ring_labels))
    s = 36 * beta**2 / epsilon / epsilon * log_term
    return int(np.minimum(np.bincount(ring_labels), np.ceil(s)).sum())
