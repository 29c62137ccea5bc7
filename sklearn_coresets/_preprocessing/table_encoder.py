"""The transformer behind ``preprocessor="auto"``."""

from collections import Counter
from typing import Any, Literal, Self
from zlib import crc32

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline, make_union
lazy from sklearn.impute import MissingIndicator, SimpleImputer
lazy from sklearn.preprocessing import StandardScaler

from .._numerics.rows import Array
from .._utils.containers import take_rows
from .columns import BLOCK_ROWS, factorize_column, is_categorical, read_numbers, split_columns

type EncodingMethod = Literal["scale", "ordinal", "impute"]

_MAX_FIT_ROWS = 2**14
_MAX_BLOCK_ENTRIES = 2**21
_MAX_ONE_HOT_CATEGORIES = 32
_MAX_ORDINAL_CATEGORIES = 1024
_MAX_INPUT, _MAX_SCALED = 1e140, 1e15  # Their squares fit in float64 and in float32.


def _hash_names(names: list[Any]) -> Array:
    """Return a hash in [0, 1) of each name, which is the same in every process."""
    return np.array([crc32(ascii(name).encode()) for name in names]) / 2**32


class TableEncoder(BaseEstimator):
    """Encode a table of any dtypes as finite numbers, from the statistics of a sample.

    Dates, times and durations count as numbers, and infinity as missing. A column's frequent
    categories are learned, and the others are hashed. So memory does not depend on the
    cardinality, and categories that first appear later in a stream remain distinct.

    Parameters
    ----------
    method : {"scale", "ordinal", "impute"}, default="scale"
        "scale" is for distances: numbers are imputed with their mean, standardized and given a
        missing indicator, and categories are one-hot. "ordinal" is for decision trees: one
        output for each column, with categories ranked by frequency, and missing numbers below
        the others. "impute" only imputes, so complete numeric rows are unchanged.
    """

    def __init__(self, method: EncodingMethod = "scale") -> None:
        self.method = method

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, and its statistics or its frequent categories."""
        row_count = min(_MAX_FIT_ROWS, max(_MAX_BLOCK_ENTRIES // X.shape[1], 256))
        if X.shape[0] > row_count:  # A stride could alias with a period of the data.
            indices = np.random.default_rng(0).choice(X.shape[0], row_count, replace=False)
            X = take_rows(X, np.sort(indices))
        columns = split_columns(X)
        self.categories_ = {
            index: self._rank_categories(column)
            for index, column in enumerate(columns)
            if is_categorical(column)
        }
        numbers = self._read_numbers(columns)
        if self.method == "ordinal":
            lowest = np.nan_to_num(np.fmin.reduce(numbers))
            self.fill_values_ = lowest - (np.nan_to_num(np.fmax.reduce(numbers)) - lowest) - 1
        elif numbers.size:
            self.numeric_transformer_ = SimpleImputer(keep_empty_features=True)
            if self.method == "scale":
                self.numeric_transformer_ = make_union(
                    make_pipeline(self.numeric_transformer_, StandardScaler()),
                    MissingIndicator(error_on_new=False),
                )
            with config_context(transform_output="default"):
                self.numeric_transformer_.fit(numbers)
        return self

    def transform(self, X: Any) -> Array:
        """Return the encoded rows: the numeric columns, and then the categorical ones."""
        columns = split_columns(X)
        step = min(BLOCK_ROWS, max(_MAX_BLOCK_ENTRIES // len(columns), 256))
        dtype = np.float32 if self.method == "scale" else np.float64
        for start in range(0, X.shape[0], step):
            block = slice(start, start + step)
            values = [take_rows(column, block) for column in columns]
            parts = [self._encode_numbers(self._read_numbers(values))]
            self._shift_text_values(parts[0], values)
            parts += [self._encode_categories(values[i], r) for i, r in self.categories_.items()]
            if start == 0:
                encoded = np.empty((X.shape[0], sum(part.shape[1] for part in parts)), dtype)
            np.concatenate(parts, axis=1, out=encoded[block])
        return encoded

    def _rank_categories(self, column: Any) -> dict[str | None, int]:
        """Return the frequency rank of each frequent category. None is the missing value."""
        codes, values = factorize_column(column)
        counts: Counter[str | None] = Counter()
        for name, count in zip([None, *map(str, values)], np.bincount(codes + 1).tolist()):
            counts[name] += count
        limit = _MAX_ORDINAL_CATEGORIES if self.method == "ordinal" else _MAX_ONE_HOT_CATEGORIES
        frequent = [name for name, count in counts.items() if count > len(codes) / 4096]
        frequent.sort(key=lambda name: (-counts[name], name is None, name))
        return {name: rank for rank, name in enumerate(frequent[:limit])}

    def _get_numeric_columns(self, columns: list[Any]) -> list[Any]:
        return [each for index, each in enumerate(columns) if index not in self.categories_]

    def _read_numbers(self, columns: list[Any]) -> Array:
        numeric = self._get_numeric_columns(columns)
        numbers = np.empty((len(columns[0]), len(numeric)), order="F")
        for output, column in zip(numbers.T, numeric):
            output[:] = read_numbers(column)
        np.copyto(numbers, np.nan, where=np.isinf(numbers))
        return numbers.clip(-_MAX_INPUT, _MAX_INPUT, out=numbers)

    def _encode_numbers(self, numbers: Array) -> Array:
        if self.method == "ordinal":
            np.copyto(numbers, self.fill_values_, where=np.isnan(numbers))
        elif numbers.size:
            with config_context(transform_output="default"):
                numbers = self.numeric_transformer_.transform(numbers)
        return numbers.clip(-_MAX_SCALED, _MAX_SCALED) if self.method == "scale" else numbers

    def _shift_text_values(self, numbers: Array, columns: list[Any]) -> None:
        """Keep distinct any text in a column that was numeric or all NaN in ``fit``.

        Such a value is encoded as missing, so subtract a hash in [1, 2) from it, in place.
        """
        numeric = self._get_numeric_columns(columns)
        for output, column in zip(numbers.T, numeric):
            if is_categorical(column):
                codes, values = factorize_column(column)
                is_text = (codes >= 0) & np.isnan(read_numbers(column))
                output[is_text] -= 1 + _hash_names([*map(str, values)])[codes[is_text]]

    def _encode_categories(self, column: Any, ranks: dict[str | None, int]) -> Array:
        codes, values = factorize_column(column)
        names = [*map(str, values), None]  # The code -1 selects the last.
        indices = np.array([ranks.get(name, -1) for name in names])
        hashes = _hash_names(names)
        is_frequent = indices >= 0
        if self.method == "ordinal":
            return np.where(is_frequent, indices, (len(ranks) + 1) * (1 + hashes))[codes, None]
        # A hashed category is a point on the unit circle, as far from the others as one-hot.
        vectors, angles = np.zeros((len(names), len(ranks) + 2), np.float32), 2 * np.pi * hashes
        vectors[is_frequent, indices[is_frequent]] = 1
        vectors[~is_frequent, -2:] = np.column_stack([np.cos(angles), np.sin(angles)])[~is_frequent]
        return vectors[codes]


def is_imputer(preprocessor: Any) -> bool:
    """Return whether ``preprocessor`` is the "auto" one that keeps finite numbers unchanged."""
    return isinstance(preprocessor, TableEncoder) and preprocessor.method == "impute"
