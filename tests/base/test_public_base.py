"""Constructions that are written from the public ``base`` module alone."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from common import assert_valid_coreset, clone_with_params, make_blob_data
from sklearn import pipeline
from sklearn.base import clone
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from sklearn_coresets import make_pipeline
from sklearn_coresets.base import BaseCoreset, FitResult, ModelAwareCoreset

MANUAL = (Path(__file__).parents[2] / "docs" / "contributing.md").read_text(encoding="utf-8")


@pytest.fixture
def manual_example(monkeypatch):
    """Return the construction in the manual, importable so that it can be pickled."""
    module = ModuleType("manual")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(re.search(r"```python\n(.*?)^check_estimator", MANUAL, re.S | re.M)[1], vars(module))
    return module.EveryNthCoreset(size=30)


class HardExampleCoreset(ModelAwareCoreset):
    """The required rows, then those that the model misclassifies."""

    def _search_coreset(self, group, classes, estimator):
        X, y = group.X[:], np.ravel(group.y)
        codes = np.zeros(len(group), int) if classes is None else classes.codes
        is_required = group.keep.copy()
        is_required[np.unique(codes, return_index=True)[1]] = True
        is_correct = estimator.fit(X, y).predict(X) == y
        indices = np.lexsort((is_correct, ~is_required))[: group.max_size]
        weights = np.bincount(codes, group.weights) / np.bincount(codes[indices])
        indices, weights = group.get_input_indices(indices), weights[codes[indices]]
        return FitResult(group.data.make_coreset(indices, weights), None)


class DeduplicationCoreset(BaseCoreset):
    """Each distinct row once, with the total weight of its copies."""

    def _build_coreset(self, data, downstream):
        rows = np.flatnonzero(data.weights)
        X = data.rows[rows]
        keys = X.toarray() if data.rows.is_sparse else X
        if data.y is not None:
            keys = np.column_stack([keys, np.unique(data.y, return_inverse=True)[1][rows]])
        _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        weights = np.bincount(inverse, data.weights[rows])
        return FitResult(data.make_coreset(rows[first], weights), None)


@pytest.fixture(params=["per_class", "model_aware", "base"])
def construction(request):
    if request.param == "per_class":
        return request.getfixturevalue("manual_example")
    return HardExampleCoreset(size=30) if request.param == "model_aware" else DeduplicationCoreset()


def test_subclass_passes_check_estimator(construction):
    check_estimator(type(construction)(), on_skip=None)


@pytest.mark.parametrize("make", [make_pipeline, pipeline.make_pipeline])
def test_subclass_reduces_in_pipeline(construction, make):
    X, y = (values.repeat(2, axis=0) for values in make_blob_data(100))
    model = make(clone(construction), SVC()).fit(X, y)
    coreset = model[0].coreset_
    assert_valid_coreset(construction, coreset, X, y)
    assert len(coreset) == getattr(construction, "size", 100)
    assert set(map(tuple, model[-1].support_vectors_)) <= set(map(tuple, coreset.X))
    assert model.predict(X).shape == y.shape


def test_clone_with_unknown_param_raises_type_error():
    with pytest.raises(TypeError, match="'sise'"):
        clone_with_params(HardExampleCoreset(), sise=3)
