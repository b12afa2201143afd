"""The queue of one subscriber."""

import threading
from collections.abc import Collection

from netappmine.engine.preprocessor.report_batch import BlockedConnection
from netappmine.model.events import EventKind, EventRow

MAX_PENDING_EVENTS = 2000
"""Applies to each kind, so that a flood of blocked connections cannot displace an alarm."""

PendingEvent = EventRow | BlockedConnection
"""A blocked connection is formatted on the subscriber's thread, because programs wait for the one that reports it."""


class Subscription:
    """Every method is thread-safe."""

    def __init__(self, kinds: Collection[EventKind]) -> None:
        self.is_closed = False
        self._condition = threading.Condition()
        self._events: list[PendingEvent] = []
        self._counts_by_kind = dict.fromkeys(kinds, 0)
        self._lost_count = 0

    def is_subscribed_to(self, kind: EventKind) -> bool:
        return kind in self._counts_by_kind

    def add_event(self, kind: EventKind, event: PendingEvent) -> bool:
        """Queue `event`, whose `kind` must be accepted. Return False if it was dropped."""
        with self._condition:
            if self._counts_by_kind[kind] >= MAX_PENDING_EVENTS:
                self._lost_count += 1
                return False
            self._counts_by_kind[kind] += 1
            self._events.append(event)
            self._condition.notify()
            return True

    def pop_events(self, timeout_seconds: float) -> tuple[list[PendingEvent], int]:
        """Wait for an event or for `close`. Return the queued events, and the number dropped since the last call."""
        with self._condition:
            self._condition.wait_for(lambda: self._events or self.is_closed, timeout_seconds)
            result = self._events, self._lost_count
            self._events = []
            self._counts_by_kind = dict.fromkeys(self._counts_by_kind, 0)
            self._lost_count = 0
            return result

    def close(self) -> None:
        with self._condition:
            self.is_closed = True
            self._condition.notify()
