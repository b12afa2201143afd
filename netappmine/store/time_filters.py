"""WHERE conditions that select rows by time through an index."""

from sqlalchemy import ColumnElement, and_, func, select, true

from netappmine.concepts.time_units import MAX_TIMESTAMP
from netappmine.model.time_periods import Period
from netappmine.store.schema import IS_LONG_CONNECTION, LONG_CONNECTION_DURATION, connection_rows


def build_range_filter(column: ColumnElement[int], period: Period) -> ColumnElement[bool]:
    """Select the rows whose `column` is in `period`. Unset bounds are omitted, so that SQLite can scan the table."""
    conditions = []
    if period.since > 0:
        conditions.append(column >= period.since)
    if period.until < MAX_TIMESTAMP:
        conditions.append(column < period.until)
    return and_(true(), *conditions)


def build_overlap_filter(period: Period) -> ColumnElement[bool]:
    """Select the `connection_rows` that start before `period` ends, and end in or after it.

    Only long connections have an index on `end`. They give the lower bound for a range scan on `start`.
    """
    starts_before_end = build_range_filter(connection_rows.c.start, Period(until=period.until))
    if period.since <= 0:
        return starts_before_end
    long_rows = connection_rows.alias("long_rows")
    # With a bare column, SQLite would compute the minimum by walking the index on `start`.
    first_long_start = select(func.min(long_rows.c.start + 0)).where(
        IS_LONG_CONNECTION, long_rows.c.end >= period.since
    )
    min_start = func.min(
        func.coalesce(first_long_start.scalar_subquery(), MAX_TIMESTAMP), period.since - LONG_CONNECTION_DURATION
    )
    return and_(connection_rows.c.start >= min_start, starts_before_end, connection_rows.c.end >= period.since)
