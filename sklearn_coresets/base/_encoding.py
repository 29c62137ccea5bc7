"""From the ``preprocessor`` parameter to the numeric rows that a construction reads."""

import math
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from .._data import Data
from .._numerics.rows import Rows
from .._preprocessing.table_encoder import EncodingMethod, TableEncoder, is_imputer
from .._utils.containers import take_rows
from .._utils.validation import UnencodedInputError, check_length, check_numbers

_IMPUTER_FIT_ROWS = 1024


class EncodingMixin:
    """Validation and encoding of ``X``. They are separate, since a stream encodes its nodes."""

    # The method of "auto". None if no value is read, or if the model's exact columns matter.
    _encoding_method: ClassVar[EncodingMethod | None] = "scale"

    def _get_preprocessor(self) -> Any:
        """Return "auto", a transformer, or None if only finite numbers are accepted."""
        preprocessor = getattr(self, "preprocessor", None)
        return None if preprocessor == "auto" and not self._encoding_method else preprocessor

    def _read_rows(self, X: Any) -> Rows | None:
        """Validate ``X``, and return its numeric view, or None if it has to be encoded."""
        name, tags, preprocessor = type(self).__name__, get_tags(self), self._get_preprocessor()
        if tags.input_tags.string:  # No value is read, so only the length matters.
            return Rows(np.empty((check_length(X).shape[0], 0)))
        if preprocessor not in ("auto", None):
            check_length(X)
            return None
        try:
            return check_numbers(X, name, tags.input_tags.sparse)
        except UnencodedInputError as error:
            if preprocessor == "auto":
                return None
            if self._encoding_method:
                raise
            raise ValueError(
                f"{name} depends on the exact columns that the model is fitted on, so encode and "
                f"impute X in a step ahead of it, such as a ColumnTransformer. {error}"
            ) from error

    def fit_preprocessor(self, data: Data, is_stream: bool = False) -> Any:
        """Return the preprocessor fitted on the rows of positive weight, or None for none."""
        preprocessor = self._get_preprocessor()
        if data.source is None:
            if not is_stream or preprocessor is None or data.rows.is_sparse:
                return None
            # A later chunk may have NaN, and the rows reduced before it were not scaled.
            indices = np.flatnonzero(data.weights)
            sample = data.rows[indices[:: math.ceil(len(indices) / _IMPUTER_FIT_ROWS)]]
            return TableEncoder("impute").fit(sample)
        X, y = data.X, data.y
        if not data.weights.all():
            X, y = (take_rows(each, np.flatnonzero(data.weights)) for each in (X, y))
        if preprocessor == "auto":
            return TableEncoder(self._encoding_method or "scale").fit(X)
        return clone(preprocessor).fit(X, y)

    def encode_data(self, data: Data, preprocessor: Any) -> Data:
        """Return ``data`` with the output of a fitted ``preprocessor`` as its ``rows``."""
        if preprocessor is None or (data.source is None and is_imputer(preprocessor)):
            return data
        accepts_sparse = get_tags(self).input_tags.sparse
        rows = encode_rows(data.X, preprocessor, type(self).__name__, accepts_sparse)
        return data._replace(rows=rows, source=data.X, preprocessor=preprocessor)


def encode_rows(X: Any, preprocessor: Any, estimator_name: str, accept_sparse: bool = True) -> Rows:
    """Return the output of a fitted ``preprocessor`` for ``X``, or ``X`` itself for None."""
    if preprocessor is None:
        return check_numbers(X, estimator_name, accept_sparse)
    output = preprocessor.transform(X)
    try:
        rows = check_numbers(output, estimator_name, accept_sparse)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The output of preprocessor is not usable: {error}") from error
    if len(rows) != X.shape[0]:
        raise ValueError(f"preprocessor returned {len(rows)} rows for {X.shape[0]} rows of X.")
    return rows


def encode_for_distances(
    X: Any, members: Any, preprocessor: Any, estimator_name: str
) -> tuple[Rows, Rows]:
    """Return ``X`` and a coreset's rows in one space, in which distances are meaningful."""
    if isinstance(preprocessor, TableEncoder) and preprocessor.method == "ordinal":
        preprocessor = TableEncoder().fit(members)
    if preprocessor is None:
        method: EncodingMethod = "scale"
        try:
            member_rows, method = check_numbers(members, estimator_name), "impute"
            return check_numbers(X, estimator_name), member_rows
        except UnencodedInputError:
            preprocessor = TableEncoder(method).fit(members)
    rows, member_rows = (encode_rows(each, preprocessor, estimator_name) for each in (X, members))
    return rows, member_rows
