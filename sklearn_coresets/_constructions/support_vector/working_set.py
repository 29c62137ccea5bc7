"""The support vectors of all rows, from fits on working sets.

This is the enclosing-ball iteration of Bădoiu and Clarkson in kernel space (Tsang, Kwok
and Cheung, 2005): fit on a subset, add the rows that violate the solution, and repeat.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..._numerics.medoids import find_approximate_medoids
from ..._numerics.rows import Array, group_indices
from ..._numerics.sampling import find_largest, sample_uniformly
from ...base import Selection
from ...base._calibration import calibrate_weights
from ...base._distinct import DistinctRows
from ...base._holdout import select_per_class
from ...base._target_totals import restore_class_totals
from .decision import compute_violations, is_convex_svm

_START_SIZE = 600
_RETAINED_SLACK = 0.05  # A row leaves the working set when it is this far from violating.
_SCREENED_SLACK = 0.4  # Only rows this close are checked between passes over all rows.
_CLUSTERED_SLACK = 0.3  # Rows this close count as support vectors when they are clustered.
_SUPPORT_FRACTION = 0.9  # Of ``size``, for those rows.
_MAX_SHRINKING_ROUNDS = 30  # Afterwards the working set only grows, so the iteration ends.
_CARRIERS_PER_CLASS = 16


class Solution(NamedTuple):
    """Rows that determine the model, and each row's violation of that model."""

    indices: Array
    violations: Array


class SupportVectorProblem:
    """An ``SVC`` or ``SVR`` with a numeric ``gamma``, and the distinct rows to fit it on."""

    def __init__(self, svm: Any, distinct: DistinctRows) -> None:
        self._svm, self.distinct, self._rng = svm, distinct, distinct.group.make_rng()
        self._X, self._weights = distinct.group.X, distinct.group.weights
        self._targets = distinct.targets.reshape(len(distinct))
        self._keep, self._class_count = distinct.group.keep, int(distinct.codes.max()) + 1
        self.is_convex = is_convex_svm(svm)
        # Slacks are in units of the margin, which for an SVR is about the width of its tube.
        self._unit = 1.0 if distinct.targets.ndim == 1 else float(svm.epsilon)

    def fit_svm(self, indices: Array, weights: Array) -> Any:
        """Return the model of the distinct rows at ``indices``."""
        return clone(self._svm).fit(self._X[indices], self._targets[indices], weights)

    def _compute_violations(self, model: Any, indices: Array) -> Array:
        return compute_violations(model, self._X.subset(indices), self._targets[indices])

    def _select_representatives(
        self, indices: Array, size: int, min_sizes: Array, clusters: bool
    ) -> Selection[Any]:
        """Return about ``size`` of ``indices``, as medoids or as a sample of each class."""

        def select_rows(rows: Array, quota: int) -> tuple[Array, Array]:
            if clusters and quota < len(rows):
                return find_approximate_medoids(
                    self._X.subset(rows), self._weights[rows], quota, self._rng
                )
            return sample_uniformly(self._weights[rows], quota, self._rng)

        parts = [
            indices[part] for part in group_indices(self.distinct.codes[indices], self._class_count)
        ]
        counts = np.array([len(part) for part in parts])
        return Selection(
            *select_per_class(select_rows, parts, size, counts, np.minimum(min_sizes, counts))
        )

    def fit_pilot(self, size: int = _START_SIZE, clusters: bool = False) -> Solution:
        """Fit on about ``size`` representative rows."""
        all_rows = np.arange(len(self._weights))
        min_size = max(size // (8 * self._class_count), 1)
        size = max(size, self._class_count)
        indices, weights, _ = self._select_representatives(
            all_rows, size, np.array(min_size), clusters
        )
        return Solution(indices, self._compute_violations(self.fit_svm(indices, weights), all_rows))

    def find_support_vectors(
        self,
        pilot: Solution,
        epsilon: float,
        report_round: Callable[[], object],
        max_size: float = np.inf,
    ) -> Solution:
        """Return rows whose model no other row violates by more than ``epsilon``.

        It stops early, with more than ``max_size`` rows, once the model has that many.
        """
        working, violations = pilot
        violations, tolerance = violations.copy(), epsilon + self._svm.tol
        support, all_rows = working[:0], np.arange(len(violations))
        for round_index in itertools.count():
            is_outside = np.ones(len(violations), bool)
            is_outside[working] = False
            violators = np.flatnonzero(is_outside & (violations > tolerance))
            if round_index and not len(violators):
                break
            if round_index < _MAX_SHRINKING_ROUNDS:
                near = working[violations[working] > -_RETAINED_SLACK * self._unit]
                first_rows = working[np.unique(self.distinct.codes[working], return_index=True)[1]]
                working = np.union1d(np.union1d(near, support), first_rows)
            # A random subset of the violators represents them better than the worst ones do.
            limit = max(2 * len(working), 2 * _START_SIZE)
            working = np.union1d(working, self._rng.permutation(violators)[:limit])
            model = self.fit_svm(working, self._weights[working])
            support = working[model.support_]
            report_round()
            if len(support) > max_size:
                break
            is_screened = violations > -_SCREENED_SLACK * self._unit
            is_screened[working] = True
            screened = np.flatnonzero(is_screened)
            violations[screened] = self._compute_violations(model, screened)
            is_done = not (violations[np.setdiff1d(screened, working, True)] > tolerance).any()
            if (is_done or round_index == 0) and len(others := all_rows[~is_screened]):
                violations[others] = self._compute_violations(model, others)
        return Solution(support, violations)

    def complete_solution(
        self, solution: Solution, min_sizes: Array
    ) -> tuple[Selection[Any], float]:
        """Return the selection of a solution, and the largest violation outside it.

        The weight of the dropped rows goes to a few rows far from the margin. Those do not
        affect the model, so class priors and target totals are preserved at no cost.
        """
        is_selected, violations = self._keep.copy(), solution.violations
        is_selected[solution.indices] = True
        weights = np.where(is_selected, self._weights, 0.0)
        for rows, min_size in zip(group_indices(self.distinct.codes, self._class_count), min_sizes):
            dropped = rows[~is_selected[rows]]
            safe = dropped[violations[dropped] < -10 * self._svm.tol]
            if not len(safe):
                weights[dropped] = self._weights[dropped]
                continue
            count = max(_CARRIERS_PER_CLASS, min_size)
            safe = safe[find_largest(-violations[safe], max(len(safe) // 2, count))]
            safe = safe[self._targets[safe].argsort(kind="stable")]
            carriers = safe[np.unique(np.linspace(0, len(safe) - 1, count).astype(int))]
            weights[carriers] = self._weights[dropped].sum() / len(carriers)
            if self.distinct.targets.ndim == 2:
                mean = np.average(self._targets[dropped], weights=self._weights[dropped])
                weights[carriers] = calibrate_weights(
                    self._targets[carriers, None] - mean, weights[carriers]
                )
        indices = np.flatnonzero(weights)
        return Selection(indices, weights[indices]), float(violations[weights == 0].max(initial=0))

    def cluster_support_vectors(
        self, pilot: Solution, size: int, min_sizes: Array
    ) -> Selection[Any]:
        """Return ``size`` weighted medoids, mostly of the rows that ``pilot`` deems support."""
        kept, codes = np.flatnonzero(self._keep), self.distinct.codes
        is_near = pilot.violations > -_CLUSTERED_SLACK * self._unit
        if self.distinct.targets.ndim == 1:  # Beyond the opposite margin, the loss is linear too.
            is_near &= pilot.violations < 2 + _CLUSTERED_SLACK
        near, far = np.flatnonzero(is_near & ~self._keep), np.flatnonzero(~is_near & ~self._keep)
        free_size, parts = size - len(kept), [Selection(kept, self._weights[kept])]
        far_size = max(round((1 - _SUPPORT_FRACTION) * free_size), free_size - len(near))
        near_counts = np.bincount(codes[near], minlength=self._class_count)
        far_counts = np.bincount(codes[far], minlength=self._class_count)
        near_minimums = np.minimum(np.maximum(min_sizes, 1), near_counts)
        far_minimums = np.minimum(np.maximum(min_sizes - near_minimums, 1), far_counts)
        if near_minimums.sum() + far_minimums.sum() <= free_size:
            far_size = np.clip(
                far_size, far_minimums.sum(), min(free_size - near_minimums.sum(), len(far))
            )
            strata = [(near, free_size - far_size, near_minimums), (far, far_size, far_minimums)]
        else:
            strata = [(np.flatnonzero(~self._keep), free_size, min_sizes)]
        parts += [
            self._select_representatives(*stratum, clusters=True)
            for stratum in strata
            if stratum[1]
        ]
        weights = np.zeros(len(codes))
        for part in parts:
            weights[part.indices] = part.weights
        # The slot of an empty k-means cell goes to another row, near the margin if possible.
        spare = self._rng.permutation(np.flatnonzero(weights == 0))
        spare = spare[
            np.argsort(~is_near[spare], kind="stable")[: size - np.count_nonzero(weights)]
        ]
        weights[spare] = self._weights[spare]
        indices = np.flatnonzero(weights)
        return restore_class_totals(
            self.distinct.group, self.distinct.codes, Selection(indices, weights[indices])
        )
