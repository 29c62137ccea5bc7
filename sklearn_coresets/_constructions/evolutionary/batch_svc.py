"""Batched fitting and prediction of small support vector classifiers with an RBF kernel."""

import numpy as np

from ..._numerics.blocks import make_blocks
from ..._numerics.rows import Array
from ..._numerics.voting import gather_class_pairs, vote_one_vs_one

_TOLERANCE = 1e-3
_MAX_STEPS = 2000


def _solve_duals(K: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Return β and the intercept b of each problem, by sequential minimal optimization.

    β is the signed dual vector: it maximizes y·β - ½ βᵀKβ with Σβ = 0, between ``low``
    and ``high``. Pairs are chosen as Fan, Chen and Lin (2005) do.
    """
    count, n_slots = low.shape
    betas, intercepts = np.empty((count, n_slots)), np.empty(count)
    gradient = np.sign(low + high)
    upper_slack, lower_slack = high.copy(), -low  # The distance from each β to its bounds.
    active, K = np.arange(count), K.reshape(-1, n_slots)
    for step in range(_MAX_STEPS + 1):
        starts = np.arange(0, gradient.size, n_slots)
        up_gradient = np.where(upper_slack > 0, gradient, -np.inf)
        i = up_gradient.argmax(axis=1)
        max_gradient = up_gradient.take(starts + i)
        gains = np.maximum(max_gradient[:, None] - gradient, 0) * (lower_slack > 0)
        K_i = K.take(active * n_slots + i, axis=0)
        curvatures = np.maximum(2 - 2 * K_i, 1e-12)
        j = (gains * gains / curvatures).argmax(axis=1)
        flat_i, flat_j = starts + i, starts + j
        max_delta = np.minimum(upper_slack.take(flat_i), lower_slack.take(flat_j))
        delta = np.minimum(gains.take(flat_j) / curvatures.take(flat_j), max_delta)
        upper_slack.reshape(-1)[flat_i] -= delta
        lower_slack.reshape(-1)[flat_i] += delta
        upper_slack.reshape(-1)[flat_j] += delta
        lower_slack.reshape(-1)[flat_j] -= delta
        gradient -= delta[:, None] * (K_i - K.take(active * n_slots + j, axis=0))
        if step % 4:  # The convergence test is amortized over four steps.
            continue
        converged = (gains.max(axis=1) < _TOLERANCE) | (step == _MAX_STEPS)
        if converged.any():
            betas[active[converged]] = high[active[converged]] - upper_slack[converged]
            intercepts[active[converged]] = _compute_intercepts(
                gradient[converged], upper_slack[converged] > 0, lower_slack[converged] > 0
            )
            active, gradient = active[~converged], gradient[~converged]
            upper_slack, lower_slack = upper_slack[~converged], lower_slack[~converged]
            if not len(active):
                break
    return betas, intercepts


def _compute_intercepts(gradient: Array, can_increase: Array, can_decrease: Array) -> Array:
    """Return the mean gradient of the free vectors, or the middle of the allowed range."""
    free = can_increase & can_decrease
    n_free = free.sum(axis=1)
    lower_bound = np.where(can_increase, gradient, -1e300).max(axis=1)
    upper_bound = np.where(can_decrease, gradient, 1e300).min(axis=1)
    means = (gradient * free).sum(axis=1) / np.maximum(n_free, 1)
    return np.where(n_free > 0, means, (lower_bound + upper_bound) / 2)


def _compute_rbf_factors(X: Array, gammas: Array) -> Array:
    """Return rows whose product with (q, 1, |q|²) is -γ|x - q|²."""
    norms = np.einsum("ijk,ijk->ij", X, X)[:, :, None]
    return np.concatenate([2 * X, -norms, -np.ones_like(norms)], axis=2) * gammas[:, None, None]


def _augment_points(points: Array) -> Array:
    """Return (q, 1, |q|²) for each point q."""
    norms = np.einsum("...k,...k->...", points, points)[..., None]
    return np.concatenate([points, np.ones_like(norms), norms], axis=-1)


def predict_svc(
    X: Array, y: Array, costs: Array, queries: Array, n_classes: int, gammas: Array
) -> Array:
    """Fit one-vs-one on each padded set, and return its class for each query."""
    count, n_slots = y.shape
    signs, slots = gather_class_pairs(y, n_classes)
    limits = np.take_along_axis(signs * costs[:, None], slots, axis=2).reshape(-1, slots.shape[2])
    factors = _compute_rbf_factors(X, gammas)
    K = np.exp(np.clip(factors @ _augment_points(X).mT, -60, 0))
    K = K[np.arange(count)[:, None, None, None], slots[..., None], slots[:, :, None]]
    betas, intercepts = _solve_duals(K, np.minimum(limits, 0), np.maximum(limits, 0))
    coefficients = np.zeros(signs.shape, np.float32)
    np.put_along_axis(coefficients, slots, betas.reshape(slots.shape), axis=2)
    intercepts = intercepts.reshape(count, -1, 1).astype(np.float32)

    # float32 is enough unless the exponent is a small difference of large terms.
    dtype = np.float32 if np.median(np.abs(factors[:, :, -2])) < 100 else np.float64
    factors = factors.astype(dtype)
    augmented = np.ascontiguousarray(_augment_points(queries).T, dtype)
    labels = np.empty((count, len(queries)), np.int16)
    for part in make_blocks(count, n_slots * len(queries), min_rows=1):
        exponents = factors[part].reshape(-1, len(augmented)) @ augmented
        similarities = np.exp(exponents.clip(-60, 0, out=exponents), out=exponents)
        decisions = coefficients[part] @ similarities.reshape(-1, n_slots, len(queries))
        labels[part] = vote_one_vs_one(decisions > -intercepts[part], n_classes)
    return labels
