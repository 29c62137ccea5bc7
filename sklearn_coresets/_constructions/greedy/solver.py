"""The loop, the candidate search and the stopping rule of the greedy methods."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics.blocks import map_blocks
from ..._numerics.distances import compute_squared_norms
from ..._numerics.memory import check_memory_available
from ..._numerics.rows import Array, Matrix, Rows, to_dense
from ..._numerics.sampling import find_largest
from .pursuits import TOLERANCE, Pursuit

_POOL_ENTRIES = 2**20  # Smaller input is scanned in full at each step.
_REFRESH_INTERVAL = 12  # The maximum number of steps between two scans of all rows.
_STALE_RATIO = 0.75  # The pool is also refreshed if its best score changes by this factor ...
_SMALL_RESIDUAL = 1e-3  # ... unless the residual is below this.
_N_ITER_NO_CHANGE = 20  # Steps without improvement that indicate the numerical limit.
_MIN_IMPROVEMENT = 1e-6  # A decrease in the residual that float32 rounding can cause.


class Dictionary(NamedTuple):
    """The rows to choose from, their lengths, the sum to reach, and Σ weight · length."""

    rows: Rows
    lengths: Array
    target: Array
    sigma: float


def build_dictionary(V: Rows, weights: Array) -> Dictionary:
    """Return the dictionary whose target is the weighted sum of its own rows."""
    lengths = np.empty(len(V))

    def sum_block(block: slice) -> Array:
        vectors = V[block].astype(np.float64, copy=False)
        lengths[block] = np.sqrt(compute_squared_norms(vectors))
        return np.ascontiguousarray(weights[block]) @ vectors

    target = np.sum(map_blocks(sum_block, len(V), V.width), axis=0)
    return Dictionary(V, lengths, target, float((weights * lengths).sum()))


class _AtomPool:
    """Finds the best atom in a pool, which a scan of all rows refreshes periodically."""

    def __init__(self, dictionary: Dictionary) -> None:
        self._V, lengths = dictionary.rows, dictionary.lengths
        self._inverse = np.divide(1, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
        self._zero_rows = np.flatnonzero(lengths == 0)
        self._pool_size = min(max(_POOL_ENTRIES // self._V.width, 256), 2048)
        self._run_length = -(-len(lengths) // (8 * self._pool_size))
        self._age, self._fresh_score = _REFRESH_INTERVAL, 0.0
        self._target_products: dict[int, Array] = {}
        self._is_exact = len(lengths) <= max(self._pool_size, _POOL_ENTRIES // self._V.width)
        if self._is_exact:
            self._load_pool(np.flatnonzero(lengths))

    def _load_pool(self, pool: Array) -> None:
        self._pool = pool
        self._vectors: Matrix = self._V[pool].astype(np.float64, copy=False)

    def _refresh_pool(self, method: Pursuit) -> None:
        """Fill the pool with the best rows, taking at most one from each short run of rows."""
        V, run = self._V, self._run_length
        probes = method.get_probes()
        excluded = np.sort(np.append(self._zero_rows, method.get_excluded_rows()).astype(np.intp))

        def scan_runs(runs: slice) -> tuple[Array, Array]:
            block = slice(runs.start * run, runs.stop * run)
            vectors, inverse = V.view(block), self._inverse[block].astype(V.dtype, copy=False)

            def multiply_atoms(probe: Array) -> Array:
                if probe is not method.target:
                    return (vectors @ probe.astype(V.dtype)) * inverse
                if runs.start not in self._target_products:  # The target never changes.
                    self._target_products[runs.start] = multiply_atoms(probe.copy())
                return self._target_products[runs.start]

            scores = method.compute_scores([multiply_atoms(probe) for probe in probes])
            first, last = excluded.searchsorted([block.start, block.stop])
            scores[excluded[first:last] - block.start] = -np.inf
            if len(scores) % run:
                scores = np.append(scores, np.full(-len(scores) % run, -np.inf))
            best = scores.reshape(-1, run).argmax(axis=1) + np.arange(0, len(scores), run)
            return best + block.start, scores[best]

        found = map_blocks(scan_runs, -(-len(V) // run), run * V.width // 2, min_rows=1)
        rows, scores = map(np.concatenate, zip(*found))
        pool = rows[find_largest(scores, self._pool_size)]
        # Selected rows stay in the pool, since most methods update them again.
        selected = [] if method.get_excluded_rows() else method.rows
        pool = np.union1d(pool, np.array(selected, np.intp))
        self._load_pool(pool[self._inverse[pool] > 0])

    def _search_pool(self, method: Pursuit) -> tuple[int, Array, float]:
        """Return the best row in the pool, its atom and its score."""
        pool, inverse = self._pool, self._inverse[self._pool]
        products = [(self._vectors @ probe) * inverse for probe in method.get_probes()]
        scores = method.compute_scores(products)
        if excluded := method.get_excluded_rows():
            indices = np.minimum(pool.searchsorted(excluded), len(pool) - 1)
            scores[indices[pool[indices] == excluded]] = -np.inf
        best = int(scores.argmax())
        vector = self._vectors[[best]] if sparse.issparse(self._vectors) else self._vectors[best]
        return int(pool[best]), to_dense(vector).ravel() * inverse[best], float(scores[best])

    def find_best_atom(self, method: Pursuit, is_stalled: bool) -> tuple[int, Array, float]:
        """Return the best row, its atom and its score, scanning all rows if the pool is stale."""
        self._age += 1
        if self._is_exact or not (is_stalled or self._age >= _REFRESH_INTERVAL):
            found = self._search_pool(method)
            ratio = self._fresh_score / found[2] if found[2] > 0 else 1
            is_stale = not self._is_exact and not _STALE_RATIO < ratio < 1 / _STALE_RATIO
            if not is_stale or np.linalg.norm(method.residual) < _SMALL_RESIDUAL:
                return found
        self._refresh_pool(method)
        found = self._search_pool(method)
        self._age, self._fresh_score = 0, found[2]
        return found


def run_pursuit(
    dictionary: Dictionary,
    method_type: type[Pursuit],
    epsilon: float,
    max_size: int,
    max_iter: int,
    callback: Callable[[float], object],
) -> tuple[Array, Array, Array, bool]:
    """Take greedy steps until ε, ``max_size`` rows, ``max_iter`` or the numerical limit.

    Return the rows, their weights, each step's relative residual, and whether ``max_iter`` was hit.
    """
    if not epsilon:  # Then the size limit is reached, and each row is stored as a dense vector.
        count, length = min(max_size, max_iter), len(dictionary.target)
        check_memory_available(8 * count * length, f"{count:,} embedded rows of length {length:,}")
    scale = np.linalg.norm(dictionary.target)
    method = method_type(dictionary.target / scale, dictionary.sigma / scale)
    pool = _AtomPool(dictionary)
    rows, weights = method.rows, method.weights
    residuals: list[float] = []
    n_stalled, best_step, done = 0, 0, False
    while not done and len(residuals) < max_iter:
        method.take_step(*pool.find_best_atom(method, is_stalled=n_stalled > 0))
        size = int(np.count_nonzero(method.weights))
        n_stalled, done = n_stalled + 1, size > max_size
        if size and not done:  # LAR's first step only selects a row.
            residuals.append(float(np.linalg.norm(method.residual)))
            if not best_step or residuals[-1] < residuals[best_step - 1] * (1 - TOLERANCE):
                rows, weights, best_step, n_stalled = method.rows, method.weights, len(residuals), 0
            done = residuals[-1] <= max(epsilon, TOLERANCE)
            callback(max(size / max_size, len(residuals) / max_iter))
        n_tied = min(method.count_tied_rows(), max_size, max_iter)
        done = done or n_stalled >= _N_ITER_NO_CHANGE + n_tied
    if method.fallback and min(residuals, default=1.0) > 1 - _MIN_IMPROVEMENT:
        return run_pursuit(dictionary, method.fallback, epsilon, max_size, max_iter, callback)
    selected = np.array(rows, np.intp)[weights > 0]
    weights = weights[weights > 0] * scale / dictionary.lengths[selected]
    return selected, weights, np.array(residuals[:best_step]), not done
