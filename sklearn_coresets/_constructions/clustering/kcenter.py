"""The coreset for the k-center cost."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from ..._numerics.distances import normalize_rows
from ..._numerics.partition import count_exact_members, partition_for_members
from ..._numerics.rows import Array, Rows
from ..._utils.docstrings import fill_docstring
from ..._utils.sklearn_compat import Interval, StrOptions
from ...base import (
    FitResult,
    Group,
    MergeableMixin,
    MergePolicy,
    PerClassCoreset,
    Selection,
    SelectionTraits,
)
from .far_apart import FarApartRounds
from .farthest_first import FarthestFirst, are_most_rows_isolated


@fill_docstring()
class KCenterCoreset(MergeableMixin, PerClassCoreset[float]):
    """Instance selection in farthest-point order, so that every row is near a member.

    Each member is the row farthest from those before it, with the total weight of the
    rows nearest to it. If every row is within r of a member, the k-center cost of any
    centers differs by at most r. The order stops once that is proved to be within
    1 + ε; the rows needed for this grow exponentially with the dimension.

    The order is exact for at least 2,048 rows of each class. Later members are selected in
    the cells of a partition, so time is near-linear in the rows and in ``size``.

    Parameters
    ----------
    n_clusters : int, default=3
        The number of centers, k, in each class.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance.
    epsilon : float, default=None
        The relative error of the cost. With no ``size`` either, the order stops at
        0.3 or at 1,000 rows for each class.
    {parameters}
    {execution}

    Attributes
    ----------
    covering_radii_ : ndarray of shape (n_groups,)
        The largest distance from a row to the nearest member of its group, or an upper
        bound on it if the group was partitioned or merged.
    {attributes}

    See Also
    --------
    KCenter : k-center clustering on this coreset.
    MedoidCoreset : Minimizes the mean distance instead of the maximum.

    References
    ----------
    T. F. Gonzalez, "Clustering to minimize the maximum intercluster distance",
    Theoretical Computer Science, 1985.

    Examples
    --------
    >>> from sklearn_coresets import KCenterCoreset
    >>> X = [[0], [1], [4], [9], [10]]
    >>> fitted = KCenterCoreset(size=3).fit(X, keep=[True] + 4 * [False])
    >>> fitted.coreset_.indices, fitted.covering_radii_
    (array([0, 4, 2]), array([1.]))
    """

    _parameter_constraints = {
        **PerClassCoreset._parameter_constraints,
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "metric": [StrOptions({"euclidean", "cosine"})],
    }
    _traits = SelectionTraits(
        0.3, 1000, handles_keep=True, is_ordered=True, training_fill="uniform", reweighting="always"
    )
    merge_policy = MergePolicy("sum")

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        metric: str = "euclidean",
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
        self.n_clusters = n_clusters
        self.metric = metric

    def _map_to_euclidean(self, rows: Rows) -> Rows:
        return normalize_rows(rows) if self.metric == "cosine" else rows

    def _select_rows(self, group: Group) -> Selection[float]:
        X, rng, target_radius = self._map_to_euclidean(group.X), group.make_rng(), 0.0
        traversal = FarthestFirst(X, rng.integers(len(X), size=1))
        if group.epsilon is not None:
            # k + 1 rows are this far apart, so no k centers cost less than half of it.
            spacing = traversal.extend_order(self.n_clusters, 0.0)
            epsilon = math.sqrt(1 + group.epsilon) - 1 if self.metric == "cosine" else group.epsilon
            target_radius = epsilon / (1 + epsilon) * spacing / 2
            if group.size is None and are_most_rows_isolated(X, target_radius, rng):
                return self._select_full_group(group)
        kept, exact_size = np.flatnonzero(group.keep), count_exact_members(len(X))
        if len(kept):
            traversal = FarthestFirst(X, kept[:exact_size])
        elif len(traversal.order) > group.max_size:
            traversal = FarthestFirst(X, np.array(traversal.order[:1]))
        size = group.max_size
        radius = traversal.extend_order(
            min(size, exact_size),
            target_radius,
            lambda fraction: group.report_progress(fraction * min(exact_size / size, 1)),
        )
        order, labels = np.array(traversal.order), traversal.compute_labels()
        if len(kept) > exact_size or (len(order) < size and radius > target_radius):
            rounds = FarApartRounds(X, partition_for_members(X, size, rng), order, labels)
            if len(kept) > exact_size:
                rounds.add_rows(kept[exact_size:])
            radius = rounds.extend_order(size, target_radius, group.report_progress)
            order, labels = rounds.order, rounds.labels
        return Selection(order, np.bincount(labels, group.weights), radius)

    def _describe_full_group(self, group: Group) -> float:
        return 0.0

    def _store_diagnostics(self, diagnostics: list[float]) -> None:
        # The cosine distance is half the squared distance between unit rows.
        radii = np.array(diagnostics)
        self.covering_radii_ = radii**2 / 2 if self.metric == "cosine" else radii

    def get_node_errors(self, result: FitResult[Any], epsilon_factor: float) -> list[float]:
        """Return the covering radius of each group."""
        return result.diagnostics

    def adjust_error_bounds(self, result: FitResult[Any], errors: Array) -> FitResult[Any]:
        """Return ``result`` with radii that cover the rows that inner nodes dropped."""
        return replace(result, diagnostics=(result.diagnostics + errors).tolist())
