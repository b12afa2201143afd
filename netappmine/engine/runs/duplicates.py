"""Recognize the monitor's copies of a run's connections.

A monitor captures a run's traffic like any other, so that it is shown and evaluated while the command runs. When the
run is stored, its own connections replace those copies.
"""

from collections.abc import Iterable
from typing import Protocol

from sqlalchemy import Connection as DbConnection
from sqlalchemy import select

from netappmine.concepts.time_units import SECOND
from netappmine.model.time_periods import Period
from netappmine.store.connection_deletion import delete_connections
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import connection_rows, contacts, local_addresses
from netappmine.store.time_filters import build_range_filter

START_TOLERANCE = SECOND
"""A socket that is closing can send after its run has ended."""


class FlowEndpoints(Protocol):
    @property
    def proto(self) -> str: ...
    @property
    def local_ip(self) -> str: ...
    @property
    def local_port(self) -> int: ...
    @property
    def remote_ip(self) -> str: ...
    @property
    def remote_port(self) -> int: ...
    @property
    def start(self) -> int: ...


class RunFlowSet:
    def __init__(self, period: Period, connections: Iterable[tuple[FlowEndpoints, int | None, bool]]) -> None:
        """`connections` holds each connection of a run, with its pid and whether it was blocked."""
        self.period = Period(period.since, period.until + START_TOLERANCE)
        self._keys: set[tuple[object, ...]] = set()
        for connection, pid, is_blocked in connections:
            self._keys.add(_build_key(connection, pid))
            if is_blocked and connection.proto != "tcp":  # the kernel sends itself an ICMP error
                self._keys.add(("icmp", connection.local_ip, connection.local_ip, None))

    def has_connection(self, connection: FlowEndpoints, pid: int | None) -> bool:
        return self.period.since <= connection.start < self.period.until and _build_key(connection, pid) in self._keys

    def delete_stored_copies(self, db_connection: DbConnection) -> None:
        """Keep the rows of other runs, and those that a rule blocked before the run could see them."""
        row = connection_rows.c
        query = (
            select(*row["id", "pid", "start", "local_port", "remote_port"], contacts.c.proto)
            .add_columns(local_addresses.c.ip.label("local_ip"), contacts.c.ip.label("remote_ip"))
            .select_from(connection_rows.join(contacts).join(local_addresses))
            .where(build_range_filter(row.start, self.period), row.run_id.is_(None), row.rule_id.is_(None))
        )
        copy_ids = [stored.id for stored in db_connection.execute(query) if self.has_connection(stored, stored.pid)]
        if copy_ids:
            delete_connections(db_connection, build_in_clause(row.id, copy_ids))


def _build_key(connection: FlowEndpoints, pid: int | None) -> tuple[object, ...]:
    """A flow without ports is told from another program's by its pid."""
    ports = (connection.local_port, connection.remote_port) if connection.proto in ("tcp", "udp") else pid
    return connection.proto, connection.local_ip, connection.remote_ip, ports
