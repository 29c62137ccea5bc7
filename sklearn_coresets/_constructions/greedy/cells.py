"""Matching a kernel mean with many rows, in the cells of a partition.

The mean is the weighted sum of the cells' means, so each cell is a problem of its own: a few
dozen rows that keep its total weight and its mean.
"""

import math
from itertools import chain

import numpy as np
from numpy.random import Generator
from scipy.linalg.lapack import dpotrf, dtrtrs
lazy from scipy.optimize import nnls

from ..._numerics.blocks import map_threads
from ..._numerics.duplicates import merge_duplicate_rows
from ..._numerics.kernels import Kernel, compute_kernel_means
from ..._numerics.partition import Partition
from ..._numerics.rows import Array, Rows
from ..._numerics.sampling import allocate_counts, sample_uniformly
from ...base import Group, Selection
from .batched_pursuit import GramProblem, select_atoms
from .correction import correct_weights
from .pursuits import Pursuit

MAX_EXACT_SIZE = 1024  # Of one class. A larger ``size`` is reduced in cells.
_MEMBERS_PER_CELL = 32
_MAX_CANDIDATES = 256
_CELLS_PER_BATCH = 32
_CONSTANT = 0.03  # The square of the constant feature, relative to the cell's variance.
_RIDGE = 0.02  # The penalty on the squared weights, relative to the same.
_MIN_WEIGHT = 0.1  # Relative to the mean weight of the cell's members.


def needs_cells(group: Group) -> bool:
    """Return whether ``size`` is large. A merge tree has many inner nodes, so for them less is."""
    limit = 4 * _MEMBERS_PER_CELL if group.downstream.is_merged else MAX_EXACT_SIZE
    return group.size is not None and group.max_size > limit


def _build_problem(
    X: Rows, weights: Array, kernel: Kernel, rng: Generator
) -> tuple[Array, GramProblem]:
    """Return the candidate rows of one cell, and the problem of matching its mean with them.

    The features of neighboring rows are nearly parallel, so they are centered on the
    candidates' mean. A constant feature holds the total weight.
    """
    candidates, fractions = sample_uniformly(weights, _MAX_CANDIDATES, rng)
    points, fractions = X[candidates], fractions / fractions.sum()
    gram = kernel.bind_points(points, X.is_sparse)(points)
    means, scale = fractions @ gram, np.abs(gram.diagonal()).max() or 1.0
    offsets = np.zeros_like(means)  # The products with the cell's mean minus the candidates'.
    if len(candidates) < len(X):
        offsets = compute_kernel_means(X, weights, points, kernel) - means
    mean_square = fractions @ means
    variance = max(fractions @ gram.diagonal() - mean_square, 1e-9 * scale)
    gram -= means
    gram -= (means - mean_square - _CONSTANT * variance)[:, None]
    gram.flat[:: len(gram) + 1] += _RIDGE * variance
    norms = np.sqrt(np.maximum(gram.diagonal(), _RIDGE * variance))
    gram /= norms
    gram /= norms[:, None]
    lengths = norms / np.sqrt(variance)
    targets = (_CONSTANT + (offsets - fractions @ offsets) / variance) / lengths
    return candidates, GramProblem(gram, targets, lengths, np.array([fractions @ lengths]))


def _fit_fractions(problem: GramProblem, members: Array) -> Array:
    """Return the members' fractions of the cell's weight, by least squares above a minimum."""
    gram, lengths = problem.gram[members][:, members], problem.lengths[members]
    minimums = _MIN_WEIGHT / len(members) * lengths
    L, info = dpotrf(gram, lower=True)
    if info:  # A callable kernel is not positive definite.
        return np.full(len(members), 1 / len(members))
    excess = nnls(L.T, dtrtrs(L, problem.targets[members] - gram @ minimums, lower=True)[0])[0]
    fractions = (minimums + excess) / lengths
    return fractions / fractions.sum()


def match_mean_in_cells(
    group: Group, X: Rows, kernel: Kernel, method: type[Pursuit]
) -> Selection[float]:
    """Return ``group.max_size`` rows that match the kernel mean of ``X``, and the residual."""
    distinct, weights = merge_duplicate_rows(X, group.weights)
    X, size, rng = X.subset(distinct), group.max_size, group.make_rng()
    if len(X) <= size:
        return Selection(distinct, weights, 0.0)
    partition = Partition(X, _MEMBERS_PER_CELL * len(X) / size, rng)
    cells, totals = partition.cells, np.bincount(partition.labels, weights)
    max_sizes = np.minimum(np.bincount(partition.labels), _MAX_CANDIDATES // 2)
    # The root is a compromise between the least error and the equal weights that suit models.
    sizes = allocate_counts(size, totals * np.sqrt(partition.spreads), 1, max_sizes)
    rngs = rng.spawn(len(cells))

    def reduce_batch(batch: Array) -> list[tuple[Array, Array]]:
        candidates, problems = zip(
            *(_build_problem(X.subset(cells[j]), weights[cells[j]], kernel, rngs[j]) for j in batch)
        )
        selected = select_atoms(method, problems, sizes[batch])
        return [
            (cells[j][rows[members]], totals[j] * _fit_fractions(problem, members))
            for j, rows, problem, members in zip(batch, candidates, problems, selected)
        ]

    batches = np.array_split(sizes.argsort(), math.ceil(len(cells) / _CELLS_PER_BATCH))
    results = chain.from_iterable(map_threads(reduce_batch, batches, group.report_progress))
    indices, new_weights = map(np.concatenate, zip(*results))
    return Selection(
        distinct[indices], *correct_weights(X, weights, indices, new_weights, kernel, rng)
    )
