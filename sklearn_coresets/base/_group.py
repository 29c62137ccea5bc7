"""The rows that a construction reduces together, and its selection from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from .._coreset import Coreset
from .._data import Data, Downstream
from .._numerics.rows import Array, Rows, group_indices
from .._utils.containers import take_rows
from .._utils.targets import Classes


@dataclass(frozen=True)
class Group:
    """Rows of positive weight to reduce together, and the budget for them.

    Attributes
    ----------
    data, downstream : Data, Downstream
        The whole input, and the later steps.
    indices : ndarray or None
        The indices of the group's rows in ``data``. None means all rows.
    weights, keep : ndarray
        The weight of each row of the group, and whether it must be selected.
    seed : tuple of int
        The entropy of ``make_rng``.
    epsilon, size : float or None, int or None
        The budget. At least one is set when a construction receives the group.
    min_class_size, class_allocation : int, str or dict
        The construction's parameters.
    label, class_count : object, int
        The class of the group and the number of classes, after ``split_by_class``.
    shared : object
        What the construction's ``_prepare_shared_state`` returned.
    report_progress : callable
        Takes the completed fraction of the group's work.
    """

    data: Data
    downstream: Downstream
    indices: Array | None
    weights: Array
    keep: Array
    seed: tuple[int, ...]
    epsilon: float | None = None
    size: int | None = None
    min_class_size: int = 0
    class_allocation: str | dict[Any, int] = "auto"
    label: Any = None
    class_count: int = 1
    shared: Any = None
    report_progress: Callable[[float], object] = field(default=lambda fraction: None)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def X(self) -> Rows:
        """The group's numeric rows. A small group is copied on each access."""
        return self.data.rows if self.indices is None else self.data.rows.subset(self.indices)

    @property
    def y(self) -> Any:
        """The group's targets, in the user's container."""
        return self.data.y if self.indices is None else take_rows(self.data.y, self.indices)

    @property
    def max_size(self) -> int:
        """The maximum number of rows to select."""
        return len(self) if self.size is None else min(self.size, len(self))

    @property
    def min_candidate_count(self) -> int:
        """The fewest rows to choose from. It falls beyond 32 classes, to bound their fixed cost."""
        return min(max(8192 // self.class_count, 32), 256)

    def make_rng(self) -> Generator:
        """Return a new generator, which depends on ``random_state`` and the class alone."""
        return np.random.default_rng(self.seed)

    def get_input_indices(self, indices: Array) -> Array:
        """Convert indices in the group to indices in the input."""
        return indices if self.indices is None else self.indices[indices]

    def subset(self, indices: Array) -> Group:
        """Return the group of the rows at ``indices``."""
        weights, keep = self.weights[indices], self.keep[indices]
        return replace(self, indices=self.get_input_indices(indices), weights=weights, keep=keep)

    def drop_zero_weights(self) -> Group:
        """Return the group of the rows of positive weight."""
        return self if self.weights.all() else self.subset(np.flatnonzero(self.weights))

    def make_coreset(self, indices: Array, weights: Array) -> Coreset:
        """Return the group's rows at ``indices``, in the order of the input."""
        order = indices.argsort()
        return self.data.make_coreset(self.get_input_indices(indices[order]), weights[order])

    def extend_keep(self, row_count: int) -> Group:
        """Return the group with random rows added to ``keep``, up to ``row_count`` in all."""
        keep, others = self.keep.copy(), np.flatnonzero(~self.keep)
        keep[self.make_rng().choice(others, row_count - keep.sum(), replace=False)] = True
        return replace(self, keep=keep)

    def split_by_class(self, classes: Classes | None) -> list[Group]:
        """Return a group for each class."""
        labels = [None] if classes is None else classes.names.tolist()
        if classes is None or len(labels) == 1:
            return [replace(self, label=labels[0])]
        return [
            replace(
                self.subset(indices),
                seed=(*self.seed, code),
                label=labels[code],
                class_count=len(labels),
            )
            for code, indices in enumerate(group_indices(classes.codes, len(classes.names)))
        ]


class Selection[Diagnostics](NamedTuple):
    """Distinct indices in a group, their positive weights, and optional diagnostics."""

    indices: Array
    weights: Array
    diagnostics: Diagnostics | Any = None
