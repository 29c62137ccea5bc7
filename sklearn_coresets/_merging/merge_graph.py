"""Merge and reduce over the partitions of a Dask collection."""

from dataclasses import replace
from functools import partial, reduce
from itertools import batched
from typing import Any

from .._data import Data
from .._numerics.blocks import use_threads
from .merge_tree import MergeTree
from .node import RowMetadata
from .partitions import PartitionedInput, compute_tasks

_FAN_IN = 8


def _check_partition(tree: MergeTree, arguments: dict[str, Any]) -> Data:
    return tree.construction.check_chunk(*map(arguments.get, ("X", "y", "sample_weight", "keep")))


def _prepare_tree(tree: MergeTree, index: int, arguments: dict[str, Any], _: Any) -> MergeTree:
    return tree.fit_shared_state(_check_partition(tree, arguments))


def _reduce_partition(
    tree: MergeTree, index: int, arguments: dict[str, Any], metadata: RowMetadata
) -> MergeTree:
    tree = replace(tree, seed=(*tree.seed, index))
    return tree.add_chunk(_check_partition(tree, arguments), metadata).compact_levels()


def _get_tree(default: MergeTree, result: tuple[int, MergeTree | None]) -> MergeTree:
    return result[1] or default


def _merge_trees(*trees: MergeTree) -> MergeTree:
    with use_threads(1):
        return reduce(MergeTree.merge, trees).compact_levels()


def reduce_partitions(tree: MergeTree, collection: PartitionedInput) -> MergeTree:
    """Reduce each partition on its worker, and merge the coresets, in one computation.

    The metadata is subsampled with the rows; see ``MergeTree.build_result``.
    """
    from dask import delayed

    get_tree = delayed(partial(_get_tree, tree))
    # All partitions are reduced in one space, that of the first partition.
    empty_tree = get_tree(collection.build_task(partial(_prepare_tree, tree), 0))
    tasks = [
        get_tree(collection.build_task(_reduce_partition, index, empty_tree))
        for index in range(len(collection))
    ]
    while len(tasks) > 1:
        tasks = [delayed(_merge_trees)(*batch) for batch in batched(tasks, _FAN_IN, strict=False)]
    return compute_tasks(tasks[0])[0]
