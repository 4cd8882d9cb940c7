"""A thread pool for work that releases the GIL. Results never depend on the thread count."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from kbl.support.compile_interrupts import forward_interrupts

_MIN_PARALLEL_STEPS = 40_000  # inner-loop steps below which threads cost more than they save
_MAX_CHUNK_STEPS = 20_000_000  # bounds the latency of Ctrl-C
_CHUNKS_PER_THREAD = 3  # balances the load when chunks differ in duration


def get_thread_count() -> int:
    """Return `NUMBA_NUM_THREADS` if it is set, or else the number of CPUs that this process may use."""
    configured_count = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, int(configured_count)) if configured_count.isdecimal() else os.process_cpu_count() or 1


def map_in_threads[T, R](function: Callable[[T], R], items: Sequence[T], steps: float) -> list[R]:
    """Apply `function` to `items` in the pool and this thread. `steps` is the estimated total iteration count."""
    worker_count = min(get_thread_count(), len(items)) - 1 if steps >= _MIN_PARALLEL_STEPS else 0
    pending_indices = iter(range(len(items)))
    results: dict[int, R] = {}

    def process_items() -> None:
        try:
            for index in pending_indices:
                results[index] = function(items[index])
        finally:
            for _ in pending_indices:  # drain the queue, so that no item starts after an exception
                pass

    futures = [_get_pool(os.getpid()).submit(process_items) for _ in range(worker_count)]
    with forward_interrupts():
        process_items()
        for future in futures:
            if not future.cancel():
                future.result()
    return [results[index] for index in range(len(items))]


def get_chunk_count(steps: int) -> int:
    """Return the number of chunks into which to split a job of `steps` iterations."""
    return max(min(steps // _MIN_PARALLEL_STEPS, _CHUNKS_PER_THREAD * get_thread_count()), steps // _MAX_CHUNK_STEPS, 1)


@cache
def _get_pool(process_id: int) -> ThreadPoolExecutor:
    """Return the pool of the process `process_id`. Threads do not survive a fork, so each process needs its own."""
    return ThreadPoolExecutor(thread_name_prefix="kbl")
