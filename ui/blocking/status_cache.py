"""The block status of the rows that are being painted, fetched from the query worker in batches."""

from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from capture.bounded_cache import BoundedCache
from netappmine.engine.interface import FirewallInterface
from netappmine.model.block_states import BlockStatus, TrafficSelection
from ui.query_client import QueryClient

MAX_CACHED_STATUSES = 4000
BATCH_SIZE = 10
"""The worker answers other queries between two batches."""


class BlockStatusCache(QObject):
    changed = Signal()
    """Repaint the rows, which calls `get_status` again."""

    def __init__(self, client: QueryClient) -> None:
        super().__init__(client)
        self._client = client
        self._statuses: BoundedCache[TrafficSelection, BlockStatus] = BoundedCache(MAX_CACHED_STATUSES)
        self._requested: set[TrafficSelection] = set()
        """The selections that were queued or sent since the last `invalidate`."""
        self._queued: list[TrafficSelection] = []
        self._is_waiting = False
        self._is_periodic_refresh = False
        """Whether the last `invalidate` was not caused by the user. Its requests then show no progress."""
        self._send_timer = QTimer(self, singleShot=True, interval=0)
        self._send_timer.timeout.connect(self._send_batch)

    @property
    def is_idle(self) -> bool:
        return not self._queued

    def get_status(self, selection: TrafficSelection) -> BlockStatus | None:
        """Return the last known status, and request it if that is missing or outdated."""
        if selection and selection not in self._requested:
            self._requested.add(selection)
            self._queued.append(selection)
            self._send_timer.start()
        return self._statuses.get(selection)

    def invalidate(self) -> None:
        """The old statuses stay visible until their replacements arrive."""
        self._is_periodic_refresh = self._client.is_in_background_mode
        self._requested = set(self._queued)
        self.changed.emit()

    def discard_queue(self) -> None:
        """Call this when the worker is stopped, since a request would restart it."""
        self._send_timer.stop()
        self._is_waiting = False
        self._queued.clear()
        self._requested.clear()

    def _send_batch(self) -> None:
        if not self._queued or self._is_waiting:
            return
        selections = self._queued[-BATCH_SIZE:]  # after scrolling, the latest are the visible ones
        del self._queued[-BATCH_SIZE:]
        self._is_waiting = True
        are_all_known = all(self._statuses.get(selection) is not None for selection in selections)
        with self._client.use_background_mode(self._is_periodic_refresh and are_all_known):
            on_result = partial(self._store_statuses, selections)
            self._client.try_query(
                on_result, lambda _: self._end_batch(), FirewallInterface.read_block_statuses, selections
            )

    def _store_statuses(self, selections: list[TrafficSelection], statuses: list[BlockStatus]) -> None:
        for selection, status in zip(selections, statuses, strict=True):
            self._statuses.put(selection, status)
        self.changed.emit()
        self._end_batch()

    def _end_batch(self) -> None:
        self._is_waiting = False
        self._send_batch()
