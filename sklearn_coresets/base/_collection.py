"""Drawing rows from the partitions of a Dask collection, for constructions with a pilot.

Such a construction does not merge. It fits its pilot on a first sample, sends it to the
partitions, and finishes in memory on the candidates that they return. Each pass reads the
collection once, and identifies no row across passes, since a shuffle may reorder them.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from .._data import Data, Downstream, FitResult, StepOutput
from .._merging.node import MergeNode, RowMetadata, concatenate_nodes
from .._merging.partitions import PartitionedInput
from .._numerics.rows import Array
from .._numerics.sampling import allocate_counts, sample_by_importance
from .._utils.containers import is_dask, take_rows
from .._utils.targets import Classes, find_classes, get_class_codes, get_max_class_count
from .._utils.validation import check_groups, draw_seed, resolve_size
from ._group import Group, Selection
from ._holdout import sample_classes
from ._target_totals import match_target_totals

PILOT_ROW_COUNT = 2**17
CANDIDATE_MARGIN = 1.25  # Candidates for each row of the coreset, at least.


class PartitionReport(NamedTuple):
    """The diagnostics of a partition's selection: a value for each selected row, and any other."""

    row_values: Array | None = None
    summary: Any = None


type Selector = Callable[[Group, int], Selection[PartitionReport]]
type Reducer = Callable[[Group, Classes | None], FitResult[Any]]


class Sample(NamedTuple):
    """Weighted rows of all partitions, with the partition of each and the reports."""

    rows: MergeNode
    partition_indices: Array
    row_values: Array
    summaries: list[Any]

    @property
    def is_complete(self) -> bool:
        """Whether it has every row of positive weight."""
        return len(self.rows.weights) == self.rows.n_input_rows


def sample_rows(
    group: Group, codes: Array, rows: Array, count: int, min_sizes: Array | int
) -> Selection[Any]:
    """Return a sample of ``rows`` that has those in ``keep``, and their class or target totals."""
    kept, others = rows[group.keep[rows]], rows[~group.keep[rows]]
    indices, weights = sample_classes(group, codes, others, count, min_sizes)
    if len(indices) < len(others):
        selection = Selection[None](others.searchsorted(indices), weights)
        weights = match_target_totals(group.subset(others), selection).weights
    return Selection(np.append(kept, indices), np.append(group.weights[kept], weights))


def _sample_partition(counts: Array, group: Group, index: int) -> Selection[PartitionReport]:
    """Sample uniformly, and by any ``y`` that the whole collection may show to be classes."""
    strata = group.shared or find_classes(group.y, "auto", "classifier")
    if not group.shared and strata and len(strata.names) > get_max_class_count(np.inf):
        strata = None
    codes, rows = get_class_codes(strata, len(group)), np.arange(len(group))
    selection = sample_rows(group, codes, rows, counts[index], max(group.min_class_size, 1))
    return selection._replace(diagnostics=PartitionReport(summary=len(group)))


class _PartitionReader(NamedTuple):
    """What a worker needs to turn a partition into a group, whose ``shared`` is its classes."""

    construction: Any
    seed: int
    downstream: Downstream
    preprocessor: Any = None

    def select_rows(
        self, select: Selector, index: int, arguments: dict[str, Any], metadata: RowMetadata
    ) -> tuple[MergeNode, PartitionReport] | None:
        construction, groups = self.construction, arguments.pop("groups", None)
        data = construction._check_data(**arguments, is_chunk=True)
        if not data.weights.any():
            return None
        data = construction.encode_data(data, self.preprocessor)
        group = Group(data, self.downstream, None, data.weights, data.keep, (self.seed, index))
        group = group.drop_zero_weights()
        classes = construction._find_classes(group.y, self.downstream)
        group = replace(group, shared=classes, min_class_size=construction.min_class_size)
        indices, weights, report = select(group, index)
        order = indices.argsort()
        metadata = metadata if groups is None else metadata | {"groups": groups}
        all_rows = np.arange(len(data.weights))
        node = MergeNode(data.X, data.y, data.weights, data.keep, all_rows, metadata, len(group))
        node = node.take_rows(group.get_input_indices(indices[order]))
        report = report._replace(row_values=take_rows(report.row_values, order))
        return node._replace(weights=weights[order]), report


class CollectionSampler:
    """Draws samples from a collection, and runs a construction's in-memory stages on them.

    Attributes
    ----------
    pilot_sample : Sample
        A stratified uniform sample.
    classes : Classes or None
        The classes of its rows, which are all that the collection has.
    size : int or None
        The construction's ``size``, as a row count.
    mean_weight : float
        The mean of the collection's positive weights.
    """

    def __init__(
        self, construction: Any, collection: PartitionedInput, downstream: Downstream
    ) -> None:
        seed, self._collection = draw_seed(construction.random_state), collection
        construction = clone(construction).set_params(random_state=seed)
        self._reader = _PartitionReader(construction, seed, Downstream(downstream.estimator_type))
        counts = np.full(len(collection), math.ceil(PILOT_ROW_COUNT / len(collection)))
        self.pilot_sample = sample = self.draw_sample(partial(_sample_partition, counts))
        self._row_counts = np.zeros(len(collection))
        self._row_counts[np.unique(sample.partition_indices)] = sample.summaries
        if (
            2 * len(sample.rows.weights) < PILOT_ROW_COUNT
        ):  # Small partitions left their counts unused.
            self.pilot_sample = sample = self.draw_uniform_sample(PILOT_ROW_COUNT)
        rows = sample.rows
        self.mean_weight = float(rows.weights.sum() / rows.n_input_rows)
        self.size = resolve_size(construction.size, rows.n_input_rows)
        # Rare values are oversampled, which would make a count target look like classes.
        count = len(rows.weights) if sample.is_complete else len(rows.weights) // 4
        typical = sample_by_importance(rows.weights, rows.weights, count, np.random.default_rng(0))
        has_classes = construction._find_classes(take_rows(rows.y, typical[0]), downstream)
        self.classes = find_classes(rows.y, has_classes is not None)
        construction.set_params(stratify=has_classes is not None, size=self.size)
        data = construction._check_data(rows.X, rows.y, rows.weights, rows.keep)
        self._reader = self._reader._replace(
            downstream=Downstream("classifier" if has_classes else "regressor"),
            preprocessor=construction.fit_preprocessor(data, is_stream=not sample.is_complete),
        )
        fit_params = {key: each for key, each in downstream.fit_params.items() if not is_dask(each)}
        self._downstream = replace(downstream, fit_params=fit_params)

    def draw_sample(self, select: Selector) -> Sample:
        """Return the rows that ``select(group, partition index)`` chooses on the workers."""
        row_counts, results = self._collection.map_partitions(
            partial(self._reader.select_rows, select)
        )
        self._row_count, starts = sum(row_counts), np.cumsum([0, *row_counts])
        parts = [(index, result[0], result[1]) for index, result in enumerate(results) if result]
        if not parts:
            raise ValueError("The Dask collection has no rows, or sample_weight is all zero.")
        nodes = [node._replace(indices=node.indices + starts[index]) for index, node, _ in parts]
        row_values = [report.row_values for *_, report in parts if report.row_values is not None]
        return Sample(
            concatenate_nodes(nodes),
            np.concatenate([np.full(len(node.weights), index) for index, node, _ in parts]),
            np.concatenate(row_values or [[]]),
            [report.summary for *_, report in parts],
        )

    def draw_uniform_sample(self, row_count: float) -> Sample:
        """Return a stratified uniform sample of at least ``row_count`` rows, or all rows."""
        if self.pilot_sample.is_complete or row_count <= len(self.pilot_sample.rows.weights):
            return self.pilot_sample
        counts = np.ceil(self._row_counts * min(row_count / self._row_counts.sum(), 1))
        return self.draw_sample(partial(_sample_partition, counts.astype(np.intp)))

    def compute_min_sizes(self, size: int) -> Array:
        """Return the candidates that ``class_allocation`` needs, by partition and class."""
        construction, sample = self._reader.construction, self.pilot_sample
        codes = get_class_codes(self.classes, len(sample.rows.weights))
        totals = np.zeros((len(self._collection), codes.max() + 1))
        np.add.at(totals, (sample.partition_indices, codes), sample.rows.weights)
        allocation, class_totals = construction.class_allocation, totals.sum(axis=0)
        quotas: Any = size * class_totals / class_totals.sum() * (allocation == "proportional")
        if isinstance(allocation, dict) and self.classes:
            quotas = np.array([allocation.get(name, 0) for name in self.classes.names.tolist()])
        elif allocation == "balanced":  # What a rare class cannot use goes to the others.
            counts = np.ceil(class_totals / self.mean_weight).astype(np.intp)
            quotas = allocate_counts(size, np.ones(len(counts)), 0, counts)
        min_sizes = np.ceil(CANDIDATE_MARGIN * quotas * totals / class_totals).astype(np.intp)
        return np.maximum(min_sizes, max(construction.min_class_size, 1))

    def make_group(self, sample: Sample) -> tuple[Group, Classes | None]:
        """Return the group of a sample, with the construction's budget, and its classes."""
        construction, rows = self._reader.construction, sample.rows
        data: Data = construction._check_data(rows.X, rows.y, rows.weights, rows.keep)
        data = construction.encode_data(data, self._reader.preprocessor)._replace(
            groups=check_groups(rows.metadata.get("groups"), len(rows.weights)),
            input_row_count=rows.n_input_rows,
        )
        return construction._make_group(data, self._downstream)

    def reduce_sample(self, sample: Sample, reduce_group: Reducer | None = None) -> StepOutput:
        """Reduce a sample in memory, by default as the construction does. Indices are global."""
        construction, (group, classes) = self._reader.construction, self.make_group(sample)
        result = (reduce_group or construction._reduce_group)(group, classes)
        result = construction._check_result(result, classes)
        indices, rows = result.coreset.indices, sample.rows
        result = replace(
            result,
            coreset=replace(result.coreset, indices=rows.indices[indices]),
            row_metadata={key: take_rows(each, indices) for key, each in rows.metadata.items()},
            preprocessor=group.data.preprocessor,
        )
        return StepOutput(result, self._row_count, self.mean_weight)
