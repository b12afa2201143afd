"""Delete connections together with the rows that depend on them."""

from contextlib import nullcontext

from sqlalchemy import Connection, delete, func, select

from netappmine.store import counters
from netappmine.store.driver import Condition
from netappmine.store.first_seen import recompute_first_seen
from netappmine.store.records import subtract_records
from netappmine.store.schema import activity, connection_rows, lookups


def delete_connections(db_connection: Connection, condition: Condition, *, keep_first_seen: bool = False) -> int:
    """Delete the `connection_rows` that match `condition`, with their activity, lookups and record counts.

    `condition` is evaluated several times, so it must not depend on those other tables. Contacts, names and programs
    are not deleted. Return the deleted connection count.
    """
    # `+ 0` keeps SQLite from computing the minimum by walking the index on `start`.
    span = select(func.min(connection_rows.c.start + 0), func.max(connection_rows.c.end)).where(condition)
    min_start, max_end = db_connection.execute(span).one()
    if min_start is None:
        return 0
    ids = select(connection_rows.c.id).where(condition)
    subtract_records(db_connection, condition)
    db_connection.execute(
        delete(activity).where(activity.c.start.between(min_start, max_end), activity.c.connection_id.in_(ids))
    )
    db_connection.execute(delete(lookups).where(lookups.c.connection_id.in_(ids)))
    counters.increment_counter(db_connection, counters.REVISION)
    with nullcontext() if keep_first_seen else recompute_first_seen(db_connection, condition):
        return db_connection.execute(delete(connection_rows).where(condition)).rowcount
