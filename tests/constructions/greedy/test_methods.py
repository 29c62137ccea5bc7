"""The six greedy methods against reference implementations, written from their papers."""

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import lars_path

import sklearn_coresets as sc
from sklearn_coresets._constructions.greedy import embedding

STEPS = 15


def run_giga(U, s, sigma, steps):
    w, target = np.zeros(len(U)), s / norm(s)
    for _ in range(steps):
        y = w @ U
        geodesics = U - np.outer(U @ y, y)
        direction = target - (target @ y) * y
        i = (geodesics @ direction / np.maximum(norm(geodesics, axis=1), 1e-7)).argmax()
        a, b, c = target @ U[i], target @ y, U[i] @ y
        gamma = (a - b * c) / (a - b * c + b - a * c)
        w *= 1 - gamma
        w[i] += gamma
        w /= norm(w @ U)
    return w * (s @ (w @ U))


def run_frank_wolfe(U, s, sigma, steps):
    w = np.zeros(len(U))
    w[(U @ s).argmax()] = sigma
    for _ in range(steps - 1):
        i = (U @ (s - w @ U)).argmax()
        edge = sigma * U[i] - w @ U
        gamma = edge @ (s - w @ U) / (edge @ edge)
        w *= 1 - gamma
        w[i] += gamma * sigma
    return w


def run_matching_pursuit(U, s, sigma, steps, rate=1.0):
    w = np.zeros(len(U))
    for _ in range(steps):
        products = U @ (s - w @ U)
        i = np.where(w > 0, np.abs(products), products).argmax()
        w[i] = max(w[i] + rate * products[i], 0)
    return w


def run_stagewise(U, s, sigma, steps):
    return run_matching_pursuit(U, s, sigma, steps, 0.05)


def run_omp(U, s, sigma, steps):
    w = np.zeros(len(U))
    for _ in range(steps):
        selected = np.union1d(np.flatnonzero(w), (U @ (s - w @ U)).argmax())
        w[selected] = nnls(U[selected].T, s)[0]
    return w


def run_lar(U, s, sigma, steps):
    return lars_path(U.T, s, method="lasso", positive=True)[2][:, steps]


ORACLES = {
    sc.GIGACoreset: run_giga,
    sc.FrankWolfeCoreset: run_frank_wolfe,
    sc.MatchingPursuitCoreset: run_matching_pursuit,
    sc.OMPCoreset: run_omp,
    sc.LARCoreset: run_lar,
    sc.StagewiseCoreset: run_stagewise,
}
parametrize_methods = pytest.mark.parametrize("method", ORACLES, ids=lambda method: method.__name__)


def fit_with_oracle(method, V, steps):
    """Return the fitted construction, and the oracle's weight for each row."""
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        fitted = method(embedding="identity", size=len(V) - 1, max_iter=steps).fit(V)
    lengths = norm(V, axis=1)
    expected = ORACLES[method](V / lengths[:, None], V.sum(axis=0), lengths.sum(), steps)
    return fitted, expected / lengths


def compute_residual(V, rows, weights):
    return norm(weights @ V[rows] - V.sum(axis=0)) / norm(V.sum(axis=0))


@pytest.mark.parametrize("seed", range(5))
@parametrize_methods
def test_selection_matches_oracle(method, seed):
    V = np.random.default_rng(seed).normal(0.1, 1, (200, 30))
    fitted, expected = fit_with_oracle(method, V, STEPS)
    coreset = fitted.coreset_
    assert len(coreset) > 2
    assert_array_equal(coreset.indices, np.flatnonzero(expected > 1e-12))
    assert_allclose(coreset.sample_weight, expected[coreset.indices], rtol=1e-6)
    assert len(fitted.residuals_[0]) == STEPS
    assert_allclose(
        fitted.residuals_[0][-1], compute_residual(V, coreset.indices, coreset.sample_weight)
    )


@parametrize_methods
def test_pool_residual_is_close_to_full_scan(method):
    V = np.random.default_rng(0).normal(0.1, 1, (12_000, 100))
    fitted, expected = fit_with_oracle(method, V, 30)
    assert fitted.residuals_[0][-1] <= 1.1 * compute_residual(V, slice(None), expected)


@parametrize_methods
def test_stops_at_first_residual_below_epsilon(method):
    V = np.random.default_rng(0).normal(0.3, 1, (300, 20))
    residuals = method(embedding="identity", epsilon=0.1).fit(V).residuals_[0]
    assert residuals[-1] <= 0.1 < residuals[-2]


@parametrize_methods
def test_max_iter_raises_convergence_warning(method):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        method(epsilon=1e-3, max_iter=2).fit(make_blobs(200, random_state=0)[0])


@pytest.mark.filterwarnings("error")
@parametrize_methods
def test_stops_at_numerical_limit_without_warning(method):
    V = np.random.default_rng(0).normal(1, 1, (100, 3))
    fitted = method(embedding="identity", epsilon=1e-300).fit(V)
    assert fitted.residuals_[0][-1] < 1e-6


@parametrize_methods
def test_zero_target_preserves_mean_and_total_weight(method):
    X = np.random.default_rng(0).normal(size=(200, 3))
    X = np.vstack([X - X.mean(axis=0), np.zeros(3)]).round(6)
    coreset = method(embedding="identity", epsilon=0.01).fit_reduce(X)
    assert coreset.sample_weight.sum() == pytest.approx(len(X), rel=0.02)
    assert norm(np.average(coreset.X, 0, coreset.sample_weight)) < 0.05


def test_transformer_and_callable_embed_in_blocks(monkeypatch):
    X, y = make_blobs(8000, random_state=0)
    sampler = RBFSampler(n_components=200, random_state=0)
    V, block_sizes = sampler.fit_transform(X), []

    def embed_rows(rows, y):
        assert len(rows) == len(y)
        block_sizes.append(len(rows))
        return sampler.transform(rows)

    def select_indices(embedding, X):
        return sc.GIGACoreset(embedding=embedding, size=20, stratify=False).fit_reduce(X, y).indices

    expected = select_indices("identity", V)
    assert_array_equal(select_indices(sampler, X), expected)
    monkeypatch.setattr(embedding, "_CACHE_ENTRIES", 0)
    assert_array_equal(select_indices(embed_rows, X), expected)
    assert max(block_sizes) < len(X)


def test_default_embedding_mmd_is_below_uniform():
    X, _ = make_blobs(3000, centers=6, random_state=0)
    greedy, uniform = (
        sc.metrics.mmd(X, method(size=40, random_state=0).fit_reduce(X))
        for method in (sc.GIGACoreset, sc.UniformCoreset)
    )
    assert greedy < uniform / 5


@parametrize_methods
@pytest.mark.parametrize("kind", ["identity", "rbf"])
@pytest.mark.parametrize(("n_rows", "size"), [(2, 1), (40, 5), (40, 30)])
def test_tied_rows_reach_size(method, kind, n_rows, size):
    coreset = method(embedding=kind, size=size, random_state=0).fit_reduce(np.eye(n_rows))
    assert len(coreset) == size
    assert coreset.sample_weight.min() > 0.01


@parametrize_methods
def test_tied_rows_reach_epsilon(method):
    V = np.eye(60)
    weights = np.r_[3.0, np.ones(59)]
    coreset = method(embedding="identity", epsilon=0.3).fit_reduce(V, sample_weight=weights)
    assert norm(coreset.sample_weight @ coreset.X - weights) <= 0.3 * norm(weights) + 1e-9
