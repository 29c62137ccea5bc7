"""Each model family on a coreset with uneven weights, against the model of all rows."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRanker
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import HDBSCAN
from sklearn.datasets import make_blobs, make_circles, make_classification, make_regression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import SGDRegressor
from sklearn.metrics import adjusted_rand_score, recall_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import sklearn_coresets as sc

X_ALL, Y_ALL = make_classification(24_000, 6, weights=[0.98], flip_y=0, random_state=2)
X, y, X_TEST, Y_TEST = X_ALL[:12_000], Y_ALL[:12_000], X_ALL[12_000:], Y_ALL[12_000:]


def make_balanced_pipeline(model):
    """Return a pipeline whose coreset has about 40 times the minority's proportion."""
    return sc.make_pipeline(sc.UniformCoreset(epsilon=0.08, random_state=0), model)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_sgd_converges_with_heavy_rows(early_stopping):
    X, y = make_regression(20_000, 4, noise=5, random_state=0)
    model = SGDRegressor(early_stopping=early_stopping, random_state=0)
    fitted = sc.make_pipeline(sc.KCenterCoreset(size=300, random_state=0), model).fit(X, y)
    assert fitted.score(X, y) > 0.95


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(20, random_state=0),
        RandomForestClassifier(20, max_samples=0.5, random_state=0),
        BaggingClassifier(max_samples=5000, bootstrap=False, random_state=0),
        LGBMClassifier(is_unbalance=True, num_leaves=3, n_estimators=20, verbose=-1),
        LGBMClassifier(class_weight="balanced", num_leaves=3, n_estimators=20, verbose=-1),
    ],
)
def test_minority_recall_is_preserved(model):
    expected = recall_score(Y_TEST, clone(model).fit(X, y).predict(X_TEST))
    params = model.get_params()
    fitted = make_balanced_pipeline(model).fit(X, y)
    assert recall_score(Y_TEST, fitted.predict(X_TEST)) > expected - 0.1 > 0.2
    assert fitted.overridden_params_
    assert model.get_params() == params


@pytest.mark.parametrize(
    "model", [LinearDiscriminantAnalysis(), QuadraticDiscriminantAnalysis(), KNeighborsClassifier()]
)
def test_prior_is_preserved_without_weights(model):
    fitted = make_balanced_pipeline(model).fit(X[:, :2], y)
    assert fitted.predict_proba(X_TEST[:, :2])[:, 1].mean() == pytest.approx(0.02, rel=0.5)


@pytest.mark.parametrize(("size", "requested", "expected"), [(1200, 500, 50), (100, 20, 10)])
def test_leaf_minimum_counts_input_rows(size, requested, expected):
    model = DecisionTreeClassifier(min_samples_leaf=requested)
    fitted = sc.make_pipeline(sc.UniformCoreset(size=size), model).fit(X, y)
    assert fitted.overridden_params_ == {"decisiontreeclassifier__min_samples_leaf": expected}
    assert model.tree_.n_node_samples.min() >= expected


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_gamma_scale_is_resolved_on_all_rows(container):
    fitted = sc.make_pipeline(sc.MEBCoreset(size=20), SVC()).fit(container(X + 3), y)
    assert_allclose(fitted.overridden_params_["svc__gamma"], 1 / (6 * X.var()))
    assert fitted[-1].gamma == "scale"


@pytest.mark.parametrize(
    "model", [IsolationForest(n_estimators=30, random_state=0), LocalOutlierFactor()]
)
def test_contamination_is_a_fraction_of_the_input(model):
    step = sc.KMeansCoreset(size=1000, random_state=0)
    labels = sc.make_pipeline(step, model.set_params(contamination=0.05)).fit_predict(X)
    assert (labels == -1).mean() == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "data",
    [
        make_circles(4000, noise=0.03, factor=0.5, random_state=1),
        make_blobs(4000, 4, centers=5, random_state=1),
    ],
)
def test_hdbscan_finds_the_clusters_of_all_rows(data, seed):
    model = sc.make_pipeline(sc.UniformCoreset(size=400, random_state=seed), HDBSCAN(copy=True))
    expected = HDBSCAN(copy=True).fit_predict(data[0])
    assert adjusted_rand_score(expected, model.fit_predict(data[0])) > 0.95


def test_categorical_nb_accepts_dropped_category():
    codes = np.zeros((len(y), 1), int)
    codes[7] = 9
    fitted = sc.make_pipeline(sc.UniformCoreset(size=20, random_state=0), CategoricalNB())
    assert fitted.fit(codes, y).predict([[9]]).shape == (1,)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LGBMRanker(), "query groups"),
        (SVC(kernel="precomputed"), "precomputed"),
        (KNeighborsClassifier(11), "n_neighbors=11"),
    ],
)
def test_unsupported_model_raises_at_fit(model, message):
    with pytest.raises(ValueError, match=message):
        sc.make_pipeline(sc.UniformCoreset(size=10), model).fit(np.eye(40), np.arange(40) % 2)
