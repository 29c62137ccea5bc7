"""The base class of constructions that select rows for a given model."""

from abc import abstractmethod
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
lazy from sklearn.ensemble import RandomForestRegressor
lazy from sklearn.metrics import get_scorer
lazy from sklearn.svm import SVC

from .._coreset import Coreset
from .._data import Data, Downstream, FitResult
from .._numerics.sampling import sample_uniformly
from .._utils.containers import is_frame
from .._utils.estimators import get_estimator_type, get_seed_params
from .._utils.sklearn_compat import HasMethods, Interval, clone_without_callbacks
from .._utils.targets import Classes, get_class_codes
from ._allocation import check_size, keep_rare_classes
from ._budgeted import SupervisedCoreset
from ._group import Group, Selection
from ._target_totals import restore_class_totals


class ModelAwareCoreset[Diagnostics](SupervisedCoreset[Diagnostics | None]):
    """Base class of constructions that select from all classes at once, for a given model.

    A subclass implements ``_search_coreset(group, classes, estimator)``, which returns a
    ``FitResult``. ``estimator=None`` means the later steps of ``sklearn_coresets.Pipeline``.
    """

    _parameter_constraints = {
        **SupervisedCoreset._parameter_constraints,
        "estimator": [HasMethods(["fit"]), None],
        "scoring": [str, callable, None],
        "cv": ["cv_object"],
        "epsilon": [Interval(Real, 0, None, closed="left"), None],
    }
    _default_epsilon = 0.005
    __metadata_request__fit = {"groups": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        scoring: Any = None,
        cv: Any = None,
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
        super().__init__(
            epsilon=epsilon,
            size=size,
            stratify=stratify,
            min_class_size=min_class_size,
            class_allocation=class_allocation,
            preprocessor=preprocessor,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None, groups: Any = None
    ) -> Self:
        """Build the coreset and store it as ``coreset_``.

        Parameters
        ----------
        X, y, sample_weight, keep : array-like
            As in ``BaseCoreset.fit``.
        groups : array-like of shape (n_samples,), default=None
            The group of each row, for a construction that holds out validation rows.
            No group is split between training and validation, unless ``cv`` does so.

        Returns
        -------
        self : object
            The fitted construction.
        """
        self.fit_step(X, y, Downstream(), sample_weight, keep=keep, groups=groups)
        return self

    def fit_reduce(
        self, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None, groups: Any = None
    ) -> Coreset:
        """Build the coreset and return it. The parameters are those of ``fit``."""
        return self.fit(X, y, sample_weight, keep, groups).coreset_

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None, groups: Any = None
    ) -> Any:
        """Build the coreset, and replace each row as ``BaseCoreset.fit_transform`` does."""
        return self._fit_and_replace(X, y, sample_weight, keep, groups=groups)

    @abstractmethod
    def _search_coreset(
        self, group: Group, classes: Classes | None, estimator: Any
    ) -> FitResult[Diagnostics | None]:
        """Return a coreset with each class and ``group.keep``, of at most ``group.max_size`` rows.

        ``keep`` includes the rare classes, and ``estimator`` is a seeded clone of the model.
        """

    def _find_classes(self, y: Any, downstream: Downstream) -> Classes | None:
        if self.estimator is not None:
            downstream = Downstream(get_estimator_type(self.estimator))
        return super()._find_classes(y, downstream)

    def _reduce_group(self, group: Group, classes: Classes | None) -> FitResult[Diagnostics | None]:
        if isinstance(scoring := getattr(self, "scoring", None), str):
            get_scorer(scoring)  # An invalid name should raise before the search.
        check_size(group.split_by_class(classes), group.size)
        if group.size is None:
            epsilon = self._default_epsilon if group.epsilon is None else group.epsilon
            group = replace(keep_rare_classes(group, classes), epsilon=epsilon)
        is_limited = group.max_size < len(group) or isinstance(group.class_allocation, dict)
        if group.keep.all() or not (is_limited or group.epsilon is not None):
            return FitResult(group.data.make_full_coreset(), None)
        data = group.data._replace(cv=getattr(self, "cv", None))
        group = replace(group, data=data)
        # The default models read neither raw tables nor frames of ``SparseDtype``.
        is_default = self.estimator is None and group.downstream.estimator is None
        if is_default and (data.is_encoded or (data.rows.is_sparse and is_frame(data.X))):
            group = replace(group, data=data._replace(X=data.rows[:]))
        estimator = self._make_estimator(group, classes)
        result = replace(self._search_coreset(group, classes, estimator), model_seed=group.seed[0])
        return result if group.data is data else self._restore_input_rows(result, data)

    def _make_estimator(self, group: Group, classes: Classes | None) -> Any:
        """Return a seeded clone of the model, so that a candidate's score is deterministic."""
        estimator = self.estimator if self.estimator is not None else group.downstream.estimator
        if estimator is None:
            estimator = RandomForestRegressor(10) if classes is None else SVC()
        seed_params = get_seed_params(estimator, group.seed[0])
        return clone_without_callbacks(estimator).set_params(**seed_params)

    def _restore_input_rows(self, result: FitResult[Any], data: Data) -> FitResult[Any]:
        """Return the result of a search on ``data.rows``, with the rows of ``data.X``."""
        return replace(result, coreset=data.restore_rows(result.coreset))

    def _sample_uniformly(self, group: Group, classes: Classes | None) -> FitResult[Any]:
        """Return a sample, for a group with one class or whose ``keep`` fills its ``size``."""
        kept, others = np.flatnonzero(group.keep), np.flatnonzero(~group.keep)
        selection = Selection[None](kept, group.weights[kept])
        if size := (group.size or len(kept) + 1) - len(kept):
            indices, weights = sample_uniformly(group.weights[others], size, group.make_rng())
            selection = Selection(
                np.append(kept, others[indices]), np.append(selection.weights, weights)
            )
        indices, weights, _ = restore_class_totals(
            group, get_class_codes(classes, len(group)), selection
        )
        return FitResult(group.make_coreset(indices, weights), None)
