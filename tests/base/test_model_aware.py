"""Common tests of the model-aware constructions."""

import numpy as np
import pytest
from common import clone_with_params, has_param, parametrize_constructions
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import ExtraTreeClassifier

X, y = make_classification(200, 6, random_state=0)
model_aware = parametrize_constructions(has_param("scoring"))


@model_aware
def test_classifier_implies_stratification(construction):
    X, y = make_blobs(240, centers=30, random_state=0)
    coreset = clone_with_params(construction, estimator=RidgeClassifier(), size=40).fit_reduce(X, y)
    assert len(set(coreset.y)) == 30


@model_aware
def test_two_row_class_supports_log_loss(construction):
    options = {"estimator": LogisticRegression(), "scoring": "neg_log_loss", "size": 12}
    labels = np.where(np.arange(len(y)) < 2, 2, y)
    assert 2 in clone_with_params(construction, **options).fit_reduce(X, labels).y


@pytest.mark.filterwarnings("error::sklearn.exceptions.UndefinedMetricWarning")
@model_aware
def test_rare_class_supports_roc_auc(construction):
    X, y = make_blobs([60_000, 12], random_state=0)
    options = {"estimator": GaussianNB(), "scoring": "roc_auc", "size": 9, "refine": False}
    assert 1 in clone_with_params(construction, **options).fit_reduce(X, y).y


@model_aware
def test_nested_model_with_unweighted_scorer_is_reproducible(construction):
    search = GridSearchCV(ExtraTreeClassifier(), {"max_depth": [3]}, cv=[([0, 1], [0, 1])])
    options = {"estimator": search, "scoring": lambda model, X, y: model.score(X, y), "size": 6}
    a, b = (clone_with_params(construction, **options).fit_reduce(X, y, 1 + y) for _ in range(2))
    assert_array_equal(a.X, b.X)


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@model_aware
def test_ridge_accepts_large_features(construction):
    step = clone_with_params(construction, estimator=RidgeClassifier(), size=6)
    assert set(step.fit_reduce(X * 1e9, y).y) == {0, 1}
