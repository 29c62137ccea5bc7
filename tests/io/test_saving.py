"""Saving and loading."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_coresets import Coreset

VALUES = np.array([[0.1, 0, 1 / 3], [0, -1e-300, 0], [5, 0, np.pi]])
WEIGHTS, INDICES = np.array([1.5, 2, 1 / 7]), np.array([7, 2, 40])
TEXT = ["007", "naïve\0", "=1+1"]
INDEX = pd.Index(["r7", "NA", ""], name="key")
DAYS = pd.to_datetime(["2020-01-01", None, "2021-06-30"])
CATEGORIES = pd.Categorical(["low", "high", "low"], ["low", "unused", "high"], ordered=True)
FRAME = pd.DataFrame(
    {
        "float": VALUES[:, 0].astype(np.float32),
        "count": pd.array([2**60 + 1, None, 3], "Int64"),
        "flag": [True, False, True],
        "text": pd.array([TEXT[0], None, TEXT[2]], "string"),
        "mixed": pd.Series(["1", 1, None], dtype=object, index=INDEX),
        "kind": CATEGORIES,
        "day": DAYS,
        "zoned": DAYS.tz_localize("Europe/Paris"),
        4: [1, 2, 3],
    },
    INDEX,
)
CONTAINERS = {
    "array": (VALUES, np.array([1, 0, 1], np.int8)),
    "no labels": (VALUES.astype(np.float32), None),
    "objects": (VALUES, np.array(TEXT, object)),
    "strings": (VALUES, np.array(TEXT, "T")),
    "csr": (sparse.csr_array(VALUES), np.array(["a", "bb", "c"])),
    "csc": (sparse.csc_matrix(VALUES), sparse.coo_array(VALUES > 0)),
    "pandas": (FRAME, pd.Series(CATEGORIES, INDEX, name="label")),
    "levels": (
        pd.DataFrame(VALUES, pd.MultiIndex.from_arrays([TEXT, DAYS]), ["a", "a", "b"]),
        pd.Series(TEXT),
    ),
    "rare dtypes": (
        pd.DataFrame(
            {
                "month": DAYS.to_period("M"),
                "sparse": pd.arrays.SparseArray(VALUES[:, 0], fill_value=0.0),
                "arrow": pd.array(DAYS, "timestamp[ns][pyarrow]"),
                "python": pd.array(TEXT, "string[python]"),
                "objects": [datetime.date(2020, 1, 1), Decimal("0.10"), b"\0"],
            }
        ),
        pd.Series(pd.cut([1, 5, 9], 4)),
    ),
    "polars": (
        pl.DataFrame({"x": VALUES[:, 2], "t": TEXT, "d": [datetime.date(2020, 1, 1)] * 3}),
        pl.Series("label", ["a", "b", "a"], pl.Enum(["b", "unused", "a"])),
    ),
}
VERSION_1_DIRECTORY = Path(__file__).parent / "files"


def assert_fields_equal(loaded, X, y):
    for actual, expected in ((loaded.X, X), (loaded.y, y), (loaded.sample_weight, WEIGHTS)):
        assert type(actual) is type(expected)
        if isinstance(expected, pd.DataFrame):
            pd.testing.assert_frame_equal(actual, expected, check_exact=True)
        elif isinstance(expected, pd.Series):
            pd.testing.assert_series_equal(actual, expected)
        elif isinstance(expected, pl.DataFrame | pl.Series):
            assert actual.equals(expected)
            assert pl.DataFrame(actual).schema == pl.DataFrame(expected).schema
        elif sparse.issparse(expected):
            assert_array_equal(actual.toarray(), expected.toarray(), strict=True)
        else:
            assert_array_equal(actual, expected, strict=True)
    assert_array_equal(loaded.indices, INDICES)


@pytest.fixture
def path(tmp_path):
    Coreset(*CONTAINERS["array"], WEIGHTS, INDICES).save(tmp_path / "coreset.npz")
    return tmp_path / "coreset.npz"


@pytest.mark.parametrize("name", CONTAINERS)
def test_round_trip_preserves_fields_without_pickle(name, path):
    Coreset(*CONTAINERS[name], WEIGHTS, INDICES).save(path)
    assert_fields_equal(Coreset.load(path), *CONTAINERS[name])
    with np.load(path, allow_pickle=False) as file:
        assert not any(array.dtype.hasobject for array in file.values())


@pytest.mark.parametrize("name", ["objects", "csr", "pandas", "rare dtypes", "polars"])
def test_load_version_1_file(name):
    assert_fields_equal(
        Coreset.load(VERSION_1_DIRECTORY / f"version1_{name.split()[0]}.npz"), *CONTAINERS[name]
    )


def test_synthetic_rows_have_no_indices(path):
    Coreset(VALUES, None, WEIGHTS, None).save(path)
    assert Coreset.load(path).indices is None


def test_failed_save_preserves_existing_file(path, monkeypatch):
    with pytest.raises(TypeError, match="type set"):
        Coreset(VALUES, np.array([{1}, {2}, {3}]), WEIGHTS, INDICES).save(path)

    def raise_disk_full(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*coreset\.npz'$"):
        Coreset(VALUES, None, WEIGHTS, INDICES).save(path)
    assert_fields_equal(Coreset.load(path), *CONTAINERS["array"])
    assert list(path.parent.iterdir()) == [path]


def test_save_lossy_column_raises_type_error(path):
    zone = datetime.timezone(datetime.timedelta(hours=1), "CET")  # Not the zone of that name.
    with pytest.raises(TypeError, match="'when'"):
        Coreset(pd.DataFrame({"when": DAYS.tz_localize(zone)}), None, WEIGHTS, INDICES).save(path)


def test_load_corrupt_file_raises_value_error(path):
    original, messages = path.read_bytes(), []
    truncations = [original[:length] for length in range(0, len(original), 97)]
    bit_flips = [
        original[:i] + bytes([original[i] ^ 255]) + original[i + 1 :]
        for i in range(0, len(original), 5)
    ]
    for content in truncations + bit_flips:
        path.write_bytes(content)
        try:
            loaded = Coreset.load(path)
        except ValueError as error:
            messages.append(str(error))
        else:  # A zip file has fields that nothing reads.
            assert_fields_equal(loaded, *CONTAINERS["array"])
    assert len(messages) > len(truncations)
    assert all("corrupt" in message for message in messages)


def test_load_newer_version_raises_value_error(path):
    with np.load(path) as file:
        arrays = dict(file, format_version=2)
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        Coreset.load(path)


@pytest.mark.parametrize("name", ["coreset.parquet", "coreset.CSV", "coreset.csv.gz", "x.npy"])
def test_save_rejects_extension_of_other_format(name, tmp_path):
    with pytest.raises(ValueError, match="extension"):
        Coreset(VALUES, None, WEIGHTS, INDICES).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["coreset", "coreset.v1.2", "coreset.NPZ"])
def test_save_uses_exact_path(name, tmp_path):
    Coreset(VALUES, None, WEIGHTS, INDICES).save(tmp_path / name)
    assert_fields_equal(Coreset.load(tmp_path / name), VALUES, None)


@pytest.mark.parametrize(
    "level",
    [
        pd.Index([2**60 + 1, 2**60 + 2]),
        pd.Index([True, False]),
        pd.Index(["b", "a"], dtype=object),
        pd.Index([7, 3], dtype="UInt8"),
        pd.CategoricalIndex(["b", "a"], ["a", "unused", "b"]),
        DAYS.dropna().tz_localize("Europe/Paris"),
    ],
    ids=lambda level: str(level.dtype),
)
@pytest.mark.parametrize("n_levels", [1, 2])
def test_multi_index_round_trips(level, n_levels, path):
    index = pd.MultiIndex([level] * n_levels, [[1, -1, 0], [-1, -1, 1]][:n_levels])
    X, y = pd.DataFrame(VALUES, index, index), pd.Series([1, 2, 3], index)
    Coreset(X, y, WEIGHTS, INDICES).save(path)
    loaded = Coreset.load(path)
    assert_fields_equal(loaded, X, y)
    for labels in (loaded.X.index, loaded.X.columns, loaded.y.index):
        assert labels.dtypes.tolist() == [level.dtype] * n_levels
        assert labels.tolist()[0][0] == level[1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sample_weight", [-1.0, 1, 1]),
        ("sample_weight", [0.0, 1, 1]),
        ("sample_weight", [np.nan, 1, 1]),
        ("sample_weight", [np.inf, 1, 1]),
        ("sample_weight", ["1", "2", "3"]),
        ("sample_weight", [[1.0], [1], [1]]),
        ("indices", [0, 0, 1]),
        ("indices", [-1, 0, 1]),
        ("indices", [0.5, 1, 2]),
        ("indices", [0, 1]),
        ("X", [1, 2, 3]),
        ("y", [1, 2]),
        ("y", 1),
    ],
)
def test_save_and_load_reject_invalid_field(name, value, path):
    field = {name: np.array(value)}
    with pytest.raises(ValueError, match=f"{name} (must|cannot)"):
        Coreset(**vars(Coreset.load(path)) | field).save(path)
    with np.load(path) as file:
        arrays = dict(file, **field)
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match=f"{name} (must|cannot)"):
        Coreset.load(path)
