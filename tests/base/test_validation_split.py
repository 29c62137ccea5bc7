"""``cv`` and ``groups``, and the order of the kept rows."""

import numpy as np
import pytest
from common import clone_with_params, make_blob_data, parametrize_constructions
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import sklearn_coresets as sc


class RecordingClassifier(GaussianNB):
    """Records the first column of its training rows."""

    def fit(self, X, y, sample_weight=None):
        self.row_ids_ = X[:, 0]
        return super().fit(X, y, sample_weight)


def make_numbered_rows():
    X, y = make_blob_data(600)
    return np.column_stack([np.arange(600), X]), y


@pytest.mark.parametrize("cv", [None, 3, TimeSeriesSplit(3)])
@parametrize_constructions(lambda each: isinstance(each, sc.GuidedCoreset | sc.EvoCore))
def test_validation_rows_do_not_leak(construction, cv):
    X, y = make_numbered_rows()
    is_temporal, trained_ids, scored_ids = isinstance(cv, TimeSeriesSplit), set(), []

    def record_rows(model, X, y, sample_weight=None):
        trained_ids.update(model.row_ids_)
        scored_ids.append(set(X[:, 0]))
        return model.score(X, y)

    step = clone_with_params(
        construction, estimator=RecordingClassifier(), scoring=record_rows, cv=cv, size=30
    )
    step.fit(X, y, groups=None if is_temporal else np.arange(600) // 30)
    validation_ids = min(scored_ids, key=len)
    if is_temporal:
        assert max(trained_ids) < min(validation_ids) == 450
    else:
        assert {i // 30 for i in trained_ids}.isdisjoint(i // 30 for i in validation_ids)


@parametrize_constructions(lambda each: isinstance(each, sc.KCenterCoreset | sc.EvoCore))
def test_pipeline_passes_rows_in_input_order(construction):
    X, y = make_numbered_rows()
    step = clone_with_params(construction, size=30)
    model = sc.make_pipeline(step, RecordingClassifier()).fit(X, y)
    assert model[-1].row_ids_.tolist() == sorted(step.coreset_.indices)


def test_groups_of_other_length_raise_value_error():
    with pytest.raises(ValueError, match=r"groups\.shape"):
        sc.GuidedCoreset().fit(*make_blob_data(), groups=[0, 1])
