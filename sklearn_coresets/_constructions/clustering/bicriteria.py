"""Bicriteria approximation (more than k centers), and the samplers that use it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..._numerics.centers import compute_costs, move_centers
from ..._numerics.distances import compute_squared_norms, estimate_center, find_nearest
from ..._numerics.rows import Array, Matrix, Rows, group_indices
from ..._numerics.sampling import (
    allocate_counts,
    sample_by_importance,
    sample_systematically,
    sample_uniformly,
    sum_segments,
)
from .center_fitting import seed_centers

_SAMPLE_PER_CENTER = 20
_MIN_SAMPLE = 512


class Clustering(NamedTuple):
    """Weighted rows in order of their cluster, and then of their cost."""

    rows: Array  # Indices in the data.
    weights: Array
    costs: Array  # At unit weight, as fractions of the maximum.
    counts: Array  # The size of each cluster, always positive.
    power: int

    def subset(self, indices: Array, weights: Array) -> Clustering:
        """Return the entries at the ascending ``indices``, with new weights."""
        counts = np.diff(indices.searchsorted(self.counts.cumsum()), prepend=0)
        return self._replace(
            rows=self.rows[indices],
            weights=weights,
            costs=self.costs[indices],
            counts=counts[counts > 0],
        )


def _sort_by_cluster(labels: Array, weights: Array, costs: Array, power: int) -> Clustering:
    """Sort label, cost and position as one integer, which is much faster than ``argsort``."""
    counts = np.bincount(labels)
    costs /= costs.max() or 1.0
    row_bits = len(labels).bit_length()
    cost_bits = min(63 - row_bits - len(counts).bit_length(), 16)
    # The bits of a positive float sort as it does, and one up to 1.0 has thirty.
    levels = costs.astype(np.float32).view(np.int32) >> (30 - cost_bits)
    rows = labels << cost_bits
    rows |= levels
    rows <<= row_bits
    rows |= np.arange(len(rows))
    rows.sort()
    rows &= 2**row_bits - 1
    return Clustering(rows, weights[rows], costs[rows], counts[counts > 0], power)


def _select_product_dtype(X: Rows, centers: Matrix, squared_distances: Array) -> type:
    """Return float32 if its rounding is far below a typical squared distance."""
    if X.is_sparse:
        return np.float64
    extent = np.median(compute_squared_norms(centers - estimate_center(centers).astype(np.float64)))
    in_range = 1e-40 < extent < 1e40
    return np.float32 if in_range and extent < 1e4 * squared_distances.mean() else np.float64


def find_bicriteria_solution(
    X: Rows, weights: Array, n_centers: int, power: int, rng: Generator, one_pass: bool = False
) -> Clustering:
    """Cluster the rows around at most ``n_centers`` centers, in two passes.

    Half of the centers are seeded on a sample drawn by weight. The rest are seeded
    on rows drawn by their cost under the first half, which finds the small, far
    clusters that the first sample missed. ``one_pass`` omits them, which
    suffices for a sample so large that it takes most rows of high cost anyway.
    """
    sample_size = max(_SAMPLE_PER_CENTER * n_centers // 2, _MIN_SAMPLE)
    fractions = weights / weights.max()  # So that tiny weights times tiny costs are not zero.
    indices, importance_weights = sample_by_importance(fractions, fractions, sample_size, rng)
    sample = X[indices]
    seeds = seed_centers(sample, importance_weights, n_centers - n_centers // 2, power, rng)
    centers = sample[seeds]
    labels, squared_distances = find_nearest(Rows(sample), centers)
    dtype = _select_product_dtype(X, centers, squared_distances)
    centers = move_centers(sample, importance_weights, centers, labels, squared_distances, power)
    labels, squared_distances = find_nearest(X, centers, dtype)

    if n_centers > 1 and not one_pass and squared_distances.any():
        indices, importance_weights = sample_by_importance(
            fractions, fractions * compute_costs(squared_distances, power), sample_size, rng
        )
        sample = X[indices]
        seeds = seed_centers(
            sample, importance_weights, n_centers // 2, power, rng, squared_distances[indices]
        )
        new_labels, new_squared_distances = find_nearest(X, sample[seeds], dtype)
        closer = np.flatnonzero(new_squared_distances < squared_distances)
        labels[closer] = new_labels[closer] + centers.shape[0]
        squared_distances[closer] = new_squared_distances[closer]
        del new_labels, new_squared_distances, closer  # The sort is the peak of memory.

    return _sort_by_cluster(labels, weights, compute_costs(squared_distances, power), power)


def sample_by_sensitivity(clustering: Clustering, size: int, rng: Generator) -> Clustering:
    """Sample rows by their fraction of the cost, cluster by cluster.

    Each cluster keeps its weight. Its quota follows its cost, which bounds the error
    for arbitrary centers, and the root of its cost, which bounds how far centers can
    overfit the sample. Within it, a row's score is part weight and part cost.
    """
    _, weights, costs, counts, _ = clustering
    scores = weights * costs
    totals = sum_segments(scores, counts)
    fractions = totals / (totals.sum() or 1.0)
    fractions += np.sqrt(fractions) / (np.sqrt(fractions).sum() or 1.0)
    quotas = allocate_counts(size, fractions, 1, counts)
    # With a quota of 1, the row gets the cluster's weight, so its score is its weight only.
    scores /= np.where(totals > 0, totals, 1).repeat(counts)
    scores *= (1 - 1 / quotas).repeat(counts)
    scores += weights / sum_segments(weights, counts).repeat(counts)
    return clustering.subset(*sample_systematically(weights, scores, quotas, counts, rng))


def assign_rings(clustering: Clustering) -> Array:
    """Return consecutive labels for the rings of Chen (2009).

    With R the mean cost over β, ring j of a center holds its rows at a distance
    in (2^(j-1) R, 2^j R], and ring 0 those within R.
    """
    _, weights, costs, counts, power = clustering
    beta = compute_approximation_factor(len(counts), power)
    unit = (weights @ costs) / (beta * weights.sum()) or 1.0
    ring = np.ceil(np.log2(np.maximum(costs / unit, 1)) / power).astype(np.intp)
    ring_labels = np.arange(len(counts)).repeat(counts) * (ring.max() + 1) + ring
    return (np.bincount(ring_labels) > 0).cumsum()[ring_labels] - 1


def sample_by_rings(clustering: Clustering, size: int, rng: Generator) -> Clustering:
    """Take the same number s of rows from each ring, at weight |ring| / s."""
    ring_labels = assign_rings(clustering)
    # With fewer rows than rings, neighboring rings are merged.
    n_rings = int(ring_labels.max()) + 1
    members = group_indices(ring_labels * min(size, n_rings) // n_rings, min(size, n_rings))
    counts = np.array([len(rows) for rows in members])
    weights = np.zeros(len(ring_labels))
    for rows, quota in zip(members, allocate_counts(size, np.ones(len(members)), 1, counts)):
        indices, importance_weights = sample_uniformly(clustering.weights[rows], quota, rng)
        weights[rows[indices]] = importance_weights
    return clustering.subset(np.flatnonzero(weights), weights[weights > 0])


def compute_approximation_factor(n_clusters: int, power: int) -> float:
    """Return β, the bound on the expected cost of k-means++ seeds over the optimum.

    From Arthur and Vassilvitskii (2007), for distances raised to ``power``.
    """
    return (4 if power == 1 else 8) * (math.log(n_clusters) + 2)
