"""Running a function on each partition of the Dask arguments of ``fit``."""

import operator
import warnings
from collections.abc import Callable, Hashable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._numerics.blocks import use_threads
from .._utils.containers import (
    as_container,
    check_common_shuffle,
    is_dask,
    is_dask_frame,
    take_rows,
    zip_partitions,
)
from .._utils.validation import convert_keep_indices
from .node import RowMetadata


def _unwrap_xarray(value: Any) -> Any:
    return value.data if is_dask(value) and hasattr(type(value), "dims") else value


def _is_partitioned_like(X: Any, value: Any) -> bool:
    """Return whether ``value`` can be split at the partition boundaries of ``X``."""
    if is_dask_frame(X):
        return is_dask_frame(value) and value.npartitions == X.npartitions
    if is_dask_frame(value):
        return value.npartitions == X.numblocks[0]
    if value.shape[:1] == X.shape[:1] and not np.isnan(X.shape[0]):
        return True
    # A length that Dask has not computed is NaN.
    is_unknown = is_dask(value) and value.ndim > 0 and np.isnan(X.shape[0] + value.shape[0])
    return is_unknown and value.numblocks[0] == X.numblocks[0]


def _check_keep_mask(X: Any, keep: Any) -> Any:
    """Return ``keep`` as a mask, since a partition does not know the indices of its rows."""
    keep = keep if is_dask(keep) else as_container(keep)
    if keep is None or (keep if is_dask(keep) else np.asarray(keep)).dtype.kind not in "iu":
        return keep
    if is_dask(keep) or is_dask_frame(X) or np.isnan(X.shape[0]):
        raise ValueError(
            "keep must be a boolean mask that is partitioned like X. In-memory indices are "
            "accepted only if X is a Dask array with known chunk sizes."
        )
    return convert_keep_indices(np.asarray(keep), X.shape[0])


def _split_array(X: Any, array: Any) -> list[Any]:
    """Return the rows of ``array`` for each row chunk of the Dask array ``X``."""
    if not is_dask(array):
        boundaries = np.cumsum([0, *X.chunks[0]]).tolist()
        return [take_rows(array, slice(*bounds)) for bounds in pairwise(boundaries)]
    row_chunks = {0: X.chunks[0]} if array.shape[0] == X.shape[0] else {}
    array = array.rechunk(row_chunks | dict.fromkeys(range(1, array.ndim), -1))
    # Optimizing each array separately could duplicate the tasks that they have in common.
    return list(array.to_delayed(optimize_graph=False).ravel())


def _build_partition_tasks(values: list[Any]) -> list[Any]:
    """Return, for each partition of ``values[0]``, a task that yields its rows of every value."""
    from dask import delayed

    X = values[0]
    if is_dask_frame(X):
        return zip_partitions(values)
    check_common_shuffle(values)
    columns = [
        value.to_delayed(optimize_graph=False) if is_dask_frame(value) else _split_array(X, value)
        for value in values
    ]
    return [delayed(tuple)(list(partition)) for partition in zip(*columns)]


def _call_on_partition[R](
    function: Callable[..., R],
    index: int,
    names: list[str],
    metadata_keys: list[Hashable],
    scalars: dict[str, Any],
    values: tuple[Any, ...],
    *dependencies: Any,
) -> tuple[int, R | None]:
    """Return the partition's row count, and the result of ``function`` unless it is empty."""
    n_rows = values[0].shape[0]
    for name, value in zip([*names, *metadata_keys], values):
        if value.shape[0] != n_rows:
            raise ValueError(
                f"{name} must have the same rows and partitions as the Dask X; got "
                f"{value.shape[0]} rows in a partition where X has {n_rows}."
            )
    if n_rows == 0:
        return 0, None
    arguments, metadata = dict(zip(names, values)), dict(zip(metadata_keys, values[len(names) :]))
    with use_threads(1):  # Dask already runs the partitions in parallel.
        return n_rows, function(*dependencies, index, arguments | scalars, metadata)


def compute_tasks(*tasks: Any) -> tuple[Any, ...]:
    """Return the results of delayed ``tasks``, from one computation."""
    from dask import compute

    # scikit-learn and pandas call catch_warnings, which leaks filters when threads interleave.
    with warnings.catch_warnings():
        return compute(*tasks)


class PartitionedInput:
    """The arguments of ``fit``, split at the partition boundaries of a Dask ``X``.

    The collections in ``metadata`` that are partitioned like ``X`` are split too, and its other
    entries are ignored. A task has no state, so one that Dask retries gives the same result.
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        keep: Any = None,
        metadata: RowMetadata | None = None,
        groups: Any = None,
    ) -> None:
        X = _unwrap_xarray(X)
        arguments, keep = {"X": X}, _check_keep_mask(X, keep)
        scalars: dict[str, Any] = {}
        for name, value in {
            "y": y,
            "sample_weight": sample_weight,
            "keep": keep,
            "groups": groups,
        }.items():
            if value is None:
                scalars[name] = None
                continue
            value = _unwrap_xarray(value) if is_dask(value) else as_container(value)
            if name == "sample_weight" and not getattr(value, "shape", ()):
                scalars[name] = as_container(value)
            elif _is_partitioned_like(X, value):
                arguments[name] = value
            else:
                raise ValueError(f"{name} must have the same rows and partitions as the Dask X.")
        metadata = {
            key: _unwrap_xarray(value)
            for key, value in (metadata or {}).items()
            if is_dask(value) and _is_partitioned_like(X, _unwrap_xarray(value))
        }
        self._layout = list(arguments), list(metadata), scalars
        self._partitions = _build_partition_tasks([*arguments.values(), *metadata.values()])

    def __len__(self) -> int:
        return len(self._partitions)

    def build_task(self, function: Callable[..., Any], index: int, *dependencies: Any) -> Any:
        """Return the task of a partition's row count and its result, which is None if it is empty.

        The result is ``function(*dependencies, index, arguments, metadata)``.
        """
        from dask import delayed

        call = partial(_call_on_partition, function, index, *self._layout)
        return delayed(call)(self._partitions[index], *dependencies)

    def map_partitions(self, function: Callable[..., Any]) -> tuple[tuple[Any, ...], ...]:
        """Return the row count of each partition, and each result of ``function``."""
        from dask import delayed

        # As a node of the graph, a function that holds a model is serialized only once.
        node = delayed(function, traverse=False)
        tasks = [self.build_task(operator.call, index, node) for index in range(len(self))]
        return tuple(zip(*compute_tasks(*tasks)))
