"""The maximum mean discrepancy between data and its coreset."""

from typing import Any

import numpy as np

from .._constructions.clustering.distortion import WeightedRows
from .._coreset import Coreset
from .._numerics.blocks import make_blocks, use_threads
from .._numerics.kernels import Kernel, compute_kernel_means
from .._utils.kernel_params import KERNEL_CONSTRAINTS, resolve_kernel
from .._utils.sklearn_compat import validate_params
from ._validation import check_data_and_coreset


def _compute_mean_kernel(a: WeightedRows, b: WeightedRows, kernel: Kernel) -> float:
    total = 0.0
    for block in make_blocks(len(b.weights), 256):
        total += b.weights[block] @ compute_kernel_means(a.X, a.weights, b.X[block], kernel)
    return float(total / b.weights.sum())


@validate_params({"coreset": [Coreset], **KERNEL_CONSTRAINTS}, prefer_skip_nested_validation=True)
def mmd(
    X: Any,
    coreset: Coreset,
    *,
    kernel: Any = "rbf",
    gamma: float | None = None,
    sample_weight: Any = None,
) -> float:
    """Return the maximum mean discrepancy between the data and a coreset.

    It is exact: time is quadratic in the number of rows, and memory is linear.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The data.
    coreset : Coreset
        A coreset of it.
    kernel : str or callable, default="rbf"
        As for ``KernelCoreset``.
    gamma : float, default=None
        As for ``KernelCoreset``.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights with which the coreset was built.

    Returns
    -------
    mmd : float
        The distance between the two kernel means, not its square.
    """
    with use_threads():
        data, reduced = check_data_and_coreset(X, sample_weight, coreset, "mmd")
        kernel = resolve_kernel(kernel, gamma, *data)
        squared_mmd = _compute_mean_kernel(data, data, kernel) - 2 * _compute_mean_kernel(
            data, reduced, kernel
        )
        squared_mmd += _compute_mean_kernel(reduced, reduced, kernel)
    return float(np.sqrt(max(squared_mmd, 0)))
