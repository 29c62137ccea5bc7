"""Allocation of ``size`` to the classes."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._numerics.rows import Array
from .._numerics.sampling import allocate_counts
from .._utils.targets import Classes, get_class_codes
from ._group import Group


def _count_kept_rows(groups: list[Group]) -> Array:
    return np.array([np.count_nonzero(group.keep) for group in groups])


def check_size(groups: list[Group], size: int | None = None) -> Array:
    """Return each group's minimum row count, or raise if ``size`` is too small."""
    kept_counts = _count_kept_rows(groups)
    min_sizes = np.maximum(kept_counts, 1)
    if size is not None and size < min_sizes.sum():
        reason = f"a row for each of {len(groups)} classes" if len(groups) > 1 else "one row"
        reason += f" and the {kept_counts.sum()} rows in keep" if kept_counts.any() else ""
        hint = " If y is not class labels, set stratify=False." if len(groups) > 20 else ""
        raise ValueError(f"size={size} must be at least {min_sizes.sum()}, for {reason}.{hint}")
    return min_sizes


def compute_reserved_sizes(groups: list[Group], size: int | None) -> Array:
    """Return the rows that each group gets whatever its weight, ``keep`` included.

    A later cross-validation or early stopping needs several rows of each class, so "auto"
    reserves up to a quarter of ``size`` for ``min_class_size`` rows of each.
    """
    min_sizes = check_size(groups, size)
    if size is None or len(groups) == 1 or groups[0].class_allocation != "auto":
        return min_sizes
    reserved_size = min(groups[0].min_class_size, size // (4 * len(groups)))
    max_sizes = np.maximum(min_sizes, np.minimum([*map(len, groups)], reserved_size))
    return allocate_counts(size, np.ones(len(groups)), min_sizes, max_sizes)


def compute_min_sizes(groups: list[Group], size: int | None) -> Array:
    """Return each group's minimum row count. Unless ``class_allocation="auto"``, its quota."""
    min_sizes, allocation = compute_reserved_sizes(groups, size), groups[0].class_allocation
    if size is None or allocation == "auto":
        return min_sizes
    max_sizes: Array = np.array([len(group) for group in groups])
    weights = np.array([group.weights.sum() for group in groups])
    if isinstance(allocation, dict):
        counts = np.array([allocation.get(group.label, 0) for group in groups])
        min_sizes = np.maximum(min_sizes, np.minimum(counts, max_sizes))
        if not groups[0].downstream.is_merged:
            max_sizes = np.where(counts > 0, min_sizes, max_sizes)
        if min_sizes.sum() > size:
            raise ValueError(
                f"size={size} must be at least {min_sizes.sum()}, for the counts in "
                "class_allocation, the rows in keep and a row for each other class."
            )
    proportions = np.ones(len(groups)) if allocation == "balanced" else weights
    return allocate_counts(size, proportions, min_sizes, max_sizes)


def check_class_allocation(
    allocation: dict[Any, int], classes: Classes | None, size: int | None
) -> int:
    """Return ``size``, by default the available rows in ``allocation``, or raise if invalid."""
    labels = [] if classes is None else classes.names.tolist()
    if unknown := [label for label in allocation if label not in labels]:
        raise ValueError(
            f"class_allocation has {unknown}, which are not among the classes {labels}."
        )
    if not all(isinstance(count, Integral) and int(count) > 0 for count in allocation.values()):
        raise ValueError(f"class_allocation must hold positive row counts; got {allocation}.")
    if size is None and len(allocation) < max(len(labels), 1):
        raise ValueError(f"Without size, class_allocation must list each class in {labels}.")
    if size is not None or classes is None:
        return size or 0
    counts = [allocation[label] for label in labels]
    return int(np.minimum(counts, np.bincount(classes.codes)).sum())


def allocate_size(groups: list[Group], size: int, max_sizes: Array) -> Array:
    """Divide ``size`` among the groups by weight, with at most ``max_sizes`` rows for each."""
    min_sizes = np.minimum(compute_min_sizes(groups, size), max_sizes)
    if isinstance(groups[0].class_allocation, dict):  # No class takes over an unused count.
        return min_sizes
    if len(groups) == 1:
        return np.minimum(max_sizes, size)
    kept_counts = _count_kept_rows(groups)
    # If ``size`` allows, the rows outside ``keep`` get a member of their own.
    preferred_sizes = np.maximum(np.minimum(kept_counts + 1, max_sizes), min_sizes)
    if preferred_sizes.sum() <= size:
        min_sizes = preferred_sizes
    free_weights = np.array([group.weights[~group.keep].sum() for group in groups])
    return kept_counts + allocate_counts(
        size - kept_counts.sum(), free_weights, min_sizes - kept_counts, max_sizes - kept_counts
    )


def count_required_rows(group: Group, classes: Classes | None) -> Array:
    """Return the minimum row count of each class outside ``keep``."""
    groups = group.split_by_class(classes)
    return compute_min_sizes(groups, group.size) - _count_kept_rows(groups)


def limit_size_to_quotas(group: Group, free_size: int, quotas: Array) -> int:
    """Return ``free_size``, at most the total of ``quotas`` if ``class_allocation`` is a dict.

    Both exclude ``keep``. With that limit, no class takes over the unused count of another.
    """
    has_counts = isinstance(group.class_allocation, dict)
    return min(free_size, int(quotas.sum())) if has_counts else free_size


def keep_rare_classes(group: Group, classes: Classes | None) -> Group:
    """Return ``group`` with its rare classes in ``keep``, unless it has a ``size``."""
    if group.size is not None:
        return group
    codes = get_class_codes(classes, len(group))
    return replace(group, keep=group.keep | (np.bincount(codes) <= group.min_class_size)[codes])
