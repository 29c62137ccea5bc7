"""A node of the merge tree."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from .._numerics.rows import Array
from .._utils.containers import concatenate_rows, take_rows

# Containers with one entry for each row, which are subsampled together with the rows.
type RowMetadata = dict[Hashable, Any]

_ROW_FIELDS = ("X", "y", "weights", "keep", "indices")


class MergeNode(NamedTuple):
    """Weighted rows that represent ``n_input_rows`` rows of the stream."""

    X: Any
    y: Any
    weights: Array
    keep: Array
    indices: Array
    metadata: RowMetadata
    n_input_rows: int
    # By class label, in the construction's own units. The key None applies to all rows.
    accumulated_errors: dict[Any, float] = {}

    def take_rows(self, indices: Any) -> MergeNode:
        """Return a copy of the rows at ``indices``, which represent the same input."""
        fields = {name: take_rows(getattr(self, name), indices) for name in _ROW_FIELDS}
        metadata = {key: take_rows(value, indices) for key, value in self.metadata.items()}
        return self._replace(**fields, metadata=metadata)

    def get_accumulated_error(self, label: Any) -> float:
        """Return the error of the class ``label``, or the maximum over classes for None."""
        class_errors = [
            error
            for key, error in self.accumulated_errors.items()
            if key is not None and label in (None, key)
        ]
        return self.accumulated_errors.get(None, 0.0) + max(class_errors, default=0.0)


def concatenate_nodes(nodes: Sequence[MergeNode]) -> MergeNode:
    """Return one node with the rows of ``nodes``, and their maximum error for each class."""
    labels = set().union(*(node.accumulated_errors for node in nodes))
    return MergeNode(
        **{name: concatenate_rows([getattr(node, name) for node in nodes]) for name in _ROW_FIELDS},
        metadata={
            key: concatenate_rows([node.metadata[key] for node in nodes])
            for key in nodes[0].metadata
        },
        n_input_rows=sum(node.n_input_rows for node in nodes),
        accumulated_errors={
            label: max(node.accumulated_errors.get(label, 0.0) for node in nodes)
            for label in labels
        },
    )


def count_rows(nodes: Sequence[MergeNode]) -> int:
    """Return the number of rows stored in ``nodes``."""
    return sum(len(node.weights) for node in nodes)
