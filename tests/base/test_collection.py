"""The constructions that send a pilot to the partitions of a Dask collection."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from common import assert_valid_coreset
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

import sklearn_coresets as sc
from sklearn_coresets._data import Downstream
from sklearn_coresets._merging.partitions import PartitionedInput
from sklearn_coresets.base import _collection

X, y = make_moons(20_000, noise=0.12, random_state=0)
CHUNKS = (3, 0, 9997, 6000, 4000)
ROWS = da.from_array(X, (CHUNKS, 2))
CONSTRUCTIONS = pytest.mark.parametrize(
    "construction",
    [
        sc.ImportanceCoreset(random_state=0),
        sc.SupportVectorCoreset(random_state=0),
        sc.GuidedCoreset(DecisionTreeClassifier(), random_state=0),
        sc.GuidedCoreset(KNeighborsClassifier(), random_state=0),
    ],
    ids=["importance", "support_vector", "guided_tree", "guided_neighbors"],
)


@pytest.fixture(autouse=True)
def use_small_pilot(monkeypatch):
    monkeypatch.setattr(_collection, "PILOT_ROW_COUNT", 4000)


@CONSTRUCTIONS
@pytest.mark.parametrize("size", [60, 0.02])
def test_size_keep_and_class_totals_hold(construction, size):
    labels, weights = y.copy(), np.arange(len(y)) % 3 * 1.0
    labels[[-3, -1]] = 2  # A class that only the last partition has.
    construction = clone(construction).set_params(size=size)
    coreset = construction.fit_reduce(ROWS, labels, weights, keep=[1, 19_000])
    assert_valid_coreset(construction, coreset, X, labels, weights)
    assert {1, 19_000} <= set(coreset.indices)
    is_exact = getattr(construction, "max_violation_", np.nan) >= 0
    assert is_exact or len(coreset) == (60 if size == 60 else 266)


@pytest.mark.parametrize("allocation", ["balanced", {0: 200, 1: 200}])
def test_class_allocation_holds_for_rare_class(allocation):
    labels = (np.arange(len(y)) % 80 == 0) * 1
    construction = sc.ImportanceCoreset(size=400, class_allocation=allocation, random_state=0)
    assert_array_equal(np.bincount(construction.fit_reduce(ROWS, labels).y), [200, 200])


def test_importance_transfers_few_rows_and_oversamples_hard_ones(monkeypatch):
    counts, concatenate = [], _collection.concatenate_nodes

    def count_rows(nodes):
        counts.append(sum(len(node.weights) for node in nodes))
        return concatenate(nodes)

    monkeypatch.setattr(_collection, "concatenate_nodes", count_rows)
    is_hard = KNeighborsClassifier(30).fit(X, y).predict_proba(X).max(axis=1) < 1
    coreset = sc.ImportanceCoreset(size=400, random_state=0).fit_reduce(ROWS, y)
    assert is_hard[coreset.indices].mean() > 2.5 * is_hard.mean()
    assert coreset.sample_weight @ is_hard[coreset.indices] == pytest.approx(is_hard.sum(), 0.25)
    assert counts[1] < 550


@pytest.mark.parametrize("epsilon", [None, 0.3])
def test_importance_size_for_epsilon_is_close_to_in_memory(epsilon):
    labels = np.where(np.arange(len(y)) % 7, y, 1 - y)
    construction = sc.ImportanceCoreset(epsilon=epsilon, random_state=0)
    expected = len(construction.fit_reduce(X, labels))
    assert expected / 2 < len(construction.fit_reduce(ROWS, labels)) < 2 * expected
    assert construction.importances_ is None


def test_importance_fills_size_from_duplicate_rows():
    indices = np.arange(len(y)) % 500
    rows = da.from_array(X[indices], (2000, 2))
    for size, expected in [(450, 450), (900, 500)]:
        coreset = sc.ImportanceCoreset(size=size, random_state=0).fit_reduce(rows, y[indices])
        assert len(np.unique(coreset.X, axis=0)) == len(coreset) == expected


@pytest.mark.parametrize(
    "construction",
    [sc.ImportanceCoreset(), sc.SupportVectorCoreset(), sc.GuidedCoreset(Ridge())],
    ids=["importance", "support_vector", "guided"],
)
def test_target_total_is_preserved(construction):
    targets = np.exp(X[:, 0]) + np.random.default_rng(0).normal(size=len(X))
    coreset = clone(construction).set_params(size=200, random_state=0).fit_reduce(ROWS, targets)
    assert len(coreset) == 200
    assert_allclose(coreset.sample_weight @ coreset.y, targets.sum())


def test_shuffled_raw_table_stays_aligned():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": np.array(["p", "q"])[y]})
    frame["city"] = pd.Categorical(np.array(list("uvw"))[np.arange(len(y)) % 3])
    frame.loc[::50, "b"] = np.nan
    table = dd.from_pandas(frame, npartitions=4).shuffle("a", shuffle_method="disk")
    step, columns = sc.ImportanceCoreset(size=1000, random_state=0), ["a", "b", "city"]
    model = sc.make_pipeline(step, HistGradientBoostingClassifier(max_iter=50))
    model.fit(table[columns], table["label"])
    assert_array_equal(step.coreset_.y, frame["label"][step.coreset_.X.index])
    assert model.score(frame[columns], frame["label"]) > 0.98


def test_nan_outside_the_pilot_sample_is_imputed():
    rows = X.copy()
    rows[15_000, 0] = np.nan
    construction = sc.ImportanceCoreset(size=100, random_state=0)
    coreset = construction.fit_reduce(da.from_array(rows, (CHUNKS, 2)), y, keep=[15_000])
    assert np.isnan(coreset.X).sum() == 1


@pytest.mark.parametrize("model", [SVC(), SVR(epsilon=0.2)], ids=["SVC", "SVR"])
def test_support_vectors_give_the_model_of_all_rows(model):
    order = X[:, 0].argsort()  # No partition is representative.
    rows, targets = X[order], y[order] if isinstance(model, SVC) else np.sin(2 * X[order, 0])
    pipeline = sc.make_pipeline(sc.SupportVectorCoreset(epsilon=0, random_state=0), clone(model))
    pipeline.fit(da.from_array(rows, (CHUNKS, 2)), targets)
    method = "decision_function" if isinstance(model, SVC) else "predict"
    expected = getattr(clone(model).fit(rows, targets), method)(X[:2000])
    assert_allclose(getattr(pipeline, method)(X[:2000]), expected, atol=0.01)
    assert len(pipeline[0].coreset_) < 1000
    assert pipeline[0].max_violation_ <= model.tol


def test_guided_default_finds_small_size(monkeypatch):
    monkeypatch.setattr(_collection, "PILOT_ROW_COUNT", 20_000)
    rows, labels = make_moons(60_000, noise=0.1, random_state=0)
    model = sc.make_pipeline(sc.GuidedCoreset(random_state=0), DecisionTreeClassifier())
    model.fit(da.from_array(rows, (10_000, 2)), labels)
    assert len(model[0].coreset_) < 5000
    assert model.score(rows, labels) > 0.99


def test_guided_splits_by_groups():
    construction = sc.GuidedCoreset(DecisionTreeClassifier(), size=50, random_state=0)
    with pytest.raises(ValueError, match="train set will be empty"):
        construction.fit(ROWS, y, groups=np.zeros(len(y)))
    assert len(construction.fit_reduce(ROWS, y, groups=np.arange(len(y)) % 9)) == 50


def test_invalid_input_raises_value_error():
    with pytest.raises(ValueError, match="requires y"):
        sc.ImportanceCoreset().fit(ROWS)
    with pytest.raises(ValueError, match="all zero"):
        sc.ImportanceCoreset().fit(ROWS, y, np.zeros(len(y)))
    with pytest.raises(ValueError, match="cannot list row indices"):
        sc.GuidedCoreset(cv=[([0], [1])]).fit(ROWS, y)


def test_pilot_sample_is_full_with_unequal_partitions():
    rows = da.from_array(X, ((19_800, *[20] * 10), 2))
    source = _collection.CollectionSampler(
        sc.ImportanceCoreset(), PartitionedInput(rows, y), Downstream()
    )
    assert 4000 <= len(source.pilot_sample.rows.weights) < 4300


def test_support_vectors_of_duplicate_rows_keep_their_certificate():
    rows = (2 * X).round()
    fitted = sc.SupportVectorCoreset(size=100, random_state=0).fit(
        da.from_array(rows, (CHUNKS, 2)), y
    )
    assert fitted.max_violation_ == 0
