import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from sklearn_coresets._numerics.blocks import use_threads
from sklearn_coresets._numerics.distances import DistanceCache, ReferencePoints, find_nearest
from sklearn_coresets._numerics.rows import Rows


@pytest.mark.parametrize(
    ("container", "offset"), [(np.asarray, 0), (np.asfortranarray, 1e8), (sparse.csr_array, 0)]
)
@pytest.mark.parametrize("count", [1, 7, 63, 80])
def test_distances_match_cdist(container, offset, count):
    X = np.random.default_rng(0).normal(size=(9000, 5)).clip(0) + offset
    points = X[:count] + 0.5
    expected, data = cdist(X, points, "sqeuclidean"), container(X)
    with use_threads(2):
        labels, squared_distances = find_nearest(Rows(data), container(points))
    assert_allclose(squared_distances, expected.min(axis=1))
    assert_allclose(squared_distances, expected[np.arange(len(X)), labels])
    assert_allclose(
        ReferencePoints(container(points), sparse.issparse(data)).compute_distances(data), expected
    )
    assert_allclose(
        DistanceCache(data).compute_distances_to(3),
        cdist(X, X[[3]], "sqeuclidean")[:, 0],
        atol=1e-12,
    )
