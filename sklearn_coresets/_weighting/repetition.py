"""Sample weights as repeated rows, for estimators and scorers that take no weights."""

import numpy as np

from .._numerics.rows import Array
from .._numerics.sampling import allocate_counts

MAX_REPEAT_FACTOR = 4  # The default limit on repeated rows, relative to distinct rows.
_TOLERANCE = 0.02  # The total variation distance between counts and weights that suffices.


def compute_repeat_counts(weights: Array, total: int, class_codes: Array | None = None) -> Array:
    """Return counts that sum to ``total`` and are proportional to ``weights``.

    Class totals are rounded first, so priors are preserved and every class is present.
    Within a class the rounding is systematic: a light row may get no copy, and its
    weight carries over to the next row.
    """
    if class_codes is None:
        class_codes = np.zeros(len(weights), np.intp)
    class_weights = np.bincount(class_codes, weights)
    class_counts = allocate_counts(total, class_weights, 1, total)
    order = class_codes.argsort(kind="stable")
    expected = weights / class_weights[class_codes] * class_counts[class_codes]
    counts = np.empty(len(weights), np.intp)
    counts[order] = np.diff(np.floor(expected[order].cumsum() + 0.5), prepend=0)
    return counts


def get_repeated_indices(
    weights: Array, class_codes: Array | None = None, max_count: int | None = None
) -> Array:
    """Return sorted row indices, repeated as little as still approximates ``weights``."""
    row_count, fractions = len(weights), weights / weights.sum()
    max_count = max_count or MAX_REPEAT_FACTOR * row_count
    # With this total, the lightest row gets exactly one copy.
    exact_count = round(1 / max(fractions.min(), 1 / max_count))
    larger_counts = range(row_count * (exact_count // row_count + 1), max_count + 1, row_count)
    for total in (exact_count, *larger_counts):
        counts = compute_repeat_counts(fractions, total, class_codes)
        if np.abs(counts / total - fractions).sum() / 2 <= _TOLERANCE:
            break
    return np.repeat(np.arange(row_count), counts)


def repeat_splits(splits: list[tuple[Array, Array]], indices: Array) -> list[tuple[Array, Array]]:
    """Map splits of distinct rows to the copies ``indices``, so that no copy crosses a fold."""
    return [
        (np.flatnonzero(np.isin(indices, train)), np.flatnonzero(np.isin(indices, test)))
        for train, test in splits
    ]
