"""Reading the columns of a dataframe or an array, whatever their dtypes."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_dataframe, is_pandas_series
from scipy import sparse

from .._numerics.rows import Array
from .._utils.containers import is_frame, take_rows

BLOCK_ROWS = 2**15  # Text is read in blocks, which bounds the memory of its Python objects.


def split_columns(X: Any) -> list[Any]:
    """Return the columns of ``X`` as native series or 1-D arrays."""
    if len(X.shape) == 1:
        return [X]
    if is_pandas_dataframe(X):
        return [column for _, column in X.items()]
    if is_frame(X):
        return [column.to_native() for column in nw.from_native(X).iter_columns()]
    return list(X.reshape(len(X), -1).T)


def is_categorical(column: Any) -> bool:
    """Return whether ``column`` holds categories or text, as opposed to numbers or times."""
    if getattr(getattr(column, "dtype", None), "name", None) == "category":
        return True
    if _read_native_numbers(column) is not None:
        return False
    values = factorize_column(column)[1]
    return not values or any(_convert_to_number(value) is None for value in values)


def read_numbers(column: Any) -> Array:
    """Return ``column`` as floats, with times in seconds, and NaN for any other value."""
    numbers = _read_native_numbers(column)
    if numbers is not None:
        return numbers
    codes, values = factorize_column(column)
    return np.array([*map(_convert_to_number, values), None], np.float64)[codes]


def factorize_column(column: Any) -> tuple[Array, list[Any]]:
    """Return an index into the distinct values for each row, -1 if missing, and those values."""
    if is_pandas_series(column):
        try:
            codes, distinct = column.factorize()
            return codes, distinct.tolist()
        except TypeError, NotImplementedError:  # Lists and dicts are not hashable.
            values = column.to_numpy(object, na_value=None).tolist()
    elif is_frame(column):
        series = nw.from_native(column, series_only=True)
        if series.dtype in (nw.String, nw.Categorical, nw.Enum):
            series = series.cast(nw.String)
            values = series.drop_nulls().unique().to_list()
            if values:
                indices = list(range(len(values)))
                codes = series.replace_strict(values, indices, default=-1, return_dtype=nw.Int64)
                return codes.to_numpy(), values
        values = series.to_list()
    else:
        values = column.tolist()
    lookup: dict[Any, int] = {}
    keys = (repr(each) if isinstance(each, list | dict | np.ndarray) else each for each in values)
    codes = [-1 if _is_missing(key) else lookup.setdefault(key, len(lookup)) for key in keys]
    return np.array(codes, np.intp), list(lookup)


def compare_rows(X: Any, first: Array, second: Array) -> Array:
    """Return whether the rows of ``X`` at ``first`` equal those at ``second``, NaN included."""
    is_equal = np.ones(len(first), bool)
    if sparse.issparse(X):
        X = X.tocsr()
        is_equal[(X[first] != X[second]).nonzero()[0]] = False
        return is_equal
    columns = split_columns(X)
    for start in range(0, len(first), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        indices = np.append(first[block], second[block])
        for column in columns:
            if isinstance(getattr(column, "dtype", 0), np.dtype) and column.dtype.kind in "biuf":
                left, right = np.asarray(column)[indices].reshape(2, -1)
            else:
                left, right = factorize_column(take_rows(column, indices))[0].reshape(2, -1)
            is_equal[block] &= (left == right) | (np.isnan(left) & np.isnan(right))
    return is_equal


def _is_missing(value: Any) -> bool:
    # The truth value of a comparison with pandas.NA raises TypeError.
    return value is None or type(value).__name__ == "NAType" or value != value


def _read_native_numbers(column: Any) -> Array | None:
    """Return a column of a numeric, boolean or temporal dtype as floats, and otherwise None."""
    if is_pandas_series(column):
        if column.dtype.kind in "biuf":
            return column.to_numpy(np.float64, na_value=np.nan)
        if column.dtype.kind not in "Mm":
            return None
        if getattr(column.dtype, "tz", None) is not None:
            column = column.dt.tz_convert(None)
        column = column.to_numpy()
    elif is_frame(column):
        series = nw.from_native(column, series_only=True)
        if series.dtype.is_numeric() or series.dtype == nw.Boolean:
            series = series.cast(nw.Float64)
        elif series.dtype not in (nw.Datetime, nw.Date, nw.Duration):
            return None
        column = series.to_numpy()
    if column.dtype.kind == "M":
        column = column - np.datetime64(0, "s")
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    return column.astype(np.float64) if column.dtype.kind in "biuf" else None


def _convert_to_number(value: Any) -> float | None:
    """Return a number as a float, a time in seconds, and any other value as None."""
    match value:
        case Real() | Decimal() | np.bool_():
            return float(value)
        case datetime():
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        case date():
            return datetime.combine(value, time(), UTC).timestamp()
        case time():
            return datetime.combine(date(1970, 1, 1), value, UTC).timestamp()
        case timedelta():
            return value.total_seconds()
    return None
