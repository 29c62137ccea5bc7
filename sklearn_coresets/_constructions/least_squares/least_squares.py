"""The exact coreset for linear least squares."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from ..._numerics.rows import MappedRows, Rows, to_dense
from ..._utils.docstrings import fill_docstring
from ..._utils.targets import find_classes
from ..._utils.validation import check_numbers
from ...base import Group, MergeableMixin, MergePolicy, PerClassCoreset, Selection, SelectionTraits
from ...base._budgeted import EXECUTION_CONSTRAINTS, SIZE_CONSTRAINTS
from .caratheodory import count_moments, select_moment_coreset

_MAX_COLUMNS = 100


def _append_targets(group: Group) -> Rows:
    """Return the rows with their targets as further columns, unless those are all equal."""
    X, y = group.X, group.y
    if y is None:
        return X
    values = np.asarray(to_dense(y)).reshape(len(X), -1)
    if (values == values[0]).all():
        return X
    if values.dtype.kind in "OSUT" and values.shape[1] == 1 and isinstance(values[0, 0], str):
        classes = find_classes(y, True)
        assert classes is not None
        values = classes.codes[:, None] == np.arange(1, len(classes.names))
    targets = check_numbers(values, "LeastSquaresCoreset")
    return MappedRows(lambda key: np.hstack([X[key], targets[key]]), len(X))


@fill_docstring()
class LeastSquaresCoreset(MergeableMixin, PerClassCoreset[None]):
    """Rows on which linear least squares gives exactly the model of all rows.

    The coreset has the total weight, mean and covariance of each class, or of the rows
    and their targets together. So ``LinearRegression``, ``Ridge``, ``Lasso`` and
    ``RidgeClassifier`` fit the same coefficients and intercept, for every ``alpha``.
    A classifier needs ``y`` to be read as classes, which ``sklearn_coresets.Pipeline`` ensures.
    With d columns, targets included, a group keeps at most (d + 1)(d + 2) / 2 rows.
    Time grows with d⁶, so more than 100 columns raise an error, unless the rows
    are too few to reduce: then all are kept.

    Parameters
    ----------
    {parameters}
    {execution}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    GuidedCoreset : Data pruning for any estimator.
    StreamingCoreset : Out-of-core construction from chunks.

    Notes
    -----
    It is exact, so it has no ``epsilon``, and ``size`` is only a cap: an insufficient one
    raises an error that states the required size. It draws no random numbers.

    References
    ----------
    A. Maalouf, I. Jubran and D. Feldman, "Fast and accurate least-mean-squares
    solvers", NeurIPS 2019.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_coresets import LeastSquaresCoreset
    >>> LeastSquaresCoreset().fit_reduce(*load_diabetes(return_X_y=True))
    <Coreset of 77 rows × 10 features, total weight 442>
    """

    _parameter_constraints = {**SIZE_CONSTRAINTS, **EXECUTION_CONSTRAINTS}
    _traits = SelectionTraits(training_fill=None, reweighting=None)  # It is exact.
    _encoding_method = None
    merge_policy = MergePolicy("sum", limits_node_size=False)

    def __init__(
        self,
        *,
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
            size=size,
            stratify=stratify,
            min_class_size=min_class_size,
            class_allocation=class_allocation,
            preprocessor=preprocessor,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )

    def _select_within_budget(self, groups: list[Group], size: int | None) -> list[Selection]:
        max_unreduced_size = self.min_class_size if size is None else 1
        groups = [replace(group, size=None) for group in groups]
        is_rare = [len(group) <= max_unreduced_size for group in groups]
        selections = self._select_from_each(groups, is_rare)
        required_size = sum(len(selection.indices) for selection in selections)
        if size is not None and size < required_size:
            raise ValueError(
                f"size resolves to {size} rows, too small for an exact coreset with the rows "
                f"in keep: it must be at least {required_size}."
            )
        return selections

    def _select_rows(self, group: Group) -> Selection:
        Z = _append_targets(group)
        if Z.n_features > _MAX_COLUMNS:
            if len(Z) <= count_moments(Z.n_features):
                return self._select_full_group(group)
            raise ValueError(
                f"LeastSquaresCoreset supports at most {_MAX_COLUMNS} columns, targets "
                f"included; got {Z.n_features}. They would need "
                f"{count_moments(Z.n_features):,} rows, and the time is cubic in that number."
            )
        members, weights = select_moment_coreset(Z, group.weights, group.report_progress)
        if len(members) == len(Z):
            return self._select_full_group(group)
        return Selection(members, weights)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
