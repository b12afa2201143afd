"""The bytes of each activity slot. Bytes count at the time of their slot, not at the start of their connection."""

from sqlalchemy import ColumnElement, Subquery, select, union_all

from netappmine.model.time_periods import Period
from netappmine.store.schema import activity, connection_rows
from netappmine.store.time_filters import build_range_filter


def build_slots(period: Period, *conditions: ColumnElement[bool]) -> Subquery:
    """Return `start`, `program_id`, `bytes_out` and `bytes_in` of the slots that start in `period`.

    `conditions` apply to `connection_rows`.
    """
    first_slots = select(
        connection_rows.c.start,
        connection_rows.c.program_id,
        connection_rows.c.first_slot_bytes_out.label("bytes_out"),
        connection_rows.c.first_slot_bytes_in.label("bytes_in"),
    ).where(build_range_filter(connection_rows.c.start, period), *conditions)
    later_slots = (
        select(activity.c.start, connection_rows.c.program_id, activity.c.bytes_out, activity.c.bytes_in)
        .join_from(activity, connection_rows)
        .where(build_range_filter(activity.c.start, period), *conditions)
    )
    return union_all(first_slots, later_slots).subquery()
