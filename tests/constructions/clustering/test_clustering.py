import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from sklearn_coresets import Coreset, KMeansCoreset, KMedianCoreset, UniformCoreset, metrics

parametrize_objectives = pytest.mark.parametrize(
    ("construction_class", "objective"), [(KMeansCoreset, "k-means"), (KMedianCoreset, "k-median")]
)


def make_imbalanced_blobs(n_rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    probabilities = 1 / np.arange(1, 31) ** 2
    labels = rng.choice(30, n_rows, p=probabilities / probabilities.sum())
    return rng.normal(0, 10, (30, 4))[labels] + rng.normal(size=(n_rows, 4))


@parametrize_objectives
@pytest.mark.parametrize("method", ["sensitivity", "rings"])
@pytest.mark.parametrize(
    ("n_rows", "k", "epsilon"), [(6000, 2, 0.1), (6000, 8, 0.2), (900, 4, 0.2)]
)
def test_epsilon_bounds_the_distortion(construction_class, objective, method, n_rows, k, epsilon):
    X, failure_count = make_imbalanced_blobs(n_rows), 0
    for seed in range(12):
        coreset = construction_class(
            k, method=method, epsilon=epsilon, random_state=seed
        ).fit_reduce(X)
        assert len(coreset) < n_rows / 2
        failure_count += (
            metrics.distortion(X, coreset, k, objective=objective, random_state=seed) > 1 + epsilon
        )
    assert failure_count <= 1


@parametrize_objectives
@pytest.mark.parametrize("seed", range(3))
def test_size_is_monotonic_in_epsilon(construction_class, objective, seed):
    X = make_imbalanced_blobs(seed=seed)
    sizes = [
        len(construction_class(epsilon=e, random_state=seed).fit_reduce(X))
        for e in np.geomspace(0.01, 1, 14)
    ]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] > 20 * sizes[-1]


@parametrize_objectives
@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [(1, 0, float), (1, 1e8, float), (1, 1e3, np.float32), (1e-9, 0, float), (1e9, 0, np.float32)],
)
def test_small_distant_cluster_is_sampled(construction_class, objective, scale, offset, dtype):
    X = np.random.default_rng(0).normal(size=(50_000, 3))
    X[-3:] += 3000
    X = (X * scale + offset).astype(dtype)
    coreset = construction_class(2, size=400, random_state=0).fit_reduce(X)
    assert coreset.sample_weight[coreset.indices >= len(X) - 3].sum() == pytest.approx(3, rel=0.01)
    assert metrics.distortion(X, coreset, 2, objective=objective, random_state=0) < 1.1


@pytest.mark.parametrize("construction_class", [KMeansCoreset, KMedianCoreset, UniformCoreset])
def test_weighted_mean_is_unbiased(construction_class):
    X = make_imbalanced_blobs(3000)
    weights = np.where(X[:, 0] > np.median(X[:, 0]), 9.0, 1.0)
    coresets = [
        construction_class(size=200, random_state=s).fit_reduce(X, None, weights) for s in range(30)
    ]
    means = [np.average(c.X, axis=0, weights=c.sample_weight) for c in coresets]
    assert_allclose(np.mean(means, axis=0), np.average(X, axis=0, weights=weights), atol=0.3)


@pytest.mark.parametrize("method", ["sensitivity", "rings"])
def test_theoretical_sizing_keeps_all_rows(method):
    X = make_imbalanced_blobs()
    assert len(KMedianCoreset(method=method, sizing="theory", epsilon=0.3).fit_reduce(X)) == len(X)


@pytest.mark.parametrize("construction_class", [KMeansCoreset, KMedianCoreset])
@pytest.mark.parametrize("n_rows", [900, 6000])  # The predicted and the measured size.
def test_smaller_delta_increases_size(construction_class, n_rows):
    X = make_imbalanced_blobs(n_rows)
    sizes = [
        len(construction_class(3, epsilon=0.2, delta=delta, random_state=0).fit_reduce(X))
        for delta in (0.5, 0.05, 1e-6)
    ]
    assert sizes[0] < sizes[1] < sizes[2] < n_rows


def test_distortion_of_known_cases():
    X = make_imbalanced_blobs(500)
    rows = np.arange(len(X))
    for objective, doubled in [("k-means", 2), ("k-median", 2), ("k-center", 1)]:
        for weight, expected in [(1.0, 1), (2.0, doubled), (0.5, doubled)]:
            coreset = Coreset(X, None, np.full(len(X), weight), rows)
            assert metrics.distortion(X, coreset, objective=objective) == pytest.approx(expected)


def test_distortion_detects_overfitted_centers():
    X = make_imbalanced_blobs()
    coreset = UniformCoreset(size=100, random_state=0).fit_reduce(X)
    max_distance = cdist(X, coreset.X).min(axis=1).max()
    assert max_distance > 10
    assert metrics.distortion(X, coreset, 20, random_state=0) > 2
    assert metrics.distortion(X, coreset, 20, objective="k-center", random_state=0) > 3
