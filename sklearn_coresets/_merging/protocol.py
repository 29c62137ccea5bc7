"""What a merge tree requires of a construction."""

from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from .._data import Data, Downstream, FitResult
from .._numerics.rows import Array


class MergePolicy(NamedTuple):
    """Whether the errors of nodes average out or add up, and whether ``size`` limits a node."""

    error_composition: Literal["average", "sum"]
    limits_node_size: bool = True


@runtime_checkable
class Mergeable(Protocol):
    """A construction for which a coreset of a union of coresets is a coreset of the union."""

    merge_policy: MergePolicy
    size: float | None
    stratify: bool | str
    random_state: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor parameters."""

    def check_chunk(
        self, X: Any, y: Any = None, sample_weight: Any = None, keep: Any = None
    ) -> Data:
        """Validate a part of the input, whose weights may all be zero."""

    def fit_preprocessor(self, data: Data, is_stream: bool = False) -> Any:
        """Return the preprocessor fitted on ``data``, or None if the input needs none."""

    def encode_data(self, data: Data, preprocessor: Any) -> Data:
        """Return ``data`` with the output of ``preprocessor`` as its ``rows``."""

    def resolve_params(self, data: Data, preprocessor: Any) -> dict[str, Any]:
        """Return values for the parameters that every node must fit alike."""

    def reduce_node(self, data: Data, downstream: Downstream, **params: Any) -> FitResult[Any]:
        """Return the result of a fit with ``params`` overridden, without storing it."""

    def get_node_errors(self, result: FitResult[Any], epsilon_factor: float) -> list[float]:
        """Return the error that an inner node adds to each group's reported bound."""

    def adjust_error_bounds(self, result: FitResult[Any], errors: Array) -> FitResult[Any]:
        """Return ``result`` with bounds that hold for the rows that inner nodes dropped."""
