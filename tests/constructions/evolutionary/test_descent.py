"""Gradient refinement, through EvoArch."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import pipeline
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import sklearn_coresets as sc
from sklearn_coresets._constructions.evolutionary import descent, evoarch, refinement

X, y = make_blobs(900, 4, centers=12, cluster_std=2.5, random_state=0)
y = y % 3
MODELS = [SVC(), SVC(kernel="linear"), SVC(kernel="poly"), RidgeClassifier(), LogisticRegression()]


@pytest.fixture(autouse=True)
def limit_work(monkeypatch):
    monkeypatch.setattr(descent, "_MAX_STEPS", 12)
    monkeypatch.setattr(evoarch, "_EVOLUTION_BUDGET", 0)
    monkeypatch.setattr(refinement, "_N_STAGES", 0)


def make_step(estimator=None, **params):
    return sc.EvoArch(estimator, **{"refine": True, "random_state": 0, **params})


@pytest.mark.parametrize("model", [*MODELS, KNeighborsClassifier(1)], ids=repr)
def test_descent_improves_on_class_means(model, monkeypatch):
    X, y = load_digits(return_X_y=True)

    def compute_score(step_count):
        monkeypatch.setattr(descent, "_MAX_STEPS", step_count)
        fitted = sc.make_pipeline(make_step(size=10), clone(model)).fit(X[::2] / 16, y[::2])
        return fitted.score(X[1::2] / 16, y[1::2])

    assert compute_score(80) > compute_score(0) + 0.02


def test_binary_ridge_ignores_cluster_beyond_other_class(monkeypatch):
    monkeypatch.setattr(descent, "_MAX_STEPS", 150)
    rng = np.random.default_rng(0)
    clusters = rng.choice(3, 1500, p=[0.63, 0.3, 0.07])
    X = np.array([[0, 0], [2, 0], [5, 3]])[clusters] + rng.normal(size=(1500, 2)) * [0.5, 1]
    y = clusters == 1
    fitted = sc.make_pipeline(make_step(size=4), RidgeClassifier()).fit(X, y)
    assert fitted.score(X, y) > np.mean((X[:, 0] > 1.1) == y) - 0.01


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_front_scores_match_plain_fit(model):
    fitted = sc.make_pipeline(make_step(size=24, epsilon=0.02), clone(model)).fit(X, y)
    sizes, _, _, merits, coresets = zip(*fitted[0].pareto_front_)
    assert set(sizes) <= {3, 6, 12, 24}
    assert fitted[0].coreset_ is coresets[np.argmax(np.array(merits) >= max(merits) - 0.02)]
    for _, train_score, validation_score, _, coreset in fitted[0].pareto_front_:
        plain = clone(model).fit(coreset.X, coreset.y, coreset.sample_weight)
        assert_allclose(plain.score(X, y), (2 * train_score + validation_score) / 3, atol=1e-3)
        if coreset is fitted[0].coreset_:
            assert_array_equal(fitted.predict(X), plain.predict(X))


def test_wide_data_model_is_fitted_with_unchanged_gamma():
    wide = np.tile(X, 40)
    fitted = sc.make_pipeline(make_step(size=6), SVC()).fit(wide, y)
    coreset = fitted[0].coreset_
    plain = SVC().fit(coreset.X, coreset.y, coreset.sample_weight)
    assert_allclose(fitted.decision_function(wide), plain.decision_function(wide))


@pytest.mark.parametrize("model", [SVC(), RidgeClassifier(), KNeighborsClassifier(1)], ids=repr)
@pytest.mark.parametrize("size", [9, 31, 800])
def test_size_class_totals_and_kept_rows(model, size, monkeypatch):
    monkeypatch.setattr(descent, "_MAX_STEPS", 3)
    weights, kept = np.random.default_rng(0).uniform(0.5, 3, len(y)), np.flatnonzero(y == 1)[:3]
    coreset = make_step(model, size=size).fit_reduce(X, y, weights, np.isin(range(len(y)), kept))
    assert len(coreset) == size
    assert (coreset.sample_weight > 0).all()
    assert_allclose(np.bincount(coreset.y, coreset.sample_weight), np.bincount(y, weights))
    assert_array_equal(coreset.X[:3], X[kept])


def test_weights_are_optimized_unless_weighted_is_false():
    coreset = make_step(RidgeClassifier(), size=12).fit_reduce(X, y)
    assert np.ptp(coreset.sample_weight[coreset.y == 0]) > 1
    assert make_step(size=12, weighted=False).fit_reduce(X, y).sample_weight.tolist() == [1] * 12


def test_result_is_independent_of_n_jobs():
    first, second = (make_step(size=12, n_jobs=n_jobs).fit_reduce(X, y) for n_jobs in (1, 2))
    assert_array_equal(first.X, second.X)
    assert_array_equal(first.sample_weight, second.sample_weight)


def test_auto_refines_large_data_without_evolution():
    large = pd.DataFrame(np.tile(X, (4, 1)).astype(np.float32), columns=list("abcd"))
    fitted = make_step(size=12, refine="auto").fit(large, np.tile(y, 4).astype(str))
    assert fitted.n_iter_ == 0
    assert fitted.coreset_.X.dtypes.equals(large.dtypes)
    assert make_step(size=12, n_generations=1, n_offspring=4).fit(X, y).n_iter_ == 1


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "recall"])
def test_scoring_raises_minority_recall(scoring, monkeypatch):
    monkeypatch.setattr(descent, "_MAX_STEPS", 100)
    monkeypatch.setattr(refinement, "_N_STAGES", 1)
    monkeypatch.setattr(evoarch, "_LOCAL_SEARCH_BUDGET", 0)
    X, y = make_blobs([800, 100], 1, centers=[[0], [1.5]], random_state=0)

    def compute_recall(scoring):
        fitted = sc.make_pipeline(make_step(size=4, scoring=scoring), RidgeClassifier()).fit(X, y)
        return fitted.predict(X[y == 1]).mean()

    assert compute_recall(scoring) > compute_recall(None) + 0.1


def test_sklearn_pipeline_learns_from_repeated_archetypes():
    assert pipeline.make_pipeline(make_step(size=24), SVC()).fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("model", [SVC(), RidgeClassifier(), KNeighborsClassifier(1)], ids=repr)
@pytest.mark.parametrize(
    "data",
    [np.zeros_like(X), X.round(-1), X + 1e9, X * 1e-12, X * 1e12, np.c_[X, X, np.ones(len(X))]],
    ids=["constant", "duplicates", "offset", "tiny", "huge", "collinear"],
)
@pytest.mark.filterwarnings("ignore:.*(ingular|ll-conditioned)")
def test_degenerate_data_gives_finite_archetypes(model, data):
    labels = np.where(np.arange(len(y)) == 0, 3, y)  # With a class of one row.
    coreset = make_step(model, size=10).fit_reduce(data, labels)
    assert len(coreset) == 10
    assert np.isfinite(coreset.X).all()
    assert_allclose(np.bincount(coreset.y, coreset.sample_weight), np.bincount(labels))


def test_categorical_model_gets_input_values():
    model = pipeline.make_pipeline(OneHotEncoder(), RidgeClassifier())
    categories = np.sign(X)
    coreset = make_step(model, size=12).fit_reduce(categories, y)
    assert np.isin(coreset.X, categories).all()
