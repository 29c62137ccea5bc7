import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from sklearn_coresets import MEBCoreset, minimum_enclosing_ball


def compute_oracle_radius(X):
    """Minimize r² under |x - c|² ≤ r² with a general solver."""
    start = np.append(X.mean(axis=0), np.ptp(X, axis=0) @ np.ptp(X, axis=0))
    constraint = {"type": "ineq", "fun": lambda p: p[-1] - ((X - p[:-1]) ** 2).sum(axis=1)}
    return np.sqrt(minimize(lambda p: p[-1], start, constraints=constraint, tol=1e-11).fun)


@pytest.mark.parametrize("seed", range(12))
def test_radius_bounds_contain_oracle_radius(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(5, (rng.integers(30, 3000), rng.integers(1, 9)))
    epsilon, expected = rng.choice([1e-6, 0.01, 0.2, 0.9]), compute_oracle_radius(X)
    fitted = MEBCoreset(epsilon=epsilon, random_state=seed).fit(X)
    low, high = fitted.radius_bounds_[0]
    assert low - 1e-6 <= expected <= high + 1e-6
    assert high <= (1 + epsilon) * low * (1 + 1e-12)
    assert cdist(X, fitted.centers_).max() == pytest.approx(fitted.radii_[0])
    assert len(fitted.coreset_) <= 2 / epsilon + 1
    assert compute_oracle_radius(fitted.coreset_.X) >= low * (1 - 1e-5)


@pytest.mark.parametrize("epsilon", [0.01, 0.1, 0.5])
def test_simplex_coreset_size_is_bounded(epsilon):
    fitted = MEBCoreset(epsilon=epsilon).fit(np.eye(400))
    assert 0.5 / epsilon < len(fitted.coreset_) <= 2 / epsilon + 1
    assert fitted.radii_[0] <= (1 + epsilon) * np.sqrt(1 - 1 / 400)


ANGLES = np.linspace(0, 2 * np.pi, 1000)


@pytest.mark.parametrize(
    ("X", "radius"),
    [
        (2 * [[-1, -1], [-1, 1], [1, -1], [1, 1]], np.sqrt(2)),
        (np.c_[np.cos(ANGLES), np.sin(ANGLES)], 1),
        (np.full((3000, 3), 0.1), 0),
        ([[4, 2]], 0),
    ],
)
def test_degenerate_balls(X, radius):
    assert minimum_enclosing_ball(X, epsilon=0)[1] == pytest.approx(radius, abs=1e-9)


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [(1, 1e8, float), (1, 1e3, np.float32), (1e-9, 0, np.float32), (1e9, 0, float)],
)
def test_offset_and_scale(scale, offset, dtype):
    X = np.random.default_rng(0).normal(size=(5000, 4))
    transformed = (X * scale + offset).astype(dtype)
    center, radius = minimum_enclosing_ball(transformed, 1e-6)
    assert radius == pytest.approx(scale * minimum_enclosing_ball(X, 1e-6)[1], rel=1e-4)
    assert cdist(transformed, [center]).max() <= radius * (1 + 1e-9)


def test_sparse_matches_dense():
    X = sparse.random_array((3000, 40), density=0.1, rng=0)
    assert_allclose(minimum_enclosing_ball(X, 0)[1], minimum_enclosing_ball(X.toarray(), 0)[1])


def test_only_queries_guarantee_preserves_farthest_distance():
    P, query = np.array([[-1, 0], [1, 0], [0, 0.99]]), [[0, -1]]
    for guarantee, farthest, merged in [("radius", 2**0.5, 5.05), ("queries", 1.99, 5.495)]:
        kept = MEBCoreset(guarantee=guarantee, min_class_size=0).fit_reduce(P).X
        assert cdist(kept, query).max() == pytest.approx(farthest)
        assert minimum_enclosing_ball([*kept, [0, -10]], 0)[1] == pytest.approx(merged)


@pytest.mark.parametrize("epsilon", [0.005, 0.05, 0.3])
@pytest.mark.parametrize("n_features", [2, 3, 8])
def test_queries_guarantee_bounds_farthest_distance(n_features, epsilon):
    rng = np.random.default_rng(n_features)
    X = rng.normal(size=(2000, n_features)) * rng.uniform(0.3, 1, n_features)
    kept = MEBCoreset(guarantee="queries", epsilon=epsilon, random_state=0).fit_reduce(X).X
    queries = -X * rng.lognormal(1, 2, (len(X), 1))  # Each is opposite one row.
    ratios = cdist(queries, X).max(axis=1) / cdist(queries, kept).max(axis=1)
    assert ratios.max() <= 1 + epsilon
    assert len(kept) < len(X) / 2
