"""Selections that are large enough to be made in the cells of a partition."""

from functools import cache

import numpy as np
import pytest
from common import assert_valid_coreset
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

import sklearn_coresets as sc
from sklearn_coresets._constructions.ball import farthest_queries
from sklearn_coresets._constructions.clustering import facility_location, kcenter
from sklearn_coresets._constructions.greedy import batched_pursuit, greedy, pursuits
from sklearn_coresets._numerics import partition

SIZE = 1100
RNG = np.random.default_rng(0)
X = RNG.gamma(3, size=(6000, 6))
GREEDY = [
    *(sc.GIGACoreset, sc.FrankWolfeCoreset, sc.MatchingPursuitCoreset),
    *(sc.OMPCoreset, sc.LARCoreset, sc.StagewiseCoreset),
]
FAMILIES = [sc.MedoidCoreset, sc.KCenterCoreset, sc.KernelCoreset, sc.GIGACoreset]
INPUTS = {
    "offset": X[:2500] * 1e-9 + 0.1,
    "float32": (X[:2500] + 1e3).astype(np.float32),
    "outliers": np.vstack([X[:2497], 1e9 * np.eye(3, 6)]),
    "duplicates": np.vstack([X[:1300], np.ones((1200, 6))]),
    "sparse": sparse.random_array((2500, 300), density=0.03, rng=0, format="csr"),
}


@pytest.fixture(autouse=True)
def limit_exact_order(monkeypatch):
    monkeypatch.setattr(kcenter, "count_exact_members", lambda row_count: 100)


@cache
def compute_gram():
    return np.exp(-cdist(X, X, "sqeuclidean") / 30)


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_size_keep_and_total_weight_hold(family, name):
    rows, weights = INPUTS[name], np.random.default_rng(1).lognormal(size=2500)
    construction = family(size=SIZE, random_state=0)
    coreset = construction.fit_reduce(rows, None, weights, keep=[5, 6])
    assert_valid_coreset(construction, coreset, rows, None, weights)
    assert len(coreset) == SIZE
    assert {5, 6} <= set(coreset.indices)


@pytest.mark.parametrize("family", FAMILIES)
def test_fewer_distinct_rows_than_size_are_returned_once(family):
    coreset = family(size=SIZE, random_state=0).fit_reduce(np.tile(X[:700], (3, 1)))
    assert_array_equal(np.sort(coreset.indices % 700), np.arange(700))
    assert_allclose(coreset.sample_weight, 3)


@pytest.mark.parametrize("family", FAMILIES)
def test_result_does_not_depend_on_n_jobs(family):
    first, second = (
        family(size=SIZE, random_state=0, n_jobs=n_jobs).fit_reduce(X[:3000]) for n_jobs in (1, 3)
    )
    assert_array_equal(first.indices, second.indices)
    assert_array_equal(first.sample_weight, second.sample_weight)


@pytest.mark.parametrize("family", [*GREEDY, sc.KernelCoreset])
def test_mmd_is_under_a_third_of_a_random_sample(family):
    coreset, K = family(size=SIZE, random_state=0).fit_reduce(X), compute_gram()
    differences = np.full(len(X), 1.0)
    differences[coreset.indices] -= coreset.sample_weight
    expected_square = (1 - K.mean()) * (1 / SIZE - 1 / len(X))  # Of a random sample.
    assert differences @ K @ differences / len(X) ** 2 < expected_square / 9


@pytest.mark.parametrize(
    "method",
    [pursuits.Giga, pursuits.FrankWolfe, pursuits.MatchingPursuit, pursuits.OrthogonalPursuit],
)
def test_batched_steps_select_the_atoms_of_single_steps(method):
    problems, expected, sizes = [], [], np.array([4, 7, 5])
    for size in sizes:
        atoms = RNG.normal(size=(20 + size, 60))
        atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
        length = np.linalg.norm(atoms.sum(axis=0))
        pursuit = method(atoms.sum(axis=0) / length, len(atoms) / length)
        while len(pursuit.rows) < size:
            scores = pursuit.compute_scores([atoms @ probe for probe in pursuit.get_probes()])
            pursuit.take_step(int(scores.argmax()), atoms[scores.argmax()], scores.max())
        expected.append(sorted(pursuit.rows))
        products = atoms @ atoms.T, atoms @ pursuit.target, np.ones(len(atoms))
        problems.append(batched_pursuit.GramProblem(*products, np.array([pursuit.sigma])))
    assert [
        each.tolist() for each in batched_pursuit.select_atoms(method, problems, sizes)
    ] == expected


def test_residual_of_wide_embedding_is_exact(monkeypatch):
    monkeypatch.setattr(greedy, "_MAX_ATTEMPTED_SIZE", 100)
    rows = sparse.random_array((2600, 2500), density=0.002, rng=0, format="csr")
    fitted = sc.MatchingPursuitCoreset(embedding="identity", size=SIZE, random_state=0).fit(rows)
    coreset, total = fitted.coreset_, rows.sum(axis=0)
    error = np.linalg.norm(coreset.sample_weight @ coreset.X - total) / np.linalg.norm(total)
    assert len(coreset) == SIZE
    assert fitted.residuals_[0][-1] == pytest.approx(error)


@pytest.mark.parametrize("family", [sc.GIGACoreset, sc.KernelCoreset])
def test_epsilon_ends_a_large_size_early(family):
    assert len(family(size=5000, epsilon=0.05, random_state=0).fit_reduce(X)) < 100


def test_medoids_are_close_to_unpartitioned_ones(monkeypatch):
    fitted = sc.MedoidCoreset(size=SIZE, random_state=0).fit(X)
    assert_allclose(fitted.mean_distances_, cdist(X, fitted.coreset_.X).min(axis=1).mean())
    monkeypatch.setattr(facility_location, "MAX_EXACT_SIZE", SIZE)
    assert fitted.mean_distances_ < 1.05 * clone(fitted).fit(X).mean_distances_


@pytest.mark.parametrize("params", [{"size": SIZE}, {"epsilon": 0.4}], ids=["size", "epsilon"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_covering_radius_is_a_bound_close_to_the_exact_order(metric, params, monkeypatch):
    fitted = sc.KCenterCoreset(metric=metric, random_state=0, **params).fit(X)
    distances = cdist(X, fitted.coreset_.X, metric)
    assert len(fitted.coreset_) > 100
    assert distances.min(axis=1).max() <= fitted.covering_radii_[0] * (1 + 1e-9)
    monkeypatch.setattr(kcenter, "count_exact_members", lambda row_count: row_count)
    exact = clone(fitted).fit(X)
    assert fitted.covering_radii_ < 1.05 ** (1 + (metric == "cosine")) * exact.covering_radii_
    assert len(fitted.coreset_) < 1.2 * len(exact.coreset_)


def test_kcenter_keeps_more_rows_than_its_exact_order():
    fitted = sc.KCenterCoreset(size=400, random_state=0).fit(X, keep=np.arange(300))
    assert_array_equal(fitted.coreset_.indices[:300], np.arange(300))
    assert_allclose(fitted.covering_radii_, cdist(X, fitted.coreset_.X).min(axis=1).max())


@pytest.mark.parametrize("params", [{"epsilon": 0.01}, {"size": 1000}], ids=["epsilon", "size"])
def test_screened_query_cover_keeps_farthest_distances(params, monkeypatch):
    monkeypatch.setattr(farthest_queries, "_CELL_SIZE", 64)
    monkeypatch.setattr(farthest_queries, "_MAX_TRIAL_ROWS", 4000)
    rows = np.random.default_rng(2).normal(size=(6000, 7))
    coreset = sc.MEBCoreset(guarantee="queries", random_state=0, **params).fit_reduce(rows)
    queries = RNG.normal(size=(500, 7)) * RNG.lognormal(1, 2, (500, 1))
    assert 200 < len(coreset) < 2000
    assert (cdist(queries, rows).max(1) <= 1.01 * cdist(queries, coreset.X).max(1)).all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("family", [sc.MedoidCoreset, sc.KCenterCoreset])
def test_cosine_selects_each_direction_once(family, container):
    counts = np.random.default_rng(0).integers(1, 12, (3000, 3))
    directions = counts // np.gcd.reduce(counts, axis=1, keepdims=True)
    coreset = family(metric="cosine", size=1400, random_state=0).fit_reduce(container(counts))
    assert len(np.unique(directions[coreset.indices], axis=0)) == len(coreset)
    assert len(coreset) == len(np.unique(directions, axis=0))


def test_fit_transform_assigns_rows_to_near_members(monkeypatch):
    construction = sc.UniformCoreset(size=SIZE, random_state=0)
    y = np.zeros(len(X), int)
    expected = np.linalg.norm(construction.fit_transform(X, y) - X, axis=1).mean()
    monkeypatch.setattr(partition, "count_exact_members", lambda row_count: 100)
    monkeypatch.setattr(partition, "_NEIGHBOR_COUNT", 6)
    replaced = construction.fit_transform(X, y)
    assert expected != np.linalg.norm(replaced - X, axis=1).mean() < 1.1 * expected
    assert set(np.unique(replaced, axis=0, return_counts=True)[1]) == {5, 6}
