"""KMedian and KCenter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from sklearn_coresets import KCenter, KMedian

parametrize_clusterers = pytest.mark.parametrize("clusterer", [KMedian, KCenter])


@parametrize_clusterers
def test_check_estimator(clusterer):
    check_estimator(clusterer(3), on_skip=None)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@parametrize_clusterers
def test_coreset_fit_labels_all_rows(clusterer, container):
    X, y = make_blobs([20_000, 5000, 200], centers=[[0, 0], [30, 0], [0, 90]], random_state=0)
    fitted = clusterer(3, random_state=0).fit(container(X))
    distances = cdist(X, fitted.cluster_centers_)
    assert adjusted_rand_score(y, fitted.labels_) == 1
    assert_array_equal(fitted.labels_, distances.argmin(axis=1))
    assert_allclose(fitted.transform(container(X)), distances, atol=1e-5)
    assert_allclose(fitted.cost_, (np.sum if clusterer is KMedian else np.max)(distances.min(1)))
    assert fitted.cost_ <= 1.02 * clusterer(3, coreset_size=None, random_state=0).fit(X).cost_


def test_kmedian_center_matches_weighted_geometric_median():
    rng = np.random.default_rng(0)
    X, weights = rng.standard_t(2, (60, 3)), rng.random(60)
    best = optimize.minimize(lambda c: weights @ np.linalg.norm(X - c, axis=1), X.mean(axis=0))
    fitted = KMedian(1, tol=0, max_iter=500).fit(X, sample_weight=weights)
    assert_allclose(fitted.cluster_centers_[0], best.x, atol=1e-4)


def test_kmedian_n_init_keeps_lowest_cost():
    X = np.random.default_rng(0).random((300, 2))
    costs = np.array(
        [
            [KMedian(12, n_init=n_init, random_state=seed).fit(X).cost_ for n_init in (1, 3, 9)]
            for seed in range(5)
        ]
    )
    # With one seed, the initializations of a smaller n_init are a prefix of a larger one's.
    assert (np.diff(costs) <= 1e-9).all()
    assert (np.diff(costs.mean(axis=0)) < 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_kcenter_cost_is_within_twice_the_optimum(seed):
    X = np.random.default_rng(seed).random((30, 2))
    D = cdist(X, X)
    best = np.minimum(D[:, None], D[None]).max(axis=2).min()
    assert KCenter(2, random_state=seed).fit(X).cost_ <= 2 * best
