"""Keep the `records` table consistent with the stored connections.

A connection counts as opened in the slice of its first packet, and as ended in the slice of its last packet if
that is another slice. The counts are additive, so a change to a connection subtracts its old counts and adds its
new ones.
"""

from functools import lru_cache

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Select,
    delete,
    literal,
    literal_column,
    select,
    tuple_,
)
from sqlalchemy.dialects.sqlite import insert

from netappmine.concepts.time_units import SLICE
from netappmine.model.time_periods import Period
from netappmine.store import counters
from netappmine.store.driver import Condition, Parameters
from netappmine.store.schema import connection_rows, records
from netappmine.store.time_filters import build_overlap_filter, build_range_filter

_SLICE: ColumnElement[int] = literal_column(str(SLICE), records.c.slice.type)
_START_SLICE = connection_rows.c.start // _SLICE
_END_SLICE = connection_rows.c.end // _SLICE
_ZERO: ColumnElement[int] = literal_column("0")


def add_records(db_connection: Connection, condition: Condition, parameters: Parameters = None) -> None:
    """Count the `connection_rows` that match `condition`, which the records must not include yet."""
    for statement in _build_additions(condition):
        db_connection.execute(statement, parameters)


def subtract_records(db_connection: Connection, condition: Condition, parameters: Parameters = None) -> None:
    """Remove the counts of the `connection_rows` that match `condition`, before they are changed or deleted."""
    for statement in _build_subtractions(condition):
        db_connection.execute(statement, parameters)


def rebuild_records(db_connection: Connection, period: Period) -> None:
    """Recompute the records of every slice that overlaps `period` from the stored connections."""
    period = period.expand_to_slices()
    db_connection.execute(
        delete(records).where(records.c.slice >= period.since // SLICE, records.c.slice < period.until // SLICE)
    )
    opened = _select_opened(build_range_filter(connection_rows.c.start, period), 1)
    ended = _select_ended(build_overlap_filter(period) & build_range_filter(connection_rows.c.end, period), 1)
    db_connection.execute(_build_upsert(opened))
    db_connection.execute(_build_upsert(ended))
    counters.increment_counter(db_connection, counters.REVISION)


@lru_cache(maxsize=4)
def _build_additions(condition: Condition) -> tuple[Executable, ...]:
    return _build_upsert(_select_opened(condition, 1)), _build_upsert(_select_ended(condition, 1))


@lru_cache(maxsize=4)
def _build_subtractions(condition: Condition) -> tuple[Executable, ...]:
    statements: list[Executable] = [
        _build_upsert(_select_opened(condition, -1)),
        _build_upsert(_select_ended(condition, -1)),
    ]
    for slice_index in (_START_SLICE, _END_SLICE):
        keys = select(slice_index, connection_rows.c.contact_id).where(condition)
        is_affected = tuple_(records.c.slice, records.c.contact_id).in_(keys)
        statements.append(delete(records).where(is_affected, records.c.opened_count == 0, records.c.ended_count == 0))
    return tuple(statements)


def _select_opened(condition: Condition, sign: int) -> Select[int, int, int, int]:
    return select(_START_SLICE, connection_rows.c.contact_id, literal(sign), _ZERO).where(condition)


def _select_ended(condition: Condition, sign: int) -> Select[int, int, int, int]:
    counts = select(_END_SLICE, connection_rows.c.contact_id, _ZERO, literal(sign))
    return counts.where(condition, _END_SLICE != _START_SLICE)


def _build_upsert(counts: Select[int, int, int, int]) -> Executable:
    """`counts` has a row for each connection: an upsert is faster than the sort that GROUP BY needs."""
    statement = insert(records).from_select(list(records.c), counts)
    sums = {name: records.c[name] + statement.excluded[name] for name in ("opened_count", "ended_count")}
    return statement.on_conflict_do_update(index_elements=list(records.primary_key), set_=sums)
