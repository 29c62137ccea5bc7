"""Reading pandas frames with sparse columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import sklearn_coresets as sc
from sklearn_coresets._numerics.rows import to_dense
from sklearn_coresets._utils.validation import check_numbers

VALUES = np.array([[0.0, 1, 0], [2, 0, 1], [0, 0, 3]])


@pytest.mark.parametrize(
    ("fill_values", "is_sparse"),
    [([0, 0, 0], True), ([0, None, 1], True), ([None, 0, None], True), ([np.nan, 1, 1], False)],
)
def test_sparse_columns_keep_their_values(fill_values, is_sparse):
    frame = pd.DataFrame(VALUES)
    for column, fill_value in enumerate(fill_values):
        if fill_value is not None:
            frame[column] = pd.arrays.SparseArray(VALUES[:, column], fill_value=fill_value)
    rows = check_numbers(frame, "Estimator")
    assert rows.is_sparse == is_sparse
    assert_array_equal(to_dense(rows[:]), VALUES)


def test_omitted_nan_is_not_read_as_zero():
    with pytest.raises(ValueError, match="NaN"):
        check_numbers(pd.DataFrame({"a": pd.arrays.SparseArray([1, np.nan])}), "Estimator")


def test_text_column_in_sparse_frame_raises_value_error():
    frame = pd.get_dummies(pd.Series(["a", "b"]), sparse=True).assign(city=["Oslo", "Rome"])
    with pytest.raises(ValueError, match="column 'city'"):
        check_numbers(frame, "Estimator")


def test_sparse_frame_gives_coreset_of_sparse_matrix():
    X = sparse.random_array((300, 8), density=0.3, format="csr", rng=0)
    frame = pd.DataFrame(X.toarray()).astype(pd.SparseDtype(float, 0.0))
    construction = sc.KMeansCoreset(size=20, random_state=0)
    expected = construction.fit_reduce(X).indices
    pd.testing.assert_frame_equal(construction.fit_reduce(frame).X, frame.iloc[expected])
