"""The result of every construction."""

import os
from dataclasses import dataclass
from typing import Any, Self

from ._io.saving import load_fields, save_fields
from ._numerics.rows import Array
from ._utils.frames import append_columns, convert_to_frame

WEIGHT_COLUMN, INDEX_COLUMN = "sample_weight", "source_index"


@dataclass(frozen=True, eq=False, repr=False)
class Coreset:
    """A small weighted set of rows that represents a large dataset.

    Attributes
    ----------
    X : array, sparse matrix or dataframe of shape (size, n_features)
        The rows, with the container type, dtypes and column names of the input.
    y : array, series, dataframe or None
        Their targets.
    sample_weight : ndarray of shape (size,)
        Finite and strictly positive. A weight is a multiplicity.
    indices : ndarray of shape (size,) or None
        The distinct indices of the rows in the input, or None if they are synthetic.

    See Also
    --------
    metrics.distortion : The error of a coreset for clustering costs.
    metrics.mmd : The kernel distance between a coreset and its data.
    """

    X: Any
    y: Any
    sample_weight: Array
    indices: Array | None

    def __len__(self) -> int:
        return len(self.sample_weight)

    def to_frame(self) -> Any:
        """Return one table of the features, the target, the weights and the source indices.

        Returns
        -------
        frame : dataframe
            Of the library of ``X``, or pandas if ``X`` is not a dataframe. Unnamed features
            are ``x0``, ``x1``, ..., and unnamed targets ``target``, or ``target0``, ... if
            there are several. ``sample_weight`` and, unless the rows are synthetic,
            ``source_index`` follow. A name that is taken gets a trailing underscore.

        Examples
        --------
        >>> import numpy as np
        >>> Coreset(np.array([[0.5]]), np.array(["a"]), np.array([3.0]), np.array([2])).to_frame()
            x0 target  sample_weight  source_index
        0  0.5      a            3.0             2
        """
        parts = {"target": self.y, WEIGHT_COLUMN: self.sample_weight, INDEX_COLUMN: self.indices}
        frame = convert_to_frame(self.X)
        for name, values in parts.items():
            if values is not None:
                frame = append_columns(frame, values, name)
        return frame

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the coreset to an ``.npz`` file, without pickle.

        The write is atomic: if it fails, an existing file is unchanged.

        Parameters
        ----------
        path : str or path-like
            The file to write. The extension of another format, such as ``.parquet``,
            raises ``ValueError``. A read-only or non-regular file raises ``OSError``.
        """
        save_fields(vars(self), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, max_bytes: float | None = None) -> Self:
        """Read a saved coreset, with its original container types.

        Parameters
        ----------
        path : str or path-like
            A file written by ``save``.
        max_bytes : int or float, default=None
            The limit on the uncompressed size that the file declares, checked before
            allocation. None means 1 GiB plus 1,032 times the file size, which is the
            maximum compression ratio of the format.

        Returns
        -------
        coreset : Coreset
            The saved coreset.

        Raises
        ------
        ValueError
            If the file is corrupt, has invalid weights, indices or shapes, exceeds
            ``max_bytes``, or has a newer format version.
        """
        return cls(**load_fields(path, max_bytes))

    def __repr__(self) -> str:
        features = f" × {self.X.shape[1]} features" if len(self.X.shape) == 2 else ""
        return f"<Coreset of {len(self)} rows{features}, total weight {self.sample_weight.sum():g}>"
