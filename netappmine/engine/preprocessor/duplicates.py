"""Delete the connections that two replays have both stored."""

from sqlalchemy import Connection, case, func, select

from netappmine.model.time_periods import Period
from netappmine.store.connection_deletion import delete_connections
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import connection_rows, contacts
from netappmine.store.time_filters import build_overlap_filter


def delete_duplicates(db_connection: Connection, last_old_id: int, period: Period) -> int:
    """Where an old and a new connection in `period` have the same 5-tuple, delete the one within the other's span.

    That covers the same file again, a file that has grown, and a part of a file that was stored whole. A connection
    is old if its id is at most `last_old_id`; of two identical ones, the old one stays. Return the deleted count.
    """
    row = connection_rows.c
    is_old = row.id <= last_old_id
    five_tuple = (
        row.local_port,
        row.remote_port,
        contacts.c.address_key,
        row.local_address_id,
        contacts.c.proto,
    )
    outermost_first = row.start, row.end.desc(), row.packets.desc(), row.id
    max_old_end, max_new_end = (
        func.max(row.end).filter(condition).over(partition_by=five_tuple, order_by=outermost_first, rows=(None, 0))
        for condition in (is_old, ~is_old)
    )
    is_contained = case((is_old, max_new_end), else_=max_old_end) >= row.end
    candidates = (
        select(row.id, is_contained.label("is_contained"))
        .join_from(connection_rows, contacts)
        .where(build_overlap_filter(period))
        .subquery()
    )
    duplicate_ids = db_connection.scalars(select(candidates.c.id).where(candidates.c.is_contained))
    return delete_connections(db_connection, build_in_clause(row.id, duplicate_ids))
