"""SupportVectorCoreset against libsvm on all rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import sklearn_coresets as sc
from sklearn_coresets._constructions.support_vector.decision import (
    compute_violations,
    predict_class_codes,
)
from sklearn_coresets._numerics.rows import Rows


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"C": 10, "gamma": "auto", "class_weight": "balanced"},
        {"kernel": "linear", "class_weight": {"c0": 3}},
        {"kernel": "poly", "degree": 2, "coef0": 1},
        {"kernel": "sigmoid", "gamma": 0.02},
    ],
)
def test_zero_epsilon_gives_the_svc_of_all_rows(params, class_count):
    X, codes = make_blobs([1800, 900, 600, 200][:class_count], 3, cluster_std=2, random_state=0)
    X, y = (X / 3).round(1), np.char.add("c", codes.astype(str))  # Rounding creates duplicates.
    svc = SVC(tol=1e-4, decision_function_shape="ovo", **params)
    model = sc.make_pipeline(sc.SupportVectorCoreset(epsilon=0, random_state=0), clone(svc)).fit(
        X, y
    )
    assert_allclose(model.decision_function(X), svc.fit(X, y).decision_function(X), atol=0.01)
    assert len(model[0].coreset_) < 0.7 * len(y) or svc.kernel == "sigmoid"  # It keeps all rows.
    assert model[0].max_violation_ <= 1e-4


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_zero_epsilon_gives_the_svr_of_all_rows(container):
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(-2, 2, (3000, 2)), rng.uniform(0.5, 2, 3000)
    y, svr = np.sin(X).sum(axis=1) + rng.normal(0, 0.05, 3000), SVR(tol=1e-6)
    step = sc.SupportVectorCoreset(epsilon=0, random_state=0)
    model = sc.make_pipeline(step, clone(svr)).fit(container(X), y, sample_weight=weights)
    assert_allclose(model.predict(container(X)), svr.fit(X, y, weights).predict(X), atol=1e-3)
    assert len(step.coreset_) < 400
    assert_allclose(step.coreset_.sample_weight @ step.coreset_.y, weights @ y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("epsilon", [0.05, 0.5])
def test_max_violation_is_a_certificate(epsilon, seed):
    X, y = make_moons(4000, noise=0.15, random_state=seed)
    step = sc.SupportVectorCoreset(epsilon=epsilon, random_state=seed)
    model = sc.make_pipeline(step, SVC(tol=1e-6)).fit(X, y)
    violations = np.delete(1 - (2 * y - 1) * model.decision_function(X), step.coreset_.indices)
    assert max(violations.max(), 0) == pytest.approx(step.max_violation_, abs=1e-3)
    assert step.max_violation_ <= epsilon + 1e-6


def test_size_clusters_the_support_vectors_of_noisy_labels():
    X, y = make_moons(8000, noise=0.35, random_state=0)
    expected = SVC().fit(X, y).predict(X)
    fitted = sc.SupportVectorCoreset(size=300, random_state=0)
    agreements = [
        np.mean(sc.make_pipeline(step, SVC()).fit(X, y).predict(X) == expected)
        for step in (fitted, sc.UniformCoreset(size=300, random_state=0))
    ]
    assert (len(fitted.coreset_), np.isnan(fitted.max_violation_)) == (300, True)
    assert 1 - agreements[0] < 0.8 * (1 - agreements[1])


@pytest.mark.parametrize("steps", [[StandardScaler(), SVC()], [SVC(kernel=lambda A, B: A @ B.T)]])
def test_unsupported_svm_raises(steps):
    with pytest.raises(ValueError, match="built-in kernel"):
        sc.make_pipeline(sc.SupportVectorCoreset(), *steps).fit(*make_moons(200))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 1e4)])
@pytest.mark.parametrize("class_count", [2, 5, 40])
def test_decisions_match_libsvm(class_count, scale, offset):
    X, y = make_blobs(1500, 3, centers=class_count, cluster_std=4, random_state=0)
    X[:5] *= 100
    X = X * scale + offset
    svc = SVC(decision_function_shape="ovo").fit(X, y)
    assert_array_equal(predict_class_codes(svc, Rows(X)), svc.predict(X))
    decisions = svc.decision_function(X).reshape(len(y), -1)[y == 0, : class_count - 1]
    expected = 1 - (-decisions if class_count == 2 else decisions).min(axis=1)
    actual = compute_violations(svc, Rows(X), y)[y == 0]
    assert_allclose(actual, expected, atol=1e-3)
    assert_allclose(actual[expected > 0], expected[expected > 0], atol=1e-6)


@pytest.mark.parametrize("params", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_zero_epsilon_gives_the_model_of_all_rows_with_an_indefinite_kernel(params):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    y = X[:, 0] + X[:, 1] > 0
    model = sc.make_pipeline(sc.SupportVectorCoreset(epsilon=0, random_state=0), SVC(**params))
    expected = SVC(**params).fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.fit(X, y).decision_function(X), expected, atol=0.01)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_margins_of_many_classes_match_libsvm(container):
    X, y = make_blobs(400, 3, centers=35, random_state=0)
    svc = SVC(decision_function_shape="ovo").fit(container(X), y)
    decisions = np.zeros((len(y), 35, 35))
    decisions[:, *np.triu_indices(35, 1)] = svc.decision_function(container(X))
    decisions += np.diag(np.full(35, np.inf)) - decisions.swapaxes(1, 2)
    expected = 1 - decisions[np.arange(len(y)), y].min(axis=1)
    assert_allclose(compute_violations(svc, Rows(container(X)), y), expected, atol=1e-3)
