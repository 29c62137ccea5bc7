"""Detection and encoding of class labels."""

from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite
lazy from scipy.stats import rankdata

from .._numerics.rows import Array

_MIN_COUNT_VALUES = 21
_MIN_AUTOCORRELATION = 0.65  # Three standard deviations, for 21 classes in random order.


class Classes(NamedTuple):
    """The sorted distinct labels, and each row's index among them."""

    names: Array
    codes: Array


def get_max_class_count(n_rows: float) -> int:
    """Return the most distinct integers that ``stratify="auto"`` reads as classes."""
    return int(min(max(n_rows / 10, 20), 1000))


def check_single_target(y: Any) -> Array | None:
    """Return a single target as a checked 1-D array, and None for any other ``y``."""
    if y is None or sparse.issparse(y):
        return None
    values = np.asarray(y)
    if values.dtype == object:
        value_types = set(map(type, values.flat))
        if all(issubclass(kind, Number | np.bool_) for kind in value_types):
            values = np.array(values.tolist())
        elif not all(issubclass(kind, str) for kind in value_types):
            names = sorted(kind.__name__ for kind in value_types)
            if len(names) > 1 or names[0] in ("NoneType", "NAType", "NaTType"):
                raise ValueError(f"y contains missing values (NaN, None) or mixed types: {names}.")
    if values.dtype.kind == "f":
        assert_all_finite(values, input_name="y")
    return values.reshape(len(values)) if values.size == len(values) else None


def convert_object_targets(y: Any) -> Any:
    """Return ``y`` with numbers of dtype object converted, since scikit-learn rejects them."""
    values = check_single_target(y) if getattr(y, "dtype", None) == np.dtype(object) else None
    return y if values is None else values


def _encode_labels(values: Array) -> Classes:
    if values.dtype == object:  # Hashing is faster than comparing Python objects.
        names = sorted(set(values))
        label_codes = {name: code for code, name in enumerate(names)}
        codes = np.fromiter(map(label_codes.__getitem__, values), np.intp, len(values))
        return Classes(np.array(names, dtype=object), codes)
    if values.dtype.kind in "ib" and 0 <= values.min() <= values.max() < 2**16:
        present = np.bincount(values) > 0
        codes = (present.cumsum() - 1)[values.astype(np.intp, copy=False)]
        return Classes(np.flatnonzero(present).astype(values.dtype), codes)
    distinct = np.unique(values)
    return Classes(distinct, distinct.searchsorted(values))


def _is_count_target(classes: Classes) -> bool:
    """Return whether integers are counts: many values, mostly rare, in a meaningful order.

    Adjacent counts have similar frequencies, and adjacent class labels do not. The
    exception is labels that are numbered by frequency: consecutive and monotonic.
    """
    if len(classes.names) < _MIN_COUNT_VALUES:
        return False
    frequencies = np.bincount(classes.codes)
    if np.median(frequencies) >= frequencies.mean() or 10 * frequencies.min() > frequencies.max():
        return False
    changes = np.diff(frequencies)
    if (np.diff(classes.names) == 1).all() and (changes.max() <= 0 or changes.min() >= 0):
        return False
    ranks = rankdata(frequencies) - (len(frequencies) + 1) / 2
    return bool(ranks[1:] @ ranks[:-1] > _MIN_AUTOCORRELATION * (ranks @ ranks))


def check_labels(y: Any, stratify: bool | str) -> Array | None:
    """Return ``check_single_target(y)``, or raise if ``stratify=True`` cannot apply to ``y``."""
    values = check_single_target(y)
    if values is None and stratify and stratify != "auto" and y is not None:
        raise ValueError(f"stratify=True requires 1-D y; got shape {y.shape}.")
    return values


def get_class_codes(classes: Classes | None, row_count: int) -> Array:
    """Return each row's class index, which is 0 if the rows are one group."""
    return np.zeros(row_count, np.intp) if classes is None else classes.codes


def find_classes(
    y: Any, stratify: bool | str, estimator_type: str | None = None, limit: int | None = None
) -> Classes | None:
    """Return the classes in ``y``, or None if its rows are one group.

    ``stratify="auto"`` follows ``estimator_type``. Without one, integers are classes if
    at most ``limit`` are distinct, unless they are distributed as counts.
    """
    values = check_labels(y, stratify)
    if values is None:
        return None
    if stratify == "auto" and estimator_type is not None:
        stratify = estimator_type == "classifier"
    if stratify != "auto":
        return _encode_labels(values) if stratify else None
    if values.dtype.kind in "bOSUT" or str(getattr(y, "dtype", "")) == "category":
        return _encode_labels(values)
    if values.dtype.kind not in "iuf" or (values.dtype.kind == "f" and (values % 1).any()):
        return None
    classes = _encode_labels(values)
    max_count = limit or get_max_class_count(len(values))
    return None if len(classes.names) > max_count or _is_count_target(classes) else classes
