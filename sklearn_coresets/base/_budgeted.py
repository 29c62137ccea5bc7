"""The parameters that per-class and model-aware constructions share."""

from abc import abstractmethod
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._data import Data, Downstream, FitResult
from .._utils.sklearn_compat import HasMethods, Interval, RealNotInt, StrOptions
from .._utils.targets import Classes
from .._utils.validation import draw_seed, resolve_size
from ._allocation import check_class_allocation
from ._base import BaseCoreset
from ._group import Group

EPSILON_CONSTRAINTS = {"epsilon": [Interval(Real, 0, 1, closed="right"), None]}
SIZE_CONSTRAINTS = {
    "size": [
        Interval(Integral, 1, None, closed="left"),
        Interval(RealNotInt, 0, 1, closed="right"),
        None,
    ],
    "stratify": ["boolean", StrOptions({"auto"})],
    "min_class_size": [Interval(Integral, 0, None, closed="left")],
    "class_allocation": [StrOptions({"auto", "proportional", "balanced"}), dict],
    "random_state": ["random_state"],
}
EXECUTION_CONSTRAINTS = {
    "preprocessor": [StrOptions({"auto"}), HasMethods(["fit", "transform"]), None],
    "n_jobs": [Integral, None],
    "verbose": ["verbose"],
}


class BudgetedCoreset[Diagnostics](BaseCoreset[Diagnostics]):
    """A construction whose budget is ``epsilon``, ``size`` or both."""

    _parameter_constraints = {**EPSILON_CONSTRAINTS, **SIZE_CONSTRAINTS, **EXECUTION_CONSTRAINTS}

    def __init__(
        self,
        *,
        epsilon: float | None = None,
        size: float | None = None,
        stratify: bool | str = "auto",
        min_class_size: int = 20,
        class_allocation: str | dict[Any, int] = "auto",
        preprocessor: Any = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.epsilon = epsilon
        self.size = size
        self.stratify = stratify
        self.min_class_size = min_class_size
        self.class_allocation = class_allocation
        self.preprocessor = preprocessor
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @abstractmethod
    def _reduce_group(self, group: Group, classes: Classes | None) -> FitResult[Diagnostics]:
        """Return the coreset of ``group``, which has all rows of positive weight."""

    def _build_coreset(self, data: Data, downstream: Downstream) -> FitResult[Diagnostics]:
        group, classes = self._make_group(data, downstream)
        return self._check_result(self._reduce_group(group, classes), classes)

    def _make_group(self, data: Data, downstream: Downstream) -> tuple[Group, Classes | None]:
        """Return the rows of positive weight with the budget for them, and their classes."""
        group = Group(
            data, downstream, None, data.weights, data.keep, (draw_seed(self.random_state),)
        ).drop_zero_weights()
        classes = self._find_classes(group.y, downstream)
        epsilon = self.epsilon and self.epsilon * downstream.epsilon_factor
        size, allocation = resolve_size(self.size, len(group)), self.class_allocation
        if isinstance(allocation, dict) and not downstream.is_merged:
            size = check_class_allocation(allocation, classes, size)
        group = replace(
            group,
            epsilon=epsilon,
            size=size,
            min_class_size=self.min_class_size,
            class_allocation=allocation,
        )
        return group, classes

    def _check_result(
        self, result: FitResult[Diagnostics], classes: Classes | None
    ) -> FitResult[Diagnostics]:
        weights = result.coreset.sample_weight
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError(
                "X or sample_weight spans more orders of magnitude than float64 can represent. "
                "Rescale them, or set negligible weights to zero."
            )
        return replace(result, labels=None if classes is None else classes.names)


class SupervisedCoreset[Diagnostics](BudgetedCoreset[Diagnostics]):
    """A construction that requires ``y``, and selects from all classes at once."""

    def _make_group(self, data: Data, downstream: Downstream) -> tuple[Group, Classes | None]:
        if data.y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return super()._make_group(data, downstream)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
