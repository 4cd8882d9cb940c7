"""The Dask backend: local threads by default, or a running scheduler. kbl opens no listening socket."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import batched
from typing import Any

from kbl.support.compile_interrupts import forward_interrupts
from kbl.support.diagnostics import report_progress, warn
from kbl.support.errors import KblError, import_optional

_CONNECT_TIMEOUT_SECONDS = 10
_POLL_INTERVAL_SECONDS = 1
_RESPONSE_TIMEOUT_SECONDS = 30  # a busy scheduler may take several seconds to answer
_NO_WORKERS_TIMEOUT_SECONDS = 20  # long enough for a nanny to restart its worker
_NO_WORKERS_TIMEOUT_SETTING = "distributed.scheduler.no-workers-timeout"
_CLIENT_LOGGER_NAMES = ("distributed", "distributed.client", "tornado.application")
_REDUCTION_FAN_IN = 8  # results that one task combines, which bounds a worker's memory

# Dask forgets a client whose scheduler has died, and would then compute locally.
_connected_client: ContextVar[Any] = ContextVar("connected_client", default=None)


@contextmanager
def connect_cluster(address: str | None) -> Iterator[Any]:
    """Yield a client for the scheduler at `address`, which Dask uses in this context, or None without an address."""
    if address is None:
        yield None
        return
    distributed = import_optional("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        hint = "start one with: dask scheduler --host 127.0.0.1 --no-dashboard"
        raise KblError(f"cannot reach a Dask scheduler at {address}: {error}", hint=hint) from error
    with _silence_client_logs(), _connected_client.set(client):
        try:
            yield client
        finally:
            with suppress(OSError):  # a timeout too: the scheduler may be dead
                client.close(timeout=_POLL_INTERVAL_SECONDS)


def map_on_cluster[T, R](job: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `job` applied to each of `items` on Dask. `job` is serialised once for each worker."""
    dask = import_optional("dask", "dask")
    shared_job = dask.delayed([job], traverse=False)
    return _compute([dask.delayed(_call_job)(shared_job, item) for item in items])


def map_reduce[T, R](job: Callable[[T], R], items: Sequence[T], join: Callable[[Sequence[R]], R]) -> R:
    """Apply `job` to `items` on Dask, and return the results combined in order by a tree of `join` calls."""
    dask = import_optional("dask", "dask")
    shared_job = dask.delayed([job], traverse=False)
    results = [dask.delayed(_call_job)(shared_job, dask.delayed(item, traverse=False)) for item in items]
    while len(results) > 1:
        results = [dask.delayed(join)(list(batch)) for batch in batched(results, _REDUCTION_FAN_IN, strict=False)]
    combined: R = _compute(results)[0]
    return combined


def _compute(tasks: Sequence[Any]) -> list[Any]:
    """Return the values of the delayed `tasks`, computed on the current Dask client if there is one."""
    client = _find_client(tasks)
    if client is None:
        with forward_interrupts():
            return list(import_optional("dask", "dask").compute(*tasks))
    distributed = sys.modules["distributed"]
    address = client.scheduler.address if client.scheduler else "the cluster's address"
    futures = []
    try:
        _check_connection(client)
        futures = client.compute(tasks)
        _wait_for_futures(client, futures, address)
        return list(client.gather(futures))
    except distributed.KilledWorker as error:
        hint = "give the workers more memory, or write smaller partitions"
        raise KblError("several workers died on the same task", hint=hint) from error
    except Exception as error:
        is_cancelled = isinstance(error, distributed.client.FutureCancelledError)
        if client.status != "running" or isinstance(error, ConnectionError | distributed.comm.CommClosedError):
            message = f"lost the connection to the Dask scheduler at {address}"
            raise KblError(message, hint="restart the scheduler, and run the command again") from error
        if is_cancelled or isinstance(error, OSError):
            raise KblError(f"the work on {address} failed: {error}") from error
        raise
    finally:
        for future in futures:
            future.release()  # the scheduler cancels the tasks that nothing refers to


def _find_client(tasks: Sequence[Any]) -> Any:
    """Return the `distributed.Client` that Dask would use for `tasks`, or None."""
    if connected_client := _connected_client.get():
        return connected_client
    distributed = sys.modules.get("distributed")  # importing it is slow, and there is no client without it
    if distributed is None:
        return None
    scheduler = import_optional("dask", "dask").base.get_scheduler(collections=tasks)
    client = getattr(scheduler, "__self__", None)
    return client if isinstance(client, distributed.Client) else None


def _wait_for_futures(client: Any, futures: Sequence[Any], address: str) -> None:
    """Wait until `futures` are done. Raise if the scheduler stops responding, or has no worker for too long."""
    dask = import_optional("dask", "dask")
    configured_timeout = dask.utils.parse_timedelta(dask.config.get(_NO_WORKERS_TIMEOUT_SETTING, None))
    timeout_seconds = configured_timeout or _NO_WORKERS_TIMEOUT_SECONDS
    deadline = None
    while True:
        with suppress(TimeoutError):
            sys.modules["distributed"].wait(futures, timeout=_POLL_INTERVAL_SECONDS)
            return
        if len(futures) > 1:
            report_progress("running on the cluster", sum(future.done() for future in futures), len(futures))
        if _count_workers(client):
            deadline = None
        elif deadline is None:
            warn(f"there is no worker at {address}; waiting up to {timeout_seconds:g} s for one to join")
            deadline = time.monotonic() + timeout_seconds
        elif time.monotonic() > deadline:
            hint = f"start one with `dask worker {address}`, or raise Dask's setting {_NO_WORKERS_TIMEOUT_SETTING}"
            raise KblError(f"the Dask scheduler at {address} has had no worker for {timeout_seconds:g} s", hint=hint)


def _count_workers(client: Any) -> int:
    _check_connection(client)
    try:
        return len(client.sync(client.scheduler.ncores, callback_timeout=_RESPONSE_TIMEOUT_SECONDS))
    except OSError as error:  # a timeout too
        raise ConnectionError("the scheduler does not respond") from error


def _check_connection(client: Any) -> None:
    if client.status != "running":
        raise ConnectionError(f"the client is {client.status}")


@contextmanager
def _silence_client_logs() -> Iterator[None]:
    """Disable the loggers on which Dask's client prints tracebacks for failures that `_compute` raises as errors."""
    loggers = [logging.getLogger(name) for name in _CLIENT_LOGGER_NAMES]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)


def _call_job[T, R](job: list[Callable[[T], R]], item: T) -> R:
    """Call the only element of `job`. The list keeps Dask from treating the callable as a task."""
    return job[0](item)
