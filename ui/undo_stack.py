"""The actions of one window that can be undone. They stay undoable until the window closes."""

from collections import deque
from contextvars import ContextVar

from PySide6.QtCore import QObject, Signal

from ui.widgets.result_bar import ActionResult

MAX_DEPTH = 100

_undone_result: ContextVar[ActionResult | None] = ContextVar("undone_result", default=None)
"""Set while an undo callback runs. `QueryClient` passes it on to the callbacks of the requests that this sends."""


class UndoStack(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._results: deque[ActionResult] = deque(maxlen=MAX_DEPTH)

    @property
    def latest_result(self) -> ActionResult | None:
        """The result of the action that `undo_latest` would undo."""
        return self._results[-1] if self._results else None

    def record_result(self, result: ActionResult) -> ActionResult:
        """Push `result` if it is undoable, and return the result to display. That of an undo is never pushed."""
        if undone := _undone_result.get():
            return ActionResult(f"Undone: {undone.text}")
        if not result.is_undoable:
            return result
        self._results.append(result)
        self.changed.emit()
        return result._replace(on_click=self.undo_latest)

    def undo_latest(self) -> None:
        if not self._results:
            return
        result = self._results.pop()
        self.changed.emit()
        assert result.on_click
        with _undone_result.set(result):
            result.on_click()
