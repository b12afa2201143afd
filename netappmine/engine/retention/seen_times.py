"""Erase the first-seen and last-seen times that erased connections set. Pruning keeps these times."""

from sqlalchemy import Connection, delete, func, select, tuple_, union_all, update

from netappmine.concepts.time_units import MAX_TIMESTAMP
from netappmine.model.time_periods import Period
from netappmine.store.connection_deletion import delete_connections
from netappmine.store.driver import Condition, build_in_clause
from netappmine.store.first_seen import restore_first_seen
from netappmine.store.schema import connection_rows, first_contacts, listeners, programs
from netappmine.store.time_filters import build_range_filter

# The values that mark a program's times as erased until `recompute_program_times` runs.
_ERASED_FIRST_SEEN = MAX_TIMESTAMP
_ERASED_LAST_SEEN = 0


def erase_connections(db_connection: Connection, condition: Condition) -> int:
    """Delete the matching `connection_rows` and the times that they set. Return the deleted connection count."""
    starts = select(connection_rows.c.program_id, connection_rows.c.start).where(condition)
    has_erased_start = tuple_(programs.c.id, programs.c.first_seen).in_(starts)
    db_connection.execute(update(programs).where(has_erased_start).values(first_seen=_ERASED_FIRST_SEEN))
    is_affected = programs.c.id.in_(select(connection_rows.c.program_id).where(condition))
    db_connection.execute(update(programs).where(is_affected).values(last_seen=_ERASED_LAST_SEEN))
    return delete_connections(db_connection, condition)


def erase_first_contacts(db_connection: Connection, period: Period, condition: Condition) -> None:
    """Erase the matching `first_contacts` in `period`, including those whose connections were pruned."""
    statement = delete(first_contacts).where(build_range_filter(first_contacts.c.first_seen, period), condition)
    deleted_rows = db_connection.execute(statement.returning(*first_contacts.c["actor_id", "first_seen"])).all()
    restore_first_seen(db_connection, deleted_rows)


def erase_program_times(db_connection: Connection, period: Period, condition: Condition) -> None:
    """Erase the times in `period` of the matching `programs`, which listeners or pruned connections may have set."""
    for column, value in (
        (programs.c.first_seen, _ERASED_FIRST_SEEN),
        (programs.c.last_seen, _ERASED_LAST_SEEN),
    ):
        db_connection.execute(
            update(programs).where(build_range_filter(column, period), condition).values({column: value})
        )


def recompute_program_times(db_connection: Connection) -> None:
    """Replace the erased times of programs by those of their remaining connections and listeners."""
    has_erased_time = (programs.c.first_seen == _ERASED_FIRST_SEEN) | (programs.c.last_seen == _ERASED_LAST_SEEN)
    program_ids = db_connection.scalars(select(programs.c.id).where(has_erased_time)).all()
    rows = union_all(
        select(*connection_rows.c["program_id", "start", "end"]),
        select(listeners.c.program_id, listeners.c.start, listeners.c.start.label("end")),
    ).subquery()
    spans = (
        select(rows.c.program_id, func.min(rows.c.start).label("start"), func.max(rows.c.end).label("end"))
        .where(build_in_clause(rows.c.program_id, program_ids))
        .group_by(rows.c.program_id)
        .subquery()
    )
    db_connection.execute(
        update(programs)
        .where(programs.c.id == spans.c.program_id)
        .values(
            first_seen=func.min(programs.c.first_seen, spans.c.start),
            last_seen=func.max(programs.c.last_seen, spans.c.end),
        )
    )
