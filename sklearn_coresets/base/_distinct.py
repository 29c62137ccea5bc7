"""A group with its duplicate rows merged, which is exact and free for any model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._numerics.duplicates import find_duplicates, find_first_occurrences
from .._numerics.rows import Array, Rows, to_dense
from .._preprocessing.columns import compare_rows
from .._utils.targets import Classes, convert_object_targets, find_classes, get_class_codes
from ._group import Group


def encode_targets(y: Any, classes: Classes | None) -> Array:
    """Return class codes of shape (n,), or numeric targets of shape (n, n_outputs)."""
    if classes is not None:
        return classes.codes
    values = np.asarray(to_dense(convert_object_targets(y))).reshape(y.shape[0], -1)
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    columns = [get_class_codes(find_classes(column, True), len(column)) for column in values.T]
    return np.column_stack(columns).astype(np.float64)


def _find_duplicate_features(group: Group) -> Array:
    """Return, for each row, the index of a first row that equals it in the input."""
    first = find_duplicates(group.X)
    if group.data.source is not None:  # An encoding may map different rows to the same values.
        copies = np.flatnonzero(first != np.arange(len(first)))
        pairs = map(group.get_input_indices, (copies, first[copies]))
        collisions = copies[~compare_rows(group.data.source, *pairs)]
        first[collisions] = collisions
    return first


@dataclass(frozen=True)
class DistinctRows:
    """The distinct pairs of features and target in a group. Rows in ``keep`` stay separate.

    Attributes
    ----------
    group : Group
        The first copy of each pair, with the total weight of its copies.
    targets, codes : ndarray
        The result of ``encode_targets``, and the class codes, which are 0 without classes.
    copy_counts, feature_counts : ndarray
        The number of input rows with that pair, and with those features.
    inverse : ndarray
        For each row of the original group, the index of its pair.
    first_copies : ndarray
        For each pair, the index of its first copy in the original group.
    """

    group: Group
    targets: Array
    codes: Array
    copy_counts: Array
    feature_counts: Array
    inverse: Array
    first_copies: Array

    @classmethod
    def from_group(cls, group: Group, classes: Classes | None) -> Self:
        """Merge the duplicates of ``group``."""
        targets, codes = encode_targets(group.y, classes), get_class_codes(classes, len(group))
        indices, first_features = np.arange(len(group)), _find_duplicate_features(group)
        if (first_features == indices).all():
            ones = np.broadcast_to(1.0, len(group))
            return cls(group, targets, codes, ones, ones, indices, indices)
        target_ids = codes if classes is not None else find_duplicates(Rows(targets))
        keys = first_features * (target_ids.max() + 1) + target_ids
        first = find_first_occurrences(np.where(group.keep, -1 - indices, keys))
        is_first = first == indices
        distinct, inverse = np.flatnonzero(is_first), (is_first.cumsum() - 1)[first]
        return cls(
            replace(group.subset(distinct), weights=np.bincount(inverse, group.weights)),
            targets[distinct],
            codes[distinct],
            np.bincount(inverse),
            np.bincount(first_features)[first_features[distinct]],
            inverse,
            distinct,
        )

    def __len__(self) -> int:
        return len(self.codes)
