"""Later steps with special handling of sample weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context, pipeline
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sklearn_coresets as sc

X, y = make_classification(1500, 6, weights=[0.9], random_state=0)


def make_coreset_pipeline(model):
    return sc.make_pipeline(sc.KMedianCoreset(size=100, random_state=0), model)


def test_balanced_class_weight_matches_full_fit():
    model = RidgeClassifier(class_weight="balanced")
    full = clone(model).fit(X, y)
    sc.make_pipeline(sc.LeastSquaresCoreset(), model).fit(X, y)
    assert model.class_weight == "balanced"
    assert_allclose(model.coef_, full.coef_, atol=1e-8)


def test_pipeline_in_search_receives_weights():
    search = GridSearchCV(pipeline.make_pipeline(StandardScaler(), SVC()), {"svc__C": [1]})
    svc = make_coreset_pipeline(search).fit(X, y)[-1].best_estimator_[-1]
    assert svc.shape_fit_[0] == 100
    assert np.abs(svc.dual_coef_).max() > 1


def test_groups_are_routed_to_search():
    with config_context(enable_metadata_routing=True):
        model = make_coreset_pipeline(GridSearchCV(SVC(), {"C": [1]}, cv=GroupKFold(3)))
        assert model.fit(X, y, groups=np.arange(len(y)) % 3)[-1].n_splits_ == 3


def test_passthrough_forwards_sample_weight():
    weights = np.linspace(1, 9, len(y))
    model = make_coreset_pipeline(RidgeClassifier()).set_params(kmediancoreset="passthrough")
    model.fit(X, y, sample_weight=weights)
    assert_allclose(model[-1].coef_, RidgeClassifier().fit(X, y, weights).coef_)


def test_coreset_in_feature_union_raises_value_error():
    with pytest.raises(ValueError, match="inside a FeatureUnion"):
        sc.make_pipeline(pipeline.make_union(sc.UniformCoreset(), PCA(2)), SVC()).fit(X, y)


def test_unseeded_model_uses_search_seed():
    step = sc.EvoArch(size=8, epsilon=0, n_generations=2, random_state=0)
    model = sc.make_pipeline(step, RandomForestClassifier(5)).fit(X, y)
    member = next(each for each in step.pareto_front_ if each.coreset is step.coreset_)
    assert model[-1].random_state is None
    expected = (2 * member.train_score + member.validation_score) / 3
    assert model.score(X, y) == pytest.approx(expected, abs=1e-3)


def test_unreduced_outer_pipeline_warns():
    inner = sc.make_pipeline(sc.KMeansCoreset(size=9), StandardScaler())
    with pytest.warns(UserWarning, match="trains on all"):
        pipeline.make_pipeline(inner, SVC()).fit(np.eye(20), np.arange(20) % 2)
