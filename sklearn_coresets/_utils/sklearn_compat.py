"""The private scikit-learn names in use. No other module may import or read one.

Parameter constraints have no public form, and they are what makes an invalid parameter
raise scikit-learn's usual ``InvalidParameterError``.
"""

from contextlib import AbstractContextManager
from typing import Any

from sklearn.base import clone
from sklearn.callback import CallbackContext
from sklearn.pipeline import Pipeline
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    RealNotInt,
    StrOptions,
    validate_params,
)
from sklearn.utils._user_interface import _print_elapsed_time

from .estimators import iter_estimator_tree

__all__ = [
    "HasMethods",
    "Interval",
    "RealNotInt",
    "StrOptions",
    "clone_without_callbacks",
    "get_bootstrap_seeds",
    "get_fitted_gamma",
    "log_step_time",
    "route_step_params",
    "start_callback_context",
    "validate_estimator_params",
    "validate_params",
]


def clone_without_callbacks(estimator: Any) -> Any:
    """Return a clone without the user's callbacks, which would log each trial as a real fit."""
    copy = clone(estimator)
    if copy is not estimator:  # A frozen estimator is its own clone.
        for part in iter_estimator_tree(copy):
            vars(part).pop("_skl_callbacks", None)
    return copy


def get_bootstrap_seeds(ensemble: Any) -> list[int]:
    """Return the seed of each tree's bootstrap in a fitted forest or bagging ensemble."""
    return list(getattr(ensemble, "_seeds", [tree.random_state for tree in ensemble.estimators_]))


def get_fitted_gamma(svm: Any) -> float:
    """Return the numeric ``gamma`` of a fitted ``SVC`` or ``SVR``."""
    return float(svm._gamma)


def validate_estimator_params(estimator: Any) -> None:
    """Raise if a parameter of ``estimator`` violates its ``_parameter_constraints``."""
    estimator._validate_params()


def route_step_params(pipeline: Pipeline, method: str, params: dict[str, Any]) -> Any:
    """Validate ``pipeline`` and return its fit parameters by step name and method."""
    pipeline._validate_params()
    pipeline._validate_steps()
    return pipeline._check_method_params(method=method, props=params)


def log_step_time(pipeline: Pipeline, index: int) -> AbstractContextManager[None]:
    """Return a context that prints the time of a step if ``pipeline`` is verbose."""
    return _print_elapsed_time("Pipeline", pipeline._log_message(index))


def start_callback_context(estimator: Any, task_name: str, subtask_count: int) -> CallbackContext:
    """Set up the callbacks of ``estimator`` and return the context of its root task."""
    return estimator._init_callback_context(task_name=task_name, max_subtasks=subtask_count)
