"""Completing a selection that one run of a solver leaves short of its budget."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._numerics.duplicates import merge_duplicate_rows
from .._numerics.sampling import sample_uniformly
from ._group import Group, Selection

type Reducer = Callable[[Group], Selection]

_SIZE_MARGIN = 0.7  # A part's size, relative to the size at which the solver stopped.


def reduce_parts(reduce_group: Reducer, group: Group, part_count: int) -> Selection:
    """Return the union of the selections from random parts, which divide ``group.size``.

    The error of a sum over the union is at most the total of the parts' errors.
    """
    indices, weights = [], []
    permutation = group.make_rng().permutation(len(group))
    for index, rows in enumerate(np.array_split(permutation, part_count)):
        size = group.size and (group.max_size + part_count - 1 - index) // part_count
        part = replace(group.subset(rows), seed=(*group.seed, index + 1), size=size)
        if group.epsilon is None and size == len(part):
            selection = Selection(np.arange(len(part)), part.weights)
        else:
            selection = reduce_group(part)
        indices.append(rows[selection.indices])
        weights.append(selection.weights)
    return Selection(np.concatenate(indices), np.concatenate(weights))


def fill_size(reduce_group: Reducer, group: Group, selection: Selection) -> Selection:
    """Return ``selection`` if it has ``group.max_size`` rows, and otherwise one that has."""
    row_count = len(selection.indices)
    if row_count == group.max_size:
        return selection
    part_count = min(math.ceil(group.max_size / (_SIZE_MARGIN * row_count)), group.max_size)
    return reduce_parts(reduce_group, replace(group, epsilon=None), part_count)


def merge_duplicates(group: Group) -> Selection:
    """Return each distinct row once, with the total weight of its copies."""
    return Selection(*merge_duplicate_rows(group.X, group.weights))


def add_uniform_sample(group: Group, selection: Selection) -> Selection:
    """Return the union of ``selection`` and a uniform sample of ``group.size`` rows.

    Each gets a fraction of the weight in proportion to its row count.
    """
    if len(selection.indices) == len(group):
        return selection
    sampled, sample_weights = sample_uniformly(group.weights, group.max_size, group.make_rng())
    fraction = len(sampled) / (len(sampled) + len(selection.indices))
    indices = np.append(selection.indices, sampled)
    weights = np.append((1 - fraction) * selection.weights, fraction * sample_weights)
    _, first, inverse = np.unique(indices, return_index=True, return_inverse=True)
    order = first.argsort()  # The order of ``selection`` may be meaningful.
    return selection._replace(
        indices=indices[first[order]], weights=np.bincount(inverse, weights)[order]
    )
