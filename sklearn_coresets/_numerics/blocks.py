"""Processing cache-sized blocks of rows in a thread pool.

BLAS is limited to one thread and the blocks are distributed over the pool. NumPy's
elementwise operations then run in parallel too, and since the blocks do not depend on the
number of threads, neither does the rounding.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

BLOCK_ENTRIES = 2**18

# The active executor and its thread count.
_executor: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("executor", default=None)


@cache
def _select_blas(*, is_thread_local: bool) -> ThreadpoolController:
    """Return the BLAS libraries whose thread limit is per thread, or else per process."""
    controller = ThreadpoolController().select(user_api="blas")
    filepaths = [
        library["filepath"]
        for library in controller.info()
        if is_thread_local
        == (
            library["internal_api"] == "mkl"
            or (library["internal_api"], library.get("threading_layer")) == ("openblas", "openmp")
        )
    ]
    return controller.select(filepath=filepaths)


def _get_thread_counts(controller: ThreadpoolController) -> list[int]:
    return [library.num_threads for library in controller.lib_controllers]


class _ProcessBlasLimit:
    """A reference-counted limit of one thread on the process-wide BLAS libraries.

    The first thread to enter sets the limit, and the last one to exit restores it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limiter: Any = None
        self._reference_count = 0
        self._original_counts: list[int] = []

    def __enter__(self) -> list[int]:
        """Return the thread counts of the libraries before the limit."""
        with self._lock:
            if not self._reference_count:
                controller = _select_blas(is_thread_local=False)
                self._original_counts = _get_thread_counts(controller)
                self._limiter = controller.limit(limits=1)
                # threadpoolctl ignores all other threads until this one leaves a ``with``
                # block, and one of them may be the last to exit.
                with controller.limit(limits=None):
                    pass
            self._reference_count += 1
            return self._original_counts

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                with self._limiter:  # Restores the original counts on exit.
                    pass


_process_blas_limit = _ProcessBlasLimit()


@contextmanager
def use_threads(n_jobs: int | None = None) -> Iterator[None]:
    """Give ``map_threads`` ``n_jobs`` threads; by default, the thread count of BLAS."""
    local_blas = _select_blas(is_thread_local=True)
    local_counts = _get_thread_counts(local_blas)
    with _process_blas_limit as process_counts, local_blas.limit(limits=1):
        blas_count = min(process_counts + local_counts, default=os.process_cpu_count() or 1)
        n_threads = blas_count if n_jobs is None else effective_n_jobs(n_jobs)
        with ThreadPoolExecutor(n_threads, initializer=lambda: local_blas.limit(limits=1)) as pool:
            token = _executor.set((pool, n_threads) if n_threads > 1 else None)
            try:
                yield
            finally:
                _executor.reset(token)


def map_threads[T, R](
    function: Callable[[T], R],
    items: Sequence[T],
    report_progress: Callable[[float], object] = bool,
) -> list[R]:
    """Return ``function`` of each item, in order. The calling thread reports the fraction done."""
    executor = _executor.get()
    results: dict[int, R] = {}
    # Each thread pulls from one iterator: a task for each item costs as much as a block.
    pending = enumerate(items)

    def process_items(report_progress: Callable[[float], object] = bool) -> None:
        try:
            for index, item in pending:
                results[index] = function(item)
                report_progress(len(results) / len(items))
        finally:
            for _ in pending:  # After an error or Ctrl-C, drain the iterator.
                pass

    if executor is None or len(items) < 2:
        process_items(report_progress)
        return list(results.values())
    pool, n_threads = executor
    futures = [pool.submit(process_items) for _ in range(min(n_threads, len(items)) - 1)]
    token = _executor.set(None)  # The pool is busy, so nested calls run serially.
    try:
        process_items(report_progress)
    finally:
        _executor.reset(token)
    for future in futures:
        future.result()
    return [results[index] for index in range(len(items))]


def make_blocks(n_rows: int, width: int, min_rows: int = 64) -> list[slice]:
    """Split ``n_rows`` rows of ``width`` values each into blocks."""
    step = max(BLOCK_ENTRIES // max(width, 1), min_rows)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def map_blocks[R](
    function: Callable[[slice], R], n_rows: int, width: int, min_rows: int = 64
) -> list[R]:
    """Return ``function`` of each block of rows, in order."""
    return map_threads(function, make_blocks(n_rows, width, min_rows))
