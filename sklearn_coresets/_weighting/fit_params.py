"""Which fit parameters follow the rows, and which hold validation data."""

import re
from collections.abc import Callable, Collection
from typing import Any

from .._numerics.rows import Array
from .._utils.containers import as_container, is_dask, take_rows

# Validation data, and parameters with an entry per feature or class. Their length may
# equal the number of rows by coincidence.
_NOT_ROW_ALIGNED = re.compile(
    r"eval_.*|.*_(val|eval_set)|(coef|intercept)_init|feature_(name|weights)"
    r"|categorical_feature|callbacks|classes"
)


def is_row_aligned(name: str, value: Any, row_count: int | None) -> bool:
    """Return whether a fit parameter has one entry for each of ``row_count`` rows."""
    if _NOT_ROW_ALIGNED.fullmatch(name.rpartition("__")[2]):
        return False
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return is_dask(value) or shape[:1] == (row_count,)


def take_fit_params(
    params: dict[str, Any], row_count: int, indices: Array | None
) -> dict[str, Any]:
    """Return ``params`` with the row-aligned ones indexed by ``indices``."""
    selected = dict(params)
    for name, value in params.items():
        if is_row_aligned(name, value, row_count):
            if indices is None:
                raise ValueError(
                    f"The fit parameter {name!r} has one entry per row, so it cannot be "
                    "aligned with a coreset of synthetic rows."
                )
            selected[name] = take_rows(as_container(value), indices)
    return selected


def transform_fit_params(
    params: dict[str, Any], names: Collection[str], transform: Callable[[Any], Any]
) -> dict[str, Any]:
    """Return ``params`` with ``transform`` applied to those in ``names``.

    A tuple holds several data sets. "X_val" also stands for ``eval_X`` and ``eval_set``,
    the names of validation data in LightGBM and XGBoost.
    """
    transformed = dict(params)
    for name, value in params.items():
        if value is None:
            continue
        if name == "eval_set" and "X_val" in names:
            pairs = value if isinstance(value, list) else [value]
            transformed[name] = [(transform(X), y) for X, y in pairs]
        elif name in names or (name == "eval_X" and "X_val" in names):
            is_tuple = isinstance(value, tuple)
            transformed[name] = tuple(map(transform, value)) if is_tuple else transform(value)
    return transformed
