"""The curve of test score against size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.svm import SVC

import sklearn_coresets as sc


def test_scores_match_cross_val_score():
    (X, y), cv = load_diabetes(return_X_y=True), KFold(3, shuffle=True, random_state=0)
    step = sc.KMeansCoreset(random_state=0)
    options = {"cv": cv, "scoring": "neg_mean_absolute_error"}
    curve = sc.metrics.coreset_curve(Ridge(), X, y, step, sizes=[20, 0.5], **options)
    assert step.size is None
    assert list(curve.test_scores) == ["KMeansCoreset", "uniform"]
    assert_array_equal(curve.n_rows["uniform"], [[20] * 3, [147] * 3])
    model = sc.make_pipeline(step.set_params(size=20), Ridge())
    assert_allclose(curve.test_scores["KMeansCoreset"][0], cross_val_score(model, X, y, **options))
    assert_allclose(curve.full_scores, cross_val_score(Ridge(), X, y, **options))


def test_default_sizes_cover_all_classes():
    curve = sc.metrics.coreset_curve(SVC(), *load_iris(return_X_y=True), [])
    assert curve.sizes == [6, 10, 18, 30]


def test_unique_names_and_weighted_scores():
    X, y = load_iris(return_X_y=True)
    steps = [sc.KMeansCoreset(), sc.KMeansCoreset(), sc.StreamingCoreset(sc.KMeansCoreset())]
    weights = np.where(y == 2, 0.0, 1.0)  # The other two classes are far apart.
    curve = sc.metrics.coreset_curve(
        SVC(), X, y, steps, sizes=[12], sample_weight=weights, all_rows=False, random_state=0
    )
    assert len(curve.test_scores) == 4
    assert_array_equal(list(curve.test_scores.values()), 1)
    assert curve.full_scores is None


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [(None, "r2"), ("explained_variance",) * 2, (get_scorer("neg_max_error"), "neg_max_error")],
)
def test_to_frame_and_score_name(scoring, expected):
    X, y = load_diabetes(return_X_y=True)
    curve = sc.metrics.coreset_curve(Ridge(), X, y, [], sizes=[20, 40], cv=2, scoring=scoring)
    assert curve.score_name == expected
    frame = curve.to_frame()
    assert frame["construction"].tolist() == ["uniform"] * 4 + ["all rows"] * 2
    assert frame["split"].tolist() == [0, 1] * 3
    assert_array_equal(frame[["size", "n_rows"]].T, [[20, 20, 40, 40, np.nan, np.nan]] * 2)
    assert_array_equal(
        frame["test_score"], [*curve.test_scores["uniform"].flat, *curve.full_scores]
    )
    assert_array_equal(frame["fit_time"], [*curve.fit_times["uniform"].flat, *curve.full_fit_times])
