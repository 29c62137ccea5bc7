"""Each gradient against finite differences through the real estimator."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC

from sklearn_coresets._constructions.evolutionary.differentiable_models import (
    make_differentiable_model,
)
from sklearn_coresets._constructions.evolutionary.surrogate import (
    SoftNeighbors,
    round_to_observed_values,
)

LOGISTIC = LogisticRegression(alpha=0.5, solver="newton-cholesky", tol=1e-13)


def make_problem(n_classes, n_features):
    rng = np.random.default_rng(0)
    y, query_labels = np.arange(12) % n_classes, np.arange(20) % n_classes
    X, queries = (
        rng.normal(size=(len(labels), n_features)) + labels[:, None] / 2
        for labels in (y, query_labels)
    )
    return X, y, rng.uniform(0.5, 3, len(y)), queries, query_labels


def compute_real_logits(estimator, X, y, weights, queries, query_labels):
    model = clone(estimator).fit(X, y, sample_weight=weights)
    n_classes = len(model.classes_)
    if not isinstance(model, SVC):
        scores = model.decision_function(queries)
        return np.c_[np.zeros(len(queries)), scores] if n_classes == 2 else scores
    decisions = model.set_params(decision_function_shape="ovo").decision_function(queries)
    decisions = -decisions[:, None] if n_classes == 2 else decisions
    logits = np.zeros((len(queries), n_classes))
    for values, (first, second) in zip(decisions.T, combinations(range(n_classes), 2)):
        logits[query_labels == second, first] = values[query_labels == second]
        logits[query_labels == first, second] = -values[query_labels == first]
    return logits


def check_pullback(model, compute_expected, problem, varies_weights=True):
    X, _, weights, *_ = problem
    rng, step = np.random.default_rng(1), 3e-4
    logits, pull_back = model.compute_logits(*problem)
    assert_allclose(logits, compute_expected(X, weights), atol=1e-3)
    coefficients = rng.normal(size=logits.shape)
    coefficients -= coefficients.mean(axis=1, keepdims=True)  # Only differences have meaning.
    X_gradient, weight_gradient = pull_back(coefficients)
    assert np.abs(X_gradient).max() > 0.01
    for X_step, weight_step in [(step, 0), (0, step * varies_weights)] * 2:
        dX, dw = X_step * rng.normal(size=X.shape), weight_step * rng.normal(size=len(X))
        difference = compute_expected(X + dX, weights + dw) - compute_expected(X - dX, weights - dw)
        actual = np.vdot(X_gradient, dX) + weight_gradient @ dw
        expected = np.vdot(coefficients, difference) / 2
        assert actual / step == pytest.approx(expected / step, rel=0.02, abs=0.01)


@pytest.mark.parametrize(("n_classes", "n_features"), [(2, 3), (4, 3), (3, 20)])
@pytest.mark.parametrize(
    "estimator",
    [
        SVC(tol=1e-9),
        SVC(C=20, gamma=0.1, tol=1e-9),
        SVC(kernel="linear", C=0.2, tol=1e-9),
        SVC(kernel="poly", coef0=1, tol=1e-9),
        SVC(kernel="poly", degree=2, gamma="auto", tol=1e-9),
        RidgeClassifier(2.0),
        RidgeClassifier(fit_intercept=False),
        LOGISTIC,
        clone(LOGISTIC).set_params(fit_intercept=False),
    ],
    ids=repr,
)
def test_gradient_matches_finite_differences(estimator, n_classes, n_features):
    _, y, _, *queries = problem = make_problem(n_classes, n_features)
    check_pullback(
        make_differentiable_model(estimator, n_classes, False),
        lambda X, weights: compute_real_logits(estimator, X, y, weights, *queries),
        problem,
    )


def test_svc_gradient_without_free_support_vectors():
    X, y, _, *queries = make_problem(3, 3)
    svc, weights = SVC(C=0.1, tol=1e-9), np.ones(len(y))
    assert_allclose(np.abs(clone(svc).fit(X, y).dual_coef_), 0.1)
    check_pullback(
        make_differentiable_model(svc, 3, False),
        lambda X, weights: compute_real_logits(svc, X, y, weights, *queries),
        (X, y, weights, *queries),
        varies_weights=False,  # The intercept is discontinuous in the weights here.
    )


def test_svc_gradient_with_gamma_of_repeated_rows():
    _, y, _, *queries = problem = make_problem(3, 3)

    def compute_expected(X, weights):
        variance = np.cov(X.ravel(), aweights=weights.repeat(3), ddof=0)
        svc = SVC(gamma=1 / (3 * variance), tol=1e-9)
        return compute_real_logits(svc, X, y, weights, *queries)

    check_pullback(make_differentiable_model(SVC(tol=1e-9), 3, True), compute_expected, problem)


def test_surrogate_gradient_matches_finite_differences():
    _, y, _, queries, _ = problem = make_problem(3, 3)
    scales = np.array([0.5, 1, 2])

    def compute_expected(X, weights):
        distances = np.linalg.norm((queries[:, None] - X) / scales, axis=2)
        votes = (distances / distances.min(axis=1, keepdims=True)) ** -20
        return np.log([votes[:, y == label].sum(axis=1) for label in range(3)]).T

    check_pullback(SoftNeighbors(3, scales), compute_expected, problem)


def test_round_to_observed_values():
    X = np.array([[0.0, 5], [1, 5], [10, 5]])
    archetypes = np.array([[-3, 4], [0.6, 5], [5.4, 6], [5.6, 7]])
    assert round_to_observed_values(archetypes, X).tolist() == [[0, 5], [1, 5], [1, 5], [10, 5]]


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(kernel="sigmoid"),
        SVC(class_weight="balanced"),
        RidgeClassifier(0.0),
        RidgeClassifier(positive=True),
        LogisticRegression(solver="liblinear"),
        LogisticRegression(solver="saga", l1_ratio=0.5),
    ],
    ids=repr,
)
def test_unsupported_parameters_have_no_gradient(estimator):
    assert make_differentiable_model(estimator, 2, False) is None
