"""The data that the final step receives in both pipelines."""

import pickle

import numpy as np
import pandas as pd
import pytest
from common import clone_with_params, make_blob_data, parametrize_constructions
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, pipeline
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_coresets import KMeansCoreset, Pipeline, UniformCoreset, make_pipeline

X, y = make_blob_data()
WEIGHTS = np.random.default_rng(0).integers(1, 5, len(y)) * 1.0


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, tag=None):
        self.X_, self.y_, self.weights_, self.tag_ = X, y, sample_weight, tag
        self.model_ = RidgeClassifier().fit(X, y, sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        self.predict_input_ = X
        return self.model_.predict(X)


class UnweightedSpy(Spy):
    def fit(self, X, y):
        return super().fit(X, y)


def make_step(size=30):
    return KMeansCoreset(size=size, random_state=0)


def assert_fitted_on(spy, coreset):
    assert_allclose(spy.X_, coreset.X)
    assert_array_equal(spy.y_, coreset.y)
    assert_allclose(1 if spy.weights_ is None else spy.weights_, coreset.sample_weight)


@parametrize_constructions()
def test_pipeline_fits_coreset_and_predicts_all_rows(construction):
    model = make_pipeline(clone_with_params(construction, size=45), Spy()).fit(
        X, y, sample_weight=WEIGHTS
    )
    assert len(model[0].coreset_) <= 45
    coreset = model[0].coreset_
    if coreset.indices is not None:  # Later steps get the rows in input order.
        order = coreset.indices.argsort()
        coreset = type(coreset)(*(values[order] for values in vars(coreset).values()))
    assert_fitted_on(model[-1], coreset)
    assert model[-1].weights_.sum() == pytest.approx(WEIGHTS.sum())
    model.predict(X)
    assert_array_equal(model[-1].predict_input_, X)


@parametrize_constructions()
def test_sklearn_pipeline_fits_coreset_and_predicts_all_rows(construction):
    model = pipeline.make_pipeline(clone_with_params(construction, size=45), Spy()).fit(X, y)
    coreset, spy = model[0].coreset_, model[-1]
    assert set(zip(map(tuple, spy.X_), spy.y_)) == set(zip(map(tuple, coreset.X), coreset.y))
    model.predict(X)
    assert_array_equal(spy.predict_input_, X)


def test_sklearn_pipeline_preserves_member_weights():
    model = pipeline.Pipeline([("c", make_step()), ("spy", Spy())])
    model.fit(X, y, c__sample_weight=WEIGHTS, spy__sample_weight=WEIGHTS)
    coreset = model[0].coreset_
    seen = WEIGHTS @ (model[-1].X_[:, None] == coreset.X).all(axis=2)
    assert np.abs(seen - coreset.sample_weight).sum() < 0.05 * WEIGHTS.sum()


def test_pipeline_predictions_match_sklearn_pipeline():
    actual = make_pipeline(make_step(), RidgeClassifier()).fit(X, y)
    expected = pipeline.make_pipeline(make_step(), RidgeClassifier()).fit(X, y)
    assert (actual.predict(X) == expected.predict(X)).mean() > 0.98


def test_fit_transform_without_y_returns_repeated_coreset_rows():
    construction = make_step(60)
    rows, coreset = construction.fit_transform(X), construction.coreset_
    counts = (rows[:, None] == coreset.X).all(axis=2).sum(axis=0)
    assert counts.sum() == len(rows) < len(X)
    assert np.abs(counts - coreset.sample_weight * len(rows) / len(X)).max() < 1


def test_fit_transform_with_zero_weight_class_raises():
    with pytest.raises(ValueError, match="zero for all rows of class 2"):
        make_step().fit_transform(X, y, sample_weight=(y != 2) * 1.0)


@pytest.mark.parametrize("names", [["c"], ["spy"], ["c", "spy"]])
def test_step_weights_are_applied_once(names):
    model = Pipeline([("c", make_step()), ("spy", Spy())])
    model.fit(X, y, **{f"{name}__sample_weight": WEIGHTS for name in names})
    assert_fitted_on(model[-1], make_step().fit_reduce(X, y, WEIGHTS))


def test_model_weights_rescale_coreset_weights():
    model = Pipeline([("c", make_step()), ("spy", Spy())])
    model.fit(X, y, c__sample_weight=WEIGHTS, spy__sample_weight=WEIGHTS * (y + 1))
    coreset = model[0].coreset_
    assert_allclose(model[-1].weights_, coreset.sample_weight * (coreset.y + 1))


def test_fit_params_are_subset():
    keep = np.arange(len(y)) == 7
    model = Pipeline([("c", make_step()), ("spy", Spy())])
    model.fit(X, y, c__keep=keep, spy__tag=np.arange(len(y)))
    assert_array_equal(model[-1].tag_, model[0].coreset_.indices)
    assert 7 in model[-1].tag_
    assert model.fit(X, y, spy__tag="plain")[-1].tag_ == "plain"
    with pytest.raises(ValueError, match="stepname__parameter"):
        model.fit(X, y, tag=1)


def test_metadata_routing():
    with config_context(enable_metadata_routing=True):
        spy = Spy().set_fit_request(sample_weight=True, tag=True)
        model = make_pipeline(make_step(), make_pipeline(spy))
        model.fit(X, y, sample_weight=WEIGHTS, tag=np.arange(len(y)))
        assert_fitted_on(spy, make_step().fit_reduce(X, y, WEIGHTS))
        assert_array_equal(spy.tag_, model[0].coreset_.indices)
        unrequested = make_pipeline(make_step(), Spy()).fit(X, y)
        assert_fitted_on(unrequested[-1], unrequested[0].coreset_)
        assert (
            make_pipeline(make_step(), BaggingClassifier()).fit(X, y).predict(X) == y
        ).mean() > 0.6


@pytest.mark.parametrize("inner", [make_pipeline, pipeline.make_pipeline])
def test_nested_pipelines(inner):
    coreset = make_step().fit_reduce(X, y)
    spy = make_pipeline(inner("passthrough", make_step()), inner(None, Spy())).fit(X, y)[-1][-1]
    assert_fitted_on(spy, coreset)
    scaler = make_pipeline(make_step(), inner(StandardScaler(), Spy())).fit(X, y)[-1][0]
    assert_allclose(scaler.mean_, np.average(coreset.X, axis=0, weights=coreset.sample_weight))


def test_pipeline_nested_in_sklearn_pipeline_reduces():
    model = pipeline.make_pipeline(make_pipeline(StandardScaler(), make_step()), Spy()).fit(X, y)
    assert len(np.unique(model[-1].X_, axis=0)) == 30


def test_unweighted_model_receives_repeated_rows():
    model = make_pipeline(make_step(), UnweightedSpy()).fit(X, y)
    coreset, seen = model[0].coreset_, model[-1].X_
    counts = (seen[:, None] == coreset.X).all(axis=2).sum(axis=0)
    assert counts.sum() == len(seen) <= 4 * 30
    assert np.abs(counts - coreset.sample_weight * len(seen) / len(X)).max() < 1
    assert (
        make_pipeline(UniformCoreset(size=30), KNeighborsClassifier()).fit(X, y)[-1].n_samples_fit_
        == 30
    )


def test_memory_reuses_the_coreset_across_models(tmp_path):
    def fit(model):
        return make_pipeline(
            StandardScaler(), KMeansCoreset(size=30), model, memory=str(tmp_path)
        ).fit(X, y)

    first, second = fit(SVC()), fit(Spy())
    assert_fitted_on(second[-1], first[1].coreset_)  # Unseeded, so only the cache makes them equal.


def test_clone_slice_pickle_and_passthrough():
    model = make_pipeline(StandardScaler(), make_step(), SVC()).fit(X, y)
    assert isinstance(model[:2], Pipeline)
    assert_array_equal(model[1:].predict(model[:1].transform(X)), model.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert_array_equal(clone(model).fit(X, y).predict(X), model.predict(X))
    assert model.set_params(kmeanscoreset="passthrough").fit(X, y)[-1].shape_fit_ == X.shape


@pytest.mark.parametrize("make", [make_pipeline, pipeline.make_pipeline])
@pytest.mark.parametrize(
    "model", [RandomForestClassifier(10), BaggingClassifier(), SVC(), RidgeClassifier()], ids=repr
)
def test_grid_search_over_epsilon(make, model):
    search = GridSearchCV(
        make(StandardScaler(), KMeansCoreset(random_state=0), model),
        {"kmeanscoreset__epsilon": [0.1, 0.5]},
        cv=3,
        error_score="raise",
    )
    assert search.fit(X, y).best_score_ > 0.65


def test_cross_validate_in_parallel():
    model = make_pipeline(make_step(), SVC())
    scores = [
        cross_validate(model, X, y, n_jobs=n, params={"svc__sample_weight": WEIGHTS})["test_score"]
        for n in (1, 2)
    ]
    assert_array_equal(*scores)


def test_final_step_determines_stratification():
    many = np.arange(len(y)) % 40
    assert set(make_pipeline(make_step(50), Spy()).fit(X, many)[-1].y_) == set(many)
    assert make_pipeline(make_step(2), Ridge()).fit(X, y)[0].groups_ is None


def test_regressor():
    target = X @ [1.0, 2.0, 3.0]
    assert make_pipeline(make_step(), Ridge()).fit(X, target).score(X, target) > 0.999


def test_fit_predict_and_fit_transform_return_all_rows():
    model = make_pipeline(make_step(), KMeans(3, random_state=0))
    assert_array_equal(model.fit_predict(X), model.predict(X))
    assert len(model[-1].labels_) == 30
    model = make_pipeline(make_step(), PCA(2))
    assert_allclose(model.fit_transform(X), model.transform(X))
    apart = X + 50 * y[:, None]
    labels = make_pipeline(make_step(), AgglomerativeClustering(3)).fit_predict(apart)
    assert adjusted_rand_score(labels, y) == 1


@pytest.mark.parametrize("make", [make_pipeline, pipeline.make_pipeline])
def test_column_names_are_preserved(make):
    frame = pd.DataFrame(X, np.arange(len(y))[::-1], list("abc"))
    model = make(StandardScaler(), make_step(), Spy()).set_output(transform="pandas")
    model.fit(frame, pd.Series(y, frame.index))
    assert list(model[-1].X_.columns) == list("abc")
    assert model[-1].X_.index.equals(model[-1].y_.index)


class ValidatedSpy(Spy):
    def fit(self, X, y, sample_weight=None, X_val=None, y_val=None):
        self.X_val_, self.y_val_ = X_val, y_val
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("n_rows", [7, len(y)])
@pytest.mark.parametrize("prefix", ["", "validatedspy__"])
def test_validation_set_is_transformed_not_reduced(n_rows, prefix):
    X_val, y_val = X[:n_rows] + 1, y[:n_rows]
    with config_context(enable_metadata_routing=not prefix):
        spy = ValidatedSpy() if prefix else ValidatedSpy().set_fit_request(X_val=True, y_val=True)
        model = make_pipeline(make_step(), StandardScaler(), spy)
        model.fit(X, y, **{f"{prefix}X_val": X_val, f"{prefix}y_val": y_val})
    assert_allclose(spy.X_val_, model[1].transform(X_val))
    assert_array_equal(spy.y_val_, y_val)


def test_multiple_validation_sets_are_transformed():
    model = make_pipeline(StandardScaler(), make_step(), ValidatedSpy())
    model.fit(X, y, validatedspy__X_val=(X[:5], X[5:9]))
    assert_allclose(np.vstack(model[-1].X_val_), model[0].transform(X[:9]))


class Shift(BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, X, by=0):
        return X + by


@pytest.mark.parametrize("outer", [None, ["X_val"]])
@pytest.mark.parametrize("inner", [None, ["X_val"]])
def test_nested_transform_input_matches_sklearn(outer, inner):
    def fit_spy(make, *first):
        spy = ValidatedSpy().set_fit_request(X_val=True)
        nested = make(Shift().set_transform_request(by="far"), spy, transform_input=inner)
        near = Shift().set_transform_request(by=True)
        make(*first, near, nested, transform_input=outer).fit(X, y, X_val=X[:5], by=1, far=100)
        return spy

    with config_context(enable_metadata_routing=True):
        actual, expected = fit_spy(make_pipeline, make_step()), fit_spy(pipeline.make_pipeline)
    assert_allclose(actual.X_val_, expected.X_val_)
    assert_allclose(actual.X_, make_step().fit_reduce(X, y).X + 101)


def test_transform_metadata_is_subset():
    by = np.arange(len(y))[:, None]
    with config_context(enable_metadata_routing=True):
        scaler, shift = StandardScaler(with_std=False), Shift().set_transform_request(by=True)
        model = make_pipeline(make_step(), shift, scaler)
        result = model.fit_transform(X, by=by)
    coreset = model[0].coreset_
    mean = np.average((X + by)[coreset.indices], axis=0, weights=coreset.sample_weight)
    assert_allclose(result, X + by - mean)


def test_class_as_step_raises_type_error():
    with pytest.raises(TypeError, match="Expected an estimator instance"):
        Pipeline([("c", make_step()), ("scale", StandardScaler), ("spy", Spy())]).fit(X, y)
