"""The statement that merges connections, activity, lookups and listeners into one time-ordered stream."""

from array import array
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, literal_column, select, union_all

from netappmine.model.time_periods import Period
from netappmine.store.integer_arrays import decode_integer_array
from netappmine.store.schema import activity, connection_rows, listeners, lookups

BATCH_SIZE = 1000
"""The number of connections that start in one batch."""


class EventColumns(NamedTuple):
    """A batch of events, oldest first, with an array for each field. A value that does not apply is 0."""

    start: array[int]
    is_opening: array[int]
    age: array[int]
    listener_id: array[int]
    contact_id: array[int]
    program_id: array[int]
    local_address_id: array[int]
    rule_id: array[int]
    bytes_out: array[int]
    bytes_in: array[int]
    name_id: array[int]
    outcome: array[int]


def iter_event_columns(db_connection: Connection, period: Period) -> Iterator[EventColumns]:
    """Yield the events that start in `period`, in batches that are not empty."""
    select_boundary, select_batch = _build_statements()
    since = period.since
    while since < period.until:
        boundary = db_connection.scalar(select_boundary, {"since": since, "until": period.until})
        until = period.until if boundary is None else boundary + 1
        row_count, *json_arrays = db_connection.execute(select_batch, {"since": since, "until": until}).one()
        if row_count:
            yield EventColumns(*(decode_integer_array(text.encode(), row_count) for text in json_arrays))
        since = until


@cache
def _build_statements() -> tuple[Select[Any], Select[*tuple[Any, ...]]]:
    """Return a statement for the start of a batch's last connection, and one for the batch as JSON arrays.

    Each table has an index on `start`, so SQLite merges the four scans without sorting.
    """
    row = connection_rows.c
    connection_fields = {
        "contact_id": row.contact_id,
        "program_id": row.program_id,
        "local_address_id": row.local_address_id,
        "rule_id": func.ifnull(row.rule_id, 0),
    }
    openings = _select_events(
        row.start,
        is_opening=literal_column("1"),
        bytes_out=row.first_slot_bytes_out,
        bytes_in=row.first_slot_bytes_in,
        name_id=func.ifnull(row.lookup_name_id, 0),
        outcome=row.lookup_outcome,
        **connection_fields,
    )
    later_slots = _select_events(
        activity.c.start,
        age=activity.c.start - row.start,
        bytes_out=activity.c.bytes_out,
        bytes_in=activity.c.bytes_in,
        **connection_fields,
    ).join_from(activity, connection_rows)
    later_lookups = _select_events(
        lookups.c.start, name_id=lookups.c.name_id, outcome=lookups.c.outcome, **connection_fields
    ).join_from(lookups, connection_rows)
    new_listeners = _select_events(listeners.c.start, listener_id=listeners.c.id, program_id=listeners.c.program_id)
    events = union_all(openings, later_slots, later_lookups, new_listeners).order_by(literal_column("1")).subquery()
    select_boundary = openings.with_only_columns(row.start).order_by(row.start).offset(BATCH_SIZE).limit(1)
    return select_boundary, select(func.count(), *map(func.json_group_array, events.c))


def _select_events(start: ColumnElement[int], **fields: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    """Select the fields of `EventColumns` between the parameters `since` and `until`."""
    fields["start"] = start
    columns = [fields.get(name, literal_column("0")).label(name) for name in EventColumns._fields]
    return select(*columns).where(start >= bindparam("since"), start < bindparam("until"))
