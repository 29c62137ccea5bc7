"""The result type."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_coresets import Coreset

WEIGHTS, INDICES = np.array([1.5, 2.0]), np.array([4, 7])


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("target_library", [pd, pl])
def test_to_frame_keeps_library_and_renames_collisions(library, target_library):
    X = library.DataFrame({"city": ["a", "b"], "sample_weight": [8, 9]})
    y = target_library.DataFrame({"label": ["u", "v"]})["label"]
    frame = Coreset(X, y, WEIGHTS, INDICES).to_frame()
    assert type(frame) is library.DataFrame
    assert {name: frame[name].to_list() for name in frame.columns} == {
        "city": ["a", "b"],
        "sample_weight": [8, 9],
        "label": ["u", "v"],
        "sample_weight_": [1.5, 2.0],
        "source_index": [4, 7],
    }
    assert X.shape == (2, 2)


def test_to_frame_aligns_by_position_and_keeps_dtypes():
    X = pd.DataFrame({"a": [1, None]}, index=["r", "s"], dtype="Int8")
    y = pd.Series(["u", "v"], index=["s", "r"], dtype="category")
    frame = Coreset(X, y, WEIGHTS, INDICES).to_frame()
    assert frame["target"].to_dict() == {"r": "u", "s": "v"}
    assert list(map(str, frame.dtypes))[:2] == ["Int8", "category"]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_to_frame_of_synthetic_multi_output_rows(convert):
    frame = Coreset(convert(np.eye(2)), np.array([[3, 4], [5, 6]]), WEIGHTS, None).to_frame()
    assert list(frame) == ["x0", "x1", "target0", "target1", "sample_weight"]
    assert_array_equal(frame, [[1, 0, 3, 4, 1.5], [0, 1, 5, 6, 2]])


@pytest.mark.parametrize("library", [pd, pl])
def test_to_frame_names_unnamed_series(library):
    frame = Coreset(library.Series(["a", "b"]), None, WEIGHTS, None).to_frame()
    assert list(frame.columns) == ["x0", "sample_weight"]
