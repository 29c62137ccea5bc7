"""Drawing weighted rows in proportion to the scores of a pilot."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from ..._numerics.rows import Array
from ..._numerics.sampling import allocate_counts, distribute_with_cap, sample_systematically
from ..._utils.targets import Classes
from ..._weighting import TreeWeighting
from ...base import FitResult, Group, Selection
from ...base._allocation import count_required_rows, limit_size_to_quotas
from ...base._distinct import DistinctRows
from ...base._target_totals import match_target_totals, restore_class_totals
from .pilot import Pilot, PilotScores, fit_pilot

_DEFAULT_EPSILON = 0.02
_MIN_DEFAULT_SIZE = 1000
_Z_SCORE = 2.0  # The sampling error of the loss is within epsilon in about 95% of the draws.


def _compute_masses(distinct: DistinctRows) -> Array:
    # Copies add less to a model than distinct rows do, so they count by their square root.
    masses = distinct.group.weights / np.sqrt(distinct.copy_counts)
    return masses / masses.max()


class ImportanceSampler:
    """Draws coresets of any size from scored, distinct rows.

    If the rows are a sample of a larger input, ``mean_weight`` is that of an input row, and
    ``total_loss`` may be the pilot's loss on that input.
    """

    def __init__(
        self,
        distinct: DistinctRows,
        scores: PilotScores,
        rng: Generator,
        mean_weight: float | None = None,
        total_loss: float | None = None,
    ) -> None:
        self.distinct, self.scores, self._group, self._rng = distinct, scores, distinct.group, rng
        weights, masses = self._group.weights, _compute_masses(distinct)
        self._total_loss = weights @ scores.losses if total_loss is None else total_loss
        # The number of distinct input rows that each row represents.
        self._multiplicities = np.broadcast_to(1.0, len(weights))
        if mean_weight is not None:
            self._multiplicities = np.maximum(weights / (mean_weight * distinct.copy_counts), 1)
        strata = self.scores.strata
        order = (distinct.codes * (np.ceil(strata.max()) + 2) + strata).argsort()
        self._order = order[~self._group.keep[order]]
        self._masses = (masses * self.scores.importances)[self._order]
        self._kept, self._codes = np.flatnonzero(self._group.keep), distinct.codes[self._order]

    @classmethod
    def fit_pilot(
        cls, group: Group, classes: Classes | None, size: int, mean_weight: float | None = None
    ) -> tuple[Self, Pilot]:
        """Return the sampler of ``group`` under a new pilot for ``size`` rows, and that pilot."""
        distinct, rng = DistinctRows.from_group(group, classes), group.make_rng()
        masses = _compute_masses(distinct)
        pilot, scores = fit_pilot(distinct.group.X, distinct.targets, masses, size, rng)
        return cls(distinct, scores, rng, mean_weight), pilot

    def estimate_size(self, epsilon: float | None) -> int:
        """Return the size at which sampling errs on the pilot's loss by under ``epsilon``."""
        losses, counts = self._group.weights * self.scores.losses, self._multiplicities[self._order]
        squares = np.square(losses[self._order] / (losses.sum() or 1.0))
        size, lengths, max_size = 1.0, np.array([len(squares)]), counts.sum()
        while size < max_size:
            expected_counts = distribute_with_cap(size, self._masses, counts, lengths)
            variance = (squares / expected_counts - squares / counts).sum()
            ratio = variance * (_Z_SCORE / (epsilon or _DEFAULT_EPSILON)) ** 2
            if ratio <= 1:
                break
            size *= min(max(ratio**0.75, 1.1), 8)  # The variance falls at least as 1 / size.
        return max(len(self._kept) + math.ceil(size), 0 if epsilon else _MIN_DEFAULT_SIZE)

    def compute_loss_error(self, selection: Selection[Any]) -> float:
        """Return the relative error of the pilot's loss on ``selection``."""
        loss = selection.weights @ self.scores.losses[selection.indices]
        return abs(loss - self._total_loss) / (self._total_loss or 1)

    def select_within_budget(self, group: Group, classes: Classes | None) -> Selection[Any]:
        """Draw ``group.size`` rows, or the estimated size and more until within ``epsilon``."""
        min_sizes = count_required_rows(group, classes)
        if group.epsilon is None and group.size is not None:
            return self.match_targets(self.select_rows(group.size, min_sizes))
        epsilon, min_size = group.epsilon or _DEFAULT_EPSILON, np.maximum(min_sizes, 1).sum()
        size = max(self.estimate_size(group.epsilon), int(group.keep.sum() + min_size))
        while True:
            size = min(size, group.max_size)
            if group.size is None:
                min_sizes = count_required_rows(replace(group, size=size), classes)
            selection = self.match_targets(self.select_rows(size, min_sizes))
            if size == group.max_size or self.compute_loss_error(selection) <= epsilon:
                return selection
            size = math.ceil(1.25 * size)

    def select_rows(self, size: int, min_sizes: Array) -> Selection[Any]:
        """Draw ``size`` rows, with ``min_sizes`` of each class besides its rows in ``keep``."""
        weights, class_count = self._group.weights, len(min_sizes)
        counts = np.bincount(self._codes, minlength=class_count)
        free_size = min(size - len(self._kept), len(self._order))
        min_sizes = np.minimum(min_sizes, counts)
        free_size = limit_size_to_quotas(self._group, free_size, min_sizes)
        indices = self._kept
        new_weights = weights[indices]
        if free_size > 0:
            expected = distribute_with_cap(free_size, self._masses, 1.0, counts.sum(keepdims=True))
            proportions = np.bincount(self._codes, expected, class_count)
            preferred_sizes = np.maximum(min_sizes, counts > 0)
            min_sizes = preferred_sizes if preferred_sizes.sum() <= free_size else min_sizes
            sizes = allocate_counts(free_size, proportions, min_sizes, counts)
            is_sampled = sizes > 0
            rows = slice(None) if is_sampled.all() else np.flatnonzero(is_sampled[self._codes])
            order = self._order[rows]
            sampled, sampled_weights = sample_systematically(
                weights[order], self._masses[rows], sizes[is_sampled], counts[is_sampled], self._rng
            )
            indices = np.append(indices, order[sampled])
            new_weights = np.append(new_weights, sampled_weights)
        return restore_class_totals(
            self.distinct.group, self.distinct.codes, Selection(indices, new_weights)
        )

    def make_result(self, selection: Selection[Any]) -> FitResult[Any]:
        """Return the coreset, with the weighting that suits tree models."""
        order = selection.indices.argsort()
        indices, expected = selection.indices[order], self.scores.expected_importances
        coreset = self._group.make_coreset(indices, selection.weights[order])
        factors, counts = np.ones(len(indices)), self.distinct.feature_counts
        if expected is not None:
            lengths = np.array([len(expected)])
            caps = self._multiplicities
            masses = caps * expected * np.sqrt(counts)
            rates = distribute_with_cap(len(indices), masses, caps, lengths) / caps
            # Noise is smoothed across regions, so with it their densities matter again.
            factors = (rates[indices] / counts[indices]) ** (1 - self.scores.noise)
        # Noisy rows are oversampled, and in a smaller bootstrap fewer of them get their own leaf.
        weights, noise = coreset.sample_weight / coreset.sample_weight.max(), self.scores.noise
        effective_fraction = weights.mean() ** 2 / np.square(weights).mean()
        weighting = TreeWeighting(factors, (1 - 0.75 * noise) * effective_fraction**noise)
        return FitResult(coreset, None, tree_weighting=weighting)

    def match_targets(self, selection: Selection[Any]) -> Selection[Any]:
        """Return ``selection`` with the exact total of a numeric target."""
        has_classes = self.distinct.targets.ndim == 1
        return selection if has_classes else match_target_totals(self._group, selection)
