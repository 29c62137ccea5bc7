"""Assembling arrays, series and dataframes into one dataframe."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_series, is_pandas_dataframe
from scipy import sparse

from .containers import is_frame


def convert_to_frame(data: Any, prefix: str = "x") -> Any:
    """Return a dataframe unchanged, and other data as one with the columns ``prefix`` + index."""
    if is_into_series(data):
        series = nw.from_native(data, series_only=True)
        name = f"{prefix}0" if series.name in (None, "") else series.name
        return series.alias(name).to_frame().to_native()
    if is_frame(data):
        return data
    import pandas as pd

    if sparse.issparse(data):
        # DataFrame.sparse.from_spmatrix reads the implicit zeros of floats as NaN.
        matrix = sparse.csc_array(data)
        columns = (matrix[:, [index]].toarray().ravel() for index in range(matrix.shape[1]))
        arrays = (pd.arrays.SparseArray(column, fill_value=0) for column in columns)
        return pd.DataFrame(dict(enumerate(arrays))).add_prefix(prefix)
    return pd.DataFrame(np.reshape(data, (len(data), -1))).add_prefix(prefix)


def _split_columns(data: Any, default_name: str) -> list[tuple[Any, Any]]:
    """Return the name and the values of each column of ``data``."""
    if is_into_series(data):
        name = getattr(data, "name", None)
        return [(default_name if name in (None, "") else name, data)]
    if is_frame(data):
        return [(column.name, column.to_native()) for column in nw.from_native(data).iter_columns()]
    values = data.toarray() if sparse.issparse(data) else np.asarray(data)
    if values.ndim == 1:
        return [(default_name, values)]
    return [(f"{default_name}{index}", column) for index, column in enumerate(values.T)]


def append_columns(frame: Any, data: Any, default_name: str) -> Any:
    """Return a new frame with the columns of ``data`` appended by position, under unused names."""
    for name, values in _split_columns(data, default_name):
        while name in list(
            frame.columns if is_pandas_dataframe(frame) else nw.from_native(frame).columns
        ):
            name = f"{name}_"
        if is_pandas_dataframe(frame):
            frame = frame.copy(deep=False)
            frame[name] = getattr(values, "array", np.asarray(values))
        else:
            wrapped = nw.from_native(frame, eager_only=True)
            column = nw.from_native(values, series_only=True, pass_through=True)
            if getattr(column, "implementation", None) != wrapped.implementation:
                column = nw.new_series("", np.asarray(values), backend=wrapped.implementation)
            frame = wrapped.with_columns(column.alias(str(name))).to_native()
    return frame
