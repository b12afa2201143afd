"""Current transfer rates and listening sockets, for the monitor's clients.

Rates are computed only while a client subscribes to them. Refusals are always recorded, since each is an instant.
"""

import threading
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from pathlib import Path

from capture.constants import TCP
from capture.live.interfaces import NetworkInterfaces
from capture.live.messages import CaptureReport
from capture.live.socket_owners.bound_sockets import BoundSocket, read_ephemeral_ports
from capture.live.socket_owners.listeners import Listener, ListenerTable, find_answering_ports
from capture.live.socket_owners.scanner import list_unconnected_sockets
from capture.process import Process
from netappmine.concepts import clock
from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc.monitor_protocol import LiveActivity
from netappmine.engine.preprocessor.report_batch import BlockedConnection
from netappmine.engine.queries.live_traffic import (
    RATE_WINDOW,
    TrafficRateTracker,
    build_listening_sockets,
    build_top_talkers,
)
from netappmine.engine.queries.refusals import RefusalLog
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.errors import UserError
from netappmine.model.live import ListeningSocket
from netappmine.store import entities
from netappmine.store.database import Database
from netappmine.store.paths import get_lists_directory

UPDATE_INTERVAL_SECONDS = 0.5
WARM_UP_DURATION = SECOND
"""How long rates must be measured before they are meaningful."""
MIN_RATE_DURATION = SECOND // 2
"""The shortest duration by which a byte count is divided."""


class LiveView:
    """`add_report` runs on the main thread, and the other methods on clients' threads."""

    def __init__(self, database_path: Path) -> None:
        self._database_path = database_path
        self._lock = threading.Lock()
        self._rate_trackers: list[TrafficRateTracker] = []
        self._refusals = RefusalLog()
        self._listeners: list[Listener] | None = None
        """The listeners that the probe last reported. None if the probe does not run."""
        self._answering_ports: dict[int, Process] = {}
        """The process that has answered inbound traffic, by local port. Collected only without the probe."""
        self._helper_clock_offset = 0
        """The last report's timestamp minus the local time at which that report arrived."""

    def add_report(self, report: CaptureReport) -> None:
        if report.listeners is not None:
            self._listeners = report.listeners
        with self._lock:
            self._refusals.add_updates(report.updates, clock.get_current_timestamp())
            if self._listeners is None:
                self._answering_ports |= find_answering_ports(connection for _, connection in report.updates)
            for rate_tracker in self._rate_trackers:
                self._helper_clock_offset = report.timestamp - clock.get_current_timestamp()
                rate_tracker.add_report(report.timestamp, report.updates, report.ended_serials)

    def add_blocked_connection(self, blocked: BlockedConnection) -> None:
        with self._lock:
            self._refusals.add_blocked_connection(blocked.connection, blocked.rule_id, clock.get_current_timestamp())

    def stream_activity(self) -> Generator[LiveActivity]:
        """Yield the current rates every `UPDATE_INTERVAL_SECONDS`, until the generator is closed."""
        rate_tracker = TrafficRateTracker()
        lists = ListMatcher(get_lists_directory())
        subscribed_at = clock.get_current_timestamp()
        app_names: dict[str, str] = {}

        def get_app_names(app_keys: set[str]) -> Mapping[str, str]:
            if not app_keys <= app_names.keys():
                app_names.update(self.read_app_names(app_keys))
            return app_names

        with self._lock:
            self._rate_trackers.append(rate_tracker)
        try:
            while True:
                time.sleep(UPDATE_INTERVAL_SECONDS)
                with self._lock:
                    timestamp = clock.get_current_timestamp() + self._helper_clock_offset
                    recent_traffic = rate_tracker.get_recent_deltas(timestamp)
                    latest_report_at = rate_tracker.last_report_time
                    refusals = self._refusals.list_recent(clock.get_current_timestamp())
                if rate_tracker.first_report_time is None:
                    subscribed_duration = clock.get_current_timestamp() - subscribed_at
                    talkers = build_top_talkers([], RATE_WINDOW, get_app_names, lists, refusals)
                    yield LiveActivity(timestamp, talkers, is_warmed_up=subscribed_duration >= WARM_UP_DURATION)
                    continue
                measured_duration = latest_report_at - rate_tracker.first_report_time
                rate_duration = min(RATE_WINDOW, max(measured_duration, MIN_RATE_DURATION))
                talkers = build_top_talkers(recent_traffic, rate_duration, get_app_names, lists, refusals)
                has_window_elapsed = timestamp - rate_tracker.first_report_time > RATE_WINDOW
                is_warmed_up = measured_duration >= WARM_UP_DURATION or has_window_elapsed
                yield LiveActivity(timestamp, talkers, is_warmed_up)
        finally:
            with self._lock:
                self._rate_trackers.remove(rate_tracker)

    def list_listening_sockets(self) -> list[ListeningSocket]:
        listeners = self._listeners
        if listeners is None:
            with self._lock:
                answering_ports = dict(self._answering_ports)
            listeners = _read_listeners_with_psutil(answering_ports)
        return build_listening_sockets(listeners, NetworkInterfaces().addresses, self.read_app_names)

    def read_app_names(self, app_keys: set[str]) -> dict[str, str]:
        """Return display names by application key. A separate connection is used, as the job thread may be busy."""
        with (
            suppress(UserError),
            Database(self._database_path, busy_timeout_seconds=1, should_migrate=False) as database,
            database.open_transaction() as db_connection,
        ):
            return entities.read_app_names(db_connection, app_keys)
        return {}


def scan_listening_sockets() -> list[ListeningSocket]:
    """List the listening sockets without a monitor."""
    return build_listening_sockets(_read_listeners_with_psutil({}), NetworkInterfaces().addresses, lambda app_keys: {})


def _read_listeners_with_psutil(answering_ports: Mapping[int, Process]) -> list[Listener]:
    """Unlike the probe, psutil identifies only the current user's processes."""
    table = ListenerTable(read_ephemeral_ports())
    sockets = []
    for index, ((protocol, address, port, _, _), owner) in enumerate(list_unconnected_sockets()):
        # psutil gives no inodes, so the index identifies the socket.
        bound_socket = BoundSocket("tcp" if protocol == TCP else "udp", address, port, index)
        sockets.append(bound_socket)
        table.add_existing_socket(bound_socket, owner, 0)
        if port in answering_ports and owner.pid in (None, answering_ports[port].pid):
            table.add_answering_ports({port: answering_ports[port]})
    return table.reconcile(sockets, 0)
