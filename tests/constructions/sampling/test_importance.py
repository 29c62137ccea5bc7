"""ImportanceCoreset."""

from collections import Counter

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_digits, make_moons
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import sklearn_coresets as sc
from sklearn_coresets._numerics import duplicates
from sklearn_coresets._numerics.rows import Rows


def make_logistic_data(row_count, intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 4))
    return X, (rng.random(row_count) < expit(X @ [2, -1, 0.5, 0] + intercept)).astype(int)


def test_forest_beats_sample_of_twice_the_size():
    X = np.random.default_rng(0).uniform(-1, 1, (50_000, 3))
    y, forest = np.linalg.norm(X, axis=1) < 0.9, RandomForestClassifier(20, random_state=0)
    model = sc.make_pipeline(sc.ImportanceCoreset(size=2000, random_state=0), clone(forest))
    expected = forest.fit(X[:4000], y[:4000]).score(X[40_000:], y[40_000:])
    assert model.fit(X[:40_000], y[:40_000]).score(X[40_000:], y[40_000:]) > expected


@pytest.mark.parametrize(("intercept", "tolerance"), [(0, 0.05), (-6.5, 0.25)])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LGBMClassifier(num_leaves=8, n_estimators=60, verbose=-1),
        RandomForestClassifier(30, random_state=0),
        DecisionTreeClassifier(max_depth=2),
    ],
)
def test_mean_probability_is_preserved(model, intercept, tolerance):
    X, y = make_logistic_data(80_000, intercept)
    fitted = sc.make_pipeline(sc.ImportanceCoreset(size=3000, random_state=0), model)
    probabilities = fitted.fit(X[:60_000], y[:60_000]).predict_proba(X[60_000:])
    assert probabilities[:, 1].mean() == pytest.approx(y.mean(), rel=tolerance)


def test_count_target_beats_sample_of_same_size():
    X = np.random.default_rng(0).normal(size=(60_000, 3))
    rates = 0.03 * np.exp(X[:, 0] / 2)
    y = np.random.default_rng(1).poisson(rates)
    model = LGBMRegressor(objective="poisson", num_leaves=4, n_estimators=60, verbose=-1)
    errors = [
        np.square(sc.make_pipeline(step, model).fit(X, y).predict(X) - rates).mean()
        for step in (
            sc.ImportanceCoreset(size=3000, random_state=0),
            sc.UniformCoreset(size=3000, random_state=0),
        )
    ]
    assert errors[0] < errors[1] / 2


def test_weighted_sum_is_unbiased():
    X, y = make_moons(1500, noise=0.2, random_state=0)
    steps = [sc.ImportanceCoreset(size=200, random_state=seed) for seed in range(15)]
    coresets = [step.fit_reduce(X, y) for step in steps]
    means = [np.average(each.X**2, axis=0, weights=each.sample_weight) for each in coresets]
    assert_allclose(np.mean(means, axis=0), np.mean(X**2, axis=0), rtol=0.06)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("epsilon", [0.03, 0.1])
def test_epsilon_bounds_the_error_of_the_pilot_loss(epsilon, seed):
    X, y = make_logistic_data(4000, 0)
    fitted = sc.ImportanceCoreset(epsilon=epsilon, random_state=seed).fit(X, y)
    losses, coreset = fitted.label_error_scores_, fitted.coreset_  # Equal, for two classes.
    assert len(coreset) < len(y)
    assert coreset.sample_weight @ losses[coreset.indices] == pytest.approx(losses.sum(), epsilon)


def test_label_error_scores_rank_flipped_labels():
    (X, y), rng = load_digits(return_X_y=True), np.random.default_rng(0)
    is_flipped, weights = rng.random(len(y)) < 0.1, np.arange(len(y)) > 0
    y = (y + is_flipped * rng.integers(1, 10, len(y))) % 10
    fitted = sc.ImportanceCoreset(random_state=0).fit(X, y, weights)
    assert average_precision_score(is_flipped, fitted.label_error_scores_) > 0.85
    assert_array_equal(fitted.importances_ > 0, weights)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, np.float32])
def test_duplicates_are_merged_exactly(container):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(2000, 3)) * 1.0, rng.integers(2, size=2000)
    coreset = sc.ImportanceCoreset(size=100).fit_reduce(container(X), y)
    rows = zip(map(tuple, X[coreset.indices]), coreset.y)
    assert dict(zip(rows, coreset.sample_weight)) == pytest.approx(Counter(zip(map(tuple, X), y)))


def test_hash_collision_does_not_merge_different_rows(monkeypatch):
    monkeypatch.setattr(duplicates, "_hash_rows", lambda X: np.zeros(len(X), np.uint64))
    X = np.array([[1.0], [2], [1], [3]])
    assert_array_equal(duplicates.find_duplicates(Rows(X)), [0, 1, 0, 3])


def test_search_builds_each_fold_once(tmp_path):
    step = sc.ImportanceCoreset(size=100, random_state=0)
    model = sc.make_pipeline(step, DecisionTreeClassifier(), memory=str(tmp_path))
    grid = {"decisiontreeclassifier__max_depth": [2, 4, None]}
    GridSearchCV(model, grid, cv=2, refit=False).fit(*make_moons(600, noise=0.2, random_state=0))
    assert len(list(tmp_path.rglob("output.pkl"))) == 2
