"""Projection of rows on two principal components."""

from typing import Any

import numpy as np
lazy from sklearn.decomposition import PCA

from .._numerics.rows import Array
from .._preprocessing.table_encoder import TableEncoder
from .._utils.containers import is_frame
from .._utils.validation import check_numbers


def project_rows(members: Any, X: Any) -> tuple[Array, Array | None, list[str]]:
    """Return the projections of ``members`` and ``X``, and the axis names.

    The components are those of ``X``, or of ``members`` if ``X`` is None. A table that is not
    finite and numeric is encoded first.
    """
    parts = [part for part in (members, X) if part is not None]
    if is_frame(members) and is_frame(X) and set(X.columns) == set(members.columns):
        parts[1] = X[list(members.columns)]
    try:
        parts = [check_numbers(part, "CoresetDisplay")[:] for part in parts]
    except ValueError:  # Text, dates or NaN.
        parts = list(map(TableEncoder().fit(parts[-1]).transform, parts))
    if parts[-1].shape[0] < 3:
        raise ValueError("A projection requires at least 3 rows. Pass X or features.")
    with np.errstate(invalid="ignore"):  # Equal rows have no variance to divide by.
        pca = PCA(2, random_state=0).set_output(transform="default").fit(parts[-1])
    names = [
        f"Principal component {number} ({ratio:.0%} of the variance)"
        for number, ratio in enumerate(np.nan_to_num(pca.explained_variance_ratio_), 1)
    ]
    return pca.transform(parts[0]), None if X is None else pca.transform(parts[1]), names
