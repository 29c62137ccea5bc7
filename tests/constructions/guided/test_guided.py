"""GuidedCoreset."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import pipeline
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_classification, make_friedman1, make_moons
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sklearn_coresets as sc
from sklearn_coresets._constructions.guided.margins import compute_margins
from sklearn_coresets._numerics.label_noise import find_clean_rows
from sklearn_coresets._numerics.rows import Rows


def make_noisy_board(row_count, seed):
    """Return a 3 × 3 chessboard with a tenth of the labels flipped, and the mask of those."""
    rng = np.random.default_rng(seed)
    X, is_flipped = rng.uniform(0, 3, (row_count, 2)), rng.random(row_count) < 0.1
    return X, (X.astype(int).sum(axis=1) + is_flipped) % 2, is_flipped


@pytest.mark.parametrize("model", [SVC(), DecisionTreeClassifier(random_state=0)])
def test_accuracy_search_beats_sample_of_four_times_the_size(model):
    (X, y, _), (X_test, y_test, _) = make_noisy_board(6000, 0), make_noisy_board(6000, 1)
    step = sc.GuidedCoreset(size=150, scoring="accuracy", random_state=0)
    fitted = sc.make_pipeline(step, clone(model)).fit(X, y)
    assert len(step.coreset_) == 150
    assert fitted.score(X_test, y_test) > clone(model).fit(X[:600], y[:600]).score(X_test, y_test)


def test_r2_search_beats_uniform_sample():
    X, y = make_friedman1(8000, noise=3, random_state=0)
    guided, uniform = (
        sc.make_pipeline(step, DecisionTreeRegressor(random_state=0))
        .fit(X[:5000], y[:5000])
        .score(X[5000:], y[5000:])
        for step in (
            sc.GuidedCoreset(size=200, scoring="r2", random_state=0),
            sc.UniformCoreset(size=200, random_state=0),
        )
    )
    assert guided > uniform + 0.1


@pytest.mark.parametrize(
    ("model", "strategy"),
    [
        (RandomForestClassifier(10, random_state=0), "importance"),
        (LogisticRegression(), "importance"),
        (SVC(), "support vectors"),
        (KNeighborsClassifier(), "uniform"),
    ],
)
def test_default_size_scores_within_epsilon_of_all_rows(model, strategy):
    X, y = make_moons(50_000, noise=0.12, random_state=0)
    train, test = (X[:40_000], y[:40_000]), (X[40_000:], y[40_000:])
    fitted = sc.make_pipeline(sc.GuidedCoreset(random_state=0), clone(model)).fit(*train)
    assert len(fitted[0].coreset_) <= 5000
    assert {trial.strategy for trial in fitted[0].trials_} == {strategy}
    assert fitted.score(*test) >= clone(model).fit(*train).score(*test) - 0.005


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), KNeighborsClassifier()])
def test_rising_curve_returns_all_rows_early(model):
    X, y = make_classification(
        40_000, 12, n_informative=12, n_redundant=0, n_clusters_per_class=300, random_state=0
    )
    fitted = sc.GuidedCoreset(model, random_state=0).fit(X, y)
    assert len(fitted.coreset_) == len(y)
    assert fitted.best_trial_ is None
    assert sum(trial.size for trial in fitted.trials_) < len(y) / 5


def test_rare_class_is_scored_by_average_precision():
    X, y = make_classification(20_000, 4, weights=[0.99], class_sep=0.3, flip_y=0, random_state=0)
    fitted = sc.GuidedCoreset(LogisticRegression(), random_state=0).fit(X, y)
    assert max(trial.score for trial in fitted.trials_) < 0.9  # Accuracy would be 0.99.


def test_large_size_needs_no_trial():
    X, y, _ = make_noisy_board(2000, 0)
    fitted = sc.GuidedCoreset(RandomForestClassifier(), size=500, random_state=0).fit(X, y)
    assert (len(fitted.coreset_), fitted.trials_) == (500, [])


def test_rejected_sizes_have_nan_scores():
    X, y, _ = make_noisy_board(2000, 0)
    step = sc.GuidedCoreset(epsilon=0.01, random_state=0)
    assert sc.make_pipeline(step, KNeighborsClassifier(20)).fit(X, y).score(X, y) > 0.75
    assert np.isnan(step.trials_[0].score)


def test_classifier_without_stratification_is_scored_by_accuracy():
    X, y = make_blobs(1500, centers=2, random_state=1)
    assert sc.GuidedCoreset(SVC(), size=30, stratify=False).fit(X, y).best_trial_.score > 0.95


def test_trials_are_reported_and_limited_to_size():
    sizes = []

    class RecordingClassifier(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            sizes.append(len(X))
            return super().fit(X, y, sample_weight)

    options = {"size": 50, "scoring": "neg_log_loss", "random_state": 0}
    fitted = sc.GuidedCoreset(RecordingClassifier(), **options).fit(*make_noisy_board(2000, 0)[:2])
    assert max(sizes) == 50
    assert len({trial.strategy for trial in fitted.trials_}) == 7
    assert fitted.best_trial_.score == max(trial.score for trial in fitted.trials_)
    assert_allclose(fitted.best_trial_.mean_weight, fitted.coreset_.sample_weight.mean())


def test_size_decreases_with_epsilon():
    X, y, _ = make_noisy_board(10_000, 0)
    steps = [sc.GuidedCoreset(SVC(), epsilon=each, random_state=0) for each in (0.02, 0.2, 0.6)]
    sizes = [len(step.fit_reduce(X, y)) for step in steps]
    assert sizes[0] >= sizes[1] > sizes[2]


def test_sklearn_pipeline_keeps_class_totals_with_scoring():
    X, y, _ = make_noisy_board(2000, 0)
    step = sc.GuidedCoreset(RidgeClassifier(), scoring="accuracy", size=50, random_state=0)
    pipeline.make_pipeline(step, RidgeClassifier()).fit(X, y)
    assert_allclose(np.bincount(step.coreset_.y, step.coreset_.sample_weight), np.bincount(y))


def test_invalid_model_raises_its_own_error():
    with pytest.raises(ValueError, match="'C' parameter"):
        sc.GuidedCoreset(SVC(C=-1), size=20).fit(*make_noisy_board(200, 0)[:2])


def test_coreset_curve_passes_scoring_on():
    row_counts = []

    def score(model, X, y):
        row_counts.append(len(X))
        return model.score(X, y)

    X, y, _ = make_noisy_board(900, 0)
    sc.metrics.coreset_curve(RidgeClassifier(), X, y, sc.GuidedCoreset(), sizes=[20], scoring=score)
    assert min(row_counts) < 300  # The construction's validation rows, not a test fold.


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e8)])
def test_flipped_labels_are_not_clean(scale, offset):
    X, y, is_flipped = make_noisy_board(5000, 0)
    is_clean = find_clean_rows(Rows(X * scale + offset), y, True, np.random.default_rng(0))
    assert is_clean[is_flipped].mean() < 0.05
    assert is_clean[~is_flipped].mean() > 0.8


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("class_count", [3, 4])
def test_one_vs_one_margins_match_pairwise_classifiers(class_count, is_wrapped):
    X, y = make_blobs(300, 3, centers=class_count, cluster_std=4, random_state=0)
    svc, expected = SVC(gamma=0.1, tol=1e-8, decision_function_shape="ovo"), np.full(300, np.inf)
    for label in range(class_count):
        for rival in set(range(class_count)) - {label}:
            rows = np.isin(y, [label, rival])
            values = clone(svc).fit(X[rows], y[rows] == label).decision_function(X[y == label])
            expected[y == label] = np.minimum(expected[y == label], values)
    model = (pipeline.make_pipeline(svc) if is_wrapped else svc).fit(X, y)
    assert_allclose(compute_margins(model, X, y), expected, atol=1e-4)


def test_multiclass_multioutput_targets_are_scored_by_subset_accuracy():
    X = np.random.default_rng(0).integers(3, size=(1500, 2))
    y = np.array(["a", "b", "c"])[X]
    model = sc.make_pipeline(sc.GuidedCoreset(size=40, random_state=0), DecisionTreeClassifier())
    assert (model.fit(X, y).predict(X) == y).all()
    assert model[0].best_trial_.score == 1


def test_default_keeps_all_rows_if_a_multilabel_model_only_matches_a_constant():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9000, 2)), (rng.random((9000, 2)) < 0.02).astype(int)
    step = sc.GuidedCoreset(DecisionTreeClassifier(min_impurity_decrease=1), random_state=0)
    assert len(step.fit_reduce(X, y)) == len(X)


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_coreset_covers_the_held_out_period(scoring):
    X, y, _ = make_noisy_board(4000, 0)
    options = {"size": 100, "cv": TimeSeriesSplit(2), "scoring": scoring, "random_state": 0}
    coreset = sc.GuidedCoreset(DecisionTreeClassifier(), **options).fit_reduce(X, y)
    assert np.mean(coreset.indices > 2 * len(y) / 3) > 0.15
