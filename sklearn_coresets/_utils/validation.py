"""Input validation. No function here changes an estimator's state."""

import math
from collections.abc import Hashable
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe, is_pandas_dataframe
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, check_random_state

from .._numerics.blocks import map_blocks
from .._numerics.rows import Array, Matrix, Rows
from .containers import as_container, as_samples, is_frame

_MAX_MAGNITUDE = 1e140


class UnencodedInputError(ValueError):
    """A dense table has values that need encoding or imputation, such as text or NaN."""


def _check_numeric_columns(X: Any, estimator_name: str) -> None:
    frame = nw.from_native(X, eager_only=True)
    for name, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            try:
                if not dtype.is_temporal() and dtype != nw.String:
                    frame.get_column(name).to_numpy().astype(np.float64)
                    continue
            except TypeError, ValueError:
                pass
            raise UnencodedInputError(
                f"{estimator_name} requires numeric input; column {name!r} has dtype {dtype}. "
                "Encode it in an earlier step."
            )


def _check_finite(X: Matrix, column_names: Any) -> None:
    """Reject NaN, infinity and values that overflow when squared, in one threaded pass."""
    if X.dtype.kind != "f":
        return
    values = X.data if sparse.issparse(X) else X.ravel(order="K") if X.flags.forc else X

    def is_in_range(block: slice) -> bool:
        part = values[block].ravel()
        with np.errstate(over="ignore", invalid="ignore"):
            return float(np.dot(part, part)) <= _MAX_MAGNITUDE**2

    if not all(map_blocks(is_in_range, len(values), math.prod(values.shape[1:]))):
        if not sparse.issparse(X) and not (is_finite := np.isfinite(X).all(axis=0)).all():
            index = int(is_finite.argmin())
            name = index if column_names is None else column_names[index]
            raise UnencodedInputError(
                f"Input X contains NaN or infinity in column {name!r}. "
                "Impute it in an earlier step."
            )
        assert_all_finite(X, input_name="X")
        if float(max(values.max(), -values.min())) > _MAX_MAGNITUDE:
            raise ValueError(
                f"X has values above {_MAX_MAGNITUDE:g}, too large to square. Rescale X."
            )


def _convert_sparse_columns(X: Any, estimator_name: str, accept_sparse: bool) -> Any:
    """Return a pandas frame as a sparse matrix if it has ``SparseDtype`` columns."""
    import pandas

    dtypes = X.dtypes.tolist()
    if not any(isinstance(dtype, pandas.SparseDtype) for dtype in dtypes):
        return X
    # With any other fill_value, such as the default NaN, the omitted entries are not zeros.
    is_sparse = np.array(
        [
            isinstance(dtype, pandas.SparseDtype)
            and dtype.subtype.kind in "fiub"
            and pandas.notna(dtype.fill_value)
            and dtype.fill_value == 0
            for dtype in dtypes
        ]
    )
    if is_sparse.all():
        return X.sparse.to_coo()
    dense_frame = X.iloc[:, ~is_sparse]
    _check_numeric_columns(dense_frame, estimator_name)
    dense_values = dense_frame.to_numpy(np.float64, na_value=np.nan)
    if not is_sparse.any():
        return dense_values
    matrix = sparse.hstack([sparse.coo_array(dense_values), X.iloc[:, is_sparse].sparse.to_coo()])
    matrix = matrix.tocsr()[:, np.argsort(np.argsort(is_sparse, kind="stable"))]
    return matrix if accept_sparse else matrix.toarray()


def _holds_text_or_times(X: Array) -> bool:
    if X.dtype != object:
        return X.dtype.kind in "SUTMm"
    try:
        X.astype(np.float64)
    except TypeError, ValueError:  # scikit-learn requires its own TypeError for a dict.
        return all(isinstance(value, Hashable) for value in X.flat)
    return False


def check_shape(X: Any, min_rows: int = 1) -> Any:
    """Return ``X`` as a container with rows and columns, without reading its values."""
    X = as_container(X)
    if not (is_frame(X) and len(X.shape) == 2 and X.shape[0] >= min_rows and X.shape[1]):
        check_array(
            X, accept_sparse=True, dtype=None, ensure_all_finite=False, ensure_min_samples=min_rows
        )
    return X


def check_length(X: Any) -> Any:
    """Return ``X`` as a container of at least one sample, such as a row, a text or an image."""
    X = as_samples(X)
    # scikit-learn's estimator checks require an error for a 1-D array of floats.
    is_vector = isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind == "f"
    return check_shape(X) if is_vector or len(X.shape) in (0, 2) or not X.shape[0] else X


def check_numbers(X: Any, estimator_name: str, accept_sparse: bool = True) -> Rows:
    """Return a view of ``X`` as finite numbers, or raise an error that names the cause."""
    X = as_container(X)
    column_names = nw.from_native(X).columns if is_into_dataframe(X) else None
    if is_pandas_dataframe(X):
        X = _convert_sparse_columns(X, estimator_name, accept_sparse)
    if sparse.issparse(X) and not accept_sparse:
        raise TypeError(f"{estimator_name} does not support sparse input. Convert X to dense.")
    if is_frame(X) and len(X.shape) == 2:
        _check_numeric_columns(X, estimator_name)
    elif len(X.shape) == 1 and not sparse.issparse(X) and isinstance(next(iter(X), None), str):
        raise ValueError(
            f"{estimator_name} requires 2-D X; got a sequence of texts. Pass a vectorizer, "
            "such as TfidfVectorizer(), as preprocessor, or use it in an earlier step."
        )
    elif isinstance(X, np.ndarray) and X.ndim == 2 and X.size and _holds_text_or_times(X):
        raise UnencodedInputError(f"{estimator_name} requires numeric X; got dtype {X.dtype}.")
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"):
        dtype = [np.float64, np.float32] if is_frame(X) else "numeric"
        X = check_array(
            X, accept_sparse="csr", dtype=dtype, ensure_all_finite=False, estimator=estimator_name
        )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    elif X.dtype.kind not in "fiub":
        raise ValueError(f"{estimator_name} requires numeric X; got dtype {X.dtype}.")
    _check_finite(X, column_names)
    return Rows(X)


def check_targets(y: Any, n_rows: int) -> Any:
    """Return ``y`` as a container with one entry or row for each row of X."""
    y = as_container(y)
    if y is not None and (len(y.shape) not in (1, 2) or y.shape[0] != n_rows):
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {n_rows} rows and y has shape {y.shape}."
        )
    return y


def check_weights(sample_weight: Any, n_rows: int, allow_all_zero: bool = False) -> Array:
    """Return one finite, non-negative weight for each row. The result may be read-only."""
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must be numeric: {error}") from error
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, n_rows)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}.")
    assert_all_finite(weights, input_name="sample_weight")
    if (weights < 0).any():
        raise ValueError("Negative values in sample_weight: weights must be non-negative.")
    if not (allow_all_zero or weights.any()):
        raise ValueError("sample_weight is all zero: at least one weight must be non-zero.")
    return weights


def draw_seed(random_state: Any) -> int:
    """Return the seed of one fit."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def convert_keep_indices(indices: Array, n_rows: int) -> Array:
    """Return the mask of the rows at ``indices``."""
    if len(invalid := indices[(indices < 0) | (indices >= n_rows)]):
        raise ValueError(f"keep has the index {invalid[0]}, outside the range [0, {n_rows}).")
    if len(indices) == n_rows > 2 and indices.max() <= 1:
        raise ValueError("keep has a 0 or 1 for each row. Convert it to bool to use it as a mask.")
    mask = np.zeros(n_rows, bool)
    mask[indices.astype(np.intp)] = True
    return mask


def check_groups(groups: Any, n_rows: int) -> Array | None:
    """Return an integer code for the group of each row."""
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups.shape == {labels.shape}, expected {(n_rows,)}.")
    labels = labels.astype(str) if labels.dtype == object else labels  # None cannot be sorted.
    return np.unique_inverse(labels).inverse_indices


def check_keep(keep: Any, weights: Array) -> Array:
    """Return the mask of the rows that must be in the coreset, from a mask or indices."""
    if keep is None:
        return np.broadcast_to(False, len(weights))
    mask = np.asarray(keep)
    if mask.ndim == 1 and (mask.dtype.kind in "iu" or not mask.size):
        mask = convert_keep_indices(mask, len(weights))
    if mask.dtype != bool or mask.shape != weights.shape:
        raise ValueError(
            f"keep must be row indices or a boolean mask of shape {weights.shape}, "
            f"got {mask.dtype} of shape {mask.shape}."
        )
    if not weights[mask].all():
        raise ValueError("keep marks a row whose sample_weight is 0, which excludes the row.")
    return mask


def resolve_size(size: float | None, n_rows: int) -> int | None:
    """Return ``size``, a count or a fraction of ``n_rows``, as a count."""
    if size is None:
        return None
    # Rounded first, so that 0.29 of 100 rows is 29.
    return int(size if isinstance(size, Integral) else round(size * n_rows, 6))
