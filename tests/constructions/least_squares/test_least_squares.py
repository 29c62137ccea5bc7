"""LeastSquaresCoreset."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeClassifier

import sklearn_coresets as sc


def make_linear_problem(deficient):
    rng = np.random.default_rng(0)
    X = rng.standard_t(4, (3000, 6)) * [1, 10, 0.1, 1, 1, 1] + 5
    if deficient:
        X[:, 3], X[:, 4], X[:, 5] = X[:, 0] - X[:, 1], 2.0, X[:, 5] > 5
    return X, X @ rng.normal(size=6) + rng.normal(size=3000), rng.random(3000)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("deficient", [False, True])
@pytest.mark.parametrize(
    "model",
    [LinearRegression(), Ridge(0.1), Ridge(1e3), Lasso(0.05, tol=1e-12), RidgeClassifier(10)],
    ids=repr,
)
def test_least_squares_is_exact(model, deficient, streamed):
    X, y, weights = make_linear_problem(deficient)
    if isinstance(model, RidgeClassifier):
        y = np.digitize(y, np.quantile(y, [0.3, 0.6]))
    step = sc.LeastSquaresCoreset()
    step = sc.StreamingCoreset(step, block_size=400) if streamed else step
    pipeline = sc.make_pipeline(step, clone(model)).fit(X, y, sample_weight=weights)
    expected = clone(model).fit(X, y, sample_weight=weights)
    assert len(step.coreset_) <= 3 * 28
    assert_allclose(pipeline[-1].coef_, expected.coef_, rtol=1e-8, atol=1e-8)
    assert_allclose(pipeline[-1].intercept_, expected.intercept_, rtol=1e-8, atol=1e-8)


def test_too_many_columns_raises_value_error():
    with pytest.raises(ValueError, match="at most 100 columns"):
        sc.LeastSquaresCoreset().fit(np.zeros((6000, 101)))
