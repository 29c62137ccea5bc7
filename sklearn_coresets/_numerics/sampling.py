"""Allocation of a sample size, and weighted sampling."""

import numpy as np
from numpy.random import Generator

from .rows import Array


def sum_segments(values: Array, lengths: Array) -> Array:
    """Return the sum of each segment of ``values``. No segment may be empty."""
    return np.add.reduceat(values, lengths.cumsum() - lengths)


def distribute_with_cap(
    totals: Array | float, proportions: Array, upper: Array | float, lengths: Array
) -> Array:
    """Return ``min(λ · proportions, upper)``, with a λ for each segment that yields its total.

    ``proportions`` must be positive, and ``upper`` must sum to at least the totals.
    """
    amounts = proportions * (totals / sum_segments(proportions, lengths)).repeat(lengths)
    is_capped = overflow = amounts > upper
    while overflow.any():
        amounts, uncapped = np.where(is_capped, upper, 0.0), np.where(is_capped, 0.0, proportions)
        sums = sum_segments(uncapped, lengths)
        uncapped /= np.where(sums > 0, sums, 1).repeat(lengths)
        uncapped *= np.maximum(totals - sum_segments(amounts, lengths), 0).repeat(lengths)
        amounts += uncapped
        overflow = amounts > upper
        is_capped |= overflow
    return amounts


def allocate_counts(
    total: int, proportions: Array, lower: Array | int, upper: Array | int
) -> Array:
    """Return integers within the bounds, in about the given ``proportions``, that sum to ``total``.

    They sum to less only if ``upper`` does.
    """
    zeros = np.zeros(len(proportions), np.intp)
    lower, upper = zeros + lower, zeros + upper
    if upper.sum() <= total:
        return upper
    proportions = np.maximum(proportions / (proportions.max() or 1.0), 1e-100)
    amounts = lower.astype(float)
    is_free = np.ones(len(proportions), bool)
    while is_free.any():
        remaining = total - int(lower[~is_free].sum())
        amounts[is_free] = distribute_with_cap(
            remaining, proportions[is_free], upper[is_free], is_free.sum(keepdims=True)
        )
        is_below = amounts < lower
        if not is_below.any():
            break
        amounts[is_below] = lower[is_below]
        is_free &= ~is_below
    counts = amounts.astype(np.intp)
    largest_remainders = np.argsort(counts - amounts, kind="stable")
    counts[largest_remainders[: total - counts.sum()]] += 1
    return counts


def sample_by_importance(
    weights: Array, scores: Array, size: int, rng: Generator
) -> tuple[Array, Array]:
    """Sample in proportion to ``scores``; return distinct indices and unbiased weights.

    The draws are stratified: one from each of ``size`` equal parts of the total score.
    """
    if size >= len(weights):
        return np.arange(len(weights)), weights
    cumulative = np.cumsum(scores)
    thresholds = (np.arange(size) + rng.random(size)) * (cumulative[-1] / size)
    draws = np.minimum(cumulative.searchsorted(thresholds, side="right"), len(scores) - 1)
    indices, counts = np.unique(draws, return_counts=True)
    return indices, counts * weights[indices] * (scores.sum() / size / scores[indices])


def sample_systematically(
    weights: Array, scores: Array, sizes: Array, lengths: Array, rng: Generator
) -> tuple[Array, Array]:
    """Sample ``sizes`` distinct rows from segments of ``lengths``, preserving their weights.

    The rows lie at equal steps of cumulative score, so the inclusion probability is
    proportional to the score, capped at 1. The row order acts as a stratification.
    """
    probabilities = distribute_with_cap(sizes, scores, 1.0, lengths)
    steps = np.arange(sizes.sum())
    thresholds = steps + rng.random(len(sizes)).repeat(sizes)
    skipped = probabilities.cumsum().searchsorted(thresholds, side="right") - steps
    # Rounding must neither repeat a row nor leave its segment.
    unsampled = lengths - sizes
    max_skipped = unsampled.cumsum()
    skipped = skipped.clip((max_skipped - unsampled).repeat(sizes), max_skipped.repeat(sizes))
    indices = np.maximum.accumulate(skipped) + steps
    importance_weights = weights[indices] / probabilities[indices]
    scales = sum_segments(weights, lengths) / sum_segments(importance_weights, sizes)
    return indices, importance_weights * scales.repeat(sizes)


def sample_uniformly(weights: Array, size: int, rng: Generator) -> tuple[Array, Array]:
    """Sample ``size`` distinct rows in proportion to ``weights``, preserving the total weight."""
    n_rows = len(weights)
    if size < n_rows and weights.min() == weights.max():
        indices = rng.choice(n_rows, size, replace=False)
        return indices, np.full(size, weights[0] * n_rows / size)
    order = rng.permutation(n_rows)
    shuffled = weights[order]
    if size >= n_rows:
        return order, shuffled
    sizes, lengths = np.array([size]), np.array([n_rows])
    indices, importance_weights = sample_systematically(shuffled, shuffled, sizes, lengths, rng)
    return order[indices], importance_weights


def find_largest(values: Array, count: int) -> Array:
    """Return the indices of the ``count`` largest values, in no particular order."""
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(values, len(values) - count - 1)[len(values) - count :]
