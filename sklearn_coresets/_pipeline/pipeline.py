"""The public ``Pipeline``."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

from sklearn import pipeline
from sklearn.callback import with_callbacks
from sklearn.pipeline import Pipeline as BasePipeline
from sklearn.utils.metaestimators import available_if

from .._numerics.blocks import use_threads
from .._numerics.distances import find_nearest
from .._utils.containers import take_rows
from .._utils.estimators import (
    inherits_from,
    is_metadata_routing_enabled,
    iter_estimator_tree,
    iter_leaf_steps,
)
from .._utils.sklearn_compat import route_step_params, start_callback_context
from .._utils.validation import check_numbers
from ..base import BaseCoreset
from .run import PipelineRun
from .steps import contains_coreset, flatten_steps

_VALIDATION_PARAMS = ("eval_set", "eval_X")


def _parent_has(method: str) -> Any:
    def check_method(self: Pipeline) -> bool:
        try:
            return bool(getattr(super(Pipeline, self), method))
        except AttributeError as error:  # Its cause names the step that lacks the method.
            raise error.__cause__ or error from None

    return check_method


def _ends_with_coreset(estimator: Any) -> bool:
    return isinstance(list(iter_leaf_steps(estimator))[-1], BaseCoreset)


class Pipeline(BasePipeline):
    """A pipeline that fits every step after a coreset step on the coreset alone.

    The later steps get the coreset's rows, targets and weights, in the form that makes a
    weight act as a repetition. Prediction sees every row. Without a coreset step, this
    is scikit-learn's ``Pipeline``.

    Parameters
    ----------
    steps : list of (str, estimator)
        The steps, in order.
    transform_input : tuple or list of str, default=("X_val",)
        Metadata to transform by the earlier steps before a step receives it. "X_val"
        includes the ``eval_X`` and ``eval_set`` of LightGBM and XGBoost.
    memory : str or joblib.Memory, default=None
        Where to cache the fitted transformers and coresets.
    verbose : bool, default=False
        Whether to print the time that each step took.

    Attributes
    ----------
    overridden_params_ : dict
        Each parameter of a later step that was set for the last fit, as
        ``step__parameter``, with its value. The step itself keeps the user's value.

    See Also
    --------
    make_pipeline : Construct a ``Pipeline`` with generated step names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from sklearn_coresets import KMedianCoreset, Pipeline
    >>> X, y = load_iris(return_X_y=True)
    >>> model = Pipeline([("coreset", KMedianCoreset(size=30)), ("svc", SVC())])
    >>> model.fit(X, y)["svc"].shape_fit_
    (30, 4)
    >>> list(model.overridden_params_)
    ['svc__gamma']
    """

    def _needs_own_fit(self, params: dict[str, Any]) -> bool:
        """Return whether the parent class cannot perform this fit."""
        if not isinstance(self.steps, list | tuple):
            return False
        for step in iter_leaf_steps(self):
            is_union = inherits_from(step, "FeatureUnion", "ColumnTransformer")
            if is_union and any(map(contains_coreset, iter_estimator_tree(step))):
                raise ValueError(
                    f"A coreset cannot drop rows from inside a {type(step).__name__}. "
                    "Make it a step of the pipeline itself."
                )
        # A search may set the coreset step to "passthrough", and still pass the same parameters.
        is_weighted = "sample_weight" in params and not is_metadata_routing_enabled()
        is_validated = any(name.endswith(_VALIDATION_PARAMS) for name in params)
        return is_weighted or is_validated or contains_coreset(self)

    @with_callbacks
    def _fit_steps(self, method: str, X: Any, y: Any, params: dict[str, Any]) -> Any:
        """Fit the steps, and return the result of ``method`` for every row of ``X``."""
        params, is_routed = dict(params), is_metadata_routing_enabled()
        weights = None if is_routed else params.pop("sample_weight", None)
        # The parent class validates ``transform_input`` in ``fit`` only.
        BasePipeline([("step", "passthrough")], transform_input=self.transform_input).fit(None)
        steps = flatten_steps(self, method, params)
        hook_params = route_step_params(self, method, params)["callback"]
        run = PipelineRun(self, steps, X, y, weights, hook_params)
        if method == "fit_transform" and _ends_with_coreset(self):
            run.load_collections()  # Representatives need X and y in the same order.
        root = start_callback_context(self, method.replace("_", "-"), len(steps))
        run.call_hook(root, "on_fit_task_begin")
        result = run.fit_steps(root, method, hasattr(self, "transform"))
        run.call_hook(root, "on_fit_task_end")
        self.overridden_params_ = run.overridden_params
        if method == "fit" or not contains_coreset(self):
            return result
        X, (*_, last_step) = run.transform_all_rows(), iter_leaf_steps(self)
        if isinstance(last_step, BaseCoreset):  # An outer pipeline must not train on all rows.
            return last_step.replace_with_representatives(X, run.input_y, run.input_weights)
        if method == "fit_transform" and hasattr(self, "transform"):
            return X
        if method == "fit_predict" and hasattr(last_step, "predict"):
            return last_step.predict(X)
        with use_threads():  # DBSCAN and TSNE have results for their training rows only.
            rows, members = check_numbers(X, "Pipeline"), check_numbers(run.X, "Pipeline")
            return take_rows(result, find_nearest(rows, members[:])[0])

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the steps in order, reducing the data at each coreset step.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe
            The training data.
        y : array-like, default=None
            The targets.
        **params : dict
            Fit parameters, as ``step__parameter`` or routed as metadata. Those with one
            entry per row are subset with the rows. A plain ``sample_weight`` applies
            to every step.

        Returns
        -------
        self : object
            The fitted pipeline.
        """
        self._fit_by("fit", X, y, params)
        return self

    @available_if(_parent_has("fit_transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit on the coreset, then transform every row of ``X``."""
        if y is not None and contains_coreset(self) and not _ends_with_coreset(self):
            warnings.warn(
                "fit_transform returns every row, so a model after this pipeline trains on all "
                "of them. Make it the last step, or use sklearn_coresets.Pipeline for the outer "
                "pipeline too. To transform every row on purpose, call fit and then transform.",
                stacklevel=2,
            )
        return self._fit_by("fit_transform", X, y, params)

    @available_if(_parent_has("fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit on the coreset, then label every row of ``X``."""
        return self._fit_by("fit_predict", X, y, params)

    def _fit_by(self, method: str, X: Any, y: Any, params: dict[str, Any]) -> Any:
        if self._needs_own_fit(params):
            return self._fit_steps(method, X, y, params)
        result = getattr(super(), method)(X, y, **params)
        self.overridden_params_ = {}
        return result


def make_pipeline(
    *steps: Any,
    memory: Any = None,
    transform_input: Sequence[str] | None = ("X_val",),
    verbose: bool = False,
) -> Pipeline:
    """Return a ``Pipeline`` whose steps are named after their types, in lower case.

    The parameters are those of ``sklearn.pipeline.make_pipeline``.
    """
    named_steps = pipeline.make_pipeline(*steps).steps
    return Pipeline(named_steps, memory=memory, transform_input=transform_input, verbose=verbose)
