"""The steps of nested pipelines as one list, each with its fit parameters."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_memory

from .._utils.estimators import is_metadata_routing_enabled, is_passthrough, iter_leaf_steps
from .._utils.sklearn_compat import route_step_params
from .._weighting import transform_fit_params
from ..base import BaseCoreset


@dataclass
class Step:
    """A step of a possibly nested pipeline.

    Attributes
    ----------
    pipeline, index : Pipeline, int
        The pipeline that holds the step, and its index there.
    prefix : str
        The prefix of its parameters in the outermost pipeline.
    method : {"fit", "fit_transform", "fit_predict"}
        The method that fits it.
    fit_params, transform_params : dict
        The metadata for that method and for ``transform``.
    memory : joblib.Memory or None
        The cache for the fit.
    input_transformers : list of (names, list of Step)
        For each enclosing pipeline, its ``transform_input`` and its earlier steps.
    """

    pipeline: Pipeline
    index: int
    prefix: str
    method: str
    fit_params: dict[str, Any]
    transform_params: dict[str, Any]
    memory: Any
    input_transformers: list[tuple[Any, list[Step]]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.pipeline.steps[self.index][0]

    @property
    def estimator(self) -> Any:
        return self.pipeline.steps[self.index][1]

    @estimator.setter
    def estimator(self, fitted: Any) -> None:
        self.pipeline.steps[self.index] = self.name, fitted

    def get_output(self, X: Any, result: Any) -> Any:
        """Return the transformed ``X``, given the ``result`` of the step's fit method on it."""
        return apply_transforms([self], X) if self.method == "fit" else result

    def transform_input(self, params: dict[str, Any], stop: Step | None = None) -> dict[str, Any]:
        """Apply ``transform_input`` to ``params``, with the steps before ``stop`` only."""
        for names, steps in self.input_transformers:
            count = next((i for i, step in enumerate(steps) if step is stop), len(steps))
            params = transform_fit_params(params, names, partial(apply_transforms, steps[:count]))
            if count < len(steps):
                break
        return params


def apply_transforms(steps: list[Step], X: Any) -> Any:
    """Return ``X`` transformed by each of the fitted ``steps``."""
    for step in steps:
        if not is_passthrough(step.estimator):
            X = step.estimator.transform(X, **step.transform_params)
    return X


def contains_coreset(estimator: Any) -> bool:
    """Return whether ``estimator`` is a construction, or a pipeline with one as a step."""
    return any(isinstance(step, BaseCoreset) for step in iter_leaf_steps(estimator))


def _route_transform_params(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Return the metadata that the ``transform`` of a step requests."""
    if is_passthrough(estimator) or not (params and is_metadata_routing_enabled()):
        return {}
    mapping = MethodMapping().add(caller="transform", callee="transform")
    router = MetadataRouter(owner="Pipeline").add(step=estimator, method_mapping=mapping)
    requested = {name: params[name] for name in router.consumes("transform", params)}
    return dict(router.route_params(caller="transform", params=requested)["step"]["transform"])


def flatten_steps(
    pipeline: Pipeline,
    method: str,
    params: dict[str, Any],
    *,
    prefix: str = "",
    memory: Any = None,
    follows_coreset: bool = False,
) -> list[Step]:
    """Return the steps in order, with nested pipelines expanded from the first coreset on."""
    routed = route_step_params(pipeline, method, params)
    pipeline.steps = list(pipeline.steps)
    memory = memory if pipeline.memory is None else check_memory(pipeline.memory)
    steps: list[Step] = []
    for index, (name, estimator) in enumerate(pipeline.steps):
        step_method = method if index == len(pipeline.steps) - 1 else "fit_transform"
        if step_method == "fit_transform" and not hasattr(estimator, step_method):
            step_method = "fit"
        fit_params = {} if is_passthrough(estimator) else dict(routed[name].get(step_method, {}))
        step_prefix, is_reducing = f"{prefix}{name}__", contains_coreset(estimator)
        if isinstance(estimator, Pipeline) and (follows_coreset or is_reducing):
            options = {"prefix": step_prefix, "memory": memory, "follows_coreset": follows_coreset}
            new_steps = flatten_steps(estimator, step_method, fit_params, **options)
        else:
            transform_params = _route_transform_params(estimator, params)
            new_steps = [
                Step(
                    pipeline, index, step_prefix, step_method, fit_params, transform_params, memory
                )
            ]
        for step in new_steps:
            step.input_transformers.insert(0, (pipeline.transform_input or (), list(steps)))
        steps += new_steps
        follows_coreset |= is_reducing
    return steps
