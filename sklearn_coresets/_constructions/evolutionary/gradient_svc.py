"""Implicit differentiation of ``SVC`` through the optimality conditions of each class pair."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from sklearn.svm import SVC

from ..._numerics.rows import Array
from ..._numerics.voting import gather_class_pairs
from .gradients import DifferentiableModel, Pullback

_DAMPING = 1e-6  # Relative to the kernel's diagonal. Coincident support vectors are singular.
_MAX_ITER_PER_ROW = 200  # libsvm can take millions of iterations on inseparable, heavy rows.


def compute_kernel(
    svc: Any, gamma: float, queries: Array, X: Array, dtype: type = np.float64
) -> tuple[Array, Callable[[Array], tuple[Array, float]]]:
    """Return the kernel matrix of ``svc``, and its pullback to ``X`` and to log ``gamma``.

    ``dtype`` applies to the RBF kernel, whose centered and scaled arguments are of order 1.
    """
    if svc.kernel == "linear":
        return queries @ X.T, lambda gradient: (gradient.T @ queries, 0.0)
    if svc.kernel == "poly":
        products = gamma * (queries @ X.T)
        lower_power = (products + svc.coef0) ** (svc.degree - 1)

        def pull_back_poly(gradient: Array) -> tuple[Array, float]:
            gradient = gradient * svc.degree * lower_power
            return gamma * (gradient.T @ queries), np.vdot(gradient, products)

        return lower_power * (products + svc.coef0), pull_back_poly

    origin, scale = X.mean(axis=0).astype(queries.dtype), float(np.sqrt(gamma))
    queries, X = (((rows - origin) * scale).astype(dtype, copy=False) for rows in (queries, X))
    exponents = queries @ (2 * X.T)
    exponents -= np.vecdot(queries, queries)[:, None]
    exponents -= np.vecdot(X, X)
    K = np.exp(exponents.clip(-40, 0, out=exponents))

    def pull_back_rbf(gradient: Array) -> tuple[Array, float]:
        gradient = gradient.astype(dtype, copy=False) * K
        X_gradient = gradient.T @ queries - gradient.sum(axis=0)[:, None] * X
        return 2 * scale * X_gradient.astype(np.float64), float(np.vdot(gradient, exponents))

    return K, pull_back_rbf


def _get_dual_solution(svc: Any, y: Array, n_classes: int) -> tuple[Array, Array]:
    """Return each row's multiplier against each class, and each class's intercept against each."""
    alphas, intercepts = np.zeros((len(y), n_classes)), np.zeros((n_classes, n_classes))
    opponents = np.arange(n_classes - 1)
    opponents = opponents + (opponents >= y[svc.support_, None])
    alphas[svc.support_[:, None], opponents] = np.abs(svc.dual_coef_.T)
    # scikit-learn negates libsvm's decision function for two classes.
    intercepts[np.triu_indices(n_classes, 1)] = svc.intercept_ * (-1 if n_classes == 2 else 1)
    return alphas, intercepts - intercepts.T


def _pull_back_duals(
    K: Array, y: Array, costs: Array, alphas: Array, alpha_gradient: Array, b_gradient: Array
) -> tuple[Array, Array]:
    """Convert gradients for the multipliers and intercepts to gradients for ``K`` and ``costs``.

    In a pair of classes with signs s, let β = sα. A free support vector i (0 < α < cost)
    satisfies Kᵢ·β + b = sᵢ, the other α stay at their bounds, and Σβ = 0. The adjoint of
    that linear system is solved for all pairs at once, on padded arrays.
    """
    first, second = np.triu_indices(alphas.shape[1], 1)
    signs, rows = gather_class_pairs(y, alphas.shape[1])
    slot_count = rows.shape[1]
    signs = np.take_along_axis(signs, rows, axis=1)
    opponents = np.where(signs > 0, second[:, None], first[:, None])
    betas, beta_gradient = signs * alphas[rows, opponents], signs * alpha_gradient[rows, opponents]
    b_gradient = (b_gradient - b_gradient.T)[first, second]
    is_bounded = np.abs(betas) >= costs[rows] * (1 - 1e-9)
    is_free = (betas != 0) & ~is_bounded
    has_free = is_free.any(axis=1)
    entries = rows[:, :, None] * len(K) + rows[:, None]
    pair_K = K.take(entries)

    system = np.zeros((len(rows), slot_count + 1, slot_count + 1))
    system[:, :-1, :-1] = pair_K * (is_free[:, :, None] & is_free[:, None])
    system[:, -1, :-1] = system[:, :-1, -1] = is_free
    damping = _DAMPING * (np.abs(K.diagonal()).mean() or 1.0)
    diagonal = np.arange(slot_count + 1)
    system[:, diagonal, diagonal] += np.c_[np.where(is_free, damping, 1), ~has_free]
    right_sides = np.c_[beta_gradient * is_free, b_gradient * has_free]
    solution = np.linalg.solve(system, right_sides[..., None])[..., 0]
    adjoints, sum_adjoints = solution[:, :-1], solution[:, -1:]

    # Without a free support vector, b is the midpoint of the interval that two rows delimit.
    (pairs,) = np.nonzero(~has_free)
    limits = signs[pairs] - np.matvec(pair_K[pairs], betas[pairs])
    sides = np.where(is_bounded, -signs, signs)[pairs]
    for side in (1, -1):
        slots = np.where(sides == side, side * limits, -np.inf).argmax(axis=1)
        adjoints[pairs, slots] += b_gradient[pairs] / 2

    K_gradient = np.bincount(
        entries.ravel(), (adjoints[:, :, None] * -betas[:, None]).ravel(), K.size
    )
    bound_gradient = (
        signs * is_bounded * (beta_gradient - np.matvec(pair_K, adjoints) - sum_adjoints)
    )
    return K_gradient.reshape(K.shape), np.bincount(rows.ravel(), bound_gradient.ravel(), len(K))


class DifferentiableSVC(DifferentiableModel):
    """A query's logit for a class is that class's pairwise decision against the query's label."""

    supported_params = {
        *("C", "kernel", "gamma", "degree", "coef0", "tol", "shrinking"),
        *("decision_function_shape", "break_ties", "probability"),
    }
    query_dtype: type = np.float32

    def is_supported(self) -> bool:
        svc = self.estimator
        return svc.kernel in ("rbf", "linear", "poly") and svc.degree > 0 and np.isfinite(svc.C)

    def _resolve_gamma(
        self, X: Array, weights: Array
    ) -> tuple[float, Array | float, Array | float]:
        """Return ``gamma``, and the gradients of its logarithm for ``X`` and ``weights``."""
        gamma, n_features = self.estimator.gamma, X.shape[1]
        if gamma != "scale":
            return 1 / n_features if gamma == "auto" else gamma, 0.0, 0.0
        counts = weights if self.repeats_rows else np.ones(len(X))  # SVC ignores sample_weight.
        fractions = counts / counts.sum()
        deviations = X - fractions @ X.mean(axis=1)
        squared_norms = np.vecdot(deviations, deviations)
        if not (mean_norm := fractions @ squared_norms):
            return 1.0, 0.0, 0.0
        weight_gradient = self.repeats_rows * (1 - squared_norms / mean_norm) / counts.sum()
        return 1 / mean_norm, deviations * (-2 / mean_norm * fractions[:, None]), weight_gradient

    def compute_logits(
        self, X: Array, y: Array, weights: Array, queries: Array, query_labels: Array
    ) -> tuple[Array, Pullback]:
        svc = self.estimator
        gamma, gamma_X_gradient, gamma_weight_gradient = self._resolve_gamma(X, weights)
        K, pull_back_K = compute_kernel(svc, gamma, X, X)
        # The same solver, on a kernel that BLAS computes much faster than libsvm does.
        solver = SVC(C=svc.C, kernel="precomputed", tol=svc.tol, random_state=0)
        solver.max_iter = _MAX_ITER_PER_ROW * max(len(X), 50)
        alphas, intercepts = _get_dual_solution(solver.fit(K, y, weights), y, self.n_classes)

        query_K, pull_back_query_K = compute_kernel(svc, gamma, queries, X, self.query_dtype)
        dtype = query_K.dtype.type
        one_hot, query_alphas = np.eye(self.n_classes, dtype=dtype), alphas.astype(dtype)
        is_same_class = query_labels[:, None] == y
        same_class_K, opposing_alphas = query_K * is_same_class, query_alphas.T[query_labels]
        logits = (query_K * opposing_alphas) @ one_hot[y] - same_class_K @ query_alphas
        logits = logits - intercepts[query_labels]

        def pull_back(gradient: Array) -> tuple[Array, Array]:
            query_one_hot = one_hot[query_labels]
            gradient = gradient.astype(dtype) * (1 - query_one_hot)  # The label's logit is 0.
            row_gradient = gradient.take(y, axis=1)
            alpha_gradient = (query_K * row_gradient).T @ query_one_hot - same_class_K.T @ gradient
            K_gradient, cost_gradient = _pull_back_duals(
                K, y, svc.C * weights, alphas, alpha_gradient, -query_one_hot.T @ gradient
            )
            direct, direct_gamma = pull_back_query_K(
                row_gradient * opposing_alphas - is_same_class * (gradient @ query_alphas.T)
            )
            # X is both arguments of K, and gamma occurs once.
            implicit, implicit_gamma = pull_back_K(K_gradient + K_gradient.T)
            gamma_gradient = direct_gamma + implicit_gamma / 2
            return (
                direct + implicit + gamma_gradient * gamma_X_gradient,
                svc.C * cost_gradient + gamma_gradient * gamma_weight_gradient,
            )

        return logits, pull_back

    def estimate_cost(self, n_rows: int, n_features: int, n_queries: int) -> float:
        kernel_cost = n_rows * (n_queries + 2 * n_rows) * (4 + n_features / 30)
        pair_cost = n_rows**2 * (40 + n_rows / self.n_classes / 10)
        return 1e6 + kernel_cost + pair_cost + 2 * n_features * (n_queries + 10 * n_rows)
