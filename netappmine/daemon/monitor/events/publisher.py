"""Pass each event to the consumers that accept its kind."""

import threading
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from itertools import batched
from operator import attrgetter

from capture.process import Process
from netappmine.attribution.lineage import resolve_lineage
from netappmine.concepts import clock
from netappmine.daemon.ipc.monitor_protocol import EventBatch, MonitorStatus
from netappmine.daemon.monitor.events.alarm_sinks import CommandSink, JournalSink
from netappmine.daemon.monitor.events.subscription import PendingEvent, Subscription
from netappmine.engine.preprocessor.report_batch import BlockedConnection
from netappmine.model.events import EventKind, EventRow
from netappmine.presentation.event_subjects import build_blocked_event
from netappmine.presentation.events import build_lost_row
from netappmine.store.settings import SettingsFile

KEEP_ALIVE_INTERVAL_SECONDS = 1
"""An idle stream gets an empty batch at this interval, so that each side notices when the other's reader has gone."""
MAX_BATCH_SIZE = 200
SINK_SHUTDOWN_TIMEOUT_SECONDS = 3
SUBSCRIBER_SHUTDOWN_TIMEOUT_SECONDS = 1

_get_health = attrgetter("state", "problem", "rules_state")


class EventPublisher:
    """Every method is thread-safe. Only `stream_events` and `close` wait for a consumer."""

    def __init__(self, settings: SettingsFile, read_app_names: Callable[[set[str]], Mapping[str, str]]) -> None:
        """`read_app_names` returns the stored names of application keys. It is called on a subscriber's thread."""
        self.problems: list[str] = []
        """Why an enabled sink cannot work, as of the last `check_sinks`."""
        self._read_app_names = read_app_names
        self._sinks = CommandSink(settings), JournalSink(settings)
        self._condition = threading.Condition()
        self._subscriptions: tuple[Subscription, ...] = ()
        self._status = MonitorStatus(state="starting")
        self._lost_count = 0
        self._is_closed = False

    @property
    def losses(self) -> dict[str, int]:
        """The counts of undelivered events, by description."""
        losses = {"events that a slow reader of `netappmine events` missed": self._lost_count}
        for sink in self._sinks:
            losses |= sink.losses
        return losses

    def check_sinks(self) -> None:
        self.problems = [problem for sink in self._sinks if sink.is_enabled and (problem := sink.find_problem())]

    def has_consumer(self, kind: EventKind) -> bool:
        has_sink = kind == "alarm" and any(sink.is_enabled for sink in self._sinks)
        return has_sink or any(subscription.is_subscribed_to(kind) for subscription in self._subscriptions)

    def publish_row(self, row: EventRow) -> None:
        self._add_to_subscriptions(row["event"], row)
        for sink in self._sinks:
            if row["event"] == "alarm" and sink.is_enabled:
                sink.add_alarm(row)

    def publish_blocked_connection(self, blocked: BlockedConnection) -> None:
        if self._subscriptions:
            self._add_to_subscriptions("blocked", blocked)

    def publish_status(self, status: MonitorStatus) -> None:
        """Publish an event if the state, the problem or the rules' state has changed."""
        with self._condition:
            previous = self._status
            self._status = status
            if self._subscriptions and _get_health(previous) != _get_health(status):
                self.publish_row(status.build_event_row(clock.get_current_timestamp()))

    def stream_events(self, kinds: Collection[EventKind]) -> Generator[EventBatch]:
        """Yield the events of `kinds` until `close`. The first batch comes at once, with the current status."""
        subscription = Subscription(kinds)
        app_names: dict[str, str] = {}
        with self._condition:
            self._subscriptions += (subscription,)
            status_row = self._status.build_event_row(clock.get_current_timestamp())
            if self._is_closed:
                subscription.close()
        try:
            yield EventBatch([status_row] if "status" in kinds else [])
            is_last_batch = False
            while not is_last_batch:
                is_last_batch = subscription.is_closed
                events, lost_count = subscription.pop_events(KEEP_ALIVE_INTERVAL_SECONDS)
                for batch in batched(events, MAX_BATCH_SIZE, strict=False):
                    yield EventBatch(self._build_rows(batch, app_names))
                if lost_count:
                    yield EventBatch([build_lost_row(lost_count, clock.get_current_timestamp())])
                elif not events:
                    app_names.clear()  # the user may rename or erase an application
                    yield EventBatch([])
        finally:
            with self._condition:
                self._subscriptions = tuple(other for other in self._subscriptions if other is not subscription)
                self._condition.notify_all()

    def close(self) -> None:
        """Give the consumers a few seconds to take their pending events, and end the streams."""
        for sink in self._sinks:
            sink.close(SINK_SHUTDOWN_TIMEOUT_SECONDS)
        with self._condition:
            self._is_closed = True
            for subscription in self._subscriptions:
                subscription.close()
            self._condition.wait_for(lambda: not self._subscriptions, SUBSCRIBER_SHUTDOWN_TIMEOUT_SECONDS)

    def _add_to_subscriptions(self, kind: EventKind, event: PendingEvent) -> None:
        with self._condition:
            for subscription in self._subscriptions:
                if subscription.is_subscribed_to(kind) and not subscription.add_event(kind, event):
                    self._lost_count += 1

    def _build_rows(self, events: Iterable[PendingEvent], app_names: dict[str, str]) -> list[EventRow]:
        """`app_names` caches the applications' names by key, and is updated."""
        rows = []
        for event in events:
            if isinstance(event, BlockedConnection):
                actor = resolve_lineage(event.connection.process or Process()).actor
                if missing_names := {app.key: app.name for app in actor if app and app.key not in app_names}:
                    app_names.update(missing_names | dict(self._read_app_names(set(missing_names))))
                rows.append(build_blocked_event(event.connection, actor, event.rule_id, app_names))
            else:
                rows.append(event)
        return rows
