"""The cells of a partition, and the nearest member among them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from sklearn_coresets._numerics import partition
from sklearn_coresets._numerics.rows import Rows

RNG = np.random.default_rng(0)
INPUTS = {
    "gaussian": RNG.normal(size=(3000, 4)),
    "equal": np.ones((3000, 4)),
    "geometric": 1.1 ** np.arange(3000.0)[:, None] ** 0.8,
    "float32": (RNG.normal(size=(3000, 4)) + 1e3).astype(np.float32),
    "sparse": sparse.random_array((3000, 500), density=0.01, rng=0, format="csr"),
}


@pytest.mark.parametrize("name", INPUTS)
def test_cells_are_disjoint_and_bounded(name):
    result = partition.Partition(Rows(INPUTS[name]), 100, np.random.default_rng(0))
    assert_array_equal(np.sort(np.concatenate(result.cells)), np.arange(3000))
    assert max(map(len, result.cells)) <= 200
    assert len(result.cells) <= 4 * 30
    assert all((result.labels[rows] == label).all() for label, rows in enumerate(result.cells))


def test_nearest_member_bounds_the_exact_distance(monkeypatch):
    monkeypatch.setattr(partition, "count_exact_members", lambda row_count: 0)
    monkeypatch.setattr(partition, "_NEIGHBOR_COUNT", 3)
    X = RNG.normal(size=(12_000, 5))
    members = np.flatnonzero(X[:, 0] > 1.3)  # Some neighborhoods have none.
    labels, squared = partition.find_near_points(Rows(X), X[members], np.random.default_rng(0))
    distances = cdist(X, X[members])
    assert_allclose(np.sqrt(squared), distances[np.arange(len(X)), labels], atol=1e-12)
    assert 1 < np.sqrt(squared).mean() / distances.min(axis=1).mean() < 1.25
