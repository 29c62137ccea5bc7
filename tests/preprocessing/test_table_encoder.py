"""The encoding of ``preprocessor="auto"``."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from sklearn_coresets._preprocessing.columns import compare_rows
from sklearn_coresets._preprocessing.table_encoder import TableEncoder

STEPS = [0, 1, None, 5]
CONVERTERS = {
    "integer": int,
    "float": lambda step: 1e12 + 1e6 * step,
    "decimal": Decimal,
    "date": lambda step: dt.date(2020, 1, 1 + step),
    "datetime": lambda step: dt.datetime(2020, 1, 1, step),
    "zoned": lambda step: dt.datetime(2020, 1, 1, step, tzinfo=dt.UTC),
    "time": dt.time,
    "duration": dt.timedelta,
}
CONTAINERS = {
    "pandas": lambda values: pd.DataFrame({"a": values}),
    "nullable": lambda values: pd.DataFrame({"a": values}).convert_dtypes(),
    "arrow": lambda values: pa.table({"a": values}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda values: pl.DataFrame({"a": values}),
    "objects": lambda values: np.array(values, object)[:, None],
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", CONVERTERS)
def test_numbers_and_times_are_imputed_and_standardized(kind, container):
    X = CONTAINERS[container]([None if s is None else CONVERTERS[kind](s) for s in STEPS])
    expected = np.column_stack([np.array([-2, -1, 0, 3]) / np.sqrt(3.5), [0, 0, 1, 0]])
    assert_allclose(TableEncoder().fit(X).transform(X), expected, atol=1e-6)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("values", [["b", "a", None, "b"], [True, False, None, True]])
def test_equal_rows_are_exactly_those_with_equal_encodings(values, container):
    X = CONTAINERS[container](values)
    first, second = np.triu_indices(4, 1)
    expected = [values[i] == values[j] for i, j in zip(first, second)]
    assert_array_equal(compare_rows(X, first, second), expected)
    for method in ("scale", "ordinal"):
        assert_array_equal(pdist(TableEncoder(method).fit(X).transform(X)) == 0, expected)


def test_unseen_categories_are_distinct_and_width_is_bounded():
    encoder = TableEncoder().fit(pd.DataFrame({"id": [f"user{i % 500}" for i in range(5000)]}))
    encoded = encoder.transform(pd.DataFrame({"id": [f"new{i}" for i in range(100)]}))
    assert encoded.shape == (100, 34)
    assert pdist(encoded).min() > 0


@pytest.mark.parametrize("method", ["scale", "ordinal", "impute"])
@pytest.mark.parametrize("fitted_values", [[np.nan, np.nan], [1, 3]])
def test_text_in_fitted_numeric_column_stays_distinct(method, fitted_values):
    encoder = TableEncoder(method).fit(pd.DataFrame({"a": fitted_values}))
    encoded = encoder.transform(pd.DataFrame({"a": [3, None, "u", "v", "u"]}))
    assert len(np.unique(encoded, axis=0)) == 4
    assert_array_equal(encoded[2], encoded[4])
    assert_array_equal(encoded[:2], encoder.transform(pd.DataFrame({"a": [3, np.nan]})))
