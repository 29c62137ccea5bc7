"""The ``kernel`` and ``gamma`` parameters."""

from numbers import Real
from typing import Any

from .._numerics.kernels import Kernel, estimate_gamma
from .._numerics.rows import Array, Rows
from .sklearn_compat import Interval, StrOptions

KERNEL_CONSTRAINTS = {
    "kernel": [StrOptions({"rbf", "laplacian", "linear", "poly", "cosine"}), callable],
    "gamma": [Interval(Real, 0, None, closed="neither"), None],
}


def resolve_kernel(kernel: Any, gamma: float | None, X: Rows, weights: Array) -> Kernel:
    """Return the kernel, with the default ``gamma`` for this data if none is given."""
    return Kernel(kernel, estimate_gamma(X, weights, kernel) if gamma is None else gamma)
