"""The farthest-point order against a plain oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from sklearn_coresets import KCenterCoreset, metrics


def compute_oracle_order(X, start, size):
    X, order = X.astype(np.float64), [start]
    distances = np.linalg.norm(X - X[start], axis=1)
    while len(order) < size:
        order.append(distances.argmax())
        distances = np.minimum(distances, np.linalg.norm(X - X[order[-1]], axis=1))
    return order, distances


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize("shape", [(500, 2), (40_000, 3), (40_000, 1), (9000, 40)])
def test_order_matches_oracle(shape, offset, dtype):
    X = (np.random.default_rng(0).standard_t(5, shape) + offset).astype(dtype)
    fitted = KCenterCoreset(size=100, random_state=0).fit(X)
    coreset = fitted.coreset_
    order, distances = compute_oracle_order(X, coreset.indices[0], 100)
    assert_array_equal(coreset.indices, order)
    assert_allclose(fitted.covering_radii_, distances.max())
    counts = np.bincount(cdist(X, coreset.X).argmin(axis=1))
    assert np.abs(coreset.sample_weight - counts).sum() <= 0.002 * len(X)  # Near ties.


def test_sparse_order_matches_oracle():
    X = sparse.random_array((3000, 50), density=0.2, rng=0, format="csr")
    indices = KCenterCoreset(size=60, random_state=0).fit_reduce(X).indices
    assert_array_equal(indices, compute_oracle_order(X.toarray(), indices[0], 60)[0])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("epsilon", [0.1, 0.4])
def test_epsilon_bounds_the_cost(epsilon, seed):
    X = np.random.default_rng(seed).standard_t(4, (5000, 2))
    coreset = KCenterCoreset(5, epsilon=epsilon, random_state=seed).fit_reduce(X)
    assert len(coreset) < len(X) / 3
    assert metrics.distortion(X, coreset, 5, objective="k-center", random_state=0) <= 1 + epsilon
