"""Fitting any estimator on weighted rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter
lazy from sklearn.model_selection import check_cv

from .._coreset import Coreset
from .._numerics.rows import Array
from .._utils.containers import as_container, take_rows
from .._utils.estimators import (
    get_shallow_params,
    inherits_from,
    is_metadata_routing_enabled,
    is_passthrough,
    iter_leaf_steps,
    iter_sub_estimators,
    override_params,
)
from .._utils.targets import convert_object_targets
from .._utils.validation import check_weights
from .adapters import FitPlan, Reduction, make_fit_plan
from .categories import get_encoder_input
from .delegation import Delegate, delegate_fits
from .fit_params import take_fit_params, transform_fit_params
from .repetition import MAX_REPEAT_FACTOR, get_repeated_indices, repeat_splits


def _get_routing(estimator: Any) -> Any:
    """Return the metadata routing of ``estimator``, or None if it does not support routing."""
    try:
        with config_context(enable_metadata_routing=True, enable_metadata_auto_requests=True):
            return get_routing_for_object(estimator)
    except NotImplementedError:
        return None


def declines_weights(estimator: Any) -> bool:
    """Return whether the user has called ``set_fit_request(sample_weight=False)``."""
    routing = _get_routing(estimator) if is_metadata_routing_enabled() else None
    if isinstance(routing, MetadataRouter):  # A model with callbacks routes to itself.
        routing = next((pair.router for name, pair in routing if name == "$self_request"), None)
    return routing is not None and routing.fit.requests.get("sample_weight") is False


def accepts_weights(estimator: Any) -> bool:
    """Return whether ``estimator`` passes ``sample_weight`` on to a model or uses it itself."""
    if has_fit_parameter(estimator, "sample_weight"):
        return not declines_weights(estimator)
    return _routes_weights(estimator)


def _routes_weights(estimator: Any) -> bool:
    """Return whether metadata routing would deliver ``sample_weight`` to some consumer."""
    routing = _get_routing(estimator)
    return routing is not None and bool(routing.consumes("fit", ["sample_weight"]))


def _check_reducible(estimator: Any) -> None:
    """Raise if ``estimator`` cannot be fitted on a weighted subset of the rows."""
    name = type(estimator).__name__
    if inherits_from(estimator, "LGBMRanker", "XGBRanker"):
        raise ValueError(
            f"{name} cannot be fitted on a coreset: it ranks and weights whole query groups, "
            "and a coreset selects single rows."
        )
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            f"{name} cannot be fitted on a coreset: a precomputed kernel or distance matrix "
            "has a column for each row. Pass the features and a kernel or metric instead."
        )


def fit_weighted(
    estimator: Any,
    method: str,
    X: Any,
    y: Any,
    weights: Array,
    params: dict[str, Any],
    reduction: Reduction | None,
    overridden: dict[str, Any],
    prefix: str = "",
) -> Any:
    """Call a fit method of ``estimator`` so that each weight acts as a repetition.

    Parameters
    ----------
    estimator : estimator
        Any estimator or meta-estimator. Its parameters are the same after the call.
    method : {"fit", "fit_transform", "fit_predict"}
        The method to call. The last two return one result for each row of ``X``.
    X, y, weights : array-like
        The rows, their targets or None, and their non-negative weights.
    params : dict
        Other fit parameters.
    reduction : Reduction or None
        The relation of the rows to the input of the coreset. With None, parameters that
        count rows are left as they are.
    overridden : dict
        Receives each parameter that was set for the fit, under ``prefix`` + its name.
    """
    if inherits_from(estimator, "FrozenEstimator"):
        return getattr(estimator, method)(X, y, **params)
    if reduction is not None:
        _check_reducible(estimator)
    if not weights.all():
        return _fit_present_rows(
            estimator, method, X, y, weights, params, reduction, overridden, prefix
        )
    plan = make_fit_plan(estimator, X, y, weights, reduction)
    is_routing_enabled = is_metadata_routing_enabled()

    def fit_transformer(transformer: Any) -> Any:
        fit_weighted(transformer, "fit", X, y, weights, {}, reduction, {})
        return transformer

    def make_delegate(name: str) -> Delegate:
        input_X = reduction and get_encoder_input(estimator, name, reduction.X, fit_transformer)
        fit = partial(
            _fit_sub_estimator,
            reduction=reduction
            and replace(reduction, X=input_X, tree_weighting=None, scale_gamma=None),
            overridden=overridden,
            prefix=f"{prefix}{name}__",
            is_routing_enabled=is_routing_enabled,
            ignores_groups="cv" in plan.params and not is_routing_enabled,
        )
        return Delegate(fit, None if is_routing_enabled else tuple(params))

    try:
        if plan.max_repeat_factor is None and _is_meta_estimator(estimator):
            with delegate_fits(estimator, make_delegate):
                if isinstance(estimator, Pipeline) and not is_routing_enabled:
                    return _fit_pipeline(plan, method, params)
                if _routes_weights(estimator):
                    return _fit_with_weights(plan, method, params, routing=True)
                if accepts_weights(estimator):  # AdaBoost and users' wrappers pass them directly.
                    return _fit_with_weights(plan, method, params, routing=False)
        if plan.max_repeat_factor is None and accepts_weights(estimator):
            routing = is_routing_enabled or not has_fit_parameter(estimator, "sample_weight")
            if (plan.weights == 1).all():  # An ensemble draws other bootstraps for unit weights.
                return _call_fit_method(plan, method, X, y, params)
            return _fit_with_weights(plan, method, params, routing and _routes_weights(estimator))
        return _fit_repeated_rows(plan, method, params)
    finally:
        overridden.update({prefix + name: value for name, value in plan.overrides.items()})


def _is_meta_estimator(estimator: Any) -> bool:
    # A coreset's ``estimator`` and ``preprocessor`` are not fitted on the same rows.
    if any(hasattr(step, "fit_reduce") for step in iter_leaf_steps(estimator)):
        return False
    is_prefit = get_shallow_params(estimator).get("prefit") is True
    return not is_prefit and any(iter_sub_estimators(estimator))


def _fit_sub_estimator(
    estimator: Any,
    method: str,
    X: Any,
    y: Any,
    weights: Any,
    params: dict[str, Any],
    *,
    is_routing_enabled: bool,
    ignores_groups: bool,
    **options: Any,
) -> Any:
    """Fit a sub-estimator on its meta-estimator's fold, under the user's configuration."""
    if ignores_groups:
        params.pop("groups", None)
    with config_context(enable_metadata_routing=is_routing_enabled):
        if weights is None:
            return getattr(estimator, method)(X, y, **params)
        weights = check_weights(weights, len(weights))
        return fit_weighted(estimator, method, X, y, weights, params, **options)


def _call_fit_method(plan: FitPlan, method: str, X: Any, y: Any, params: dict[str, Any]) -> Any:
    with override_params(plan.estimator, plan.overrides):
        result = getattr(plan.estimator, method)(X, y, **params)
    labels = result if plan.relabel is None else plan.relabel()
    return labels if method == "fit_predict" else result


def _fit_with_weights(plan: FitPlan, method: str, params: dict[str, Any], routing: bool) -> Any:
    with config_context(enable_metadata_routing=routing, enable_metadata_auto_requests=True):
        params = {**params, "sample_weight": plan.weights}
        return _call_fit_method(plan, method, plan.X, plan.y, params)


def _fit_pipeline(plan: FitPlan, method: str, params: dict[str, Any]) -> Any:
    """Fit a pipeline without metadata routing, which would reject ``step__parameter`` keys."""
    weights = {
        f"{name}__sample_weight": plan.weights
        for name, step in plan.estimator.steps
        if not is_passthrough(step) and not inherits_from(step, "FrozenEstimator")
    }
    return _call_fit_method(plan, method, plan.X, plan.y, weights | params)


def _fit_present_rows(
    estimator: Any,
    method: str,
    X: Any,
    y: Any,
    weights: Array,
    params: dict[str, Any],
    *options: Any,
) -> Any:
    """Fit on the rows of positive weight, then transform or predict all rows."""
    present = np.flatnonzero(weights)
    X_present, y_present = take_rows(as_container(X), present), take_rows(as_container(y), present)
    params = take_fit_params(params, len(weights), present)
    result = fit_weighted(
        estimator, method, X_present, y_present, weights[present], params, *options
    )
    if method == "fit":
        return result
    if not hasattr(estimator, method := method.removeprefix("fit_")):
        raise ValueError(
            f"{type(estimator).__name__} has no {method} method, so it has no result for the "
            "rows whose sample_weight is zero. Remove those rows."
        )
    return getattr(estimator, method)(X)


def _fit_repeated_rows(plan: FitPlan, method: str, params: dict[str, Any]) -> Any:
    """Fit an estimator that takes no weights on rows repeated in proportion to them."""
    estimator, row_count = plan.estimator, len(plan.weights)
    is_stateless = hasattr(estimator, "__sklearn_tags__") and not get_tags(estimator).requires_fit
    if is_stateless or plan.weights.min() == plan.weights.max():
        return _call_fit_method(plan, method, plan.X, plan.y, params)
    X, y = as_container(plan.X), as_container(plan.y)
    max_count = (plan.max_repeat_factor or MAX_REPEAT_FACTOR) * row_count
    indices = get_repeated_indices(plan.weights, plan.class_codes, max_count)
    # The result of a cross-fitting transformer differs from that of its ``transform``.
    apply_method = None if "cv" in plan.params else getattr(estimator, method[4:] or "_", None)
    if method != "fit" and apply_method is None:
        indices = np.sort(np.append(indices, np.setdiff1d(np.arange(row_count), indices)))
    if "cv" in plan.params:
        params = dict(params)
        splitter = check_cv(plan.params["cv"], y, classifier=plan.class_codes is not None)
        splits = splitter.split(X, y, params.pop("groups", None))
        plan.overrides["cv"] = repeat_splits(list(splits), indices)
    params = take_fit_params(params, row_count, indices)
    if apply_method is not None:
        _call_fit_method(plan, "fit", take_rows(X, indices), take_rows(y, indices), params)
        return apply_method(plan.X)
    result = _call_fit_method(plan, method, take_rows(X, indices), take_rows(y, indices), params)
    return (
        result if method == "fit" else take_rows(result, np.unique(indices, return_index=True)[1])
    )


def fit_clone(
    estimator: Any,
    coreset: Coreset,
    reduction: Reduction | None = None,
    params: Mapping[str, Any] = {},
) -> Any:
    """Return a clone of an estimator or pipeline, fitted on ``coreset``.

    ``params`` go to the last step, with validation data transformed by the earlier steps.
    """
    estimator, params = clone(estimator), dict(params)
    X, y, weights = coreset.X, convert_object_targets(coreset.y), coreset.sample_weight
    *transformers, model = iter_leaf_steps(estimator)
    if transformers:
        X = take_rows(X, np.arange(len(weights)))  # A copy, since a transformer may work in place.
    for transformer in transformers:
        method = "fit_transform" if hasattr(transformer, "fit_transform") else "fit"
        result = fit_weighted(transformer, method, X, y, weights, {}, reduction, {})
        X = transformer.transform(X) if method == "fit" else result
        params = transform_fit_params(params, ["X_val"], transformer.transform)
        reduction = reduction and replace(reduction, X=None)
    fit_weighted(model, "fit", X, y, weights, params, reduction, {})
    return estimator
