"""The coreset for ``SVC`` and ``SVR``."""

from typing import Any

import numpy as np
from tqdm import tqdm
lazy from sklearn.svm import SVC, SVR

from ..._data import Downstream, StepOutput
from ..._merging.partitions import PartitionedInput
from ..._utils.docstrings import fill_docstring
from ..._utils.estimators import inherits_from, iter_leaf_steps
from ..._utils.targets import Classes
from ...base import FitResult, Group, ModelAwareCoreset
from ...base._allocation import count_required_rows
from ...base._collection import CollectionSampler
from .decision import is_convex_svm, is_supported_svm
from .distributed_svm import find_collection_support_vectors
from .selection import make_problem, select_support_vectors


@fill_docstring()
class SupportVectorCoreset(ModelAwareCoreset[float]):
    """The rows and weights that determine an ``SVC`` or ``SVR``.

    Duplicate rows are merged, and the model is refitted on a working set until no other
    row violates its optimality conditions. This instance selection is exact, and fast
    where few rows are support vectors. With noisy labels many are: then pass ``size``,
    and the support vectors are replaced by weighted medoids.

    Parameters
    ----------
    estimator : SVC or SVR, default=None
        The model, with any built-in kernel. None means the next step of
        ``sklearn_coresets.Pipeline`` if it is such a model, and otherwise ``SVC()`` or
        ``SVR()``. Put any scaler ahead of this step. Outside that pipeline, give the model a
        numeric ``gamma``, since "scale" depends on the rows that it is fitted on.
    epsilon : float, default=None
        The largest violation to accept, beyond the model's ``tol``: how far a dropped row
        may lie inside the margin, or outside the tube of an ``SVR``. 0 gives the model of
        all rows. With no ``size`` either, 0.005. A sigmoid kernel, or a polynomial one with
        ``coef0 < 0``, has several optima, so with it 0 keeps all rows.
    {parameters}
    {execution}

    Attributes
    ----------
    max_violation_ : float
        The certificate: the largest violation over all dropped rows. NaN if ``size`` was
        reached and the support vectors were clustered.
    {attributes}

    See Also
    --------
    GuidedCoreset : Selects a construction and a size for a given model.
    ImportanceCoreset : The construction for trees, boosting and linear models.

    References
    ----------
    I. W. Tsang, J. T. Kwok and P.-M. Cheung, "Core vector machines", JMLR, 2005.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> from sklearn_coresets import SupportVectorCoreset, make_pipeline
    >>> X, y = make_moons(5000, noise=0.1, random_state=0)
    >>> model = make_pipeline(SupportVectorCoreset(epsilon=0), SVC()).fit(X, y)
    >>> difference = model.decision_function(X) - SVC().fit(X, y).decision_function(X)
    >>> len(model[0].coreset_) < 300, bool(abs(difference).max() < 0.01)
    (True, True)
    """

    _parameter_constraints = {
        name: constraint
        for name, constraint in ModelAwareCoreset._parameter_constraints.items()
        if name not in ("scoring", "cv")
    }
    _encoding_method = None

    def __init__(
        self,
        estimator: Any = None,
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
        super().__init__(
            estimator,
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

    def _store_diagnostics(self, diagnostics: float | None) -> None:
        self.max_violation_ = 0.0 if diagnostics is None else diagnostics

    def _make_estimator(self, group: Group, classes: Classes | None) -> Any:
        estimator = super()._make_estimator(group, classes)
        if not is_supported_svm(estimator):
            if self.estimator is not None or inherits_from(
                [*iter_leaf_steps(estimator)][-1], "SVC", "SVR"
            ):
                raise ValueError(
                    "SupportVectorCoreset requires an SVC or SVR with a built-in kernel, with no "
                    f"step between the two; got {estimator!r}."
                )
            estimator = SVR() if classes is None else SVC()
        return estimator

    def _reduce_collection(
        self, collection: PartitionedInput, downstream: Downstream
    ) -> StepOutput:
        source = CollectionSampler(self, collection, downstream)
        with self._use_threads():
            group, classes = source.make_group(source.pilot_sample)
            svm, epsilon, size = self._make_estimator(group, classes), group.epsilon, group.size
            if epsilon == 0 and size is None and not is_convex_svm(svm):
                return source.reduce_sample(source.draw_uniform_sample(np.inf))
            if classes is not None and len(classes.names) == 1:
                return source.reduce_sample(source.draw_uniform_sample(2 * (size or 0)))
            epsilon = self._default_epsilon if epsilon is None and size is None else epsilon
            return find_collection_support_vectors(source, svm, epsilon, size)

    def _search_coreset(
        self, group: Group, classes: Classes | None, estimator: Any
    ) -> FitResult[Any]:
        if classes is not None and len(classes.names) == 1:
            return self._sample_uniformly(group, classes)
        problem, min_sizes = (
            make_problem(group, classes, estimator),
            count_required_rows(group, classes),
        )
        if group.epsilon == 0 and group.max_size == len(group) and not problem.is_convex:
            return FitResult(group.data.make_full_coreset(), None)
        with tqdm(desc="SupportVectorCoreset", unit="round", disable=not self.verbose) as bar:
            (indices, weights, _), violation = select_support_vectors(
                problem, group.epsilon, group.size, min_sizes, bar.update
            )
            bar.total = bar.n = max(bar.n, 1)
        return FitResult(problem.distinct.group.make_coreset(indices, weights), violation)
