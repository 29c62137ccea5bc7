"""Medoids: rows that represent their nearest neighbors."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

import numpy as np

from ..._numerics.distances import normalize_rows
from ..._numerics.rows import Array, Rows
from ..._utils.docstrings import fill_docstring
from ..._utils.sklearn_compat import StrOptions
from ...base import (
    FitResult,
    Group,
    MergeableMixin,
    MergePolicy,
    PerClassCoreset,
    Selection,
    SelectionTraits,
)
from .facility_location import MAX_EXACT_SIZE, MedoidSearch, assign_to_medoids, find_medoids


def _make_search(group: Group, power: int) -> MedoidSearch:
    return MedoidSearch(power, group.make_rng(), group.min_candidate_count)


def _find_medoids_for_epsilon(X: Rows, group: Group, epsilon: float, power: int) -> Array:
    """Grow the set until its cost is ε of one medoid's, then truncate it by bisection."""
    kept = np.flatnonzero(group.keep)

    def compute_cost(members: Array) -> float:
        return assign_to_medoids(X, group.weights, members, power, group.make_rng())[1]

    single_medoid = find_medoids(X, group.weights, 1, kept[:0], _make_search(group, power))
    target_cost = epsilon * compute_cost(single_medoid)
    size, capacity = 1, group.max_size - len(kept)
    while True:
        size = min(4 * size, capacity)
        added = find_medoids(X, group.weights, size, kept, _make_search(group, power))
        members = np.append(kept, added)
        group.report_progress(size / capacity)
        if compute_cost(members) <= target_cost:
            min_size = max(min(len(kept) + size // 4, len(members)), 1)
            # Each step of the bisection reads all rows, so a large size is found to within 1%.
            step = 1 if len(members) <= MAX_EXACT_SIZE else len(members) // 400
            sizes = range(len(members), min_size - 1, -step)[::-1]
            index = bisect_left(sizes, True, key=lambda m: compute_cost(members[:m]) <= target_cost)
            return members[: sizes[index]]
        if size == capacity:
            return members if group.size is not None else np.arange(len(group))


@fill_docstring()
class MedoidCoreset(MergeableMixin, PerClassCoreset[float]):
    """Instance selection that minimizes the mean distance to a member (facility location).

    Each member has the total weight of the rows nearest to it. There is no n × n matrix.
    More than 1,024 members of a class are selected in the cells of a partition, so time is
    near-linear in the rows and in ``size``.

    Parameters
    ----------
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance.
    epsilon : float, default=None
        The mean distance to the nearest member, relative to that of one member. With
        no ``size`` either, it stops at 0.3 or at 1,000 rows for each class.
    {parameters}
    {execution}

    Attributes
    ----------
    mean_distances_ : ndarray of shape (n_groups,)
        The weighted mean distance from a row to the nearest member of its group, or an upper
        bound on it if the group was partitioned or merged.
    {attributes}

    See Also
    --------
    KCenterCoreset : Minimizes the maximum distance instead of the mean.
    KernelCoreset : Matches the distribution of the data.

    Examples
    --------
    >>> from sklearn_coresets import MedoidCoreset
    >>> coreset = MedoidCoreset(size=2).fit_reduce([[0], [1], [2], [20], [21], [22]])
    >>> coreset.X.ravel(), coreset.sample_weight
    (array([ 1, 21]), array([3., 3.]))
    """

    _parameter_constraints = {
        **PerClassCoreset._parameter_constraints,
        "metric": [StrOptions({"euclidean", "cosine"})],
    }
    _traits = SelectionTraits(
        0.3, 1000, handles_keep=True, training_fill="uniform", reweighting="always"
    )
    merge_policy = MergePolicy("sum")

    def __init__(
        self,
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
        self.metric = metric

    def _map_to_euclidean(self, rows: Rows) -> Rows:
        return normalize_rows(rows) if self.metric == "cosine" else rows

    def _get_power(self) -> int:
        """Return 2 for the cosine distance, which is half the squared distance of unit rows."""
        return 2 if self.metric == "cosine" else 1

    def _select_rows(self, group: Group) -> Selection[float]:
        X, power = self._map_to_euclidean(group.X), self._get_power()
        members = np.flatnonzero(group.keep)
        capacity = group.max_size - len(members)
        if capacity and group.epsilon is not None:
            members = _find_medoids_for_epsilon(X, group, group.epsilon, power)
        elif capacity:
            search = _make_search(group, power)._replace(report_progress=group.report_progress)
            added = find_medoids(X, group.weights, capacity, members, search)
            members = np.append(members, added)
        weights, cost = assign_to_medoids(X, group.weights, members, power, group.make_rng())
        return Selection(members, weights, cost / power)

    def _describe_full_group(self, group: Group) -> float:
        return 0.0

    def _store_diagnostics(self, diagnostics: list[float]) -> None:
        self.mean_distances_ = np.array(diagnostics)

    def get_node_errors(self, result: FitResult[Any], epsilon_factor: float) -> list[float]:
        """Return each group's cost, as the root that obeys the triangle inequality."""
        return [cost ** (1 / self._get_power()) for cost in result.diagnostics]

    def adjust_error_bounds(self, result: FitResult[Any], errors: Array) -> FitResult[Any]:
        """Return ``result`` with mean distances that include the rows that inner nodes dropped."""
        roots = self.get_node_errors(result, 1.0) + errors
        return replace(result, diagnostics=(roots ** self._get_power()).tolist())
