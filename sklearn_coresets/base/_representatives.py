"""One coreset member for each input row, for scikit-learn's own Pipeline."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from .._coreset import Coreset
from .._numerics.distances import find_nearest
from .._numerics.partition import find_near_points
from .._numerics.rows import Array, Matrix, Rows, group_indices
from .._numerics.sampling import allocate_counts
from .._utils.containers import copy_index, take_rows
from .._utils.targets import Classes, get_class_codes
from .._utils.validation import check_numbers
from ._encoding import encode_for_distances

_MAX_ROUNDS = 24


def assign_to_nearest(X: Rows, members: Rows, y: Any, member_labels: Any) -> Array:
    """Return the index of each row's nearest member, of the same label unless ``y`` is None."""
    points = sparse.csr_array(members[:]) if X.is_sparse else members[:]
    if y is None:
        return find_nearest(X, points)[0]
    labels, codes = np.unique(np.ravel(y), return_inverse=True)
    assignment, member_labels = np.empty(len(X), np.intp), np.ravel(member_labels)
    for label, rows in zip(labels.tolist(), group_indices(codes, len(labels))):
        candidates = np.flatnonzero(member_labels == label)
        if not len(candidates):
            raise ValueError(f"y has the label {label!r}, which no row of coreset_ has.")
        assignment[rows] = candidates[find_nearest(X.subset(rows), points[candidates])[0]]
    return assignment


def _assign_in_order(weights: Array, capacity: Array) -> Array:
    """Assign consecutive rows to each member until its capacity is exhausted."""
    ends = np.maximum(capacity, 0).cumsum()
    ends *= weights.sum() / (ends[-1] or 1.0)
    return np.minimum(ends.searchsorted(weights.cumsum() - weights / 2), len(capacity) - 1)


def _accept_rows(
    nearest_indices: Array, squared_distances: Array, weights: Array, capacity: Array
) -> Array:
    """Return the mask of rows that fit in their nearest member's capacity, nearest first."""
    is_rejected = (np.bincount(nearest_indices, weights, len(capacity)) > capacity)[nearest_indices]
    queue = np.flatnonzero(is_rejected)
    queue = queue[squared_distances[queue].argsort()]
    sort_keys = nearest_indices[queue].astype(np.min_scalar_type(len(capacity)))
    queue = queue[sort_keys.argsort(kind="stable")]
    queue_members, queue_weights = nearest_indices[queue], weights[queue]
    totals = np.bincount(queue_members, queue_weights, len(capacity))
    offsets = queue_weights.cumsum() - queue_weights / 2 - (totals.cumsum() - totals)[queue_members]
    is_rejected[queue[offsets <= capacity[queue_members]]] = False
    return ~is_rejected


def _assign_by_distance(X: Rows, weights: Array, members: Matrix, capacity: Array) -> Array:
    """Assign each row to the nearest member with capacity. Rejected rows retry next round."""
    assignment, pending = np.empty(len(X), np.intp), np.arange(len(X))
    rng = np.random.default_rng(0)  # It only seeds the partition for very many members.
    # Equal members would fill one round at a time, so the first has the capacity of all.
    capacity = np.bincount(
        find_near_points(Rows(members), members, rng)[0], capacity, len(capacity)
    )
    is_open = capacity > 0
    for _ in range(_MAX_ROUNDS):
        candidates = np.flatnonzero(is_open)
        if not (len(candidates) and len(pending)):
            break
        labels, squared_distances = find_near_points(X.subset(pending), members[candidates], rng)
        nearest_indices = candidates[labels]
        accepted = _accept_rows(nearest_indices, squared_distances, weights[pending], capacity)
        assignment[pending] = nearest_indices
        rows = pending[accepted]
        capacity -= np.bincount(assignment[rows], weights[rows], len(capacity))
        is_open[nearest_indices[~accepted]] = False
        pending = pending[~accepted]
    assignment[pending] = _assign_in_order(weights[pending], capacity)
    return assignment


def _compute_capacities(weights: Array, member_weights: Array) -> Array:
    """Return the input weight of each member: a row multiple if ``weights`` are equal."""
    if weights.min() == weights.max():
        return allocate_counts(len(weights), member_weights, 1, len(weights)) * weights[0]
    return member_weights * (weights.sum() / member_weights.sum())


def replace_with_representatives(
    coreset: Coreset, X: Any, classes: Classes | None, weights: Array, preprocessor: Any = None
) -> Any:
    """Return ``X`` with each row replaced by a member of its class.

    Capacity is measured in input weight, so a model that is given the input weights sees
    each member at its weight in the coreset.
    """
    codes, member_codes = get_class_codes(classes, len(weights)), np.zeros(len(coreset), np.intp)
    if classes is not None:
        member_codes = classes.names.searchsorted(np.ravel(coreset.y))
    values = None
    if preprocessor is not None:
        values = encode_for_distances(X, coreset.X, preprocessor, "fit_transform")
    else:
        with suppress(TypeError, ValueError):  # UniformCoreset's input may have no distances.
            values = check_numbers(X, ""), check_numbers(coreset.X, "")

    assignment = np.full(len(weights), -1)
    if coreset.indices is not None:  # Members represent themselves, so none is omitted.
        assignment[coreset.indices] = np.arange(len(coreset))
    class_count = int(codes.max()) + 1
    class_members = group_indices(member_codes, class_count)
    for rows, members in zip(group_indices(codes, class_count), class_members):
        others = rows[assignment[rows] < 0]
        if not len(others):
            continue
        capacity = _compute_capacities(weights[rows], coreset.sample_weight[members])
        if coreset.indices is not None:
            capacity -= weights[coreset.indices[members]]
        if values is None:
            indices = _assign_in_order(weights[others], capacity)
        else:
            other_rows, member_rows = values[0].subset(others), values[1][members]
            indices = _assign_by_distance(other_rows, weights[others], member_rows, capacity)
        assignment[others] = members[indices]

    return copy_index(X, take_rows(coreset.X, assignment))
