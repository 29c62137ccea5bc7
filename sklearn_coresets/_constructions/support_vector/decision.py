"""The decision values of a fitted ``SVC`` or ``SVR``, by matrix products.

libsvm evaluates one kernel value at a time, which is many times slower.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
lazy from sklearn.metrics import pairwise_kernels

from ..._numerics.blocks import make_blocks, map_blocks, map_threads
from ..._numerics.distances import ReferencePoints, estimate_center, find_nearest
from ..._numerics.kernels import Kernel
from ..._numerics.rows import Array, Matrix, Rows, group_indices, to_dense
from ..._numerics.voting import vote_one_vs_one
from ..._utils.estimators import inherits_from
from ..._utils.sklearn_compat import get_fitted_gamma
from ..._utils.validation import check_numbers

_MIN_APPROXIMATED_VECTORS = 100
_MAX_PAIRWISE_CLASSES = 32  # With more, the decision values of all pairs cost too much.
_ROUNDING_ERROR = 16 * float(np.finfo(np.float32).eps)


def is_supported_svm(estimator: Any) -> bool:
    """Return whether ``estimator`` is an ``SVC`` or ``SVR`` with a built-in kernel."""
    kernels = "rbf", "linear", "poly", "sigmoid"
    return inherits_from(estimator, "SVC", "SVR") and estimator.kernel in kernels


def is_convex_svm(svm: Any) -> bool:
    """Return whether the kernel is definite. Otherwise the problem has several optima."""
    return svm.kernel != "sigmoid" and (svm.kernel != "poly" or svm.coef0 >= 0)


def _bind_support_vectors(
    svm: Any, is_sparse: bool, is_approximate: bool
) -> Callable[[Matrix], Array]:
    """Return the map from rows to their kernel with the support vectors."""
    gamma = get_fitted_gamma(svm)
    vectors = check_numbers(svm.support_vectors_, type(svm).__name__)[:]
    if is_approximate:
        points = ReferencePoints(vectors, dtype=np.float32)

        def compute_kernel(rows: Matrix) -> Array:
            exponents = points.compute_scaled_distances(rows, -gamma)
            return np.exp(np.maximum(exponents, -60, out=exponents), out=exponents)

        return compute_kernel
    if svm.kernel == "rbf":
        return Kernel("rbf", gamma).bind_points(vectors, is_sparse)
    params = {"gamma": gamma, "degree": svm.degree, "coef0": svm.coef0, "filter_params": True}
    return lambda rows: pairwise_kernels(rows.astype(np.float64), vectors, svm.kernel, **params)


def _make_decision_function(
    svm: Any, is_sparse: bool, is_approximate: bool
) -> Callable[[Matrix], Array]:
    """Return the map from rows to SVR predictions, or to one-vs-one values for the lower class."""
    class_count = len(getattr(svm, "classes_", ()))
    coefficients = to_dense(svm.dual_coef_).T.astype(np.float32 if is_approximate else np.float64)
    if not len(coefficients):  # All targets are inside the tube.
        return lambda rows: np.full((rows.shape[0], 1), svm.intercept_)
    compute_kernel = _bind_support_vectors(svm, is_sparse, is_approximate)
    if class_count <= 2:
        sign = -1 if class_count else 1  # scikit-learn reverses the sign for two classes.
        return lambda rows: sign * (compute_kernel(rows) @ coefficients + svm.intercept_)
    ends, (first, second) = svm.n_support_.cumsum(), np.triu_indices(class_count, 1)
    class_slices = list(map(slice, ends - svm.n_support_, ends, strict=True))

    def compute_decisions(rows: Matrix) -> Array:
        K = compute_kernel(rows)
        sums = np.stack([K[:, part] @ coefficients[part] for part in class_slices], axis=1)
        return sums[:, first, second - 1] + sums[:, second, first] + svm.intercept_

    return compute_decisions


def _map_decisions(
    svm: Any, X: Rows, function: Callable[[Array, slice], Array], is_approximate: bool = False
) -> Array:
    compute_decisions = _make_decision_function(svm, X.is_sparse, is_approximate)
    width = len(svm.support_) + len(getattr(svm, "classes_", ())) ** 2 + X.width
    return np.concatenate(
        map_blocks(
            lambda block: function(compute_decisions(X[block]), block), len(X), width, min_rows=16
        )
    )


def compute_class_margins(decisions: Array, codes: Array, class_count: int) -> Array:
    """Return each row's smallest one-vs-one decision value for its own class."""
    first, second = np.triu_indices(class_count, 1)
    pairs, signs = np.zeros((2, class_count, class_count), np.intp)
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    signs[first, second], signs[second, first] = 1, -1
    is_rival = ~np.eye(class_count, dtype=bool)
    pairs, signs = (each[is_rival].reshape(class_count, -1)[codes] for each in (pairs, signs))
    return (np.take_along_axis(decisions, pairs, axis=1) * signs).min(axis=1)


def _compute_margins_by_class(svc: Any, X: Rows, codes: Array, is_approximate: bool) -> Array:
    """Return what ``compute_class_margins`` does, from the pairs of each row's class alone."""
    class_count, dtype = len(svc.classes_), np.float32 if is_approximate else np.float64
    compute_kernel = _bind_support_vectors(svc, X.is_sparse, is_approximate)
    owners, rivals = np.arange(class_count).repeat(svc.n_support_), np.arange(class_count)[:, None]
    # Each support vector's coefficient against each class, positive for its own class.
    dual_rows = np.minimum(rivals - (rivals > owners), class_count - 2)
    alphas = np.abs(np.take_along_axis(to_dense(svc.dual_coef_), dual_rows, 0)).astype(dtype)
    intercepts = np.zeros((class_count, class_count))
    intercepts[np.triu_indices(class_count, 1)] = svc.intercept_
    intercepts -= intercepts.T
    np.fill_diagonal(intercepts, np.inf)
    membership = sparse.csr_array(owners == rivals, dtype=dtype)
    margins = np.empty(len(X))

    def compute_block(rows: Array) -> None:
        code = codes[rows[0]]
        K, is_own = compute_kernel(X[rows]), owners == code
        decisions = K[:, is_own] @ alphas[:, is_own].T - (membership @ (K * alphas[code]).T).T
        margins[rows] = (decisions + intercepts[code]).min(axis=1)

    parts = group_indices(codes, class_count)
    width = len(owners) + X.width
    map_threads(
        compute_block, [rows[each] for rows in parts for each in make_blocks(len(rows), width)]
    )
    return margins


def compute_violations(svm: Any, X: Rows, targets: Array) -> Array:
    """Return by how much each row is inside the margin, or outside the tube of an ``SVR``.

    A row with a negative value has a zero dual coefficient, so it does not affect the model.
    For an RBF kernel, values that are certainly negative may be computed in float32.
    """

    def compute_for_rows(rows: Rows, row_targets: Array, is_approximate: bool) -> Array:
        if len(getattr(svm, "classes_", ())) > _MAX_PAIRWISE_CLASSES:
            return 1 - _compute_margins_by_class(svm, rows, row_targets, is_approximate)

        def compute_block(decisions: Array, block: slice) -> Array:
            if hasattr(svm, "classes_"):
                return 1 - compute_class_margins(decisions, row_targets[block], len(svm.classes_))
            return np.abs(decisions[:, 0] - row_targets[block]) - svm.epsilon

        return _map_decisions(svm, rows, compute_block, is_approximate)

    if svm.kernel != "rbf" or X.is_sparse or len(svm.support_) < _MIN_APPROXIMATED_VECTORS:
        return compute_for_rows(X, targets, False)
    # A kernel value's rounding error grows with the terms γ|x|² that cancel in its exponent.
    squared_norms = find_nearest(X, estimate_center(svm.support_vectors_)[None])[1]
    error_bounds = _ROUNDING_ERROR * (8 + get_fitted_gamma(svm) * squared_norms)
    # A pair of classes has at most one coefficient of each support vector.
    error_bounds *= np.abs(to_dense(svm.dual_coef_)).max(axis=0).sum()
    with np.errstate(over="ignore", invalid="ignore"):
        violations = compute_for_rows(X, targets, True)
    if len(uncertain := np.flatnonzero(~(violations < -error_bounds))):
        violations[uncertain] = compute_for_rows(X.subset(uncertain), targets[uncertain], False)
    return violations


def predict_class_codes(svc: Any, X: Rows) -> Array:
    """Return the index in ``classes_`` of each prediction."""
    class_count = len(svc.classes_)
    return _map_decisions(
        svc, X, lambda decisions, _: vote_one_vs_one(decisions.T > 0, class_count)
    )
