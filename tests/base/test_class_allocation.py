"""The class_allocation parameter, over every construction that can meet a quota."""

import numpy as np
import pytest
from common import assert_valid_coreset, clone_with_params, parametrize_constructions
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

import sklearn_coresets as sc

X, CODES = make_blobs([450, 100, 50], 3, cluster_std=8, random_state=0)
y = np.array(["a", "b", "c"])[CODES]


@pytest.mark.parametrize(
    ("allocation", "size", "expected"),
    [
        ("proportional", 60, [45, 10, 5]),
        ("balanced", 60, [20, 20, 20]),
        ({"a": 10, "b": 30, "c": 20}, None, [10, 30, 20]),
        ({"c": 16}, 60, [36, 8, 16]),
    ],
)
@parametrize_constructions(lambda each: not isinstance(each, sc.LeastSquaresCoreset))
def test_classes_get_their_quotas(construction, allocation, size, expected):
    step = clone_with_params(construction, class_allocation=allocation, size=size)
    coreset = step.fit_reduce(X, y)
    assert_valid_coreset(construction, coreset, X, y)
    assert np.unique_counts(coreset.y).counts.tolist() == expected


def test_auto_gives_a_rare_class_more_than_its_proportion():
    labels = np.arange(10_000) < 30
    coreset = sc.UniformCoreset(size=200).fit_reduce(np.zeros((10_000, 1)), labels)
    assert coreset.y.sum() == 20


@pytest.mark.parametrize(
    ("allocation", "size", "message"),
    [
        ({"z": 5}, 60, r"\['z'\]"),
        ({"a": 0.5}, 60, "positive row counts"),
        ({"a": 5}, None, "must list each class"),
        ({"a": 70}, 60, "at least 72"),
    ],
)
def test_invalid_counts_raise(allocation, size, message):
    with pytest.raises(ValueError, match=message):
        sc.UniformCoreset(size=size, class_allocation=allocation).fit(X, y)


@pytest.mark.parametrize(
    "construction",
    [sc.ImportanceCoreset(), sc.SupportVectorCoreset(), sc.GuidedCoreset(LogisticRegression())],
    ids=lambda construction: type(construction).__name__,
)
@pytest.mark.parametrize(("size", "rare_count"), [(None, 500), (None, 5000), (600, 40)])
def test_supervised_constructions_do_not_reassign_unused_counts(construction, size, rare_count):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y = np.where(np.arange(1500) < 40, 2, X[:, 0] > 0)
    allocation = {0: 10, 1: 20, 2: rare_count}
    step = clone_with_params(construction, size=size, class_allocation=allocation, random_state=0)
    coreset = step.fit_reduce(X, y)
    assert np.bincount(coreset.y).tolist() == [10, 20, 40]
    np.testing.assert_allclose(np.bincount(coreset.y, coreset.sample_weight), np.bincount(y))
