"""Reading, writing and validating the versioned ``.npz`` file of a coreset."""

import json
import math
import os
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy_format

from .._numerics.rows import Array
from .atomic import replace_atomically
from .limits import MAX_DEFLATE_RATIO, MemoryBudget, SizeLimitError
from .serialization import deserialize_container, serialize_container

FORMAT_VERSION = 1

_FIELD_NAMES = ("X", "y", "sample_weight", "indices")
_BASE_MAX_BYTES = 2**30
_OTHER_FORMAT_SUFFIXES = {
    *(".arff", ".csv", ".json", ".jsonl", ".ndjson", ".tsv", ".txt", ".xml"),
    *(".arrow", ".avro", ".feather", ".ipc", ".orc", ".parq", ".parquet", ".pq"),
    *(".db", ".duckdb", ".ods", ".sqlite", ".xls", ".xlsx"),
    *(".h5", ".hdf5", ".joblib", ".mat", ".nc", ".npy", ".pickle", ".pkl", ".pt", ".zarr"),
    *(".bz2", ".gz", ".tar", ".xz", ".zst"),
}


def save_fields(fields: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Write the fields of a coreset to ``path`` atomically."""
    if (suffix := Path(path).suffix).lower() in _OTHER_FORMAT_SUFFIXES:
        raise ValueError(
            f"save writes the .npz format, but path={os.fspath(path)!r} has the extension "
            f"{suffix!r}. Use the extension '.npz'."
        )
    arrays: dict[str, Any] = {"format_version": np.array(FORMAT_VERSION)}
    description = {name: serialize_container(fields[name], name, arrays) for name in _FIELD_NAMES}
    arrays["description"] = np.array(json.dumps(description))
    _deserialize_fields(arrays, MemoryBudget(math.inf))  # Never write a file that load rejects.
    with replace_atomically(path) as file:
        np.savez_compressed(file, **arrays)


def load_fields(path: str | os.PathLike[str], max_bytes: float | None = None) -> dict[str, Any]:
    """Return the fields in a file, or raise ``ValueError`` if it is invalid or too large."""
    if max_bytes is not None and not max_bytes > 0:
        raise ValueError(f"max_bytes must be positive or None; got {max_bytes!r}.")
    with open(path, "rb") as file:
        max_inflated_size = MAX_DEFLATE_RATIO * os.fstat(file.fileno()).st_size
        budget = MemoryBudget(max_bytes or _BASE_MAX_BYTES + max_inflated_size)
        try:
            with _open_archive(file, max_inflated_size) as archive:
                version = int(_read_array(archive, archive.getinfo("format_version.npy"), 1024))
                if version < 1:
                    raise ValueError(f"format_version must be at least 1; got {version}")
                if version <= FORMAT_VERSION:
                    return _deserialize_fields(_read_arrays(archive, budget), budget)
        except SizeLimitError as error:
            raise ValueError(
                f"{path} is too large to load: {error}. If you trust the file, raise max_bytes."
            ) from None
        except ImportError, MemoryError:
            raise
        except Exception as error:  # zipfile, zlib and NumPy each have their own exceptions.
            raise ValueError(f"{path} is corrupt, or is not a saved coreset: {error}") from error
    raise ValueError(
        f"{path} has format version {version}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade sklearn-coresets to open this newer file."
    )


def _open_archive(file: BinaryIO, max_inflated_size: int) -> ZipFile:
    """Open a zip archive whose members can decompress to the sizes that they declare."""
    archive = ZipFile(file)
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
        raise ValueError("a member uses a compression method other than deflate")
    if (size := sum(member.file_size for member in archive.infolist())) > max_inflated_size:
        raise ValueError(f"it declares {size:,} bytes, but can hold at most {max_inflated_size:,}")
    return archive


def _read_arrays(archive: ZipFile, budget: MemoryBudget) -> dict[str, Array]:
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    for name, member in members.items():
        budget.reserve_bytes(member.file_size, name)
    return {name: _read_array(archive, member) for name, member in members.items()}


def _read_array(archive: ZipFile, member: ZipInfo, max_bytes: float = math.inf) -> Array:
    """Read an ``.npy`` member to its end, where ``zipfile`` verifies the checksum."""
    with archive.open(member) as file:
        if npy_format.read_magic(file) == (1, 0):
            shape, _, dtype = npy_format.read_array_header_1_0(file)
        else:
            shape, _, dtype = npy_format.read_array_header_2_0(file)
        size = file.tell() + math.prod(shape) * dtype.itemsize
        if size != member.file_size or size > max_bytes:
            raise ValueError(
                f"{member.filename} declares shape {shape} and dtype {dtype}, "
                f"which is invalid for a member of {member.file_size:,} bytes"
            )
        file.seek(0)
        return npy_format.read_array(file, allow_pickle=False)


def _deserialize_fields(arrays: dict[str, Array], budget: MemoryBudget) -> dict[str, Any]:
    description = json.loads(arrays["description"].item())
    fields = {
        name: deserialize_container(description[name], name, arrays, budget)
        for name in _FIELD_NAMES
    }
    _validate_fields(**fields)
    return fields


def _validate_fields(X: Any, y: Any, sample_weight: Any, indices: Any) -> None:
    """Raise unless the fields satisfy the invariants that ``Coreset`` documents."""
    if X is None or len(X.shape) != 2:
        raise ValueError(f"X must be 2-D; got shape {getattr(X, 'shape', None)}")
    n_rows = X.shape[0]
    if y is not None and (len(y.shape) not in (1, 2) or y.shape[0] != n_rows):
        raise ValueError(f"y must be 1-D or 2-D with {n_rows} rows; got shape {y.shape}")
    weights = _check_vector(sample_weight, "sample_weight", n_rows, "fiu")
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError("sample_weight must be finite and strictly positive")
    if indices is not None:
        indices = _check_vector(indices, "indices", n_rows, "iu")
        if (indices < 0).any() or len(np.unique(indices)) != n_rows:
            raise ValueError("indices must be distinct and non-negative")


def _check_vector(values: Any, name: str, n_rows: int, dtype_kinds: str) -> Array:
    if (shape := getattr(values, "shape", None)) != (n_rows,):
        raise ValueError(f"{name} must have shape {(n_rows,)}; got {shape}")
    array = np.asarray(values)
    if array.dtype.kind not in dtype_kinds:
        raise ValueError(f"{name} cannot have dtype {array.dtype}")
    return array
