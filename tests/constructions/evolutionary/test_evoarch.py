"""EvoArch and EvoCore as estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import pipeline
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import sklearn_coresets as sc
from sklearn_coresets._constructions.evolutionary import descent, evoarch

X, y = make_moons(300, noise=0.2, random_state=0)
TEST_DATA = make_moons(2000, noise=0.2, random_state=1)
SMALL_SEARCH = {"population_size": 8, "n_offspring": 8, "n_generations": 4, "random_state": 0}


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        RidgeClassifier(),
        RandomForestClassifier(10, random_state=0),
        BaggingClassifier(random_state=0),
    ],
    ids=repr,
)
def test_accuracy_matches_full_fit_in_both_pipelines(model):
    step = sc.EvoArch(model, n_generations=40, random_state=0)
    full = clone(model).fit(X, y).score(*TEST_DATA)
    for make in (sc.make_pipeline, pipeline.make_pipeline):
        fitted = make(clone(step), clone(model)).fit(X, y)
        assert len(fitted[0].coreset_) <= 30
        assert fitted.score(*TEST_DATA) > full - 0.04


def test_front_scores_match_sklearn_pipeline():
    forest = RandomForestClassifier(10, random_state=0)
    fitted = pipeline.make_pipeline(sc.EvoArch(forest, **SMALL_SEARCH), forest).fit(X, y)
    (member,) = [
        member for member in fitted[0].pareto_front_ if member.coreset is fitted[0].coreset_
    ]
    assert_allclose(fitted.score(X, y), (2 * member.train_score + member.validation_score) / 3)


@pytest.mark.parametrize("method", [sc.EvoArch, sc.EvoCore])
def test_weighted_false_returns_unit_weights(method):
    coreset = method(weighted=False, size=8, **SMALL_SEARCH).fit_reduce(X, y)
    assert coreset.sample_weight.tolist() == [1] * 8


def test_ridge_accuracy_exceeds_chance_on_circles():
    data = make_circles(300, noise=0.15, factor=0.4, random_state=0)
    model = sc.make_pipeline(sc.EvoArch(random_state=0), RidgeClassifier()).fit(*data)
    assert model.score(*make_circles(2000, noise=0.15, factor=0.4, random_state=1)) > 0.57


@pytest.mark.parametrize("epsilon", [0, 0.03, 0.2])
def test_epsilon_selects_smallest_member_within_tolerance(epsilon):
    fitted = sc.EvoArch(epsilon=epsilon, n_generations=20, random_state=0).fit(X, y)
    sizes, train, _, merits, coresets = zip(*fitted.pareto_front_)
    assert len(sizes) > 1
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(train) > 0).all()
    merits = np.array(merits)
    assert fitted.coreset_ is coresets[(merits >= merits.max() - epsilon).argmax()]
    for member in fitted.pareto_front_:  # A third of the rows validate.
        model = SVC().fit(member.coreset.X, member.coreset.y, member.coreset.sample_weight)
        assert_allclose(model.score(X, y), (2 * member.train_score + member.validation_score) / 3)


@pytest.mark.parametrize("method", [sc.EvoArch, sc.EvoCore])
@pytest.mark.parametrize(
    "model", [KNeighborsClassifier(3), pipeline.make_pipeline(StandardScaler(), SVC())], ids=repr
)
def test_custom_classifier_and_scorer(model, method):
    fitted = method(model, scoring=make_scorer(f1_score), **SMALL_SEARCH).fit(X, y)
    assert fitted.pareto_front_[-1].validation_score > 0.75


def test_duplicate_candidate_score_is_cached():
    fitted_inputs = []

    class Spy(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            fitted_inputs.append(X.tobytes())
            return super().fit(X, y, sample_weight)

    options = {**SMALL_SEARCH, "n_generations": 30, "n_iter_no_change": None}
    sc.EvoCore(Spy(), size=2, **options).fit(X[:8], y[:8])
    assert len(fitted_inputs) < 8 * 30 / 2


def test_n_iter_no_change_none_disables_early_stopping():
    options = {**SMALL_SEARCH, "n_generations": 50}
    assert sc.EvoArch(n_iter_no_change=2, **options).fit(X, y).n_iter_ < 50
    assert sc.EvoArch(n_iter_no_change=None, **options).fit(X, y).n_iter_ == 50


@pytest.mark.parametrize("method", [sc.EvoArch, sc.EvoCore])
def test_refine_improves_score(method, monkeypatch):
    monkeypatch.setattr(evoarch, "_LOCAL_SEARCH_BUDGET", 5e8)
    monkeypatch.setattr(descent, "_MAX_STEPS", 100)
    X, y = make_blobs(3000, 4, centers=30, random_state=0)

    def compute_score(refine):
        step = method(size=20, refine=refine, **SMALL_SEARCH)
        return sc.make_pipeline(step, SVC()).fit(X, y % 2).score(X, y % 2)

    assert compute_score(True) > compute_score(False) + 0.03


def test_progress_bars_have_label_and_total(capsys):
    X = np.random.default_rng(0).normal(size=(90, 2))
    model = RidgeClassifier(class_weight="balanced")
    sc.EvoArch(model, size=4, refine=True, n_generations=2, random_state=0, verbose=True).fit(
        X, X[:, 0] > 0
    )
    output = capsys.readouterr().err
    for label in ("EvoArch", "Gradient descent", "Local search"):
        assert f"{label}:   0%" in output  # A percentage requires a total.
