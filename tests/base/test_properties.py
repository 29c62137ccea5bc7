"""The contract over random shapes, dtypes, scales, duplicates, weights and labels."""

import numpy as np
import pytest
from common import assert_valid_coreset, clone_with_params, parametrize_constructions
from hypothesis import given, settings
from hypothesis import strategies as st


@st.composite
def generate_problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n_rows, n_features = draw(st.integers(1, 150)), draw(st.integers(1, 3))
    distinct = rng.standard_t(3, (draw(st.integers(1, 150)), n_features))
    X = distinct[rng.integers(len(distinct), size=n_rows)]
    X = (X + draw(st.sampled_from([0, 1e3]))) * draw(st.sampled_from([1e-9, 1, 1e9]))
    X = X.astype(draw(st.sampled_from([np.float64, np.float32, np.int64])))
    y = rng.integers(draw(st.integers(1, 3)), size=n_rows)
    weights = draw(
        st.sampled_from(
            [np.ones(n_rows), rng.integers(3, size=n_rows), rng.lognormal(0, 4, n_rows)]
        )
    ) * draw(st.sampled_from([1e-6, 1.0, 1e6]))
    first_rows = np.unique(y, return_index=True)[1]  # fit_transform cannot drop a class.
    weights[first_rows] += weights[first_rows] == 0
    keep = (rng.random(n_rows) < draw(st.sampled_from([0, 0.03]))) & (weights > 0)
    budget = {
        "size": draw(st.none() | st.integers(30 + int(keep.sum()), 60)),
        "epsilon": draw(st.none() | st.sampled_from([0.05, 0.3, 1.0])),
        "min_class_size": draw(st.sampled_from([0, 20])),
    }
    return X, y, weights, keep, budget


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_constructions()
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(problem=generate_problems())
def test_random_input_gives_valid_coreset(construction, problem):
    X, y, weights, keep, budget = problem
    before = X.copy(), weights.copy()
    fitted = clone_with_params(construction, **budget)
    representatives = fitted.fit_transform(X, y, weights, keep)
    coreset = fitted.coreset_
    assert_valid_coreset(construction, coreset, X, y, weights)
    assert len(coreset) <= (budget["size"] or len(X))
    members = set(zip(map(tuple, coreset.X), coreset.y))
    assert set(zip(map(tuple, X[keep]), y[keep])) <= members
    assert set(zip(map(tuple, representatives[weights > 0]), y[weights > 0])) <= members
    np.testing.assert_array_equal(X, before[0])
    np.testing.assert_array_equal(weights, before[1])
