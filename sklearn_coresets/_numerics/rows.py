"""Row views of a matrix, read in blocks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
type Matrix = Any  # A dense array or a CSR array.

_MAX_COPIED_ENTRIES = 2**20  # Entries in a subset that is cheaper to copy than to gather twice.


class Rows:
    """A view of a subset of the rows of a matrix.

    Indexing gives C-ordered floats (or CSR), so that the layout and the integer
    type of the user's data change neither the speed nor the rounding of what follows.
    """

    def __init__(self, data: Matrix, indices: Array | None = None) -> None:
        self.is_sparse = sparse.issparse(data)
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if data.dtype == np.float32 else np.float64)
        self.n_features: int = data.shape[1]
        self._data = data
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices) if self._indices is not None else self._data.shape[0]

    @property
    def width(self) -> int:
        """The mean number of stored entries in a row."""
        if self.is_sparse:
            return 1 + self._data.nnz // self._data.shape[0]
        return self.n_features

    def __getitem__(self, key: slice | Array | list[int]) -> Matrix:
        if self._indices is not None:
            key = self._indices[key]
        if self.is_sparse:
            return self._data[key].astype(self.dtype, copy=False)
        return np.ascontiguousarray(gather_rows(self._data, key), dtype=self.dtype)

    def view(self, block: slice) -> Matrix:
        """Return a block in any layout, for a scan whose rounding does not matter.

        This avoids a C-ordered copy of column-major data.
        """
        is_sliceable = self._indices is None and not self.is_sparse
        return self._data[block].astype(self.dtype, copy=False) if is_sliceable else self[block]

    def subset(self, indices: Array) -> Rows:
        """Return a view of the rows at ``indices``."""
        if len(indices) * self.width <= _MAX_COPIED_ENTRIES:
            return Rows(self[indices])
        if self._indices is not None:
            indices = self._indices[indices]
        return Rows(self._data, indices)


def gather_rows(array: Array, key: slice | Array | list[int]) -> Array:
    """Return ``array[key]``, for indices or a slice."""
    # ``take`` is faster, but it first copies an array that is unaligned or in another order.
    if not isinstance(key, slice) and array.flags.c_contiguous and array.flags.aligned:
        return array.take(key, axis=0)
    return array[key]


def to_dense(matrix: Matrix) -> Array:
    """Return a small matrix as a dense array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def stack_rows(matrices: list[Matrix]) -> Matrix:
    """Return the vertical concatenation of ``matrices``."""
    if sparse.issparse(matrices[0]):
        return sparse.vstack(matrices, format=matrices[0].format)
    return np.concatenate(matrices)


def group_indices(labels: Array, n_labels: int) -> list[Array]:
    """Return, for each label, the ascending indices that hold it."""
    # On 16 bits or fewer, NumPy's stable sort is a radix sort.
    order = np.argsort(labels.astype(np.min_scalar_type(n_labels)), kind="stable")
    ends = np.bincount(labels, minlength=n_labels).cumsum().tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends)]


class MappedRows(Rows):
    """A function of each row, computed when the row is read."""

    def __init__(self, read: Callable[[Any], Matrix], n_rows: int) -> None:
        super().__init__(read(np.zeros(1, np.intp)))
        self._read, self._n_rows = read, n_rows

    def __len__(self) -> int:
        return self._n_rows

    def __getitem__(self, key: slice | Array | list[int]) -> Matrix:
        return self._read(key)

    def view(self, block: slice) -> Matrix:
        return self[block]

    def subset(self, indices: Array) -> Rows:
        return MappedRows(lambda key: self._read(indices[key]), len(indices))


def find_distinct_rows(points: Matrix, weights: Array) -> tuple[Array, Array]:
    """Return the first index and total weight of each distinct row, ordered by row content."""
    if sparse.issparse(points):
        keys = points @ np.random.default_rng(0).random(points.shape[1])
    else:
        keys = np.ascontiguousarray(points).view(f"V{points.shape[1] * points.itemsize}")[:, 0]
    _, first_indices, labels = np.unique(keys, return_index=True, return_inverse=True)
    return first_indices, np.bincount(labels, weights)
