"""Encoders and adapted models inside meta-estimators, and parameter aliases."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context, pipeline
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

import sklearn_coresets as sc

X, y = make_classification(3000, 4, weights=[0.8], random_state=0)
frame = pd.DataFrame({"value": X[:, 0], "kind": ["a", "b"] * 1498 + list("wxyz")})


def make_model(*steps):
    return sc.make_pipeline(sc.UniformCoreset(size=100, random_state=0), *steps)


def make_encoder(encoder):
    return ColumnTransformer([("scale", StandardScaler(), ["value"])], remainder=encoder)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "encoder",
    [
        make_encoder(OrdinalEncoder()),
        make_encoder(
            pipeline.make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
        ),
        ColumnTransformer([("kind", OneHotEncoder(), make_column_selector("kind"))]),
    ],
)
@pytest.mark.parametrize(
    "make_wrapper",
    [
        lambda model: GridSearchCV(model, {}, cv=2, error_score="raise"),
        lambda model: VotingClassifier([("a", model)]),
    ],
)
def test_encoder_inside_the_model_knows_the_input_categories(make_wrapper, encoder, routing):
    wrapper = make_wrapper(pipeline.make_pipeline(clone(encoder), LogisticRegression()))
    description = repr(wrapper)
    with config_context(enable_metadata_routing=routing):
        model = make_model(wrapper).fit(frame, y)
    assert model[0].coreset_.X["kind"].nunique() < 6
    assert model.predict(frame).shape == y.shape
    assert repr(wrapper) == description
    with pytest.raises(ValueError, match="unknown categories"):
        model.predict(frame.assign(kind="unseen"))


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("light_weight", [0, 1e-6])
def test_column_transformer_gets_weights_and_every_category(index, light_weight):
    weights = np.where(frame["kind"].isin(["a", "b"]), np.exp(X[:, 0]), light_weight)
    steps = [sc.UniformCoreset(size=100, random_state=0), LogisticRegression()]
    steps.insert(index, encoder := make_encoder(OneHotEncoder()))
    sc.make_pipeline(*steps).fit(frame, y, sample_weight=weights)
    assert len(encoder.named_transformers_["remainder"].categories_[0]) == 6
    expected = np.average(X[:, 0], weights=weights)
    assert_allclose(encoder.named_transformers_["scale"].mean_, expected)


def test_leaf_minimum_is_adapted_inside_adaboost():
    model = AdaBoostClassifier(DecisionTreeClassifier(min_samples_leaf=100), n_estimators=3)
    assert make_model(model).fit(X, y).score(X, y) > 0.87
    assert type(model.estimators_[0]) is DecisionTreeClassifier


def test_step_size_is_adapted_inside_a_wrapper_without_routing():
    class Wrapper(RegressorMixin, BaseEstimator):
        def __init__(self, estimator):
            self.estimator = estimator

        def fit(self, X, y, sample_weight=None):
            self.estimator_ = clone(self.estimator).fit(X, y, sample_weight=sample_weight)
            return self

    target, wrapper = X.sum(axis=1), Wrapper(SGDRegressor(eta0=0.05, random_state=0))
    make_model(wrapper).fit(X, target)
    assert wrapper.estimator_.score(X, target) > 0.99


def test_prefit_estimator_keeps_its_class():
    selector = SelectFromModel(LogisticRegression().fit(X, y), prefit=True)
    make_model(selector, LogisticRegression()).fit(X, y)
    assert b"_weighting" not in pickle.dumps(selector)


@pytest.mark.parametrize("params", [{"unbalanced_sets": True}, {"is_unbalance": "true"}])
def test_aliases_of_is_unbalance_give_the_same_model(params):
    lightgbm = pytest.importorskip("lightgbm")

    def predict(params):
        step = sc.UniformCoreset(epsilon=0.15, random_state=0)
        model = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1, **params)
        return sc.make_pipeline(step, model).fit(X, y).predict_proba(X)

    assert_allclose(predict(params), predict({"is_unbalance": True}))


def test_each_output_is_balanced_by_weight():
    targets = np.column_stack([y, X[:, 0] > 1])
    tree = DecisionTreeClassifier(max_depth=1, class_weight="balanced")
    step = sc.KMedianCoreset(size=100, random_state=0)
    sc.make_pipeline(step, tree).fit(X, targets, sample_weight=np.exp(X[:, 0]))
    rows, counts = step.coreset_.indices, step.coreset_.sample_weight
    factors = [
        compute_sample_weight(
            {label: 1 / counts[column == label].sum() for label in (0, 1)}, column
        )
        for column in targets[rows].T
    ]
    expected = np.average(targets[rows], axis=0, weights=counts * np.prod(factors, axis=0))
    assert_allclose(tree.tree_.value[0, :, 1], expected)
