"""Each batch model against the real estimator."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import sklearn_coresets as sc
from sklearn_coresets._constructions.evolutionary import batch_models
from sklearn_coresets._constructions.evolutionary.batch_models import make_batch_model
from sklearn_coresets._constructions.evolutionary.fitness import Fitness

SUPPORTED_ESTIMATORS = [
    RidgeClassifier(),
    RidgeClassifier(alpha=30),
    SVC(),
    SVC(gamma="auto", C=10),
    SVC(gamma=0.3),
    RandomForestClassifier(7, random_state=1),
    RandomForestClassifier(6, max_features=3, random_state=2),
    BaggingClassifier(random_state=3),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n_classes", "n_features"), [(2, 3), (4, 5)])
@pytest.mark.parametrize("estimator", SUPPORTED_ESTIMATORS, ids=repr)
def test_predictions_match_sklearn(estimator, n_classes, n_features, weighted):
    rng = np.random.default_rng(0)
    X, y = make_blobs(300, n_features, centers=n_classes, center_box=(-1.5, 1.5), random_state=0)
    count, n_slots = 12, 16
    rows = np.array([rng.permutation(300)[:n_slots] for _ in range(count)])
    labels, sizes = y[rows], rng.integers(n_classes, n_slots + 1, count)
    labels[:, :n_classes] = np.arange(n_classes)
    present = np.arange(n_slots) < sizes[:, None]
    weights = present * (rng.uniform(1, 30, rows.shape) if weighted else 1.0)
    model = make_batch_model(
        estimator, n_classes, "weighted" if weighted else "unweighted", X, n_slots
    )
    predictions = model.predict(
        X[rows], np.where(present, labels, -1), weights, model.prepare_queries(X)
    )
    expected = [
        clone(estimator)
        .fit(X[rows[i, :m]], labels[i, :m], weights[i, :m] if weighted else None)
        .predict(X)
        for i, m in enumerate(sizes)
    ]
    assert len(np.unique(expected)) == n_classes
    assert (predictions[0] == expected).mean() > 0.99


@pytest.mark.parametrize(
    "estimator",
    [
        RidgeClassifier(class_weight="balanced"),
        RidgeClassifier(alpha=0),
        SVC(kernel="linear"),
        SVC(break_ties=True),
        RandomForestClassifier(max_depth=2),
        BaggingClassifier(SVC()),
        KNeighborsClassifier(),
        type("Subclass", (SVC,), {})(),
    ],
    ids=repr,
)
def test_unsupported_estimator_returns_none(estimator):
    assert make_batch_model(estimator, 2, "weighted", np.eye(3), 10) is None


@pytest.mark.parametrize("mode", ["unweighted", "weighted", "repeated"])
@pytest.mark.parametrize("ensemble_type", [RandomForestClassifier, BaggingClassifier])
def test_random_draw_mismatch_falls_back_to_estimator(ensemble_type, mode, monkeypatch, request):
    ensemble = ensemble_type(n_estimators=3, random_state=0)
    assert make_batch_model(ensemble, 2, mode, np.eye(3), 10) is not None
    request.addfinalizer(batch_models._matches_sklearn.cache_clear)
    batch_models._matches_sklearn.cache_clear()
    monkeypatch.setattr(batch_models, "get_bootstrap_seeds", lambda ensemble: [1, 2, 3])
    assert make_batch_model(ensemble, 2, mode, np.eye(3), 10) is None


@pytest.mark.parametrize("weighted", [False, True])
def test_batched_balanced_accuracy_matches_sklearn(weighted, monkeypatch):
    X, y = make_blobs([270, 30], cluster_std=3, random_state=0)
    compute_scores, scores, expected = Fitness.__call__, [], []

    def record_scores(fitness, candidates):
        assert fitness.model is not None
        scores.append(compute_scores(fitness, candidates))
        for index in range(len(candidates)):
            coreset = fitness._problem.build_coreset(candidates[[index]])
            model = RidgeClassifier().fit(coreset.X, coreset.y, coreset.sample_weight)
            predictions = model.predict(fitness.holdout.X)
            expected.append(balanced_accuracy_score(fitness.holdout.y, predictions))
        return scores[-1]

    monkeypatch.setattr(Fitness, "__call__", record_scores)
    step = sc.EvoArch(RidgeClassifier(), scoring="balanced_accuracy", weighted=weighted)
    step.set_params(population_size=6, n_offspring=6, n_generations=2, random_state=0).fit(X, y)
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(np.concatenate(scores), expected, atol=1e-9)
