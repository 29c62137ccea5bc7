"""The limit on the sizes that a file declares."""

import io
import json
import struct
import tracemalloc
from zipfile import ZIP_BZIP2, ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest
from scipy import sparse

from sklearn_coresets import Coreset
from sklearn_coresets._io.limits import compute_arrow_size


@pytest.fixture
def path(tmp_path):
    return tmp_path / "coreset.npz"


def save_modified(path, X, description=None, /, **replaced_arrays):
    """Save ``X``, then update its description and replace arrays in the file."""
    Coreset(X, None, np.ones(X.shape[0]), None).save(path)
    with np.load(path) as file:
        arrays = dict(file, **replaced_arrays)
    descriptions = json.loads(arrays["description"].item())
    descriptions["X"] |= description or {}
    np.savez_compressed(path, **arrays | {"description": json.dumps(descriptions)})


def assert_rejected_before_allocation(path, message, **options):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            Coreset.load(path, **options)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def write_arrow(table, compression):
    file = io.BytesIO()
    pyarrow.feather.write_feather(table, file, compression=compression)
    return file.getvalue()


def test_npy_shape_must_match_member_size(path):
    save_modified(path, np.eye(2))
    header = {"descr": "<f8", "fortran_order": False, "shape": (2, 10**8)}
    with ZipFile(path, "a") as archive, archive.open("y.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    assert_rejected_before_allocation(path, r"y\.npy declares shape")


def test_zip_size_must_be_attainable(path):
    save_modified(path, np.eye(2))
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 10**9)
    path.write_bytes(content)
    assert_rejected_before_allocation(path, "can hold at most")


def test_other_compression_method_is_rejected(path):
    save_modified(path, np.eye(2))
    with ZipFile(path, "a", ZIP_BZIP2) as archive:
        archive.writestr("y.npy", b"")
    assert_rejected_before_allocation(path, "compression method")


@pytest.mark.parametrize(
    ("sparse_format", "message"),
    [("csc", "max_bytes"), ("bsr", "max_bytes"), ("dia", "max_bytes"), ("dense", "sparse format")],
)
def test_sparse_conversion_is_limited(sparse_format, message, path):
    X = sparse.csr_array(([1.0], ([0], [10**9 - 1])), shape=(2, 10**9))
    save_modified(path, X, {"format": sparse_format})
    assert_rejected_before_allocation(path, message)


def test_column_dtype_must_match_values(path):
    columns = [{"dtype": "S100000000", "values": {"kind": "array"}}]
    save_modified(path, pd.DataFrame({"a": [1, 2]}), {"values": columns})
    assert_rejected_before_allocation(path, "declares dtype")


@pytest.mark.parametrize(
    ("X", "name"),
    [
        (pl.DataFrame({"a": [0]}), "X"),
        (pd.DataFrame({"a": [0]}, dtype="int64[pyarrow]"), "X.values.0"),
    ],
    ids=["polars", "pandas"],
)
def test_arrow_buffer_size_is_limited(X, name, path):
    content = write_arrow(pa.table({"a": np.zeros(12_345, np.int64)}), "lz4")
    content = content.replace(struct.pack("<q", 8 * 12_345), struct.pack("<q", 3 * 10**9))
    save_modified(path, X, **{name: np.frombuffer(content, np.uint8)})
    assert_rejected_before_allocation(path, "max_bytes")


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_arrow_size_matches_pyarrow(compression):
    text = pa.array(np.arange(100_000).astype(str))
    table = pa.table({"text": text, "codes": text.dictionary_encode(), "zeros": np.zeros(100_000)})
    content = write_arrow(table, compression)
    expected = pyarrow.feather.read_table(io.BytesIO(content)).get_total_buffer_size()
    assert compute_arrow_size(content) == pytest.approx(expected, rel=0.01)


def test_compressible_file_loads_up_to_max_bytes(path):
    save_modified(path, np.zeros((2, 10**6)))
    assert path.stat().st_size < 16 * 10**6 / 900
    assert Coreset.load(path).X.shape == (2, 10**6)
    assert Coreset.load(path, max_bytes=17 * 10**6).X.shape == (2, 10**6)
    assert_rejected_before_allocation(path, "max_bytes=15,000,000", max_bytes=15 * 10**6)


@pytest.mark.parametrize(("sparse_format", "n_columns"), [("csr", 2**40), ("csc", 2**20)])
def test_wide_sparse_matrix_loads(sparse_format, n_columns, path):
    X = sparse.csr_array(([3.0], ([1], [n_columns - 1])), shape=(2, n_columns))
    save_modified(path, X.asformat(sparse_format))
    loaded = Coreset.load(path).X
    assert (loaded.format, loaded.shape, loaded[1, -1]) == (sparse_format, X.shape, 3)
