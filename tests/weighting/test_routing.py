"""Weights through meta-estimators, to models and scorers with and without sample_weight."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, pipeline
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import StackingClassifier, VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LarsCV, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import sklearn_coresets as sc
from sklearn_coresets._weighting import compute_repeat_counts

X, y = make_classification(3000, 5, weights=[0.9], random_state=0)


def make_model(estimator):
    return sc.make_pipeline(sc.KMeansCoreset(size=300, random_state=0), estimator)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        TransformedTargetRegressor(Ridge(500)),
        TransformedTargetRegressor(),
        VotingRegressor(
            [("a", Ridge(500)), ("b", pipeline.make_pipeline(StandardScaler(), Ridge()))]
        ),
        OneVsRestClassifier(RidgeClassifier(500)),
        GridSearchCV(RidgeClassifier(), {"class_weight": ["balanced"]}, cv=2),
    ],
)
def test_exact_coreset_gives_the_model_of_all_rows(model, routing):
    with config_context(enable_metadata_routing=routing):
        fitted = sc.make_pipeline(sc.LeastSquaresCoreset(), clone(model)).fit(X, y)
    assert_allclose(fitted.predict(X), clone(model).fit(X, y).predict(X), atol=1e-8)


def test_no_copy_crosses_a_fold():
    noise = np.random.default_rng(0).integers(2, size=len(y))
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]})
    assert make_model(search).fit(X, noise)[-1].best_score_ < 0.62


def test_internal_splits_keep_copies_together():
    X, y = make_regression(3000, 4, random_state=0)

    class RecordingLars(LarsCV):
        def fit(self, X, y):
            self.folds_ = [(set(y[train]), set(y[test])) for train, test in self.cv]
            self.copy_count_ = len(y) - len(set(y))
            return super().fit(X, y)

    model = make_model(RecordingLars()).fit(X, y)[-1]
    assert model.copy_count_ > 0
    assert not any(train & test for train, test in model.folds_)


@pytest.mark.parametrize(
    "scoring", [None, "accuracy", lambda model, X, y: np.mean(model.predict(X) == y)]
)
def test_search_scores_with_weights(scoring):
    search = GridSearchCV(LogisticRegression(), {"alpha": [1e9]}, scoring=scoring)
    model = sc.make_pipeline(sc.UniformCoreset(epsilon=0.1, random_state=0), search).fit(X, y)
    assert model[0].coreset_.y.mean() == pytest.approx(0.5)
    assert search.best_score_ == pytest.approx(1 - y.mean(), abs=0.01)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_fitted_sub_estimators_have_their_own_class(n_jobs):
    candidates = [KNeighborsClassifier(), LogisticRegression()]
    inner = pipeline.Pipeline([("scale", StandardScaler()), ("model", "passthrough")])
    inner.set_params(model=RidgeClassifier())
    search = GridSearchCV(inner, {"model": candidates}, cv=2, n_jobs=n_jobs, error_score="raise")
    make_model(search).fit(X, y)
    assert type(search.best_estimator_) is type(inner) is pipeline.Pipeline
    assert [type(each) for each in candidates] == [KNeighborsClassifier, LogisticRegression]
    assert b"_weighting" not in pickle.dumps(search)


@pytest.mark.parametrize(
    "make_wrapper",
    [
        lambda model: VotingClassifier([("a", model), ("b", LogisticRegression())]),
        lambda model: StackingClassifier([("a", model)], model),
        lambda model: CalibratedClassifierCV(FrozenEstimator(model.fit(X, y))),
        OneVsOneClassifier,
    ],
)
def test_wrapped_model_without_weights_keeps_the_prior(make_wrapper):
    step = sc.UniformCoreset(epsilon=0.1, random_state=0)
    model = sc.make_pipeline(step, make_wrapper(KNeighborsClassifier())).fit(X, y)
    assert model.predict(X).mean() < 0.15


def test_step_parameters_reach_a_search_without_routing():
    search = GridSearchCV(pipeline.make_pipeline(RidgeClassifier()), {}, cv=GroupKFold(3))
    make_model(search).fit(X, y, gridsearchcv__groups=np.arange(len(y)) % 3)
    assert search.n_splits_ == 3


def test_declined_weights_are_conveyed_as_repeated_rows():
    weights = np.where(y == 1, 50.0, 1.0)
    with config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        fitted = make_model(model).fit(X, y, sample_weight=weights)
    assert fitted.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.3)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**16), row_count=st.integers(3, 60), factor=st.integers(1, 4))
def test_repeat_counts_preserve_priors(seed, row_count, factor):
    rng, total = np.random.default_rng(seed), factor * row_count
    weights, codes = rng.lognormal(0, 2, row_count), rng.permutation(row_count) % 3
    counts = compute_repeat_counts(weights, total, codes)
    class_counts = np.bincount(codes, counts)
    assert counts.sum() == total
    assert_array_equal(class_counts >= 1, True)
    assert np.abs(class_counts - total * np.bincount(codes, weights) / weights.sum()).max() <= 2
    expected = weights * (class_counts / np.bincount(codes, weights))[codes]
    assert np.abs(counts - expected).max() <= 1
