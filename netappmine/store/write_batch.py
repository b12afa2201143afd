"""Store a batch of new and changed connections, with their records and first-seen times."""

import json
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, func, select

from netappmine.store import counters
from netappmine.store.bulk_insert import BulkInsert
from netappmine.store.driver import build_in_parameter
from netappmine.store.first_seen import add_first_seen, recompute_first_seen
from netappmine.store.records import add_records, subtract_records
from netappmine.store.schema import activity, connection_rows, listeners, lookups

_INSERT_CONNECTIONS = BulkInsert(
    connection_rows,
    [column.name for column in connection_rows.c if column is not connection_rows.c.run_id],
    should_replace=True,
)
_INSERT_ACTIVITY = BulkInsert(activity, activity.c.keys(), summed_columns=("bytes_out", "bytes_in"))
_INSERT_LOOKUPS = BulkInsert(lookups, ("connection_id", "start", "name_id", "outcome"))
_INSERT_LISTENERS = BulkInsert(listeners, ("start", "program_id", "pid", "proto", "ip", "port"))

_IS_NEW = connection_rows.c.id.between(bindparam("first_id"), bindparam("last_id"))
_HAS_LISTED_ID = build_in_parameter(connection_rows.c.id, "ids")
_SELECT_ROW_STATES = select(
    *connection_rows.c["id", "start", "end", "contact_id", "packets", "bytes_out", "bytes_in"],
    *connection_rows.c["first_slot_bytes_out", "first_slot_bytes_in"],
    func.coalesce(connection_rows.c.lookup_name_id, 0),
    connection_rows.c.lookup_outcome,
).where(_HAS_LISTED_ID)


class WriteBatch:
    """Each list of values holds whole rows, in the column order of its INSERT statement above."""

    def __init__(self, db_connection: Connection) -> None:
        self._db_connection = db_connection
        self.last_stored_id = counters.read_counter(db_connection, counters.LAST_CONNECTION_ID)
        self.connection_values: list[object] = []
        self.activity_values: list[object] = []
        self.lookup_values: list[object] = []
        self.listener_values: list[object] = []
        self.earliest_ids: list[int] = []
        """New connections, including the earliest of each contact. Only these can lower a first-seen time."""
        self.reassigned_ids: list[int] = []
        """Stored connections whose contact changes."""
        self.extended_ids: list[int] = []
        """Other stored connections whose end moves to another slice."""

    def write(self, last_id: int) -> None:
        """`last_id` is the highest connection id that has been assigned."""
        db_connection = self._db_connection
        if not self.connection_values and not self.listener_values:
            return
        self._write_connections()
        _INSERT_ACTIVITY.execute(db_connection, self.activity_values)
        _INSERT_LOOKUPS.execute(db_connection, self.lookup_values)
        _INSERT_LISTENERS.execute(db_connection, self.listener_values)
        if last_id > self.last_stored_id:
            id_range = {"first_id": self.last_stored_id + 1, "last_id": last_id}
            add_records(db_connection, _IS_NEW, id_range)
            add_first_seen(db_connection, _HAS_LISTED_ID, _bind_ids(self.earliest_ids))
            counters.write_counter(db_connection, counters.LAST_CONNECTION_ID, last_id)
        counters.increment_counter(db_connection, counters.REVISION)

    def _write_connections(self) -> None:
        """Write the rows, and move the record counts and first-seen times of those that were stored before."""
        db_connection = self._db_connection
        changed_ids = self.reassigned_ids + self.extended_ids
        changed_parameters = _bind_ids(changed_ids)
        reassigned_parameters = _bind_ids(self.reassigned_ids)
        if changed_ids:
            subtract_records(db_connection, _HAS_LISTED_ID, changed_parameters)
        if self.reassigned_ids:
            with recompute_first_seen(db_connection, _HAS_LISTED_ID, reassigned_parameters):
                _INSERT_CONNECTIONS.execute(db_connection, self.connection_values)
                add_first_seen(db_connection, _HAS_LISTED_ID, reassigned_parameters)
        else:
            _INSERT_CONNECTIONS.execute(db_connection, self.connection_values)
        if changed_ids:
            add_records(db_connection, _HAS_LISTED_ID, changed_parameters)


def read_row_states(db_connection: Connection, connection_ids: Collection[int]) -> Sequence[Sequence[int]]:
    """Return the columns that an update depends on, for those `connection_ids` that are stored."""
    return db_connection.execute(_SELECT_ROW_STATES, _bind_ids(connection_ids)).all() if connection_ids else []


def _bind_ids(connection_ids: Collection[int]) -> dict[str, str]:
    return {"ids": json.dumps(list(connection_ids))}
