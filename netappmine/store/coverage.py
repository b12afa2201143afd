"""Read and write the `monitored_periods` table: the time that the history covers. A row's `end` is inclusive."""

from sqlalchemy import Connection, bindparam, column, delete, insert, select, table, update

from netappmine.model.time_periods import Period
from netappmine.store.driver import compile_sql, open_cursor
from netappmine.store.schema import monitored_periods

_START = monitored_periods.c.start
_END = monitored_periods.c.end
_OLD_TABLE = table("watched", column("start"), column("end"))
"""The table's name in formats 1 and 2."""
_LAST_FORMAT_WITH_OLD_TABLE = 2
_UPDATE_END = compile_sql(
    update(monitored_periods).values(end=bindparam("new_end")).where(monitored_periods.c.end == bindparam("old_end"))
)


def read_monitored_periods(db_connection: Connection) -> list[Period]:
    """Return the monitored periods, oldest first. `status` also calls this on a database that is not migrated."""
    format_version = db_connection.exec_driver_sql("PRAGMA user_version").scalar_one()
    columns = (_OLD_TABLE if 0 < format_version <= _LAST_FORMAT_WITH_OLD_TABLE else monitored_periods).c
    rows = db_connection.execute(select(columns.start, columns.end).order_by(columns.start))
    return [Period(start, end + 1) for start, end in rows]


def read_history_span(db_connection: Connection) -> Period | None:
    """Return the period from the first to the last monitored timestamp, or None if there is none."""
    periods = read_monitored_periods(db_connection)
    return Period(periods[0].since, max(period.until for period in periods)) if periods else None


def extend_monitored_period(db_connection: Connection, start: int, end: int) -> None:
    """Extend the period that ends at `start` to `end`. If there is none, insert one from `start` to `end`."""
    if not open_cursor(db_connection).execute(_UPDATE_END, (end, start)).rowcount:
        _insert_period(db_connection, start, end)


def merge_monitored_period(db_connection: Connection, start: int, end: int) -> bool:
    """Store a period, merged with the stored periods that it overlaps. Return whether it overlapped any."""
    deletion = delete(monitored_periods).where(end >= _START, start <= _END).returning(_START, _END)
    overlapping_rows = db_connection.execute(deletion).all()
    merged_start = min([start, *(row.start for row in overlapping_rows)])
    merged_end = max([end, *(row.end for row in overlapping_rows)])
    _insert_period(db_connection, merged_start, merged_end)
    return bool(overlapping_rows)


def delete_monitored_period(db_connection: Connection, period: Period) -> None:
    """Remove `period` from the monitored time, so that erased traffic is not mistaken for inactivity."""
    deletion = delete(monitored_periods).where(period.until > _START, period.since < _END).returning(_START, _END)
    for start, end in db_connection.execute(deletion).all():
        if start < period.since:
            _insert_period(db_connection, start, period.since)
        if period.until < end:
            _insert_period(db_connection, period.until, end)


def _insert_period(db_connection: Connection, start: int, end: int) -> None:
    db_connection.execute(insert(monitored_periods).values(start=start, end=end))
