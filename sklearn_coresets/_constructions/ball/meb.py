"""Coresets for the minimum enclosing ball."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ..._numerics.blocks import use_threads
from ..._numerics.rows import Array
from ..._utils.docstrings import fill_docstring
from ..._utils.sklearn_compat import Interval, StrOptions, validate_params
from ..._utils.validation import check_numbers
from ...base import (
    FitResult,
    Group,
    MergeableMixin,
    MergePolicy,
    PerClassCoreset,
    Selection,
    SelectionTraits,
)
from .badoiu_clarkson import Ball, find_enclosing_ball
from .farthest_queries import (
    are_most_rows_extreme,
    find_query_cover,
    find_tightest_cover,
    sort_by_center_distance,
)


@validate_params(
    {"X": ["array-like", "sparse matrix"], "epsilon": [Interval(Real, 0, 1, closed="both")]},
    prefer_skip_nested_validation=True,
)
def minimum_enclosing_ball(X: Any, epsilon: float = 1e-4) -> tuple[Array, float]:
    """Return a ball that encloses every row and is within 1 + ε of the smallest.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The points.
    epsilon : float, default=1e-4
        The relative error of the radius. 0 solves to the limit of rounding.

    Returns
    -------
    center : ndarray of shape (n_features,)
        The center.
    radius : float
        The distance from it to the farthest row.

    See Also
    --------
    MEBCoreset : The rows that determine the ball of each class.
    KCenter : Clustering with several enclosing balls.

    Examples
    --------
    >>> from sklearn_coresets import minimum_enclosing_ball
    >>> center, radius = minimum_enclosing_ball([[0, 0], [6, 8], [3, 3]])
    >>> center.round(6), round(radius, 6)
    (array([3., 4.]), 5.0)
    """
    with use_threads():
        rows = check_numbers(X, "minimum_enclosing_ball")
        # The generator only selects the initial working set, so a fixed seed suffices.
        ball = find_enclosing_ball(rows, epsilon, np.random.default_rng(0))
    return ball.center, ball.radius


@fill_docstring()
class MEBCoreset(MergeableMixin, PerClassCoreset[Ball]):
    """Instance selection of the rows that determine each class's minimum enclosing ball.

    These are extreme rows, not typical ones. They share the class's weight equally.
    Ahead of a classifier or regressor, the default adds a uniform sample of the rows.

    Parameters
    ----------
    guarantee : {"radius", "queries"}, default="radius"
        "radius" keeps at most 2/ε + 1 rows, whose ball is within 1 + ε of the data's.
        "queries" keeps the farthest distance from *every* point to within 1 + ε; in
        high dimensions that takes most of the rows.
    epsilon : float, default=None
        That relative error. With no ``size`` either, 0.01. With ``size`` alone, rows
        that the ball does not need are added by decreasing distance from the center.
    {parameters}
    {execution}

    Attributes
    ----------
    centers_ : ndarray of shape (n_groups, n_features)
        The center of each group's ball.
    radii_ : ndarray of shape (n_groups,)
        The radius with which that ball encloses every row of the group.
    radius_bounds_ : ndarray of shape (n_groups, 2)
        The certificate: a lower and an upper bound on the smallest possible radius.
    {attributes}

    See Also
    --------
    minimum_enclosing_ball : The center and radius only.
    KCenterCoreset : Rows that cover the interior too.

    References
    ----------
    M. Bădoiu and K. L. Clarkson, "Smaller core-sets for balls", SODA 2003.

    Examples
    --------
    >>> from sklearn_coresets import MEBCoreset
    >>> X = [[-1, 0], [1, 0], [0, 0.99]]
    >>> MEBCoreset(min_class_size=0).fit_reduce(X).indices
    array([0, 1])
    >>> MEBCoreset(guarantee="queries", min_class_size=0).fit_reduce(X).indices
    array([0, 1, 2])
    """

    _parameter_constraints = {
        **PerClassCoreset._parameter_constraints,
        "guarantee": [StrOptions({"radius", "queries"})],
    }
    _traits = SelectionTraits(
        0.01, handles_keep=True, training_fill="uniform", reweighting="always"
    )
    # Only the "queries" guarantee merges, and only if ``size`` does not truncate it.
    merge_policy = MergePolicy("sum", limits_node_size=False)

    def __init__(
        self,
        *,
        guarantee: str = "radius",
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
        self.guarantee = guarantee

    def _select_rows(self, group: Group) -> Selection[Ball]:
        X, kept = group.X, np.flatnonzero(group.keep)
        rng, epsilon = group.make_rng(), group.epsilon
        if group.downstream.is_merged and are_most_rows_extreme(X, epsilon or 0.0, rng):
            return Selection(np.arange(len(group)), group.weights)
        capacity = group.max_size - (0 if group.max_size == len(group) else len(kept))
        ball = find_enclosing_ball(X, epsilon or 0.0, group.make_rng(), max(capacity, 1))
        members = ball.coreset
        if self.guarantee == "queries" or group.downstream.is_merged:
            cover = None if epsilon is None else find_query_cover(X, ball, epsilon, capacity, rng)
            members = find_tightest_cover(X, ball, capacity, rng) if cover is None else cover
        members = np.union1d(members[:capacity], kept)
        if epsilon is None:
            order = sort_by_center_distance(X, ball)[0][: group.max_size]
            members = np.append(members, order[~np.isin(order, members)])[: group.max_size]
        if len(members) == len(group):
            return Selection(np.arange(len(group)), group.weights, ball)
        weights = np.full(len(members), group.weights.sum() / len(members))
        return Selection(members, weights, ball)

    def _describe_full_group(self, group: Group) -> Ball:
        return find_enclosing_ball(group.X, 0.0, group.make_rng())

    def _store_diagnostics(self, diagnostics: list[Ball]) -> None:
        self.centers_ = np.array([ball.center for ball in diagnostics])
        self.radii_ = np.array([ball.radius for ball in diagnostics])
        self.radius_bounds_ = np.array([(ball.lower_bound, ball.radius) for ball in diagnostics])

    def get_node_errors(self, result: FitResult[Any], epsilon_factor: float) -> list[float]:
        """Return the logarithm of the factor by which a node may shrink a distance."""
        epsilon = epsilon_factor * (self.epsilon or self._traits.default_epsilon)
        return [0.0 if ball is None else float(np.log1p(epsilon)) for ball in result.diagnostics]

    def adjust_error_bounds(self, result: FitResult[Any], errors: Array) -> FitResult[Any]:
        """Return ``result`` with radii that enclose the rows that inner nodes dropped."""
        pairs = zip(result.diagnostics, np.exp(errors))
        balls = [ball._replace(radius=ball.radius * factor) for ball, factor in pairs]
        return replace(result, diagnostics=balls)
