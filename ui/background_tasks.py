"""Run each slow action in a worker process of its own, so that it does not delay the window's queries."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from ui.query_client import QueryClient


class BackgroundTask(QObject):
    """Send the task's requests to `client`. The task ends when none is left."""

    changed = Signal()
    """`fraction` has changed."""
    ended = Signal()

    def __init__(self, label: str, client: QueryClient, is_cancelable: bool, parent: QObject) -> None:
        super().__init__(parent)
        self.label = label
        self.client = client
        self.is_cancelable = is_cancelable
        self.fraction = 0.0
        """The completed fraction of the current step, or 0 if it is unknown."""
        client.setParent(self)
        client.progressed.connect(self._set_progress)
        client.drained.connect(self.cancel)

    def cancel(self) -> None:
        self.client.abort()
        self.ended.emit()

    def _set_progress(self, _: str, fraction: float) -> None:
        self.fraction = fraction
        self.changed.emit()


class TaskRunner(QObject):
    started = Signal(object)
    """Carries the `BackgroundTask`."""

    def __init__(self, source_paths: tuple[Path, ...], on_failure: Callable[[str], object], parent: QObject) -> None:
        super().__init__(parent)
        self.tasks: list[BackgroundTask] = []
        self._source_paths = source_paths
        self._on_failure = on_failure

    def start_task(self, label: str, *, opens_source: bool = True, is_cancelable: bool = True) -> QueryClient:
        """Return the client of a new task. Unless `opens_source`, its worker has an empty database."""
        client = QueryClient(self._source_paths if opens_source else None)
        task = BackgroundTask(label, client, is_cancelable, self)
        client.action_failed.connect(self._on_failure)
        client.failed.connect(self._on_failure)
        client.failed.connect(task.cancel)
        task.ended.connect(lambda: self._remove_task(task))
        self.tasks.append(task)
        self.started.emit(task)
        return client

    def close(self) -> None:
        """Wait for the tasks that write the user's data, and cancel the others."""
        for task in list(self.tasks):
            if task.client.opens_source:
                task.client.stop()
            task.cancel()

    def _remove_task(self, task: BackgroundTask) -> None:
        if task in self.tasks:
            self.tasks.remove(task)
            task.deleteLater()
