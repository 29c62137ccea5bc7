"""Totals, bounds, sizes, defaults and reproducibility, over every construction."""

import warnings

import numpy as np
import pytest
import sklearn
from common import (
    assert_valid_coreset,
    clone_with_params,
    has_param,
    make_blob_data,
    parametrize_constructions,
    supports_regression,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, pairwise_kernels
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_info

import sklearn_coresets as sc
from sklearn_coresets._constructions.greedy import greedy as greedy_base
from sklearn_coresets._constructions.kernel.mmd_bound import certify_mmd
from sklearn_coresets._numerics.kernels import Kernel
from sklearn_coresets._numerics.rows import Rows
from sklearn_coresets._utils.targets import find_classes


def is_inexact(construction):
    return not isinstance(construction, sc.LeastSquaresCoreset)


def is_greedy(construction):
    return has_param("embedding")(construction)


@pytest.fixture
def short_greedy_runs(monkeypatch):
    """Lower the internal step limit, so that small inputs reach it."""
    monkeypatch.setattr(greedy_base, "_STEPS_PER_RUN", 300)


# Class priors and target totals


@parametrize_constructions(
    lambda c: supports_regression(c) and not isinstance(c, sc.UniformCoreset)
)
def test_target_total_is_preserved(construction, short_greedy_runs):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(400, 3)), rng.uniform(0.5, 2, 400)
    y = np.exp(X[:, 0]) + rng.exponential(size=400)
    step = clone_with_params(construction, size=40, estimator=DecisionTreeRegressor())
    coreset = step.fit_reduce(X, y, weights)
    assert_allclose(coreset.sample_weight.sum(), weights.sum())
    assert_allclose(coreset.sample_weight @ coreset.y, weights @ y)


def test_uniform_target_total_is_unbiased():
    y = np.random.default_rng(0).exponential(size=400)
    coresets = [
        sc.UniformCoreset(size=40, random_state=seed).fit_reduce(y[:, None], y)
        for seed in range(100)
    ]
    totals = [coreset.sample_weight @ coreset.y for coreset in coresets]
    assert_allclose(np.mean(totals), y.sum(), rtol=0.05)  # Three standard errors.


def test_guided_default_preserves_predicted_rate():
    X, y = make_classification(6000, 6, weights=[0.97], class_sep=0.4, flip_y=0, random_state=0)
    step = sc.GuidedCoreset(size=400, random_state=0)
    probabilities = sc.make_pipeline(step, LogisticRegression()).fit(X, y).predict_proba(X)
    assert_allclose(probabilities[:, 1].mean(), y.mean(), rtol=0.25)
    assert log_loss(y, probabilities) < 1.2 * log_loss(
        y, LogisticRegression().fit(X, y).predict_proba(X)
    )


# Bounds


def make_hard_input(name, row_count=1500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 3))
    if name == "rare_far_rows":
        X[:20] += 1000
    elif name == "sentinel":
        X[:30] = 999_999_999
    elif name == "unscaled":
        X = X * [100, 1, 1e-3] + [500, 0, 0]
    return X


def compute_mmd(X, coreset, kernel, gamma):
    difference = np.full(len(X), 1 / len(X))
    difference[coreset.indices] -= coreset.sample_weight / coreset.sample_weight.sum()
    if kernel == "linear":
        return np.linalg.norm(difference @ X)
    if kernel == "rbf":
        K = np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    else:
        K = pairwise_kernels(X, metric=kernel, gamma=gamma, filter_params=True)
    _, first, inverse = np.unique(X, axis=0, return_index=True, return_inverse=True)
    difference = np.bincount(inverse, difference)
    difference[np.abs(difference) < 1e-15] = 0  # Rounding in the sum over duplicates.
    return np.sqrt(max(difference @ K[np.ix_(first, first)] @ difference, 0))


@pytest.mark.parametrize("name", ["normal", "rare_far_rows", "sentinel", "unscaled"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_kernel_epsilon_bounds_exact_mmd(kernel, name):
    X = make_hard_input(name)
    fitted = sc.KernelCoreset(kernel=kernel, epsilon=0.01, random_state=0).fit(X)
    assert compute_mmd(X, fitted.coreset_, kernel, fitted.gamma_) <= 0.01
    if kernel == "rbf" or name == "normal":
        assert len(fitted.coreset_) < len(X) / 4


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly", "cosine"])
def test_mmd_certificate_agrees_with_exact_mmd(kernel):
    X, rng = make_hard_input("normal", 1100), np.random.default_rng(0)
    coreset = sc.UniformCoreset(size=8, random_state=0).fit_reduce(X)
    arguments = (
        Rows(X),
        np.ones(len(X)),
        coreset.indices,
        coreset.sample_weight,
        Kernel(kernel, 1.0),
    )
    mmd = compute_mmd(X, coreset, kernel, 1.0)
    assert not certify_mmd(*arguments, 0.9999 * mmd, rng)
    assert certify_mmd(*arguments, 1.0001 * mmd, rng)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["laplacian", "linear", "poly", "cosine", rbf_kernel])
@pytest.mark.parametrize("scale", [0, 1])
def test_kernel_epsilon_holds_for_zero_and_sparse_rows(kernel, container, scale):
    X = scale * make_hard_input("normal", 200).clip(0)
    fitted = sc.KernelCoreset(kernel=kernel, epsilon=0.05, random_state=0).fit(container(X))
    assert len(fitted.coreset_) < len(X) / 2
    assert (
        compute_mmd(X, fitted.coreset_, "rbf" if callable(kernel) else kernel, fitted.gamma_)
        <= 0.05
    )


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", ["sentinel_row", "close_timestamps", "tiny_scale"])
def test_least_squares_is_exact_on_ill_conditioned_input(name, streamed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    y = X @ [1, -2, 0.5, 3] + rng.normal(size=5000)
    if name == "sentinel_row":
        X[5] = 999_999_999
    elif name == "close_timestamps":
        X[:, 0] = 1.7e9 + rng.uniform(0, 3e7, 5000)
        X[:, 1] += X[:, 0]
    else:
        X *= 1e-12

    def solve_least_squares(X, y, weights):
        roots = np.sqrt(weights)
        centered = X - np.average(X, axis=0, weights=weights)
        return np.linalg.lstsq(
            centered * roots[:, None], (y - np.average(y, weights=weights)) * roots, 0
        )[0]

    step = sc.LeastSquaresCoreset()
    coreset = (sc.StreamingCoreset(step, block_size=500) if streamed else step).fit_reduce(X, y)
    assert len(coreset) <= 21
    expected = solve_least_squares(X, y, np.ones(len(y)))
    assert_allclose(
        solve_least_squares(coreset.X, coreset.y, coreset.sample_weight), expected, rtol=1e-5
    )


@parametrize_constructions(is_greedy)
def test_greedy_epsilon_holds_past_internal_step_limit(construction, short_greedy_runs):
    X = np.random.default_rng(0).normal(0.05, 1, (300, 40)) * np.geomspace(1, 1e3, 40)
    coreset = clone_with_params(construction, embedding="identity", epsilon=1e-5).fit_reduce(X)
    total = X.sum(axis=0)
    assert np.linalg.norm(coreset.sample_weight @ coreset.X - total) <= 1e-5 * np.linalg.norm(total)
    assert len(coreset) < len(X) / 2


@pytest.mark.parametrize("name", ["rare_far_rows", "sentinel", "unscaled"])
def test_distance_bounds_hold_on_hard_input(name):
    X = make_hard_input(name, 600)
    distances, options = cdist(X, X), {"epsilon": 0.2, "random_state": 0}
    members = sc.MedoidCoreset(**options).fit_reduce(X).indices
    assert distances[members].min(axis=0).mean() <= 0.201 * distances.mean(axis=0).min()
    for step in (sc.MEBCoreset(guarantee="queries", **options), sc.KCenterCoreset(1, **options)):
        members = step.fit_reduce(X).indices
        assert (distances.max(axis=0) <= 1.2 * distances[members].max(axis=0)).all()


# Sizes


@pytest.mark.parametrize("case", ["plain", "keep", "one_feature", "constant_class", "most_rows"])
@parametrize_constructions(is_inexact)
def test_size_alone_gives_exact_row_count(construction, case, short_greedy_runs):
    X, y = make_blob_data(240, 1 if case == "one_feature" else 3)
    size = 230 if case == "most_rows" else 90
    if case == "constant_class":
        X[y == 0] = 1
    keep = (np.arange(len(y)) % 6 == 0) & (case == "keep")
    coreset = clone_with_params(construction, size=size).fit_reduce(X, y, keep=keep)
    assert_valid_coreset(construction, coreset, X, y)
    if len(coreset) < size and isinstance(construction, sc.SupportVectorCoreset | sc.GuidedCoreset):
        svc = SVC(gamma=1 / (X.shape[1] * X.var()), decision_function_shape="ovo")
        expected = svc.fit(X, y).decision_function(X)
        actual = svc.fit(coreset.X, coreset.y, coreset.sample_weight).decision_function(X)
        assert_allclose(actual, expected, atol=0.01)  # Fewer rows, because they are exact.
    else:
        assert len(coreset) == size


def test_medoids_fill_size_when_keep_holds_medoids():
    X = np.random.default_rng(0).normal(size=(3000, 8))
    keep = np.zeros(len(X), bool)
    keep[sc.MedoidCoreset(size=100, random_state=0).fit_reduce(X).indices] = True
    assert len(sc.MedoidCoreset(size=200, random_state=0).fit_reduce(X, keep=keep)) == 200


@pytest.mark.parametrize(("size", "expected_count"), [(48, 6), (120, 12)])
@parametrize_constructions(is_inexact)
def test_rare_class_gets_minimum_row_count(construction, size, expected_count, short_greedy_runs):
    X, y = make_blobs([600, 12], random_state=0)
    coreset = clone_with_params(construction, size=size).fit_reduce(X, y)
    assert_valid_coreset(construction, coreset, X, y)
    assert np.count_nonzero(coreset.y == 1) >= expected_count


@parametrize_constructions(
    lambda c: has_param("epsilon")(c) and not has_param("population_size")(c)
)
def test_minimum_row_count_holds_with_size_and_epsilon(construction):
    X, y = make_blobs([300, 30], random_state=0)
    coreset = clone_with_params(construction, size=120, epsilon=0.5).fit_reduce(X, y)
    assert_valid_coreset(construction, coreset, X, y)
    assert np.bincount(coreset.y).min() >= 15
    assert len(coreset) <= 120


# Defaults


@parametrize_constructions(
    lambda c: not has_param("population_size")(c) and not hasattr(c, "construction")
)
def test_default_beats_constant_predictor(construction):
    X, y = make_classification(1200, 4, weights=[0.7], class_sep=1.5, random_state=0)
    model = DecisionTreeClassifier(max_depth=4, random_state=0)
    pipeline = sc.make_pipeline(clone_with_params(construction), model).fit(X, y)
    assert_valid_coreset(construction, pipeline[0].coreset_, X, y)
    assert pipeline.score(X, y) > np.mean(y == 0)


@pytest.mark.parametrize("method", [sc.KMeansCoreset, sc.KMedianCoreset])
def test_auto_cluster_count_grows_with_rows(method):
    X, y = load_iris(return_X_y=True)
    assert_array_equal(method().fit(X, y).n_clusters_, [3, 3, 3])
    assert_array_equal(method().fit(X).n_clusters_, [3])
    assert_array_equal(method().fit(make_blob_data(1600)[0]).n_clusters_, [10])


@pytest.mark.parametrize("use_dask", [False, True])
@pytest.mark.parametrize(("n_clusters", "expected"), [("auto", 8), (2, 2)])
def test_auto_cluster_count_follows_later_clusterer(n_clusters, expected, use_dask):
    X = make_blob_data(500)[0]
    if use_dask:
        X = pytest.importorskip("dask.array").from_array(X, chunks=(250, 3))
    fitted = sc.make_pipeline(sc.KMedianCoreset(n_clusters), KMeans(8)).fit(X)[0]
    assert_array_equal(fitted.n_clusters_, [expected])
    assert fitted.n_clusters == n_clusters


def test_auto_cluster_count_bounds_stream_distortion():
    X, _ = make_blobs(20_000, centers=30, random_state=0)
    stream = sc.StreamingCoreset(sc.KMeansCoreset(random_state=0), block_size=8000).fit(X)
    (cluster_count,) = stream.construction_.n_clusters_
    assert cluster_count > 10
    assert sc.metrics.distortion(X, stream.coreset_, cluster_count, random_state=0) <= 1.1


@pytest.mark.parametrize("seed", range(5))
def test_count_target_is_one_group(seed):
    rng = np.random.default_rng(seed)
    for y in (
        rng.poisson(30, 20_000),
        rng.negative_binomial(1, 0.15, 5000),
        rng.poisson(rng.lognormal(1, 1, 20_000)) * rng.integers(2, size=20_000) * 1.0,
    ):
        assert len(np.unique(y)) < 200
        assert find_classes(y, "auto") is None
        assert find_classes(y, True) is not None


@pytest.mark.parametrize("seed", range(5))
def test_integer_labels_are_classes(seed):
    rng = np.random.default_rng(seed)
    frequencies = np.geomspace(20_000, 2, 23).astype(int)
    for y in (
        np.arange(23).repeat(frequencies),
        np.arange(23).repeat(rng.permutation(frequencies)),
        rng.integers(100, size=5000),
    ):
        assert_array_equal(find_classes(y, "auto").names, np.unique(y))


# Reproducibility and process-wide state


def get_process_state():
    return (
        sklearn.get_config(),
        np.geterr(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        np.random.get_state()[2],  # noqa: NPY002
        list(warnings.filters),
        {library["filepath"]: library["num_threads"] for library in threadpool_info()},
    )


@parametrize_constructions()
def test_fit_is_reproducible_and_preserves_process_state(construction, short_greedy_runs):
    X, y = make_blob_data(150)
    # The first fit also triggers the lazy imports.
    expected = clone_with_params(construction, size=36, n_jobs=1).fit_reduce(X, y)
    state = get_process_state()
    actual = clone_with_params(construction, size=36, n_jobs=2).fit_reduce(X, y)
    assert get_process_state() == state
    assert_array_equal(actual.X, expected.X)
    assert_array_equal(actual.sample_weight, expected.sample_weight)
