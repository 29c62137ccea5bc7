"""MedoidCoreset."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import sklearn_coresets as sc


def compute_greedy_cost(D, size):
    costs = np.full(len(D), np.inf)
    for _ in range(size):
        costs = np.minimum(costs, D[np.minimum(costs, D).sum(axis=1).argmin()])
    return costs.mean()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_mean_distance_matches_greedy_oracle(metric):
    X, _ = make_blobs(1000, 5, centers=12, random_state=0)
    fitted = sc.MedoidCoreset(metric=metric, size=30, random_state=0).fit(X)
    distances = cdist(X, fitted.coreset_.X, metric)
    assert_allclose(fitted.coreset_.sample_weight, np.bincount(distances.argmin(axis=1)))
    assert_allclose(fitted.mean_distances_, distances.min(axis=1).mean())
    assert fitted.mean_distances_[0] <= 1.01 * compute_greedy_cost(cdist(X, X, metric), 30)


@pytest.mark.parametrize("epsilon", [0.1, 0.4])
def test_medoid_epsilon_is_relative_to_one_member(epsilon):
    X, _ = make_blobs(1000, random_state=0)
    fitted = sc.MedoidCoreset(epsilon=epsilon, random_state=0).fit(X)
    ratio = fitted.mean_distances_[0] / cdist(X, X).mean(axis=1).min()
    assert 0.85 * epsilon < ratio <= 1.001 * epsilon
