"""The base class of constructions that reduce each class separately."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from tqdm import tqdm

from .._data import FitResult
from .._utils.targets import Classes
from ._allocation import allocate_size, check_size, compute_reserved_sizes
from ._budgeted import BudgetedCoreset
from ._completion import add_uniform_sample
from ._group import Group, Selection
from ._target_totals import match_target_totals

_MIN_TRAINING_ROW_COUNT = 1000  # Of a default coreset on which a predictor is trained.


@dataclass(frozen=True)
class SelectionTraits:
    """How ``PerClassCoreset`` treats the selections of a construction.

    Attributes
    ----------
    default_epsilon, default_class_size : float, int or None
        The budget of each class if neither ``epsilon`` nor ``size`` is given.
    handles_keep : bool
        Whether ``_select_rows`` receives and returns the rows in ``keep``. Otherwise they
        are removed first, and added back at their own weight.
    is_ordered : bool
        Whether the order of a selection is meaningful. Otherwise it is sorted by index.
    training_fill : {"select", "uniform"} or None
        How a default selection that is too small for a predictor is enlarged: by selecting
        again with ``size``, by adding a uniform sample, or not at all.
    reweighting : {"always", "size"} or None
        When weights may be calibrated to a numeric target's total. "size" means with ``size``
        alone, which suits an ``epsilon`` that bounds a weighted sum.
    """

    default_epsilon: float = 0.1
    default_class_size: int | None = None
    handles_keep: bool = False
    is_ordered: bool = False
    training_fill: Literal["select", "uniform"] | None = "select"
    reweighting: Literal["always", "size"] | None = "size"


class PerClassCoreset[Diagnostics](BudgetedCoreset[list[Diagnostics]]):
    """Base class of constructions that reduce each class separately.

    A subclass implements ``_select_rows(group)``, which returns a ``Selection``. This class
    handles validation, classes, the budget, ``keep``, containers and both pipelines.
    """

    _traits = SelectionTraits()

    @abstractmethod
    def _select_rows(self, group: Group) -> Selection[Diagnostics]:
        """Select as many rows as ``group.epsilon`` requires, up to ``group.max_size``.

        Without ``epsilon``, return fewer than ``max_size`` only if the result is exact.
        """

    def _prepare_shared_state(self, group: Group) -> Any:
        """Return what all classes need, from all rows. It becomes ``group.shared``."""

    def _describe_full_group(self, group: Group) -> Diagnostics | None:
        """Return the diagnostics of a group that is kept whole."""

    def _reduce_group(self, group: Group, classes: Classes | None) -> FitResult[list[Diagnostics]]:
        group, traits = replace(group, shared=self._prepare_shared_state(group)), self._traits
        groups = group.split_by_class(classes)
        selections = self._select_within_budget(groups, group.size)
        if group.size is None and self.epsilon is None and _precedes_predictor(group):
            selections = self._fill_for_training(groups, selections)
        has_size_only = self.epsilon is None and group.size is not None
        if classes is None and traits.reweighting in ("always", has_size_only and "size"):
            selections = [match_target_totals(group, selections[0])]
        indices = np.concatenate(
            [each.get_input_indices(chosen.indices) for each, chosen in zip(groups, selections)]
        )
        weights = np.concatenate([selection.weights for selection in selections])
        if not traits.is_ordered or len(indices) == len(group):
            order = indices.argsort()
            indices, weights = indices[order], weights[order]
        diagnostics: list[Any] = [selection.diagnostics for selection in selections]
        return FitResult(group.data.make_coreset(indices, weights), diagnostics)

    def _select_within_budget(self, groups: list[Group], size: int | None) -> list[Selection[Any]]:
        required_sizes = check_size(groups, size)
        row_counts = np.array([len(group) for group in groups])
        if size is None:
            if self.epsilon is None:
                epsilon = self._traits.default_epsilon * groups[0].downstream.epsilon_factor
                limit = self._traits.default_class_size
                groups = [
                    replace(group, epsilon=epsilon, size=limit and limit + int(extra_count))
                    for group, extra_count in zip(groups, required_sizes - 1)
                ]
            return self._select_from_each(groups, row_counts <= self.min_class_size)
        if self.epsilon is None:
            return self._fill_size(groups, size)

        # With both, ``size`` binds only if the classes together need more for ``epsilon``.
        min_sizes = compute_reserved_sizes(groups, size)
        selections = self._select_from_each(groups, (row_counts == 1) | (row_counts == min_sizes))
        for index, (group, min_size) in enumerate(zip(groups, min_sizes)):
            if len(selections[index].indices) < min_size:  # Added rows keep ``epsilon`` valid.
                selections[index] = self._select_with_keep(group.extend_keep(min_size))
        requested_sizes = np.array([len(selection.indices) for selection in selections])
        sizes = allocate_size(groups, size, requested_sizes)
        for index in np.flatnonzero(sizes != requested_sizes).tolist():
            selections[index] = self._select_with_keep(
                replace(groups[index], size=int(sizes[index]))
            )
        return selections

    def _fill_size(self, groups: list[Group], size: int) -> list[Selection[Any]]:
        """Select ``size`` rows. The unused quota of a class that is exact goes to the others."""
        max_sizes = np.array([len(group) for group in groups])
        sizes = np.zeros_like(max_sizes)
        selections: dict[int, Selection[Any]] = {}
        while True:
            previous_sizes = sizes
            sizes = allocate_size(groups, size, max_sizes)
            changed = np.flatnonzero(sizes != previous_sizes).tolist()
            if not changed:
                return list(selections.values())
            pending = [replace(groups[index], size=int(sizes[index])) for index in changed]
            results = self._select_from_each(pending, [each.size == len(each) for each in pending])
            for index, selection in zip(changed, results):
                selections[index] = selection
                if len(selection.indices) < sizes[index]:
                    max_sizes[index] = sizes[index] = len(selection.indices)

    def _fill_for_training(
        self, groups: list[Group], selections: list[Selection[Any]]
    ) -> list[Selection[Any]]:
        """Enlarge default selections to the number of rows that a predictor needs."""
        row_counts = np.array([len(group) for group in groups])
        size = max(
            min(int(row_counts.sum()) // 4, _MIN_TRAINING_ROW_COUNT), int(check_size(groups).sum())
        )
        sizes = allocate_size(groups, size, row_counts)
        for index, selection in enumerate(selections):
            group = replace(groups[index], size=int(sizes[index]))
            if self._traits.training_fill == "uniform":
                selections[index] = add_uniform_sample(group, selection)
            elif self._traits.training_fill and len(selection.indices) < group.max_size:
                selections[index] = self._select_with_keep(group)
        return selections

    def _select_from_each(self, groups: list[Group], is_kept_whole: Any) -> list[Selection[Any]]:
        selections, total, start = [], sum(map(len, groups)), 0
        with tqdm(
            desc=type(self).__name__, total=total, unit="row", disable=not self.verbose
        ) as bar:
            for group, is_whole in zip(groups, is_kept_whole):

                def report_progress(
                    fraction: float, start: int = start, count: int = len(group)
                ) -> None:
                    bar.update(start + int(fraction * count) - bar.n)

                select = self._select_full_group if is_whole else self._select_with_keep
                selections.append(select(replace(group, report_progress=report_progress)))
                report_progress(1)
                start += len(group)
        return selections

    def _select_full_group(self, group: Group) -> Selection[Diagnostics]:
        return Selection(np.arange(len(group)), group.weights, self._describe_full_group(group))

    def _select_with_keep(self, group: Group) -> Selection[Diagnostics]:
        """Call ``_select_rows``, without the rows in ``keep`` unless it handles them."""
        if self._traits.handles_keep or not group.keep.any():
            return self._select_rows(group)
        kept, others = np.flatnonzero(group.keep), np.flatnonzero(~group.keep)
        size, kept_weights = group.size and group.size - len(kept), group.weights[kept]
        if not len(others):
            return self._select_full_group(group)
        if size == 0:  # The rows in ``keep`` use the whole budget, so they represent the class.
            weights = kept_weights * (group.weights.sum() / kept_weights.sum())
            return Selection(kept, weights, self._describe_full_group(replace(group, size=0)))
        indices, weights, diagnostics = self._select_rows(replace(group.subset(others), size=size))
        return Selection(
            np.append(kept, others[indices]), np.append(kept_weights, weights), diagnostics
        )


def _precedes_predictor(group: Group) -> bool:
    """Return whether a classifier or a regressor is trained on the coreset."""
    if group.downstream.repeats_rows:  # scikit-learn's Pipeline does not expose its later steps.
        return group.data.y is not None
    return group.downstream.estimator_type in ("classifier", "regressor")
