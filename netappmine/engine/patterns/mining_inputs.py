"""Read a period's stored records, connections and contacts for the miners."""

import sqlite3
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, LargeBinary, Select, bindparam, func, literal, select

from netappmine.concepts.time_units import MAX_TIMESTAMP, SLICE
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.patterns.inputs import ConnectionColumns, ContactCatalog, ContactRow, RecordColumns
from netappmine.store import entities
from netappmine.store.contacts import read_contacts
from netappmine.store.database import Database
from netappmine.store.driver import build_in_clause
from netappmine.store.integer_arrays import decode_integer_array
from netappmine.store.schema import connection_rows, contacts, records
from netappmine.store.time_filters import build_overlap_filter

BATCH_SIZE = 20_000


def read_record_columns(db_connection: Connection, period: Period) -> RecordColumns:
    """Return the records of the slices that overlap `period`."""
    columns = RecordColumns(array("q"), array("q"), array("q"))
    statement = select(records.c.slice, records.c.contact_id, records.c.opened_count)
    _append_range(db_connection, columns, statement, records.c.slice, _get_slices(period))
    return columns


def read_connection_columns(db_connection: Connection, period: Period) -> ConnectionColumns:
    """Return the connections that overlap `period` and were not blocked."""
    rows = connection_rows.c
    columns = ConnectionColumns(array("q"), array("q"), array("q"), array("q"), array("q"))
    end = func.min(rows.end, period.until - 1) if period.until < MAX_TIMESTAMP else rows.end
    fields = (end, rows.contact_id, rows.bytes_out, rows.bytes_in)
    is_allowed = rows.rule_id.is_(None)
    if period.since > 0:
        is_open_at_start = build_overlap_filter(Period(period.since, period.since))
        earlier = select(literal(period.since), *fields).where(is_allowed, is_open_at_start)
        _append_rows(columns, db_connection.execute(_build_aggregate(earlier.order_by(rows.start))).one())
    statement = select(rows.start, *fields).where(is_allowed)
    _append_range(db_connection, columns, statement, rows.start, range(period.since, period.until))
    return columns


def build_contact_catalog(database: Database, period: Period) -> ContactCatalog:
    """Return the catalog of the contacts in `period`. Its functions read `database` when they are called."""

    def iter_rows(contact_ids: Iterable[int]) -> Iterator[ContactRow]:
        statement = select(
            *contacts.c["id", "actor_id", "host_id", "domain_id", "ip", "proto", "port", "direction", "zone"]
        )
        if period != ALL_TIME:
            statement = statement.where(build_in_clause(contacts.c.id, contact_ids))
        # The cast makes SQLite scan and sort. Walking the index would read the table's pages in random order.
        statement = statement.order_by(contacts.c.address_key.cast(LargeBinary))
        with database.open_transaction() as db_connection, db_connection.execute(statement) as result:
            yield from cast(sqlite3.Cursor, result.cursor)  # plain tuples, without a `Row` for each

    def read_in_transaction[T](reader: Callable[[Connection, Iterable[int]], T], ids: Iterable[int]) -> T:
        with database.open_transaction() as db_connection:
            return reader(db_connection, ids)

    with database.open_transaction() as db_connection:
        actors = entities.read_actors(db_connection)
        return ContactCatalog(
            actors=actors,
            max_contact_id=db_connection.scalar(select(func.max(contacts.c.id))) or 0,
            iter_rows=iter_rows,
            read_contacts=partial(read_in_transaction, partial(read_contacts, actor_cache=actors)),
            read_names=partial(read_in_transaction, entities.read_names),
        )


def _get_slices(period: Period) -> range:
    return range(period.since // SLICE, (period.until - 1) // SLICE + 1)


def _append_range(
    db_connection: Connection,
    columns: Sequence[array[int]],
    statement: Select[*tuple[int, ...]],
    key: ColumnElement[int],
    key_range: range,
) -> None:
    """Append the rows of `statement` whose indexed `key` is in `key_range`, in order of `key` and in batches."""
    is_in_batch = (key >= bindparam("start"), key < bindparam("stop"))
    select_boundary = select(key).where(*is_in_batch).order_by(key).offset(BATCH_SIZE).limit(1)
    select_batch = _build_aggregate(statement.where(*is_in_batch).order_by(key))
    start = key_range.start
    while start < key_range.stop:
        boundary = db_connection.scalar(select_boundary, {"start": start, "stop": key_range.stop})
        stop = key_range.stop if boundary is None else boundary + 1
        _append_rows(columns, db_connection.execute(select_batch, {"start": start, "stop": stop}).one())
        start = stop


def _build_aggregate(statement: Select[*tuple[int, ...]]) -> Select[int, *tuple[str, ...]]:
    """Select the row count, and each column as one JSON array, which is faster to fetch than the rows."""
    return select(func.count(), *map(func.json_group_array, statement.subquery().c))


def _append_rows(columns: Sequence[array[int]], aggregate: Sequence[Any]) -> None:
    row_count, *json_arrays = aggregate
    for column, json_array in zip(columns, json_arrays, strict=True):
        column.extend(decode_integer_array(json_array.encode(), row_count))
