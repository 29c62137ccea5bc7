"""Stratified splits and samples, for the searches of model-aware constructions."""

from collections import deque
from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.random import Generator
lazy from sklearn.model_selection import GroupKFold, GroupShuffleSplit, check_cv

from .._coreset import Coreset
from .._numerics.rows import Array, group_indices
from .._numerics.sampling import allocate_counts, sample_uniformly
from .._utils.containers import take_rows
from .._utils.targets import convert_object_targets
from ._group import Group


def split_rows(codes: Array, fraction: float, rng: Generator) -> tuple[Array, Array]:
    """Return training and held-out indices in random order, each with every class.

    If ``fraction`` of a class is less than one row, both parts get the same row.
    """
    order = rng.permutation(len(codes))
    is_train, is_held_out = np.ones(len(codes), bool), np.zeros(len(codes), bool)
    for indices in group_indices(codes[order], int(codes.max()) + 1):
        count = int(fraction * len(indices))
        is_train[indices[:count]], is_held_out[indices[: max(count, 1)]] = False, True
    return order[is_train], order[is_held_out]


def split_group(group: Group, codes: Array, fraction: float, rng: Generator) -> tuple[Array, Array]:
    """Return what ``split_rows`` does, but by the last split of ``cv``, or by whole groups.

    Rows in ``keep`` are training rows, and so is a class that the training part would lack.
    A class that the held-out part would lack has one row in both.
    """
    data = group.data
    if not data.has_custom_split:
        return split_rows(codes, fraction, rng)
    cv, labels = data.cv, np.zeros(len(data.weights), np.intp)
    indices = group.get_input_indices(np.arange(len(group)))
    labels[indices] = codes
    if cv is None:
        cv = GroupShuffleSplit(1, test_size=fraction, random_state=int(rng.integers(2**31)))
    elif isinstance(cv, Integral) and data.groups is not None:
        cv = GroupKFold(int(cv))
    splits = deque(check_cv(cv, labels, classifier=True).split(data.X, labels, data.groups), 1)
    masks = np.zeros((2, len(labels)), bool)
    for mask, part in zip(masks, splits.pop() if splits else ()):
        mask[part] = True
    is_train, is_held_out = masks[:, indices]
    if not (is_train.any() and is_held_out.any()):
        raise ValueError(
            f"The last split of cv={cv!r} needs training and validation rows of positive weight."
        )
    is_forced = group.keep | (np.bincount(codes, is_train) == 0)[codes]
    is_train, is_held_out = is_train | is_forced, is_held_out & ~is_forced
    first_rows = np.unique(codes, return_index=True)[1]
    is_held_out[first_rows[np.bincount(codes, is_held_out) == 0]] = True
    order = rng.permutation(len(codes))
    return order[is_train[order]], order[is_held_out[order]]


def select_per_class(
    select: Callable[[Array, int], tuple[Array, Array]],
    class_indices: list[Array],
    size: int,
    proportions: Array,
    min_sizes: Array,
) -> tuple[Array, Array]:
    """Divide ``size`` among the classes, and return the selected indices and weights.

    ``select(indices, quota)`` returns indices into ``indices``, and their weights.
    """
    quotas = allocate_counts(size, proportions, min_sizes, np.array([*map(len, class_indices)]))
    parts = [(rows, *select(rows, quota)) for rows, quota in zip(class_indices, quotas) if quota]
    indices = np.concatenate([rows[selected] for rows, selected, _ in parts])
    return indices, np.concatenate([weights for *_, weights in parts])


def sample_classes(
    group: Group, codes: Array, rows: Array, count: int, min_sizes: Array | int | None = None
) -> tuple[Array, Array]:
    """Return about ``count`` of ``rows``, and weights that keep each class's total.

    Rare classes are oversampled, since a score may depend on them. ``min_sizes`` overrides
    their minimum row count.
    """
    weights, rng = group.weights[rows], group.make_rng()
    if len(rows) <= count:
        return rows, weights
    classes = group_indices(codes[rows], int(codes.max()) + 1)
    lengths = np.array([*map(len, classes)])
    if min_sizes is None:
        min_sizes = max(min(count // (4 * int(np.count_nonzero(lengths))), 64), 1)
    min_sizes = np.minimum(lengths, min_sizes)
    indices, sample_weights = select_per_class(
        lambda part, quota: sample_uniformly(weights[part], quota, rng),
        classes,
        max(count, int(min_sizes.sum())),
        np.array([weights[part].sum() for part in classes]),
        min_sizes,
    )
    return rows[indices], sample_weights


def make_holdout(group: Group, indices: Array, weights: Array) -> Coreset:
    """Return the group's rows at ``indices``, with targets that scorers accept."""
    indices = group.get_input_indices(indices)
    y = convert_object_targets(take_rows(group.data.y, indices))
    return Coreset(take_rows(group.data.X, indices), y, weights, indices)
