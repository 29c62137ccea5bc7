"""Steps around a coreset behave as they do in scikit-learn's Pipeline."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, early_stopping
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifier
from sklearn.model_selection import GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

import sklearn_coresets as sc

X, y = make_blobs(1200, 3, center_box=(20, 40), random_state=0)


def make_step(size=90):
    return sc.KMeansCoreset(size=size, random_state=0)


@pytest.mark.parametrize("weights", [2.0, [2.0] * len(y), pd.Series(np.full(len(y), 2))])
@pytest.mark.parametrize("name", ["sample_weight", "ridgeclassifier__sample_weight"])
def test_weights_may_be_scalar_or_list(name, weights):
    model = sc.make_pipeline(StandardScaler(), make_step(), RidgeClassifier())
    assert_allclose(model.fit(X, y, **{name: weights})[1].coreset_.sample_weight.sum(), 2 * len(y))


def test_zero_weight_rows_are_absent_without_a_coreset():
    model = sc.make_pipeline("passthrough", KNeighborsClassifier(1))
    assert model.fit(X, y, sample_weight=(y > 0) * 1.0)[-1].classes_.tolist() == [1, 2]


@pytest.mark.parametrize("index", [0, 1])
def test_in_place_transformer_is_applied_once(index):
    steps = [make_step(), PCA(2)]
    steps.insert(index, StandardScaler(copy=False))
    model = sc.make_pipeline(*steps)
    assert_allclose(model.fit_transform(X.copy()), model.transform(X.copy()))
    if index:
        assert_array_equal(model[0].coreset_.X, X[model[0].coreset_.indices])


def test_inverse_transform_and_set_output():
    columns = make_column_transformer((StandardScaler(), ["x0"]))
    model = sc.make_pipeline(make_step(), columns, RidgeClassifier()).set_output(transform="pandas")
    assert model.fit(X, y)[-1].feature_names_in_.tolist() == ["standardscaler__x0"]
    model = sc.make_pipeline(make_step(), PCA()).fit(X)
    assert_allclose(model.inverse_transform(model.transform(X)), X)


def test_nan_at_predict_reaches_the_model():
    model = sc.make_pipeline(make_step(), HistGradientBoostingClassifier(max_iter=2)).fit(X, y)
    assert model.predict([[np.nan, 1, 1]]).shape == (1,)


def test_routed_groups_reach_internal_cross_validation():
    with config_context(enable_metadata_routing=True):
        classifier = LogisticRegressionCV(alphas=2, cv=GroupKFold(3))
        model = sc.make_pipeline(StandardScaler(), make_step(), classifier)
        assert model.fit(X, y, groups=np.arange(len(y)) % 3).score(X, y) > 0.9


@pytest.mark.parametrize("encoder", [OneHotEncoder(), TargetEncoder()])
def test_encoder_is_fitted_on_all_rows(encoder):
    table = pd.DataFrame({"code": np.arange(len(y)) % 400})
    columns = make_column_transformer((encoder, ["code"]))
    model = sc.make_pipeline(sc.UniformCoreset(size=60), columns, LogisticRegression())
    assert model.fit(table, y).predict(table).shape == y.shape
    assert len(columns.transformers_[0][1].categories_[0]) == 400


@pytest.mark.parametrize("step", [make_step(), sc.GuidedCoreset(size=90), "passthrough"])
def test_eval_set_is_transformed_and_whole(step):
    classifier = LGBMClassifier(n_estimators=30, verbose=-1)
    model = sc.make_pipeline(StandardScaler(), step, PCA(), classifier)
    params = {"eval_X": X, "eval_y": y, "callbacks": [early_stopping(3, verbose=False)]}
    model.fit(X, y, **{f"lgbmclassifier__{name}": value for name, value in params.items()})
    probabilities = model.predict_proba(X)[np.arange(len(y)), y]
    assert_allclose(
        classifier.best_score_["valid_0"]["multi_logloss"], -np.log(probabilities).mean()
    )


def test_frozen_step_is_not_refitted():
    scaler = StandardScaler().fit(X[:50])
    model = sc.make_pipeline(sc.GuidedCoreset(size=30), FrozenEstimator(scaler), RidgeClassifier())
    assert model.fit(X, y).score(X, y) > 0.8
    assert scaler.n_samples_seen_ == 50


@pytest.mark.filterwarnings("ignore:StandardScaler loaded")
@pytest.mark.parametrize("first", [StandardScaler(), "passthrough"])
def test_shuffled_dask_table_stays_aligned(first):
    class RecordingClassifier(RidgeClassifier):
        def fit(self, X, y, sample_weight=None, labels=None):
            assert_array_equal(labels, y)
            return super().fit(X, y, sample_weight)

    frame = pd.DataFrame({"value": X[:, 0], "key": np.arange(len(y)) % 37})
    frame["label"] = frame["value"] > frame["value"].median()
    table = dd.from_pandas(frame, npartitions=8).shuffle("key")
    model = sc.make_pipeline(first, sc.UniformCoreset(size=200), RecordingClassifier())
    model.fit(table[["value"]], table["label"], recordingclassifier__labels=table["label"])
    assert model.score(frame[["value"]], frame["label"]) > 0.8
