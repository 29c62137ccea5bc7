"""The data sets of the command line: generated, or read from an ``.npz`` file."""

import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, is_zipfile

import numpy as np
from sklearn.datasets import make_classification
from sklearn.utils import check_X_y

from .._numerics.rows import Array
from .._utils.targets import check_single_target, find_classes

_GENERATED_ROW_COUNT = 100_000
_MIN_ROW_COUNT = 20
_ARCHIVE_ERRORS = (BadZipFile, EOFError, RuntimeError, SyntaxError, TokenError, zlib.error)


def generate_dataset() -> tuple[Array, Array]:
    """Return two classes of overlapping Gaussian clusters."""
    return make_classification(
        _GENERATED_ROW_COUNT,
        n_features=3,
        n_informative=3,
        n_redundant=0,
        n_clusters_per_class=3,
        class_sep=2.5,
        flip_y=0,
        random_state=0,
    )


def read_npz(path: Path) -> tuple[Array, Array]:
    """Return the arrays ``X`` and ``y`` of an ``.npz`` file."""
    with path.open("rb") as file:
        if not is_zipfile(file):
            raise ValueError(
                "expected an .npz file with the arrays X and y; for CSV or Parquet, pass --target"
            )
    try:
        with np.load(path) as archive:
            if not {"X", "y"} <= set(archive):
                raise ValueError(f"expected the arrays X and y, but found {list(archive)}")
            try:
                X, y = np.asarray(archive["X"]), np.asarray(archive["y"])
            except ValueError as error:
                raise ValueError(f"{error}; save text labels as y.astype(str)") from error
    except _ARCHIVE_ERRORS as error:
        raise ValueError(f"the .npz file is corrupt: {error}") from error
    return check_X_y(X, y.astype(str) if y.dtype.kind == "S" else y, ensure_all_finite="allow-nan")


def encode_target(y: Any, task: str | None) -> tuple[Array, bool]:
    """Return class indices or a standardized numeric target, and whether they are classes."""
    if len(y) < _MIN_ROW_COUNT:
        raise ValueError(f"expected at least {_MIN_ROW_COUNT} rows; got {len(y)}")
    classes = find_classes(y, "auto" if task is None else task == "classification")
    if classes is None:
        values = np.asarray(check_single_target(y))
        if values.dtype.kind not in "biuf":
            raise ValueError(f"regression requires a numeric target; got {values[0]!r}")
        values = values.astype(np.float64)
        return (values - values.mean()) / (values.std() or 1.0), False
    if not 2 <= len(classes.names) <= len(y) / 2:
        raise ValueError(
            "the target must have two classes or more, with two rows per class on average; "
            f"got n_classes={len(classes.names)} in {len(y)} rows"
        )
    return classes.codes, True
