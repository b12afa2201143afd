"""Iterate over a blocking message source in a worker thread, and deliver each message to the UI thread."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

from PySide6.QtCore import QObject, Signal


class BackgroundReader(QObject):
    received = Signal(object)
    ended = Signal()
    """A source is exhausted. `stop` does not emit it."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._threads: set[threading.Thread] = set()

    @property
    def is_reading(self) -> bool:
        return bool(self._threads)

    def start(self, open_source: Callable[[], Iterable[object]]) -> None:
        """Call `open_source` and read its messages in a new thread. Earlier threads keep running."""
        thread = threading.Thread(target=self._read_messages, args=(open_source,), daemon=True)
        self._threads.add(thread)
        thread.start()

    def stop(self) -> None:
        """Make each thread exit when its next message arrives. That message is discarded."""
        self._threads.clear()

    def _read_messages(self, open_source: Callable[[], Iterable[object]]) -> None:
        thread = threading.current_thread()
        with suppress(RuntimeError):  # `emit` raises it if Qt has deleted this object
            for message in open_source():
                if thread not in self._threads:
                    return
                self.received.emit(message)
            if thread in self._threads:
                self._threads.discard(thread)
                self.ended.emit()
