"""From the ``embedding`` parameter to the vectors whose sum is matched."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from ..._numerics.blocks import make_blocks
from ..._numerics.rows import Array, MappedRows, Matrix, Rows, stack_rows
from ..._utils.containers import take_rows
from ..._utils.validation import check_numbers
from ...base import Group
from .solver import Dictionary, build_dictionary

_ZERO_SUM = 1e-5  # The relative error of a zero sum of rows that were rounded to float32.
_CACHE_ENTRIES = 2**25  # A larger embedding is computed again at each scan.


def make_row_embedder(embedding: Any, group: Group) -> Callable[[Array], Matrix]:
    """Return the function from indices in ``X`` to their embedded rows."""
    X, y = group.data.X, group.data.y
    X = X.tocsr() if sparse.issparse(X) else X
    function, accepts_y = embedding, False
    if hasattr(embedding, "transform"):
        X_fit = X if group.indices is None else take_rows(X, group.indices)
        function = clone(embedding).fit(X_fit, group.y).transform
    elif not isinstance(embedding, np.ufunc):
        parameter = inspect.signature(embedding).parameters.get("y")
        accepts_y = parameter is not None
        if parameter is not None and parameter.default is parameter.empty and y is None:
            raise ValueError("The embedding takes y, but y is None.")

    def embed_rows(indices: Array) -> Matrix:
        params = {"y": take_rows(y, indices)} if accepts_y else {}
        vectors = function(take_rows(X, indices), **params)
        try:
            rows = check_numbers(vectors, "The embedding")
        except ValueError as error:
            raise ValueError(f"The embedding's output is not usable: {error}") from error
        if len(rows) != len(indices):
            raise ValueError(
                f"The embedding must give a vector for each row, but gave {len(rows)} "
                f"for {len(indices)} rows."
            )
        return rows[:]

    return embed_rows


def embed_group(group: Group, embed_rows: Callable[[Array], Matrix]) -> Rows:
    """Return the group's embedded rows, cached if they have at most ``_CACHE_ENTRIES`` entries."""
    indices = group.get_input_indices(np.arange(len(group)))
    V = MappedRows(lambda key: embed_rows(indices[key]), len(group))
    if len(V) * V.width > _CACHE_ENTRIES:
        return V
    return Rows(stack_rows([V[block] for block in make_blocks(len(V), V.width)]))


def build_nonzero_dictionary(V: Rows, weights: Array, keeps_total: bool = False) -> Dictionary:
    """Return the dictionary of ``V``, with a constant feature if its sum is zero.

    The empty set matches a zero sum. With the constant, the rows must keep the
    total weight as well. ``keeps_total`` adds it in any case.
    """
    dictionary = build_dictionary(V, weights)
    if not keeps_total and np.linalg.norm(dictionary.target) > _ZERO_SUM * dictionary.sigma:
        return dictionary
    constant = dictionary.sigma / weights.sum() or 1.0

    def append_constant(key: Any) -> Matrix:
        vectors = V[key]
        column = np.full((vectors.shape[0], 1), constant, V.dtype)
        if V.is_sparse:
            return sparse.hstack([vectors, column], format="csr")
        return np.hstack([vectors, column])

    return build_dictionary(MappedRows(append_constant, len(V)), weights)


def compute_residual(V: Rows, weights: Array, indices: Array, new_weights: Array) -> float:
    """Return the relative error of the weighted sum of the rows at ``indices``."""
    _, _, target, sigma = build_dictionary(V, weights)
    error = np.linalg.norm(target - build_dictionary(V.subset(indices), new_weights).target)
    length = np.linalg.norm(target)
    return float(error / (length if length > _ZERO_SUM * sigma else sigma or 1.0))
