"""Reclaim the space of rows that were deleted from between other rows.

SQLite merges a page only when it is less than a third full, and new rows are appended, so the gaps are never filled.
`VACUUM` would close them, but it blocks the monitor while it rewrites the whole file.
"""

from sqlalchemy import Connection, delete, func, select

from netappmine.concepts.time_units import SLICE
from netappmine.model.time_periods import Period
from netappmine.store.bulk_insert import BulkInsert
from netappmine.store.schema import activity, connection_rows, records
from netappmine.store.time_filters import build_range_filter

MAX_REMAINING_RATIO = 4
"""With more remaining connections than this for each deleted row, the pages are still 80% full."""

_INSERTS = {table: BulkInsert(table, table.c.keys()) for table in (connection_rows, activity, records)}


def repack_period(db_connection: Connection, period: Period, deleted_count: int) -> None:
    """Delete and reinsert the rows that start in `period`, from which `deleted_count` rows were just deleted."""
    is_in_period = build_range_filter(connection_rows.c.start, period)
    remaining_count = db_connection.execute(select(func.count()).where(is_in_period)).scalar_one()
    if remaining_count > MAX_REMAINING_RATIO * deleted_count:
        return
    conditions = {
        connection_rows: is_in_period,
        activity: build_range_filter(activity.c.start, period),
        records: records.c.slice.between(period.since // SLICE, period.until // SLICE),
    }
    for table, condition in conditions.items():
        rows = db_connection.execute(select(table).where(condition).order_by(*table.primary_key)).all()
        db_connection.execute(delete(table).where(condition))
        _INSERTS[table].execute(db_connection, [value for row in rows for value in row])
