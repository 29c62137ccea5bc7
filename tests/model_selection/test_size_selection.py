"""The size of a coreset as a criterion of a search."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV

import sklearn_coresets as sc
from sklearn_coresets.model_selection import get_coreset_size, select_smallest_coreset

RESULTS = {"mean_test_f1": [0.9, 0.897, 0.898, 0.8, np.nan], "mean_test_size": [99, 50, 50, 9, 1]}


@pytest.mark.parametrize(("tolerance", "expected"), [(0, 0), (0.005, 2), (0.2, 3)])
def test_smallest_candidate_within_tolerance_is_selected(tolerance, expected):
    assert select_smallest_coreset(tolerance, "f1")(RESULTS) == expected


def test_missing_score_raises():
    with pytest.raises(ValueError, match="no score named 'score'"):
        select_smallest_coreset()(RESULTS)


def test_search_reports_row_counts():
    steps = ["passthrough", sc.UniformCoreset(size=30), sc.UniformCoreset(size=90)]
    search = GridSearchCV(
        sc.make_pipeline(sc.UniformCoreset(), RidgeClassifier()),
        {"uniformcoreset": steps},
        scoring={"score": "accuracy", "size": get_coreset_size},
        refit=select_smallest_coreset(0.1),
    )
    with np.errstate(invalid="ignore"), pytest.warns(UserWarning, match="non-finite"):
        search.fit(*make_blobs(300, random_state=1))
    assert search.cv_results_["mean_test_size"].tolist() == [np.inf, 30, 90]
    assert search.best_index_ == 1
