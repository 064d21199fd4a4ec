"""Runs transfers side by side, and stops at once when asked."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

WORKERS = 4
GRACE_SECONDS = 0.5
POLL_SECONDS = 0.2

Task = TypeVar("Task")


def run_in_parallel(
    work: Callable[[Task], None], tasks: Sequence[Task], finish: Callable[[Task], None], stop: threading.Event
) -> None:
    """Call `work` in threads and then `finish` in this one. The first failure sets `stop` and is raised.

    The threads are daemons: a `ThreadPoolExecutor` would hold the process after Ctrl-C until every
    silent socket had timed out. So `work` must check `stop` before each thing that it changes.
    """
    waiting: queue.SimpleQueue[Task] = queue.SimpleQueue()
    outcomes: queue.SimpleQueue[tuple[Task, BaseException | None]] = queue.SimpleQueue()
    for task in tasks:
        waiting.put(task)

    def serve() -> None:
        while not stop.is_set():
            try:
                task = waiting.get_nowait()
            except queue.Empty:
                return
            try:
                work(task)
            except BaseException as error:
                outcomes.put((task, error))
                return
            outcomes.put((task, None))

    threads = [threading.Thread(target=serve, name="download", daemon=True) for _ in tasks[:WORKERS]]
    try:
        for thread in threads:
            thread.start()
        remaining = len(tasks)
        while remaining:
            try:
                # Windows delivers Ctrl-C only between waits.
                task, error = outcomes.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if error is not None:
                raise error
            finish(task)
            remaining -= 1
    finally:
        stop.set()
        deadline = time.monotonic() + GRACE_SECONDS
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0, deadline - time.monotonic()))
