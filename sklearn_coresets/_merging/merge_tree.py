"""Merge and reduce: a coreset of data that arrives in chunks.

Rows are buffered at level 0. When a level holds ``block_size`` rows, it is reduced, and
the result is appended to the next level. The length of the stream is unknown, so a
level's fraction of ε depends on how the construction's errors combine:

- Sampling errors average out over the many nodes of a level. Each level gets ε/3,
  and the final reduction 0.7ε. This budget is measured, not proved.
- Worst-case errors add up. Level l gets ε / 2^(l + 2), which sums to under ε/2,
  and the final reduction 0.35ε, which leaves a margin for the errors to compound.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import zip_longest
from numbers import Integral
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import clone

from .._data import Data, Downstream, FitResult
from .._numerics.rows import to_dense
from .._preprocessing.table_encoder import is_imputer
from .._utils.containers import concatenate_rows, is_frame, take_rows
from .._utils.sklearn_compat import validate_estimator_params
from .._utils.targets import Classes, check_labels, find_classes, get_max_class_count
from .._utils.validation import draw_seed, resolve_size
from .node import MergeNode, RowMetadata, concatenate_nodes, count_rows
from .protocol import Mergeable

_INPUT_SPACE = "input"
_NODE_SIZE_FACTOR = 4  # With ``size``, an inner node holds this many times the final rows.


def _get_group_names(result: FitResult[Any]) -> list[Any]:
    return [None] if result.labels is None else result.labels.tolist()


def _describe_schema(data: Data) -> str:
    """Describe the properties that chunks must have in common to be concatenated."""
    descriptions = []
    for name, value in (("X", data.X), ("y", data.y)):
        kind = "None" if value is None else type(value).__name__
        if is_frame(value):
            kind = f"{type(value).__module__.partition('.')[0]} {kind}"
            if len(value.shape) == 2:
                kind += f" with columns {list(getattr(value, 'column_names', value.columns))}"
        elif sparse.issparse(value) and name == "X":
            kind = "a sparse matrix"  # Every format is converted to CSR.
        if name == "y" and value is not None:
            is_text = isinstance(
                np.asarray(to_dense(take_rows(value, slice(1)))).flat[0], str | bytes
            )
            kind += f" of {'text' if is_text else 'numbers'} with shape {('n', *value.shape[1:])}"
        descriptions.append(f"{name} as {kind}")
    return " and ".join(descriptions)


@dataclass(frozen=True)
class MergeTree:
    """The immutable state of a stream. A method that raises leaves the tree unchanged.

    ``preprocessor`` is fitted once, on the first rows, so that all nodes are reduced in one
    space. ``reduction_spaces`` identifies the spaces in which nodes have been reduced.
    ``resolved_params`` are likewise fixed on the first rows, such as a kernel's ``gamma``.
    """

    construction: Mergeable
    seed: tuple[int, ...]
    downstream: Downstream
    stratify: bool | str
    block_size: int | None = None
    levels: tuple[tuple[MergeNode, ...], ...] = ((),)
    n_seen: int = 0
    schema: str | None = None
    sparse_format: str | None = None
    preprocessor: Any = None
    preprocessor_hash: str = ""
    reduction_spaces: frozenset[str] = frozenset()
    resolved_params: dict[str, Any] | None = None

    @classmethod
    def from_construction(
        cls,
        construction: Any,
        downstream: Downstream,
        block_size: int | None = None,
        random_state: Any = None,
    ) -> MergeTree:
        """Return an empty tree, or raise if the construction's coresets do not merge."""
        if not isinstance(construction, Mergeable):
            raise ValueError(
                f"{type(construction).__name__} does not merge, so it cannot reduce a stream "
                "or, unless it is a supervised construction with a pilot, a Dask collection. "
                "Use one that reduces each class separately, such as KMeansCoreset."
            )
        validate_estimator_params(construction)
        seed = draw_seed(construction.random_state if random_state is None else random_state)
        return cls(clone(construction), (seed,), downstream, construction.stratify, block_size)

    def fit_shared_state(self, data: Data) -> MergeTree:
        """Return the tree with the preprocessor and the parameters that ``data`` determines."""
        tree, construction = self, self.construction
        if not data.weights.any():
            return tree
        if tree.preprocessor is None:
            preprocessor = construction.fit_preprocessor(data, is_stream=True)
            if preprocessor is not None:
                tree = replace(
                    tree, preprocessor=preprocessor, preprocessor_hash=joblib.hash(preprocessor)
                )
        if tree.resolved_params is None:
            tree = replace(
                tree, resolved_params=construction.resolve_params(data, tree.preprocessor)
            )
        return tree

    def add_chunk(
        self,
        data: Data,
        metadata: RowMetadata | None = None,
        report_progress: Callable[[int], object] = lambda n_rows: None,
    ) -> MergeTree:
        """Append a chunk. Block boundaries do not depend on chunk boundaries."""
        n_rows = len(data.weights)
        tree = self._validate_chunk(data)
        block_size = tree.block_size or min(max(2**22 // max(data.rows.width, 1), 2**14), 2**18)
        tree = replace(tree, block_size=block_size, n_seen=self.n_seen + n_rows)
        X = data.X
        if sparse.issparse(X):
            X, tree = X.tocsr(), replace(tree, sparse_format=tree.sparse_format or X.format)
        start = 0
        while start < n_rows:
            stop = min(start + max(block_size - count_rows(tree.levels[0]), 1), n_rows)
            block = slice(start, stop)
            node = MergeNode(
                take_rows(X, block),
                take_rows(data.y, block),
                data.weights[block],
                data.keep[block],
                indices=np.arange(start, stop) + self.n_seen,
                metadata={key: take_rows(value, block) for key, value in (metadata or {}).items()},
                n_input_rows=stop - start,
            )
            if stop == n_rows or not node.weights.all():
                # A copy, since these rows may stay buffered while the caller reuses its array.
                nonzero = np.flatnonzero(node.weights)
                node = node.take_rows(nonzero)._replace(n_input_rows=len(nonzero))
            if node.n_input_rows:
                tree = tree._buffer_node(node)._reduce_full_levels()
            report_progress(stop - start)
            start = stop
        return tree

    def merge(self, other: MergeTree) -> MergeTree:
        """Return the tree of this stream followed by ``other``."""
        if other.schema is None:
            return replace(self, n_seen=self.n_seen + other.n_seen)
        levels = tuple(
            nodes + tuple(node._replace(indices=node.indices + self.n_seen) for node in appended)
            for nodes, appended in zip_longest(self.levels, other.levels, fillvalue=())
        )
        encoding = self if self._rank_preprocessor() >= other._rank_preprocessor() else other
        spaces = self.reduction_spaces | other.reduction_spaces
        # An imputer agrees with unencoded rows, and any other preprocessor only with itself.
        space_count = len(spaces - {_INPUT_SPACE} if is_imputer(encoding.preprocessor) else spaces)
        if space_count > 1 and self.construction.merge_policy.error_composition == "sum":
            raise ValueError(
                "The streams or partitions were reduced with different fitted preprocessors, so "
                f"the bounds of {type(self.construction).__name__} would not hold. Pass a fitted "
                "transformer in a FrozenEstimator as preprocessor."
            )
        params, other_params = self.resolved_params, other.resolved_params
        if params and other_params and joblib.hash(params) != joblib.hash(other_params):
            raise ValueError(
                f"The streams or partitions each fitted their own {', '.join(params)}, so the "
                f"bounds of {type(self.construction).__name__} would not hold. Pass a number "
                "as gamma, or a fitted transformer in a FrozenEstimator as embedding."
            )
        return replace(
            self._validate_schema(other.schema),
            resolved_params=params or other_params,
            preprocessor=encoding.preprocessor,
            preprocessor_hash=encoding.preprocessor_hash,
            reduction_spaces=spaces,
            levels=levels,
            n_seen=self.n_seen + other.n_seen,
            block_size=self.block_size or other.block_size,
            stratify=other.stratify and self.stratify,
            sparse_format=self.sparse_format or other.sparse_format,
        )._reduce_full_levels()

    def compact_levels(self) -> MergeTree:
        """Reduce all levels to one node, for transfer to another worker."""
        tree = self
        for level in range(len(self.levels)):
            if tree.levels[level] and (level == 0 or len(tree._get_nodes()) > 1):
                tree = tree._reduce_level(level)
        return tree

    def build_result(self) -> FitResult[Any]:
        """Return the result for the stream so far."""
        if not self._get_nodes():
            raise ValueError("The stream has no rows, or sample_weight is all zero.")
        node = concatenate_nodes(self._get_nodes())
        node = node.take_rows(node.indices.argsort())
        factor = 0.7 if self.construction.merge_policy.error_composition == "average" else 0.35
        downstream = replace(self.downstream, epsilon_factor=factor if self.levels[1:] else 1.0)
        size = resolve_size(self.construction.size, node.n_input_rows)
        classes = self._find_classes(node.y, node.n_input_rows)
        result = self._fit_node(
            self._check_node(node), (0,), downstream, size=size, stratify=classes is not None
        )
        if node.accumulated_errors:
            errors = [node.get_accumulated_error(name) for name in _get_group_names(result)]
            result = self.construction.adjust_error_bounds(result, np.array(errors))
        if self.preprocessor_hash in self.reduction_spaces:  # The last node may have no NaN.
            result = replace(result, preprocessor=self.preprocessor)
        coreset, selected = result.coreset, node.take_rows(result.coreset.indices)
        X = coreset.X.asformat(self.sparse_format) if self.sparse_format else coreset.X
        coreset = replace(coreset, X=X, indices=selected.indices)
        return replace(result, coreset=coreset, row_metadata=selected.metadata)

    def _rank_preprocessor(self) -> tuple[bool, bool]:
        """Return a key that is highest if nodes were encoded, and lowest for no preprocessor."""
        return self.preprocessor_hash in self.reduction_spaces, self.preprocessor is not None

    def _find_classes(self, y: Any, row_count: float) -> Classes | None:
        limit = get_max_class_count(row_count)
        return find_classes(y, self.stratify, self.downstream.estimator_type, limit)

    def _get_nodes(self) -> tuple[MergeNode, ...]:
        return sum(self.levels, ())

    def _validate_chunk(self, data: Data) -> MergeTree:
        """Raise now for a chunk that would make a later reduction fail; record its schema."""
        nonzero = slice(None) if data.weights.all() else np.flatnonzero(data.weights)
        if data.weights.any():
            check_labels(take_rows(data.y, nonzero), self.stratify)
        tree, nodes = self._validate_schema(_describe_schema(data)), self._get_nodes()
        if nodes:
            for buffered, incoming in ((nodes[0].X, data.X), (nodes[0].y, data.y)):
                if is_frame(buffered):  # Raises for incompatible dtypes.
                    concatenate_rows([take_rows(buffered, slice(1)), take_rows(incoming, slice(1))])
        size = self.construction.size
        if isinstance(size, Integral) and data.keep.any():
            n_kept = data.keep.sum() + sum(node.keep.sum() for node in nodes)
            if n_kept > size:
                raise ValueError(f"size={size} must be at least the {n_kept} rows in keep.")
        return tree

    def _validate_schema(self, schema: str) -> MergeTree:
        if self.schema not in (None, schema):
            raise ValueError(f"The stream has {self.schema}, but this chunk has {schema}.")
        return replace(self, schema=schema)

    def _buffer_node(self, node: MergeNode) -> MergeTree:
        buffer = (*self.levels[0], node)
        # Concatenating neighbors of similar size keeps the buffer short for single-row chunks.
        while len(buffer) > 1 and buffer[-2].n_input_rows <= buffer[-1].n_input_rows:
            buffer = (*buffer[:-2], concatenate_nodes(buffer[-2:]))
        return replace(self, levels=(buffer, *self.levels[1:]))

    def _reduce_full_levels(self) -> MergeTree:
        tree, level = self, 0
        while level < len(tree.levels):
            nodes = tree.levels[level]
            if count_rows(nodes) >= (tree.block_size or 1) and (level == 0 or len(nodes) > 1):
                tree = tree._reduce_level(level)
            level += 1
        return tree

    def _reduce_level(self, level: int) -> MergeTree:
        node = concatenate_nodes(self.levels[level])
        data = self._check_node(node)
        tree = self.fit_shared_state(data)
        # The final row count is unknown, so a node stratifies by any y that may hold classes.
        classes, policy = self._find_classes(node.y, np.inf), self.construction.merge_policy
        size = resolve_size(self.construction.size, node.n_input_rows)
        if size is not None:
            n_groups = len(classes.names) if classes else 1
            size = _NODE_SIZE_FACTOR * size + int(node.keep.sum()) + n_groups
        factor = 1 / 3 if policy.error_composition == "average" else 0.5 ** (level + 2)
        result = tree._fit_node(
            data,
            (level + 1, int(node.indices[-1])),
            Downstream(
                n_clusters=self.downstream.n_clusters, is_merged=True, epsilon_factor=factor
            ),
            size=size if policy.limits_node_size else None,
            stratify=classes is not None,
        )
        coreset, errors = result.coreset, dict(node.accumulated_errors)
        node_errors = self.construction.get_node_errors(result, factor)
        for name, error in zip(_get_group_names(result), node_errors):
            errors[name] = errors.get(name, 0.0) + error
        reduced = node.take_rows(coreset.indices)._replace(
            weights=coreset.sample_weight, accumulated_errors=errors
        )
        levels = [*self.levels, ()] if level + 1 == len(self.levels) else list(self.levels)
        levels[level], levels[level + 1] = (), (*levels[level + 1], reduced)
        space = _INPUT_SPACE if result.preprocessor is None else tree.preprocessor_hash
        return replace(
            tree,
            levels=tuple(levels),
            stratify=classes is not None and self.stratify,
            reduction_spaces=self.reduction_spaces | {space},
        )

    def _check_node(self, node: MergeNode) -> Data:
        return self.construction.check_chunk(node.X, node.y, node.weights, node.keep)

    def _fit_node(
        self, data: Data, node_id: tuple[int, ...], downstream: Downstream, **params: Any
    ) -> FitResult[Any]:
        seed = int(np.random.SeedSequence([*self.seed, *node_id]).generate_state(1)[0])
        preprocessor = self.preprocessor
        if preprocessor is None:  # The stream ends within its first block, or is not encoded.
            preprocessor = self.construction.fit_preprocessor(data)
        data = self.construction.encode_data(data, preprocessor)
        params |= self.resolved_params or {}
        return self.construction.reduce_node(data, downstream, random_state=seed, **params)
