"""One fit of a pipeline: the training data as it passes from step to step."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.callback import CallbackContext
from sklearn.pipeline import Pipeline

from .._data import StepOutput
from .._numerics.rows import Array
from .._utils.containers import compute_together, is_dask, take_rows
from .._utils.estimators import get_seed_params, is_passthrough, override_params
from .._utils.sklearn_compat import log_step_time
from .._utils.targets import convert_object_targets
from .._utils.validation import check_weights
from .._weighting import (
    Reduction,
    accepts_weights,
    contains_encoder,
    fit_weighted,
    requires_input_rows,
    take_fit_params,
)
from ..base._base import BaseCoreset
from .metadata import (
    collect_dask_metadata,
    describe_downstream,
    pop_input_weights,
    subset_step_params,
)
from .steps import Step, apply_transforms

type Reporter = Callable[[Any], Any]
type Fitter = Callable[..., Any]  # Calls a function on the step's estimator, with cache and hooks.


def _fit_estimator(
    estimator: Any,
    method: str,
    X: Any,
    y: Any,
    weights: Array | None,
    params: dict[str, Any],
    reduction: Reduction | None,
) -> tuple[Any, dict[str, Any]]:
    """Return the result of the fit method, and the parameters that were overridden for it."""
    overridden: dict[str, Any] = {}
    if weights is None:
        return getattr(estimator, method)(X, y, **params), overridden
    return fit_weighted(estimator, method, X, y, weights, params, reduction, overridden), overridden


def _fit_construction(construction: BaseCoreset, *args: Any, **kwargs: Any) -> StepOutput:
    return construction.fit_step(*args, **kwargs)


def _call_with_callbacks(
    report: Reporter, function: Any, estimator: Any, *args: Any, **kwargs: Any
) -> tuple[Any, Any]:
    with report(estimator):
        return estimator, function(estimator, *args, **kwargs)


class PipelineRun:
    """Fits steps in order, on all rows up to a coreset step and on its rows after it.

    Attributes
    ----------
    X, y, weights : array-like
        The training data of the next step.
    input_y, input_weights : array-like or None
        The targets and weights of all rows, as the first coreset step received them.
    overridden_params : dict
        The parameters that were set for the fit of a step.
    """

    def __init__(
        self, pipeline: Pipeline, steps: list[Step], X: Any, y: Any, weights: Any, hook_params: Any
    ) -> None:
        self.X, self.y, self.weights = X, y, weights
        self.overridden_params: dict[str, Any] = {}
        self._pipeline, self._steps, self._hook_params = pipeline, steps, hook_params
        self._reduction: Reduction | None = None
        self._output: StepOutput | None = None
        # The input of the first coreset step, and the steps that have yet to transform it.
        self._all_X, self.input_y, self._indices = X, y, None
        self.input_weights = weights
        self._pending: list[Step] = []
        self._all_rows_steps: list[Step] = []

    def transform_all_rows(self) -> Any:
        """Return every input row as the next step would receive it."""
        self._all_X, self._pending = apply_transforms(self._pending, self._all_X), []
        return self._all_X

    def fit_steps(self, root: CallbackContext, method: str, can_transform: bool) -> Any:
        """Fit each step, and return the result of the last step's fit method."""
        transforms = method == "fit_transform" and can_transform
        for index, step in enumerate(self._steps):
            is_last = step is self._steps[-1]
            final_name = f"{method.replace('_', '-')}-final-estimator"
            context = root.subcontext(final_name if is_last else f"fit-transform-{step.name}")
            with log_step_time(step.pipeline, step.index):
                self._is_reported = False
                result = self._fit_step(index, context, is_last, transforms)
                if self._is_reported:  # As in scikit-learn, a cached fit calls no hooks.
                    self.call_hook(context, "on_fit_task_end", step)
        return result

    def _fit_step(
        self, index: int, context: CallbackContext, is_last: bool, transforms: bool
    ) -> Any:
        step = self._steps[index]

        @contextmanager
        def report(estimator: Any) -> Iterator[None]:
            # scikit-learn warns about a step without callbacks, which users cannot add here.
            is_exempt = is_passthrough(estimator) or isinstance(estimator, BaseCoreset)
            with nullcontext() if is_exempt else context.propagate_callback_context(estimator):
                self.call_hook(context, "on_fit_task_begin", step)
                self._is_reported = True
                yield

        def fit(function: Any, *args: Any, **kwargs: Any) -> Any:
            """Fit the step, through its pipeline's cache if it has one."""
            estimator, run = step.estimator, _call_with_callbacks
            if not is_last and step.memory and getattr(step.memory, "location", "") is not None:
                estimator, run = clone(estimator), step.memory.cache(run, ignore=["report"])
            step.estimator, result = run(report, function, estimator, *args, **kwargs)
            return result

        if is_passthrough(step.estimator):
            with report(step.estimator):
                return self.X
        if isinstance(step.estimator, BaseCoreset):
            return self._reduce_training_data(index, fit)
        if is_last and not transforms:
            return self._fit_model(step, fit)
        if self._output is None:
            self.X = self._transform_input_rows(step, fit)
        else:
            self.X = self._transform_coreset(index, fit)
        return self.X

    def call_hook(self, context: CallbackContext, hook: str, step: Step | None = None) -> None:
        """Call a hook of the pipeline's callbacks with the current training data."""
        metadata = self._hook_params[hook]
        metadata = metadata if step is None else step.transform_input(metadata)
        call_hooks = getattr(context, f"call_{hook}")
        call_hooks(estimator=self._pipeline, X=self.X, y=self.y, metadata=metadata)

    def _fit_on_input_rows(self, step: Step, fit: Fitter, X: Any, y: Any, weights: Any) -> Any:
        """Fit a step on rows that are not reduced. Only the last step gets weights as copies."""
        params, reduction = step.transform_input(step.fit_params), None
        is_last = step is self._steps[-1]
        is_weighted = weights is not None and "sample_weight" not in params
        if not (is_weighted and (is_last or accepts_weights(step.estimator))):
            return self._fit_weighted(step, fit, X, y, None, params, None)
        weights = check_weights(weights, len(X) if isinstance(X, list) else X.shape[0])
        if not is_last and contains_encoder(step.estimator):  # Copies may omit a light category.
            reduction = Reduction(1.0, weights.mean(), X)
        return self._fit_weighted(step, fit, X, y, weights, params, reduction)

    def _fit_on_coreset(self, step: Step, fit: Fitter) -> Any:
        params, reduction = step.transform_input(step.fit_params), self._get_reduction(step)
        weights = params.pop("sample_weight", self.weights)
        return self._fit_weighted(step, fit, self.X, self.y, weights, params, reduction)

    def _fit_weighted(self, step: Step, fit: Fitter, *args: Any) -> Any:
        result, overridden = fit(_fit_estimator, step.method, *args)
        self._record_overrides(step, overridden)
        return result

    def _get_reduction(self, step: Step) -> Reduction | None:
        if not (self._reduction and self._output and self._output.result.adapts_model):
            return None
        reduction = replace(self._reduction, tree_weighting=self._output.result.tree_weighting)
        is_current = all(isinstance(other.estimator, BaseCoreset) for other in self._pending)
        if is_dask(self._all_X):
            scale_gamma = self._output.result.scale_gamma if is_current else None
            return replace(reduction, scale_gamma=scale_gamma)
        if not is_current and requires_input_rows(step.estimator):
            return replace(reduction, X=self.transform_all_rows())
        return replace(reduction, X=self._all_X if is_current else None)

    def _record_overrides(self, step: Step, overridden: dict[str, Any]) -> None:
        self.overridden_params |= {step.prefix + name: value for name, value in overridden.items()}

    def _fit_model(self, step: Step, fit: Fitter) -> Any:
        if self._output is None:
            return self._fit_on_input_rows(step, fit, self.X, self.y, self.weights)
        # Rows that were optimized for a model suit it only with the same random draws.
        seed = self._output.result.model_seed
        seed_params = {} if seed is None else get_seed_params(step.estimator, seed)
        self._record_overrides(step, seed_params)
        with override_params(step.estimator, seed_params):
            return self._fit_on_coreset(step, fit)

    def _transform_input_rows(self, step: Step, fit: Fitter) -> Any:
        """Fit a transformer that precedes every coreset step."""
        result = self._fit_on_input_rows(step, fit, self.X, self.y, self.weights)
        X = step.get_output(self.X, result)
        if not is_dask(self.X) or is_dask(X):
            return X
        warnings.warn(
            f"{type(step.estimator).__name__} loaded the whole Dask collection. "
            "Put the coreset step first, and transform with Dask before it.",
            stacklevel=2,
        )
        self.load_collections()  # The targets must come from the same computation as X.
        return self._transform_input_rows(step, fit)

    def _transform_coreset(self, index: int, fit: Fitter) -> Any:
        """Fit a transformer that follows a coreset step."""
        step, all_rows_step = self._steps[index], self._all_rows_steps[index]
        if is_dask(self._all_X) or not contains_encoder(step.estimator):
            result = self._fit_on_coreset(step, fit)
            self._pending.append(all_rows_step)
            return step.get_output(self.X, result)
        # An encoder is fitted on every input row, since a coreset may lack a category.
        X = self.transform_all_rows()
        result = self._fit_on_input_rows(all_rows_step, fit, X, self.input_y, self.input_weights)
        self._all_X = all_rows_step.get_output(X, result)
        if self._indices is None:
            return apply_transforms([step], self.X)
        return take_rows(self._all_X, self._indices)

    def load_collections(self) -> None:
        """Compute the Dask collections in the training data, with their rows aligned."""
        keys = [(step.fit_params, name) for step in self._steps for name in step.fit_params]
        values = [params[name] for params, name in keys]
        self.X, self.y, self.weights, *values = compute_together(
            self.X, self.y, self.weights, *values
        )
        for (params, name), value in zip(keys, values):
            params[name] = value

    def _reduce_training_data(self, index: int, fit: Fitter) -> Any:
        """Fit a construction, and subset the training data and later fit parameters."""
        step, later = self._steps[index], self._steps[index + 1 :]
        if not is_dask(self.X):
            self.load_collections()
        params = step.transform_input(step.fit_params)
        weights = pop_input_weights(params, self.weights, later)
        metadata, downstream = (
            collect_dask_metadata(step, later, weights),
            describe_downstream(step, later),
        )
        output = fit(_fit_construction, self.X, self.y, downstream, weights, metadata, **params)
        # A later step may split the rows by time. A coreset that was optimized for a model
        # as it is keeps its order, on which the bootstraps of an ensemble depend.
        if output.result.adapts_model:
            output = output._replace(result=output.result.sort_rows())
        coreset, row_count = output.result.coreset, output.row_count

        if self._output is None:
            self._all_X, self.input_y, self._indices = self.X, self.y, coreset.indices
            self.input_weights = weights
            self._all_rows_steps = [replace(other) for other in self._steps]
            self._reduction = Reduction(row_count / len(coreset), output.mean_weight)
        else:
            assert self._reduction is not None
            is_subset = self._indices is not None and coreset.indices is not None
            self._indices = take_rows(self._indices, coreset.indices) if is_subset else None
            factor = self._reduction.factor * row_count / len(coreset)
            self._reduction = replace(self._reduction, factor=factor)
        self._pending.append(self._all_rows_steps[index])
        for other in later:
            subset_step_params(other, output, weights, step.prefix)
        self._hook_params = {
            hook: take_fit_params(self._hook_params[hook], row_count, coreset.indices)
            for hook in ("on_fit_task_begin", "on_fit_task_end")
        }
        self._output = output
        self.y, self.weights = convert_object_targets(coreset.y), coreset.sample_weight
        # ``transform`` applies ``set_output``. The copy shields ``coreset_`` from in-place steps.
        self.X = step.estimator.transform(take_rows(coreset.X, np.arange(len(coreset))))
        return self.X
