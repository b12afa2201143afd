"""Buffer the helper's reports until they are stored, however long the database cannot be written.

One thread adds reports, and another calls `flush`.
"""

import threading

from capture.connection import Connection
from capture.live.socket_owners.listeners import Listener
from netappmine.concepts.addresses import get_address_zone
from netappmine.concepts.time_units import SECOND
from netappmine.engine.preprocessor.live import LiveWriter
from netappmine.engine.preprocessor.owner_backfill import backfill_owners
from netappmine.engine.preprocessor.report_batch import MAX_PENDING, BlockedConnection, ReportBatch
from netappmine.engine.runs.duplicates import RunFlowSet
from netappmine.model.time_periods import Period
from netappmine.store.database import Database

MAX_REPORT_GAP = 20 * SECOND
"""The helper reports far more often, so a longer gap is a suspend or a clock change."""
RUN_FLOW_LIFETIME = 120 * SECOND
"""How long after its run a closed socket may still send or receive."""
MAX_PENDING_ENDED_KEYS = 10 * MAX_PENDING


class BufferedReportWriter:
    def __init__(self) -> None:
        self.lost_count = 0
        """The number of connections and listeners that were dropped instead of stored."""
        self.committed_until = 0
        """Everything that the helper saw before this timestamp is in the database."""
        self._lock = threading.Lock()
        self._pending = ReportBatch()
        self._in_flight_count = 0
        self._key_offset = 0
        self._last_key = 0
        self._last_report_time = 0
        self._monitoring_since: int | None = None
        self._listeners: set[Listener] = set()
        self._writer = LiveWriter()
        self._stored_run_flows: list[RunFlowSet] = []

    def start_helper_run(self, timestamp: int) -> None:
        """Start accepting the reports of a new helper, which numbers its connections from 1."""
        self.end_all_connections()
        self._key_offset = self._last_key
        self._monitoring_since = timestamp

    def end_all_connections(self) -> None:
        with self._lock:
            self._pending.all_ended_up_to = self._last_key

    def add_report(
        self,
        timestamp: int,
        is_monitoring: bool,
        updates: list[tuple[int, Connection | None]],
        ended_serials: list[int],
    ) -> None:
        """Buffer one report. If the buffer is full, drop its new connections and count its time as unmonitored."""
        with self._lock:
            batch = self._pending
            has_capacity = len(batch.updates) + self._in_flight_count < MAX_PENDING
            for serial, connection in updates:
                key = self._key_offset + serial
                if has_capacity or key in batch.updates:
                    batch.add_update(key, connection)
                else:
                    is_monitoring = False
                    self.lost_count += key > self._last_key
                self._last_key = max(self._last_key, key)
            if len(batch.ended) < MAX_PENDING_ENDED_KEYS:
                batch.ended.update(self._key_offset + serial for serial in ended_serials)
            since = self._monitoring_since
            self._monitoring_since = timestamp if is_monitoring else None
            self._last_report_time = timestamp
            if is_monitoring and since is not None and 0 <= timestamp - since <= MAX_REPORT_GAP:
                batch.add_monitored_period(Period(since, timestamp))

    def add_listeners(self, timestamp: int, listeners: list[Listener]) -> None:
        """Of all current `listeners`, store those that are new and reachable from other computers."""
        reachable = [
            listener
            for listener in listeners
            if listener.process.pid and get_address_zone(listener.address) != "loopback"
        ]
        for listener in reachable:
            if listener not in self._listeners:
                with self._lock:
                    self._append_bounded(self._pending.listeners, _convert_listener(listener, timestamp))
        self._listeners = set(reachable)

    def add_blocked_connection(self, blocked: BlockedConnection) -> None:
        with self._lock:
            self._append_bounded(self._pending.blocked, blocked)

    def attach_database(self, database: Database) -> None:
        """Write to `database` from now on."""
        backfill_owners(database)
        self._writer.attach_database(database)

    def discard_pending(self) -> None:
        """Drop the pending reports, which may contain what the user is erasing."""
        with self._lock:
            self.lost_count += len(self._pending.updates)
            self._pending = ReportBatch()
            self._monitoring_since = None

    def clear_id_caches(self) -> None:
        """Clear the id caches. Call this after deleting rows."""
        self._writer.clear_id_caches()

    def exclude_run_flows(self, flows: RunFlowSet) -> None:
        """Store no pending or later report of `flows`, which their run has stored. Call this where `flush` runs."""
        self._stored_run_flows.append(flows)
        self.clear_id_caches()

    def flush(self, database: Database) -> None:
        """Store the pending reports. After a `UserError` they are still pending."""
        with self._lock:
            batch = self._pending
            report_time = self._last_report_time
            self._pending = ReportBatch()
            self._in_flight_count = len(batch.updates)
        self._withdraw_run_flows(batch, report_time)
        try:
            if batch != ReportBatch():
                self._writer.write(database, batch)
        except BaseException:
            with self._lock:
                batch.merge(self._pending)
                self._pending = batch
                self._in_flight_count = 0
            raise
        self._in_flight_count = 0
        self.committed_until = report_time

    def _withdraw_run_flows(self, batch: ReportBatch, report_time: int) -> None:
        for flows in self._stored_run_flows:
            for key, connection in batch.updates.items():
                if connection and flows.has_connection(
                    connection, connection.process.pid if connection.process else None
                ):
                    batch.updates[key] = None
        self._stored_run_flows = [
            flows for flows in self._stored_run_flows if report_time < flows.period.until + RUN_FLOW_LIFETIME
        ]

    def _append_bounded[T](self, pending: list[T], element: T) -> None:
        if len(pending) < MAX_PENDING:
            pending.append(element)
        else:
            self.lost_count += 1


def _convert_listener(listener: Listener, timestamp: int) -> Connection:
    """Return `listener` in the form that `Preprocessor.add_listener` takes."""
    return Connection(
        proto=listener.proto,
        local_ip=listener.address,
        local_port=listener.port,
        remote_ip=listener.address,
        remote_port=0,
        direction="in",
        start=timestamp,
        end=timestamp,
        packets=0,
        bytes_out=0,
        bytes_in=0,
        host=None,
        host_source=None,
        client=None,
        process=listener.process,
    )
