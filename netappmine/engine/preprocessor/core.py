"""Turn connections into rows and 10-second records. Replay and live capture both use `Preprocessor`.

Traffic is always *added* to a row. A replay adds each whole connection to an empty row. Live capture adds the
traffic since the previous report to the stored row.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection as DbConnection

from capture.connection import Connection
from capture.constants import SLOT_DURATION
from netappmine.concepts.time_units import MAX_TIMESTAMP, SLICE
from netappmine.engine.preprocessor.attribution import OwnerResolver
from netappmine.engine.preprocessor.enrichment import ContactResolver
from netappmine.engine.preprocessor.lookup_names import LookupNameResolver
from netappmine.model.time_periods import Period
from netappmine.store.bulk_insert import SQL_NULL
from netappmine.store.driver import open_cursor
from netappmine.store.entities import EntityRegistry
from netappmine.store.interning import InternTable
from netappmine.store.schema import local_addresses
from netappmine.store.write_batch import WriteBatch, read_row_states


class RowState:
    """The columns of a connection's row that its next update depends on, in the order of `read_row_states`."""

    def __init__(
        self,
        connection_id: int,
        start: int,
        end: int = 0,
        contact_id: int = 0,
        packets: int = 0,
        bytes_out: int = 0,
        bytes_in: int = 0,
        first_slot_bytes_out: int = 0,
        first_slot_bytes_in: int = 0,
        lookup_name_id: int = 0,
        lookup_outcome: int = 0,
    ) -> None:
        self.connection_id = connection_id
        self.start = start
        self.end = end
        self.contact_id = contact_id
        self.packets = packets
        self.bytes_out = bytes_out
        self.bytes_in = bytes_in
        self.first_slot_bytes_out = first_slot_bytes_out
        self.first_slot_bytes_in = first_slot_bytes_in
        self.lookup_name_id = lookup_name_id
        self.lookup_outcome = lookup_outcome


class Preprocessor:
    """Rows are buffered until `flush`. Ids are cached, so an instance must not outlive a rollback or a deletion."""

    def __init__(self, db_connection: DbConnection, cache_size: int) -> None:
        """`cache_size` limits the cached names. Owners and contacts are larger, so fewer are cached."""
        registry = EntityRegistry(db_connection, cache_size)
        self._db_connection = db_connection
        self._owners = OwnerResolver(registry, cache_size // 2)
        self._contacts = ContactResolver(db_connection, registry.name_ids, cache_size // 3)
        self._lookup_names = LookupNameResolver(registry.name_ids, cache_size)
        self._lookup_name_ids = self._lookup_names.cached_ids
        self._local_address_ids = InternTable(open_cursor(db_connection), local_addresses, 1, cache_size)
        self._local_ip = ""
        self._local_address_id = 0
        self._batch = WriteBatch(db_connection)
        self._connection_values = self._batch.connection_values
        self._last_id = self._batch.last_stored_id
        self._min_starts: dict[int, int] = {}
        """The earliest start of each contact's new connections in this batch."""

    def add_connections(self, connections: list[Connection]) -> None:
        """Add whole connections. Those without a process are attributed by what they show together."""
        self._owners.set_batch(connections)
        for connection in connections:
            self.add_connection(connection, 0)

    def add_connection(self, connection: Connection, rule_id: int) -> int:
        """Return the new row's id. `rule_id` is the rule that blocked `connection`, or 0."""
        self._last_id += 1
        row = RowState(self._last_id, connection.start)
        contact_id = self._add_traffic(row, connection, connection.start, rule_id)
        if connection.start < self._min_starts.get(contact_id, MAX_TIMESTAMP):
            self._min_starts[contact_id] = connection.start
            self._batch.earliest_ids.append(self._last_id)
        return self._last_id

    def read_rows(self, connection_ids: Collection[int]) -> dict[int, RowState]:
        """Return the stored rows by id, for `update_connection`. Those that were deleted are absent."""
        return {values[0]: RowState(*values) for values in read_row_states(self._db_connection, connection_ids)}

    def update_connection(self, row: RowState, delta: Connection, slot_start: int) -> None:
        """Add `delta`, whose counts are relative to `row`. Its first bytes belong to the slot at `slot_start`."""
        contact_id = self._add_traffic(row, delta, slot_start, 0)
        if contact_id != row.contact_id:
            self._batch.reassigned_ids.append(row.connection_id)
        elif delta.end // SLICE != row.end // SLICE:
            self._batch.extended_ids.append(row.connection_id)

    def add_listener(self, listener: Connection) -> None:
        """Add a listening socket, given as a connection whose local end is the socket's."""
        owner = self._owners.resolve_owner(listener)
        values = (
            listener.start,
            owner.program_id,
            owner.pid,
            listener.proto,
            listener.local_ip,
            listener.local_port,
        )
        self._batch.listener_values += values

    def flush(self) -> None:
        """Store the buffered rows, and update the records and the first-seen times."""
        self._owners.flush()
        self._contacts.flush()
        self._batch.write(self._last_id)
        self._batch = WriteBatch(self._db_connection)
        self._connection_values = self._batch.connection_values
        self._min_starts.clear()

    def _add_traffic(self, row: RowState, connection: Connection, slot_start: int, rule_id: int) -> int:
        """Buffer the rows that result from adding `connection` to `row`. Return the contact id."""
        owner = self._owners.resolve_owner(connection)
        contact_id = self._contacts.resolve_contact_id(connection, owner.actor_id)
        if connection.local_ip != self._local_ip:
            self._local_ip = connection.local_ip
            self._local_address_id = self._local_address_ids[self._local_ip,]
        self._add_activity(row, connection, slot_start)
        self._add_lookups(row, connection.lookups, owner.actor_id)
        self._connection_values += (
            row.connection_id,
            row.start,
            connection.end,
            contact_id,
            owner.program_id,
            owner.pid,
            self._local_address_id,
            connection.local_port,
            connection.remote_port,
            connection.host_source or SQL_NULL,
            1 if connection.open else 0,
            row.packets + connection.packets,
            row.bytes_out + connection.bytes_out,
            row.bytes_in + connection.bytes_in,
            row.first_slot_bytes_out,
            row.first_slot_bytes_in,
            row.lookup_name_id or SQL_NULL,
            row.lookup_outcome,
            rule_id or SQL_NULL,
        )
        return contact_id

    def _add_activity(self, row: RowState, connection: Connection, slot_start: int) -> None:
        """Distribute the bytes of `connection` among its slots."""
        marks = connection.activity
        counted_out = 0
        counted_in = 0
        for index in range(0, len(marks), 3):
            total_out = marks[index + 1]
            total_in = marks[index + 2]
            self._add_slot(row, slot_start, total_out - counted_out, total_in - counted_in)
            slot_start = marks[index]
            counted_out = total_out
            counted_in = total_in
        self._add_slot(row, slot_start, connection.bytes_out - counted_out, connection.bytes_in - counted_in)

    def _add_slot(self, row: RowState, slot_start: int, bytes_out: int, bytes_in: int) -> None:
        if slot_start == row.start:
            row.first_slot_bytes_out += bytes_out
            row.first_slot_bytes_in += bytes_in
        elif bytes_out or bytes_in:
            self._batch.activity_values += slot_start, row.connection_id, bytes_out, bytes_in

    def _add_lookups(self, row: RowState, lookups: tuple[Any, ...], actor_id: int) -> None:
        """The first lookup, and repeats of it within the first slot, are stored in the connection's row."""
        for index in range(0, len(lookups), 3):
            timestamp = lookups[index]
            name = lookups[index + 1]
            outcome = lookups[index + 2]
            name_id = dict.get(self._lookup_name_ids, name, 0)  # compiles to a direct call
            name_id = name_id or self._lookup_names.resolve_name_id(name, actor_id, timestamp)
            if not row.lookup_name_id or (name_id == row.lookup_name_id and timestamp - row.start < SLOT_DURATION):
                row.lookup_name_id = name_id
                row.lookup_outcome = outcome or row.lookup_outcome
            else:
                self._batch.lookup_values += row.connection_id, timestamp, name_id, outcome


def get_time_span(connections: list[Connection]) -> Period:
    """Return the period from the first packet of `connections` to their last packet."""
    since = MAX_TIMESTAMP
    until = 0
    for connection in connections:
        since = min(since, connection.start)
        until = max(until, connection.end)
    return Period(since, until)
