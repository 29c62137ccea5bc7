"""From an SVM and a budget to its exact or its clustered support vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._numerics.rows import Array
from ..._utils.estimators import inherits_from
from ..._utils.targets import Classes
from ..._weighting import compute_scale_gamma
from ...base import Group, Selection
from ...base._allocation import limit_size_to_quotas
from ...base._distinct import DistinctRows
from ...base._target_totals import match_target_totals
from .working_set import SupportVectorProblem

_PILOT_FRACTION = 1 / 3  # Of ``size``.
_MIN_PILOT_SIZE, MAX_PILOT_SIZE = 200, 3000


def make_problem(group: Group, classes: Classes | None, svm: Any) -> SupportVectorProblem:
    """Return the problem of ``svm``, with the parameters that depend on all rows resolved."""
    if inherits_from(svm, "SVC") != (classes is not None) or group.y.shape[1:] not in ((), (1,)):
        raise ValueError(
            "SupportVectorCoreset requires class labels for an SVC and one numeric target for an "
            f"SVR; got {type(svm).__name__} and y of shape {group.y.shape}. Check stratify."
        )
    params: dict[str, Any] = {"verbose": False}
    if svm.gamma == "scale":
        params["gamma"] = compute_scale_gamma(group.data.rows)
    if classes is not None and svm.class_weight is not None:  # The fits see class codes.
        totals = np.bincount(classes.codes, group.weights)
        factors = (totals.mean() / totals).tolist()
        if svm.class_weight != "balanced":
            factors = [svm.class_weight.get(name, 1.0) for name in classes.names.tolist()]
        params["class_weight"] = dict(enumerate(factors))
    if getattr(svm, "probability", False) is True:
        params["probability"] = False
    return SupportVectorProblem(
        clone(svm).set_params(**params), DistinctRows.from_group(group, classes)
    )


def select_support_vectors(
    problem: SupportVectorProblem,
    epsilon: float | None,
    size: int | None,
    min_sizes: Array,
    report_round: Callable[[], object] = lambda: None,
) -> tuple[Selection[Any], float]:
    """Return the exact selection and its violation if it fits ``size``, or else medoids and NaN."""
    distinct = problem.distinct
    if size is None:
        return problem.complete_solution(
            problem.find_support_vectors(problem.fit_pilot(), epsilon or 0, report_round), min_sizes
        )
    keep = distinct.group.keep
    quotas = np.minimum(min_sizes, np.bincount(distinct.codes[~keep], minlength=len(min_sizes)))
    kept_count = int(keep.sum())
    size = kept_count + limit_size_to_quotas(distinct.group, size - kept_count, quotas)
    if size >= len(distinct) and not epsilon:
        return Selection(np.arange(len(distinct)), distinct.group.weights), 0.0
    pilot_size = min(max(round(_PILOT_FRACTION * size), _MIN_PILOT_SIZE), MAX_PILOT_SIZE)
    pilot = problem.fit_pilot(pilot_size, clusters=True)
    # The pilot's margin holds about as many rows as the exact model has support vectors.
    # The iteration costs several fits on them, so with ``size`` alone they must fit easily.
    if (problem.is_convex or epsilon) and (
        np.count_nonzero(pilot.violations > (epsilon or 0))
        <= (0.5 if epsilon is None else 1.5) * size
    ):
        solution = problem.find_support_vectors(pilot, epsilon or 0, report_round, size)
        selection, violation = problem.complete_solution(solution, min_sizes)
        if len(selection.indices) <= size:
            return selection, violation
    selection = problem.cluster_support_vectors(pilot, size, min_sizes)
    if distinct.targets.ndim == 2:
        selection = match_target_totals(distinct.group, selection)
    return selection, np.nan
