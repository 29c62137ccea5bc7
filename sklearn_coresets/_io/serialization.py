"""Serialization of containers to arrays and a JSON description. See docs/saving.md."""

import io
import json
import math
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
from narwhals.stable.v2.dependencies import (
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
    is_polars_series,
)
from scipy import sparse

from .._numerics.rows import Array
from .limits import MemoryBudget, compute_arrow_size

type Description = dict[str, Any] | None

_CSR_PARTS = ("data", "indices", "indptr")
_SPARSE_FORMATS = ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
_DECODERS: dict[str, Any] = {"date": date.fromisoformat, "Decimal": Decimal, "bytes": bytes.fromhex}


def _encode_scalar(value: Any) -> Any:
    """Return a value that round-trips through JSON with the object hook ``_decode_scalar``."""
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if type(value) in (date, Decimal):
        return {type(value).__name__: str(value)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    raise TypeError(
        f"A value of type {type(value).__name__} cannot be saved without pickle. "
        "Convert it to text, a number, a date or None."
    )


def _decode_scalar(tagged: dict[str, str]) -> Any:
    ((kind, text),) = tagged.items()
    return _DECODERS[kind](text)


def serialize_container(data: Any, name: str, arrays: dict[str, Array]) -> Description:
    """Add the arrays of ``data`` under names that start with ``name``, and describe it."""
    if data is None:
        return None
    if isinstance(data, np.ndarray) and not data.dtype.hasobject:
        arrays[name] = data
        return {"kind": "array"}
    if isinstance(data, np.ndarray):
        text = json.dumps([_encode_scalar(value) for value in data.flat])
        arrays[name] = np.frombuffer(text.encode(), np.uint8)
        return {"kind": "objects", "shape": data.shape, "is_text": data.dtype.kind == "T"}
    if sparse.issparse(data):
        rows = data.tocsr()
        arrays.update({f"{name}.{part}": getattr(rows, part) for part in _CSR_PARTS})
        is_matrix = sparse.isspmatrix(data)
        return {"kind": "sparse", "shape": data.shape, "format": data.format, "matrix": is_matrix}
    if is_polars_dataframe(data) or is_polars_series(data):
        frame = data.to_frame() if is_polars_series(data) else data
        arrays[name] = np.frombuffer(frame.write_ipc(None).getvalue(), np.uint8)
        return {"kind": "polars", "is_series": frame is not data}
    if is_pandas_dataframe(data) or is_pandas_series(data):
        return _serialize_pandas(data, name, arrays)
    raise TypeError(
        f"{name} is a {type(data).__name__}: expected a NumPy, SciPy, pandas or polars type."
    )


def deserialize_container(
    description: Description, name: str, arrays: Mapping[str, Array], budget: MemoryBudget
) -> Any:
    """Return the container that ``serialize_container`` described."""
    if description is None:
        return None
    match description["kind"]:
        case "array":
            return arrays[name]
        case "objects":
            values = np.array(
                json.loads(arrays[name].tobytes(), object_hook=_decode_scalar), object
            ).reshape(description["shape"])
            return values.astype("T") if description["is_text"] else values
        case "sparse":
            return _deserialize_sparse(description, name, arrays, budget)
        case "polars":
            import polars

            frame = polars.read_ipc(_open_arrow(arrays[name], name, budget))
            return frame.to_series() if description["is_series"] else frame
        case "pandas":
            return _deserialize_pandas(description, name, arrays, budget)
    raise ValueError(f"unknown kind {description['kind']!r}")


def _deserialize_sparse(
    description: dict[str, Any], name: str, arrays: Mapping[str, Array], budget: MemoryBudget
) -> Any:
    container = sparse.csr_matrix if description["matrix"] else sparse.csr_array
    parts = tuple(arrays[f"{name}.{part}"] for part in _CSR_PARTS)
    matrix = container(parts, shape=tuple(description["shape"]))
    matrix.check_format()
    # The column count is free in CSR, but converting allocates in proportion to it.
    match sparse_format := description["format"]:
        case "csc":
            budget.reserve_bytes(matrix.shape[-1] * matrix.indptr.itemsize, name)
        case "bsr":
            budget.reserve_bytes(matrix.shape[-1] * np.dtype(np.intp).itemsize, name)
        case "dia" if matrix.nnz:
            rows, columns = matrix.tocoo().coords
            n_entries = len(np.unique(columns - rows)) * (int(columns.max()) + 1)
            budget.reserve_bytes(n_entries * matrix.dtype.itemsize, name)
        case _ if sparse_format not in _SPARSE_FORMATS:
            raise ValueError(f"{name} has the unknown sparse format {sparse_format!r}")
    return matrix.asformat(sparse_format)


def _open_arrow(array: Array, name: str, budget: MemoryBudget) -> io.BytesIO:
    """Return the Arrow IPC file in ``array``, after reserving the memory that it expands to."""
    content = array.tobytes()
    budget.reserve_bytes(compute_arrow_size(content) - len(content), name)
    return io.BytesIO(content)


def _serialize_column(column: Any, name: str, arrays: dict[str, Array]) -> dict[str, Any]:
    """Serialize the values of a pandas series or flat index."""
    import pandas

    dtype, array = column.dtype, column.array

    def serialize_part(values: Any, suffix: str) -> dict[str, Any]:
        return _serialize_column(values, f"{name}.{suffix}", arrays)

    description: dict[str, Any] = {"dtype": str(dtype)}
    match dtype:
        case pandas.CategoricalDtype():
            description = {
                "categories": serialize_part(dtype.categories, "categories"),
                "ordered": dtype.ordered,
            }
            values = array.codes
        case pandas.IntervalDtype():
            endpoints = {
                side: serialize_part(getattr(array, side), side) for side in ("left", "right")
            }
            return {**endpoints, "closed": array.closed}
        case pandas.DatetimeTZDtype():
            description, values = {"time_zone": str(dtype.tz)}, array.tz_convert(None).to_numpy()
        case pandas.PeriodDtype():
            description, values = {"period": array.freqstr}, array.asi8
        case pandas.SparseDtype():
            description, values = {"fill_value": _encode_scalar(dtype.fill_value)}, array.to_dense()
        case pandas.ArrowDtype():
            import pyarrow.feather

            file = io.BytesIO()
            table = pyarrow.table({"": pyarrow.array(array)})
            # Compressed twice, a file could expand past the default max_bytes of load.
            pyarrow.feather.write_feather(table, file, compression="uncompressed")
            description, values = {"arrow": True}, np.frombuffer(file.getvalue(), np.uint8)
        case np.dtype():
            values = column.to_numpy()
        case _:
            if description["dtype"] == "string":
                description["dtype"] = f"string[{dtype.storage}]"
            values = np.where(column.isna(), None, column.to_numpy(object))
    return {**description, "values": serialize_container(values, name, arrays)}


def _deserialize_column(
    description: dict[str, Any], name: str, arrays: Mapping[str, Array], budget: MemoryBudget
) -> Any:
    import pandas

    def deserialize_part(suffix: str) -> Any:
        values = _deserialize_column(description[suffix], f"{name}.{suffix}", arrays, budget)
        return pandas.Index(values, dtype=values.dtype)

    values = deserialize_container(description.get("values"), name, arrays, budget)
    match description:
        case {"ordered": ordered}:
            values = pandas.Categorical.from_codes(values, deserialize_part("categories"), ordered)
        case {"closed": closed}:
            values = pandas.IntervalIndex.from_arrays(
                deserialize_part("left"), deserialize_part("right"), closed
            )
        case {"time_zone": zone}:
            values = pandas.DatetimeIndex(values, tz="UTC").tz_convert(zone)
        case {"period": frequency}:
            values = pandas.PeriodIndex.from_ordinals(values, freq=frequency)
        case {"fill_value": fill_value}:
            values = pandas.arrays.SparseArray(values, fill_value=fill_value)
        case {"arrow": True}:
            import pyarrow.feather

            table = pyarrow.feather.read_table(_open_arrow(values, name, budget))
            values = pandas.arrays.ArrowExtensionArray(table.column(0))
        case {"dtype": dtype_name}:
            # A cast to a dtype such as "S1000000000" would allocate without limit.
            dtype = pandas.api.types.pandas_dtype(dtype_name)
            if isinstance(dtype, np.dtype | pandas.SparseDtype) and dtype != values.dtype:
                raise ValueError(f"{name} declares dtype {dtype}, but holds {values.dtype}")
    return pandas.Series(values, dtype=description.get("dtype"))


def _serialize_and_verify_column(
    column: Any, name: str, arrays: dict[str, Array]
) -> dict[str, Any]:
    """Serialize a column, or raise an error that names it if its dtype would not round-trip."""
    label = f"The column or index {column.name!r} of {name.partition('.')[0]} ({column.dtype})"
    try:
        description = _serialize_column(column, name, arrays)
        restored = _deserialize_column(description, name, arrays, MemoryBudget(math.inf))
    except (TypeError, KeyError, ValueError) as error:
        raise TypeError(f"{label} cannot be saved: {error}") from error
    if restored.dtype != column.dtype:
        raise TypeError(f"{label} would not load with its dtype. Convert it first.")
    return description


def _serialize_pandas(data: Any, name: str, arrays: dict[str, Array]) -> Description:
    import pandas

    is_series = is_pandas_series(data)
    frame = data.to_frame(data.name) if is_series else data
    description: dict[str, Any] = {"kind": "pandas", "is_series": is_series}
    description["values"] = [
        _serialize_and_verify_column(column, f"{name}.values.{i}", arrays)
        for i, (_, column) in enumerate(frame.items())
    ]
    for axis, labels in (("index", frame.index), ("columns", frame.columns)):
        description[f"{axis}_names"] = [_encode_scalar(label) for label in labels.names]
        description[axis] = [
            _serialize_and_verify_column(labels.get_level_values(i), f"{name}.{axis}.{i}", arrays)
            for i in range(labels.nlevels)
        ]
        if isinstance(labels, pandas.MultiIndex):
            # The values alone lose information: a missing label turns integers into floats.
            labels = labels.remove_unused_levels()
            description[f"{axis}_levels"] = [
                _serialize_and_verify_column(level, f"{name}.{axis}_levels.{i}", arrays)
                for i, level in enumerate(labels.levels)
            ]
            arrays[f"{name}.{axis}_codes"] = np.array(labels.codes)
    return description


def _deserialize_pandas(
    description: dict[str, Any], name: str, arrays: Mapping[str, Array], budget: MemoryBudget
) -> Any:
    import pandas

    def deserialize_columns(key: str) -> list[Any]:
        return [
            _deserialize_column(column, f"{name}.{key}.{i}", arrays, budget)
            for i, column in enumerate(description[key])
        ]

    def deserialize_indexes(key: str) -> list[Any]:
        return [pandas.Index(column, dtype=column.dtype) for column in deserialize_columns(key)]

    def deserialize_axis(axis: str) -> Any:
        if f"{axis}_levels" in description:
            levels = deserialize_indexes(f"{axis}_levels")
            labels = pandas.MultiIndex(levels, list(arrays[f"{name}.{axis}_codes"]))
        else:
            levels = deserialize_indexes(axis)
            labels = levels[0] if len(levels) == 1 else pandas.MultiIndex.from_arrays(levels)
        return labels.set_names(description[f"{axis}_names"])

    columns = deserialize_columns("values")
    if len({len(column) for column in columns}) > 1:  # pandas would pad them with NaN.
        raise ValueError(f"the columns of {name} differ in length")
    frame = pandas.DataFrame(dict(enumerate(columns)))
    frame.index, frame.columns = deserialize_axis("index"), deserialize_axis("columns")
    return frame.iloc[:, 0] if description["is_series"] else frame
