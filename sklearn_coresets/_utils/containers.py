"""Indexing, concatenating and computing rows while preserving their container type."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations, islice
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import (
    is_into_dataframe,
    is_into_series,
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_lazyframe,
)
from scipy import sparse

from .._numerics.rows import Array, gather_rows, stack_rows


def is_frame(data: Any) -> bool:
    """Return whether ``data`` is a dataframe or a series."""
    return not isinstance(data, np.ndarray) and (is_into_dataframe(data) or is_into_series(data))


def _is_pandas(data: Any) -> bool:
    return is_pandas_dataframe(data) or is_pandas_series(data)


def is_dask(data: Any) -> bool:
    """Return whether ``data`` is a Dask collection."""
    if not hasattr(data, "__dask_graph__"):
        return False
    if hasattr(type(data), "dims"):  # xarray has the method even if NumPy holds its values.
        return data.__dask_graph__() is not None
    return True


def is_dask_frame(data: Any) -> bool:
    """Return whether ``data`` is a Dask DataFrame, Series or Index."""
    return hasattr(type(data), "divisions") and hasattr(type(data), "shape")


def zip_partitions(frames: Sequence[Any]) -> list[Any]:
    """Return, for each partition, a task that yields a tuple with that partition of each frame.

    The frames form one expression, so that Dask executes a shuffle once for all of them.
    """
    options = {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
    return frames[0].map_partitions(lambda *parts: parts, *frames[1:], **options).to_delayed()


def _find_shuffles(collection: Any) -> frozenset[str]:
    """Return the task names of the disk and P2P shuffles, whose row order is not deterministic."""
    names = {key[0] if isinstance(key, tuple) else key for key in collection.__dask_graph__()}
    prefixes = ("diskshuffle-", "shuffle-barrier-")
    return frozenset(name for name in map(str, names) if name.startswith(prefixes))


def check_common_shuffle(values: Sequence[Any]) -> None:
    """Raise if Dask arrays in ``values`` come from separate executions of a shuffle.

    Converting a frame to an array freezes its graph, with its own copy of any shuffle.
    """
    collections = list(filter(is_dask, values))
    if len(collections) < 2 or all(map(is_dask_frame, collections)):
        return
    shuffles = set(map(_find_shuffles, collections))
    if any(first - second and second - first for first, second in combinations(shuffles, 2)):
        raise ValueError(
            "X and y, or another per-row argument, were converted to Dask arrays separately "
            "after a shuffle, sort or merge, so their row orders can differ. Pass the Dask "
            "DataFrame and Series instead, or call persist() on the table before converting it."
        )


def compute_together(*values: Any) -> tuple[Any, ...]:
    """Return ``values`` with the Dask collections among them evaluated in one computation.

    Separate computations of a shuffled table return its rows in different orders.
    """
    collections = {index: value for index, value in enumerate(values) if is_dask(value)}
    if not collections:
        return values
    import dask

    has_arrays = any(hasattr(type(value), "chunks") for value in collections.values())
    if has_arrays:  # Alongside arrays, Dask would optimize each frame into a separate shuffle.
        check_common_shuffle(values)
        collections |= {
            index: dask.delayed(concatenate_rows)(value.to_delayed(optimize_graph=False))
            for index, value in collections.items()
            if is_dask_frame(value)
        }
    (computed,) = dask.compute(collections, optimize_graph=not has_arrays)
    return tuple(computed.get(index, value) for index, value in enumerate(values))


def as_container(data: Any) -> Any:
    """Return frames, sparse matrices and None unchanged, and other input as an array."""
    if is_dask(data):
        data = data.compute()
    if is_polars_lazyframe(data):
        raise TypeError("The input is a LazyFrame: call its collect() first.")
    if data is None or sparse.issparse(data) or (is_frame(data) and hasattr(data, "shape")):
        return data
    if np.ma.is_masked(data):
        raise ValueError("The input is a masked array with missing values: fill them first.")
    return np.asarray(data)


def as_samples(X: Any) -> Any:
    """Return ``X`` as ``as_container`` does, but text and ragged items as Python objects.

    NumPy would pad each text to the longest one, and convert the numbers beside it to text.
    """
    is_array = hasattr(type(X), "shape") or hasattr(type(X), "__array__") or is_dask(X)
    if is_array or isinstance(X, str | bytes | Mapping) or not hasattr(X, "__len__"):
        return as_container(X)
    items = list(islice(X, len(X)))
    if not any(isinstance(item, str | bytes) for item in items):
        with suppress(ValueError):  # Items of different lengths.
            array = np.asarray(items)
            return np.asarray(items, object) if array.dtype.kind in "SU" else array
    return np.fromiter(items, object, len(items))


def take_rows(data: Any, indices: Array | slice) -> Any:
    """Return the rows of ``data`` at ``indices``: a copy, unless they are a slice."""
    if data is None:
        return None
    if sparse.issparse(data):
        return data.tocsr()[indices].asformat(data.format)
    if _is_pandas(data):
        # pandas returns a view for consecutive indices.
        return data.iloc[indices] if isinstance(indices, slice) else data.iloc[indices].copy()
    if is_frame(data):
        return nw.from_native(data, allow_series=True)[indices].to_native()
    return gather_rows(data, indices)


def make_shallow_copy(frame: Any) -> Any:
    """Return a new frame over the same values."""
    return frame.copy(deep=False) if is_pandas_dataframe(frame) else take_rows(frame, slice(None))


def concatenate_rows(parts: list[Any]) -> Any:
    """Concatenate the rows of containers of one type."""
    first = parts[0]
    if first is None or len(parts) == 1:
        return first
    if not is_frame(first):
        return stack_rows(parts)
    wrapped = [nw.from_native(part, allow_series=True) for part in parts]
    library, is_series = nw.get_native_namespace(wrapped[0]), is_into_series(first)
    if library.__name__ == "pandas":
        return library.concat(_unify_categories(parts, library))
    # A chunk of integers may be followed by one of floats.
    frames = [(part.to_frame() if is_series else part).to_native() for part in wrapped]
    if library.__name__ == "pyarrow":
        concatenated = library.concat_tables(frames, promote_options="permissive")
    else:
        concatenated = library.concat(frames, how="vertical_relaxed")
    return nw.from_native(concatenated)[:, 0].to_native() if is_series else concatenated


def _unify_categories(parts: list[Any], pandas: Any) -> list[Any]:
    """Give each categorical column the categories of all parts, or pandas drops its dtype."""
    is_series, common = is_pandas_series(parts[0]), {}
    dtypes = [{None: part.dtype} if is_series else dict(part.dtypes.items()) for part in parts]
    for name, first in dtypes[0].items():
        column_dtypes = [part_dtypes[name] for part_dtypes in dtypes]
        if all(isinstance(dtype, pandas.CategoricalDtype) for dtype in column_dtypes):
            categories = first.categories.append([dtype.categories for dtype in column_dtypes])
            common[name] = pandas.CategoricalDtype(categories.unique(), first.ordered)
    if not common:
        return parts
    return [part.astype(common[None] if is_series else common) for part in parts]


def make_like(template: Any, values: Array) -> Any:
    """Return new rows of floats in the container and column names of ``template``."""
    if not is_frame(template):
        return values
    if is_pandas_dataframe(template):
        float_dtypes = {name: dtype for name, dtype in template.dtypes.items() if dtype.kind == "f"}
        return type(template)(values, columns=template.columns).astype(float_dtypes)
    frame = nw.from_native(template, eager_only=True)
    return nw.from_numpy(values, frame.columns, backend=frame.implementation).to_native()


def reset_index(data: Any) -> Any:
    """Return ``data`` without its pandas index."""
    return data.reset_index(drop=True) if _is_pandas(data) else data


def copy_index(template: Any, data: Any) -> Any:
    """Return ``data`` with the pandas index of ``template``, if it has one."""
    return data.set_axis(template.index) if is_pandas_dataframe(template) else data
