"""Exact duplicate rows, found by hashing."""

import numpy as np

from .blocks import map_blocks
from .rows import Array, Rows


def _hash_rows(X: Rows) -> Array:
    """Return a random linear hash of the bits of each row, modulo 2⁶⁴."""
    word_count = X.dtype.itemsize // 4
    multipliers = np.random.default_rng(0).integers(
        2**64, size=(X.n_features, word_count), dtype=np.uint64
    )

    def hash_block(block: slice) -> Array:
        rows = X[block]
        if not X.is_sparse:
            return np.einsum("ij,j->i", rows.view(np.uint32), multipliers.ravel())
        words = np.ascontiguousarray(rows.data).view(np.uint32).reshape(-1, word_count)
        sums = np.append(np.uint64(0), (words * multipliers[rows.indices]).sum(axis=1).cumsum())
        return np.diff(sums[rows.indptr])

    hashes = np.concatenate(map_blocks(hash_block, len(X), X.width))
    return hashes ^ (hashes >> 40)  # Round numbers would leave the low bits zero.


def find_first_occurrences(keys: Array) -> Array:
    """Return, for each key, the index of its first occurrence."""
    first, sorted_keys = np.arange(len(keys)), np.sort(keys)
    repeated_keys = sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]]
    # Sorting values is several times faster than sorting indices, so filter by the low bits first.
    is_repeated = np.zeros(2**16, bool)
    is_repeated[repeated_keys.astype(np.uint16)] = True
    order = np.flatnonzero(is_repeated[keys.astype(np.uint16)])
    if len(order):
        order = order[keys[order].argsort()]
        starts = np.flatnonzero(np.append(True, keys[order[1:]] != keys[order[:-1]]))
        first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(order)))
    return first


def find_duplicates(X: Rows) -> Array:
    """Return, for each row, the index of the first row that equals it."""
    first = find_first_occurrences(_hash_rows(X))
    copies = np.flatnonzero(first != np.arange(len(X)))

    def separate_collisions(block: slice) -> None:
        rows = copies[block]
        collisions = rows[(X[rows] != X[first[rows]]).nonzero()[0]]
        first[collisions] = collisions

    map_blocks(separate_collisions, len(copies), 2 * X.width)
    return first


def merge_duplicate_rows(X: Rows, weights: Array) -> tuple[Array, Array]:
    """Return the index of each distinct row's first copy, and the total weight of its copies."""
    first = find_duplicates(X)
    distinct = np.flatnonzero(first == np.arange(len(X)))
    return distinct, np.bincount(first, weights)[distinct]
