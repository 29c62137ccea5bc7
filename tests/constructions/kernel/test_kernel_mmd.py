"""KernelCoreset and the MMD."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import pairwise_kernels

import sklearn_coresets as sc


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_mmd_matches_the_formula(kernel):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(700, 3)), rng.random(700)
    coreset = sc.UniformCoreset(size=20, random_state=0).fit_reduce(X, sample_weight=weights)
    weight_difference = weights / weights.sum()
    weight_difference[coreset.indices] -= coreset.sample_weight / coreset.sample_weight.sum()
    expected = np.sqrt(
        weight_difference @ pairwise_kernels(X, metric=kernel, gamma=0.3) @ weight_difference
    )
    assert_allclose(
        sc.metrics.mmd(X, coreset, kernel=kernel, gamma=0.3, sample_weight=weights), expected
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("epsilon", [0.01, 0.05])
@pytest.mark.parametrize("n_features", [2, 20])
def test_kernel_epsilon_bounds_the_mmd(n_features, epsilon, seed):
    X = np.random.default_rng(seed).standard_t(5, (3000, n_features))
    coreset = sc.KernelCoreset(epsilon=epsilon, random_state=seed).fit_reduce(X)
    assert len(coreset) < len(X) / 3
    assert sc.metrics.mmd(X, coreset) <= epsilon


@pytest.mark.parametrize("kernel", ["laplacian", "poly", "cosine"])
def test_non_default_kernel_bounds_oracle_mmd(kernel):
    X = np.random.default_rng(0).normal(size=(800, 3))
    K = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=0.5)

    def compute_mmd(name):
        coreset = sc.KernelCoreset(kernel=name, gamma=0.5, epsilon=0.02, random_state=0).fit_reduce(
            X
        )
        assert len(coreset) < len(X) / 2
        difference = np.ones(len(X))
        difference[coreset.indices] -= coreset.sample_weight
        return np.sqrt(abs(difference @ K @ difference)) / len(X)

    assert compute_mmd(kernel) <= 0.02
    assert compute_mmd("linear") > 0.02  # The bound depends on selecting with this kernel.
