"""Where conversions run. Both kinds of pool use `Processes`, so they reject the same cases."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from hub.errors import DataError
from hub.workers.processes import Processes

CONNECT_SECONDS = 20


@dataclass(frozen=True)
class Pool:
    size: int
    start: Callable[[Callable[[Any], Any], Any], Callable[[], Any]]
    """Begin `function(argument)`. Returns a call that waits for the result."""


def open_pool(workers: int | None, scheduler: str | None) -> AbstractContextManager[Pool]:
    return _dask_pool(scheduler) if scheduler else _local_pool(workers or usable_cores())


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _local_pool(size: int) -> Iterator[Pool]:
    processes, threads = Processes(), ThreadPoolExecutor(size)
    try:
        yield Pool(size, lambda function, argument: threads.submit(processes.run, function, argument).result)
    finally:
        threads.shutdown(cancel_futures=True)
        processes.close_idle()


_cluster_processes = Processes()


def _run_on_cluster(function: Callable[[Any], Any], boxed: "_Opaque") -> Any:
    return _cluster_processes.run(function, boxed.value)


def _close_on_cluster() -> None:
    _cluster_processes.close_idle()


class _Opaque:
    """Keeps Dask from searching an argument for tasks and keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


@contextmanager
def _dask_pool(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise DataError("--scheduler needs Dask: install blendednet with the [dask] extra") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot reach a Dask scheduler at {address}: {error}") from error

    def start(function: Callable[[Any], Any], argument: Any) -> Callable[[], Any]:
        future = client.submit(_run_on_cluster, function, _Opaque(argument), pure=False)

        def wait() -> Any:
            try:
                return future.result()
            except Exception as error:
                raise DataError(f"the Dask cluster failed: {error}") from error

        return wait

    with client:
        try:
            client.wait_for_workers(1, timeout=30 * CONNECT_SECONDS)
        except TimeoutError:
            raise DataError(f"The Dask scheduler at {address} has no workers") from None
        yield Pool(sum(client.nthreads().values()), start)
        client.run(_close_on_cluster, on_error="ignore")
