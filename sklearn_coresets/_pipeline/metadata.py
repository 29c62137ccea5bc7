"""What a coreset step needs from the later steps, and their metadata after it."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from .._data import Downstream, StepOutput
from .._numerics.rows import Array
from .._utils.containers import as_container, is_dask
from .._utils.estimators import is_passthrough
from .._utils.sklearn_compat import clone_without_callbacks
from .._utils.validation import check_weights
from .._weighting import declines_weights, is_row_aligned, take_fit_params
from ..base._base import BaseCoreset
from .steps import Step


def describe_downstream(step: Step, later: list[Step]) -> Downstream:
    """Return the description of the ``later`` steps for the construction in ``step``."""
    later = [other for other in later if not is_passthrough(other.estimator)]
    downstream = Downstream.from_estimator(later[-1].estimator) if later else Downstream()
    # Only a construction that needs the model gets it, since it is part of the cache key.
    if getattr(step.estimator, "estimator", False) is not None or not downstream.estimator_type:
        return downstream
    estimators = [
        clone_without_callbacks(other.estimator)
        for other in later
        if not isinstance(other.estimator, BaseCoreset)
    ]
    params = later[-1].transform_input(later[-1].fit_params, stop=step)
    params.pop("sample_weight", None)
    model = estimators[0] if len(estimators) == 1 else make_pipeline(*estimators)
    return replace(downstream, estimator=model, fit_params=params)


def pop_input_weights(params: dict[str, Any], weights: Any, later: list[Step]) -> Any:
    """Return the weights of the rows to reduce: the step's, the pipeline's or a later step's."""
    candidates = [params.pop("sample_weight", None), weights]
    candidates += [other.fit_params.get("sample_weight") for other in later]
    return next((each for each in candidates if each is not None), None)


def collect_dask_metadata(
    step: Step, later: list[Step], weights: Any
) -> dict[tuple[str, str], Any]:
    """Return the Dask collections to compute with the rows, by step prefix and parameter name."""
    metadata = {
        (other.prefix, name): value
        for other in later
        for name, value in other.fit_params.items()
        if is_dask(value) and is_row_aligned(name, value, None)
    }
    if is_dask(weights):
        metadata[step.prefix, "sample_weight"] = weights
    return metadata


def subset_step_params(step: Step, output: StepOutput, weights: Any, coreset_prefix: str) -> None:
    """Align the metadata of a later step with the coreset, which was built on ``weights``."""
    coreset, row_count, computed = (
        output.result.coreset,
        output.row_count,
        output.result.row_metadata,
    )

    def take_params(params: dict[str, Any]) -> dict[str, Any]:
        return take_fit_params(params, row_count, coreset.indices)

    def take_weights(prefix: str, values: Any) -> Array:
        if (prefix, "sample_weight") in computed:
            return np.asarray(computed[prefix, "sample_weight"], np.float64)
        params = {"sample_weight": check_weights(as_container(values), row_count)}
        return take_params(params)["sample_weight"]

    params = dict(step.fit_params)
    step_weights = params.pop("sample_weight", None)
    carried = {name: computed[key] for name in params if (key := (step.prefix, name)) in computed}
    step.fit_params = (
        take_params({name: params[name] for name in params if name not in carried}) | carried
    )
    step.transform_params = take_params(step.transform_params)
    # A step's own weights replace those of the construction, by importance weighting.
    is_declined = weights is not None and declines_weights(step.estimator)
    if is_declined or not (step_weights is None or _are_equal(step_weights, weights)):
        step.fit_params["sample_weight"] = (
            coreset.sample_weight
            * take_weights(step.prefix, step_weights)
            / take_weights(coreset_prefix, weights)
        )


def _are_equal(first: Any, second: Any) -> bool:
    return first is second or (
        not (is_dask(first) or is_dask(second)) and np.array_equal(first, second)
    )
