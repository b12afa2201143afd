"""The queue through which other threads and signal handlers pass work to the monitor's main thread."""

import queue
from collections.abc import Callable
from functools import partial


class TaskQueue:
    def __init__(self) -> None:
        # `SimpleQueue.put` is reentrant, which makes `post_task` safe in a signal handler.
        self._tasks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def post_task(self, function: Callable[..., object], *arguments: object) -> None:
        """Schedule `function(*arguments)` on the main thread. Any thread may call this."""
        self._tasks.put(partial(function, *arguments))

    def run_next_task(self, timeout_seconds: float) -> None:
        """Run one task, or none if the queue stays empty for `timeout_seconds`."""
        try:
            task = self._tasks.get(timeout=timeout_seconds)
        except queue.Empty:
            return
        task()

    def run_pending_tasks(self) -> None:
        while not self._tasks.empty():
            self._tasks.get()()
