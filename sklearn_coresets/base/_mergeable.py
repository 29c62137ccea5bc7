"""The mixin of constructions that take streams and Dask collections."""

from dataclasses import replace
from typing import Any

from sklearn.base import clone

from .._data import Data, Downstream, FitResult
from .._merging.protocol import MergePolicy
from .._numerics.rows import Array


class MergeableMixin:
    """Mixin for a construction whose coresets can be concatenated and reduced again.

    Set ``merge_policy`` if its errors add up. If it reports bounds, also override
    ``get_node_errors`` and ``adjust_error_bounds``.
    """

    merge_policy = MergePolicy("average")

    def check_chunk(
        self: Any, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None
    ) -> Data:
        """Validate a part of the input, whose weights may all be zero."""
        return self._check_data(X, y, sample_weight, keep, is_chunk=True)

    def resolve_params(self, data: Data, preprocessor: Any) -> dict[str, Any]:
        """Return values for the parameters that every node must fit alike."""
        return {}

    def reduce_node(self, data: Data, downstream: Downstream, **params: Any) -> FitResult[Any]:
        """Return the result of a fit with ``params`` overridden, without storing it."""
        construction = clone(self).set_params(**params)
        construction.verbose = False
        return replace(
            construction._build_coreset(data, downstream), preprocessor=data.preprocessor
        )

    def get_node_errors(self, result: FitResult[Any], epsilon_factor: float) -> list[float]:
        """Return the error that an inner node adds to each group's reported bound."""
        return []

    def adjust_error_bounds(self, result: FitResult[Any], errors: Array) -> FitResult[Any]:
        """Return ``result`` with bounds that hold for the rows that inner nodes dropped."""
        return result
