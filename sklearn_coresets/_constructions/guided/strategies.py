"""Selection strategies over a pool of training rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..._numerics.label_noise import find_clean_rows
from ..._numerics.medoids import find_approximate_medoids
from ..._numerics.rows import Array, group_indices
from ..._numerics.sampling import find_largest, sample_uniformly
from ...base import Group, Selection
from ...base._holdout import select_per_class

type MarginFunction = Callable[[Array], Array]


def _weight_equally(indices: Array) -> Selection[Any]:
    return Selection(indices, np.ones(len(indices)))


class Pool:
    """Candidate rows. The weights of a selection are meaningful up to a common factor.

    ``targets`` are class codes or standardized numeric columns, and ``min_sizes`` is the
    minimum row count of each class.
    """

    def __init__(self, group: Group, codes: Array, targets: Array, min_sizes: Array) -> None:
        self.group, self.targets, self._codes, self.min_sizes = group, targets, codes, min_sizes
        self._X, self._weights, self._rng = group.X, group.weights, group.make_rng()

    @cached_property
    def _is_clean(self) -> Array:
        is_clean = find_clean_rows(self._X, self.targets, self.targets.ndim == 1, self._rng)
        counts = np.bincount(self._codes, is_clean, len(self.min_sizes))
        # A class must not be filtered out for being hard to learn.
        return is_clean | (counts < np.maximum(self.min_sizes, 1))[self._codes]

    def _select_per_class(
        self,
        rows: Array,
        size: int,
        select: Any,
        is_balanced: bool = False,
        max_minimum: Any = np.inf,
    ) -> Selection[Any]:
        parts = [rows[part] for part in group_indices(self._codes[rows], len(self.min_sizes))]
        totals = np.array([1.0 if is_balanced else self._weights[part].sum() for part in parts])
        min_sizes = np.minimum(self.min_sizes, [min(len(part), max_minimum) for part in parts])
        min_sizes *= size >= min_sizes.sum()
        return Selection(*select_per_class(select, parts, size, totals, min_sizes))

    def _sample_rows(self, rows: Array, size: int) -> tuple[Array, Array]:
        return sample_uniformly(self._weights[rows], size, self._rng)

    def _find_medoids(self, rows: Array, size: int) -> tuple[Array, Array]:
        return find_approximate_medoids(self._X.subset(rows), self._weights[rows], size, self._rng)

    def select_rows(self, strategy: str, size: int) -> Selection[Any]:
        """Return ``size`` rows by "uniform", "balanced", "medoids" or "trusted medoids"."""
        is_filtered, is_balanced = strategy == "trusted medoids", strategy == "balanced"
        rows = np.flatnonzero(self._is_clean) if is_filtered else np.arange(len(self._weights))
        select = self._find_medoids if strategy.endswith("medoids") else self._sample_rows
        selection = self._select_per_class(rows, size, select, is_balanced)
        if is_filtered or is_balanced:
            selection = _weight_equally(selection.indices)
        return self.pad_selection(selection, size, prefers_clean=is_filtered)

    def _shuffle_unselected(self, selection: Selection[Any], is_allowed: Array | bool) -> Array:
        mask = np.ones(len(self._weights), bool) & is_allowed
        mask[selection.indices] = False
        return self._rng.permutation(np.flatnonzero(mask))

    def pad_selection(
        self, selection: Selection[Any], size: int, prefers_clean: bool
    ) -> Selection[Any]:
        """Return ``selection`` with random rows added, up to ``size``."""
        if len(selection.indices) >= size:
            return selection
        spare = self._shuffle_unselected(selection, True)
        if prefers_clean:
            spare = spare[np.argsort(~self._is_clean[spare], kind="stable")]
        spare = spare[: size - len(selection.indices)]
        weights = np.append(selection.weights, np.full(len(spare), selection.weights.min()))
        return Selection(np.append(selection.indices, spare), weights)

    def extend_selection(
        self, strategy: str, selection: Selection[Any], count: int, compute_margins: MarginFunction
    ) -> Selection[Any]:
        """Add ``count`` rows by hard-example mining ("errors") or by uncertainty sampling."""
        is_mining = strategy == "errors"
        rows = self._shuffle_unselected(selection, self._is_clean if is_mining else True)
        margins, error_count = np.zeros(0), (12 if is_mining else 6) * count
        while len(margins) < len(rows) and np.count_nonzero(margins <= 0) < error_count:
            end = max(3 * len(margins), 4 * error_count, 2048)
            margins = np.append(margins, compute_margins(rows[len(margins) : end]))
        if is_mining:
            added = rows[find_largest(-margins, max(int((margins <= 0).sum()), 2 * count))]
            if len(added) > count:
                added = self._select_per_class(
                    added, count, self._find_medoids, max_minimum=1
                ).indices
        else:
            added = rows[find_largest(-np.abs(margins), 4 * count)]
            added = added[self._sample_rows(added, count)[0]] if len(added) else added
        return _weight_equally(np.append(selection.indices, added))
