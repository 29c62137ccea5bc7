"""Thread pools and the BLAS thread limit."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from threadpoolctl import ThreadpoolController, threadpool_info

from sklearn_coresets._numerics.blocks import map_threads, use_threads


@pytest.mark.parametrize("exit_order", [(0, 1), (1, 0)])
def test_overlapping_threads_restore_blas_limit(exit_order):
    blas = ThreadpoolController().select(user_api="blas")

    def get_thread_counts():
        return {library["num_threads"] for library in blas.info()}

    original_limits = blas.limit(limits=2)
    with blas.limit(limits=None):  # Lets other threads change the limit.
        pass
    try:
        with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
            workers = [(first, ExitStack()), (second, ExitStack())]
            for executor, stack in workers:
                executor.submit(stack.enter_context, use_threads(1)).result()
            for executor, stack in (workers[index] for index in exit_order):
                assert executor.submit(get_thread_counts).result() == {1}
                executor.submit(stack.close).result()
        assert get_thread_counts() == {2}
    finally:
        with original_limits:
            pass


def test_map_threads_preserves_order_propagates_errors_and_restores_blas():
    before = threadpool_info()
    with use_threads(3):
        assert map_threads(lambda n: n * n, range(100)) == [n * n for n in range(100)]
        with pytest.raises(ZeroDivisionError):
            map_threads(lambda n: 1 / (n - 50), range(100))
    assert threadpool_info() == before
