"""Inspecting estimators and pipelines, and overriding their parameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags


def is_metadata_routing_enabled() -> bool:
    """Return scikit-learn's setting ``enable_metadata_routing``."""
    return bool(get_config()["enable_metadata_routing"])


def is_passthrough(step: Any) -> bool:
    """Return whether a pipeline step is "passthrough" or None."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def inherits_from(estimator: Any, *class_names: str) -> bool:
    """Return ``isinstance`` by class name, which needs no import of the class."""
    return any(base.__name__ in class_names for base in type(estimator).__mro__)


def get_estimator_type(estimator: Any) -> str | None:
    """Return the ``estimator_type`` tag, or None for an object without tags."""
    return get_tags(estimator).estimator_type if hasattr(estimator, "__sklearn_tags__") else None


def iter_leaf_steps(estimator: Any) -> Iterator[Any]:
    """Yield the steps of nested pipelines in order, or else the estimator itself."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from iter_leaf_steps(step)
    elif not is_passthrough(estimator):
        yield estimator


def get_shallow_params(estimator: Any) -> dict[str, Any]:
    """Return the parameters of an estimator, or none if it does not expose them."""
    return estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}


def _is_trainable(value: Any) -> bool:
    is_estimator = hasattr(value, "fit") and hasattr(value, "get_params")
    return is_estimator and not inherits_from(value, "type", "FrozenEstimator")


def iter_sub_estimators(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Yield the parameter name and value of each estimator that ``estimator`` will fit.

    Candidates in a parameter grid are included, and frozen estimators are not.
    """

    def find_estimators(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from find_estimators(f"estimator__{key}", item)
        elif isinstance(value, list | tuple):
            is_named = len(value) > 1 and isinstance(value[0], str) and hasattr(value[1], "fit")
            for item in value:
                yield from find_estimators(value[0] if is_named else name, item)
        elif _is_trainable(value):
            yield name, value

    if not inherits_from(estimator, "FrozenEstimator"):
        for name, value in get_shallow_params(estimator).items():
            yield from find_estimators(name, value)


def iter_estimator_tree(estimator: Any) -> Iterator[Any]:
    """Yield ``estimator`` and its sub-estimators at any depth."""
    yield estimator
    for _, sub_estimator in iter_sub_estimators(estimator):
        yield from iter_estimator_tree(sub_estimator)


@contextmanager
def override_params(estimator: Any, params: dict[str, Any]) -> Iterator[None]:
    """Set ``params`` on ``estimator``, and restore the previous values on exit."""
    if not params:
        yield
        return
    previous = estimator.get_params()
    try:
        estimator.set_params(**params)
        yield
    finally:
        estimator.set_params(**{name: previous[name] for name in params})


def get_seed_params(estimator: Any, seed: int) -> dict[str, int]:
    """Return ``seed`` for each ``random_state`` parameter that is not an integer."""
    return {
        name: seed
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and not isinstance(value, Integral)
    }
