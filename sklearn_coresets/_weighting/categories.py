"""Finding the input rows of an encoder inside a model, since a coreset may lack a category."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
lazy from sklearn.compose import ColumnTransformer
lazy from sklearn.preprocessing import FunctionTransformer

from .._utils.estimators import inherits_from, iter_estimator_tree

# Meta-estimators that pass their own features on to ``estimator``, ``estimators`` or the like.
_FEATURE_PRESERVING = (
    *("BaseSearchCV", "_BaseHeterogeneousEnsemble", "FeatureUnion", "TransformedTargetRegressor"),
    *("CalibratedClassifierCV", "BaseThresholdClassifier", "_MultiOutputEstimator"),
    *("OneVsRestClassifier", "OneVsOneClassifier"),
)


def contains_encoder(estimator: Any) -> bool:
    """Return whether ``estimator`` or one of its sub-estimators learns categories."""
    names = "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"
    return any(inherits_from(part, *names) for part in iter_estimator_tree(estimator))


def get_encoder_input(parent: Any, name: str, X: Any, fit: Callable[[Any], Any]) -> Any:
    """Return ``X`` as the sub-estimator ``name`` would receive it, or None if no encoder needs it.

    ``fit`` fits a transformer on the training rows of ``parent``, and returns it.
    """
    if X is None or not contains_encoder(parent):
        return None
    if isinstance(parent, Pipeline):
        if not contains_encoder(parent.named_steps.get(name)):
            return None
        index = list(parent.named_steps).index(name)
        return fit(clone(parent[:index])).transform(X) if index else X
    if isinstance(parent, ColumnTransformer):  # It resolves the column specification itself.
        inputs: list[Any] = []

        def record_input(columns: Any) -> Any:
            inputs.append(columns)
            return np.empty((columns.shape[0], 0))

        selectors = {name: FunctionTransformer(record_input)}
        parts = [
            (key, selectors.get(key, "drop"), columns) for key, _, columns in parent.transformers
        ]
        with config_context(transform_output="default"):
            ColumnTransformer(parts, remainder=selectors.get("remainder", "drop")).fit(X)
        return inputs[0] if inputs else None
    is_preserved = name not in ("final_estimator", "transformer")
    return X if is_preserved and inherits_from(parent, *_FEATURE_PRESERVING) else None
