"""Keep the rows of live connections current.

The helper reports totals since a connection began. `LiveWriter` tracks how much of that is stored, and passes the
difference to the preprocessor.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection as DbConnection
from sqlalchemy import Update, literal_column, update

from capture.connection import Connection
from netappmine.engine.preprocessor.core import Preprocessor, RowState
from netappmine.engine.preprocessor.report_batch import BlockedConnection, ReportBatch
from netappmine.store import counters, coverage, rules
from netappmine.store.connection_deletion import delete_connections
from netappmine.store.database import Database
from netappmine.store.driver import Parameters, build_in_clause, build_in_parameter
from netappmine.store.schema import connection_rows

CACHE_SIZE = 2048
MIN_RESUME_BYTES = 10_000
"""An open connection whose row was erased is stored again once it moves more than keep-alives and a close do."""

_CLOSE_ALL = update(connection_rows).where(connection_rows.c.is_open == literal_column("1")).values(is_open=False)
_CLOSE_BY_ID = _CLOSE_ALL.where(build_in_parameter(connection_rows.c.id, "ids"))


class StoredTotals(NamedTuple):
    """The totals of the last stored report of a connection."""

    connection_id: int
    """0 if the row is known to be absent."""
    slot_start: int
    packets: int
    bytes_out: int
    bytes_in: int


class LiveWriter:
    def __init__(self) -> None:
        self._totals: dict[int, StoredTotals] = {}
        self._preprocessor: Preprocessor | None = None
        self._data_version = 0

    def attach_database(self, database: Database) -> None:
        """Write to `database` from now on, and close the connections that an earlier monitor left open."""
        with database.open_transaction(write=True) as db_connection:
            _close_connections(db_connection, _CLOSE_ALL)
        self._totals = {key: totals._replace(connection_id=0) for key, totals in self._totals.items()}
        self.clear_id_caches()

    def clear_id_caches(self) -> None:
        self._preprocessor = None

    def write(self, database: Database, batch: ReportBatch) -> None:
        """Store `batch` in one transaction. After an exception, the call can be repeated."""
        try:
            with database.open_transaction(write=True) as db_connection:
                data_version = database.get_data_version()
                if self._preprocessor is None or data_version != self._data_version:
                    self._preprocessor = Preprocessor(db_connection, CACHE_SIZE)
                    self._data_version = data_version
                new_totals = self._store_traffic(self._preprocessor, batch)
                ended_keys = self._get_ended_keys(batch)
                withdrawn_keys = {key for key, connection in batch.updates.items() if connection is None}
                if withdrawn_ids := self._get_ids(withdrawn_keys, new_totals):
                    delete_connections(db_connection, build_in_clause(connection_rows.c.id, withdrawn_ids))
                if ended_ids := self._get_ids(ended_keys, new_totals):
                    _close_connections(db_connection, _CLOSE_BY_ID, {"ids": json.dumps(ended_ids)})
                _count_blocked(db_connection, batch.blocked)
                for period in batch.monitored_periods:
                    coverage.extend_monitored_period(db_connection, period.since, period.until)
        except BaseException:
            self.clear_id_caches()
            raise
        self._totals |= new_totals
        for key in ended_keys | withdrawn_keys:
            self._totals.pop(key, None)

    def _store_traffic(self, preprocessor: Preprocessor, batch: ReportBatch) -> dict[int, StoredTotals]:
        """Return the new totals by key."""
        rows = preprocessor.read_rows(self._get_ids(batch.updates, {}))
        new_totals = {}
        for key, connection in batch.updates.items():
            if connection:
                totals = self._totals.get(key)
                row = rows.get(totals.connection_id) if totals else None
                new_totals[key] = _store_update(preprocessor, connection, totals, row)
        for blocked in batch.blocked:
            preprocessor.add_connection(blocked.connection, blocked.rule_id)
        for listener in batch.listeners:
            preprocessor.add_listener(listener)
        preprocessor.flush()
        return new_totals

    def _get_ended_keys(self, batch: ReportBatch) -> set[int]:
        if not batch.all_ended_up_to:
            return batch.ended
        return batch.ended | {key for key in (*self._totals, *batch.updates) if key <= batch.all_ended_up_to}

    def _get_ids(self, keys: Collection[int], new_totals: dict[int, StoredTotals]) -> list[int]:
        return [totals.connection_id for key in keys if (totals := new_totals.get(key) or self._totals.get(key))]


def _store_update(
    preprocessor: Preprocessor, connection: Connection, totals: StoredTotals | None, row: RowState | None
) -> StoredTotals:
    """Store the part of `connection` beyond `totals`, in `row` or in a new row. Return the new totals."""
    if totals is None:
        connection_id = preprocessor.add_connection(connection, 0)
        slot_start = connection.start
    elif row is not None:
        preprocessor.update_connection(row, _subtract_totals(connection, totals), totals.slot_start)
        connection_id = totals.connection_id
        slot_start = totals.slot_start
    else:
        connection = replace(connection, start=connection.end, activity=())
        delta = _subtract_totals(connection, totals)
        if delta.bytes_out + delta.bytes_in < MIN_RESUME_BYTES:
            return totals._replace(connection_id=0)
        connection_id = preprocessor.add_connection(delta, 0)
        slot_start = connection.start
    if connection.activity:
        slot_start = connection.activity[-3]
    return StoredTotals(connection_id, slot_start, connection.packets, connection.bytes_out, connection.bytes_in)


def _subtract_totals(connection: Connection, totals: StoredTotals) -> Connection:
    offsets = 0, totals.bytes_out, totals.bytes_in
    return replace(
        connection,
        packets=connection.packets - totals.packets,
        bytes_out=connection.bytes_out - totals.bytes_out,
        bytes_in=connection.bytes_in - totals.bytes_in,
        activity=tuple(value - offsets[index % 3] for index, value in enumerate(connection.activity)),
    )


def _close_connections(db_connection: DbConnection, statement: Update, parameters: Parameters = None) -> None:
    if db_connection.execute(statement, parameters).rowcount:
        counters.increment_counter(db_connection, counters.REVISION)


def _count_blocked(db_connection: DbConnection, blocked_connections: Sequence[BlockedConnection]) -> None:
    starts_by_rule = defaultdict(list)
    for blocked in blocked_connections:
        starts_by_rule[blocked.rule_id].append(blocked.connection.start)
    for rule_id, starts in starts_by_rule.items():
        rules.add_blocked_count(db_connection, rule_id, len(starts), max(starts))
