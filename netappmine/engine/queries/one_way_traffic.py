"""Detect traffic that was captured in only one direction, as on one leg of a network tap."""

from sqlalchemy import ColumnElement, Connection, and_, or_, select

from netappmine.concepts.dns import DNS_PORT
from netappmine.model.time_periods import Period
from netappmine.model.traffic import MissingDirection
from netappmine.store.schema import connection_rows, contacts
from netappmine.store.time_filters import build_overlap_filter

MAX_TCP_HEADER_BYTES = 100
"""An IPv6 header and a TCP header with all 40 bytes of options. A larger packet has a payload."""
QUIC_PORT = 443


def find_missing_direction(db_connection: Connection, period: Period) -> MissingDirection | None:
    """Return the direction of which `period` has no unicast byte, although a connection implies some, or None.

    TCP carries a payload only after a reply, and DNS and QUIC are answered. Port scans, blocked attempts and
    broadcasts imply no reply.
    """
    rows = connection_rows.c

    def has_connection(*conditions: ColumnElement[bool]) -> bool:
        query = select(rows.id).join_from(connection_rows, contacts)
        query = query.where(build_overlap_filter(period), contacts.c.zone.in_(["internet", "lan"]), *conditions)
        return db_connection.scalar(query.limit(1)) is not None

    has_sent = has_connection(rows.bytes_out > 0)
    if has_sent == has_connection(rows.bytes_in > 0):
        return None
    implies_reply = or_(
        and_(contacts.c.proto == "tcp", rows.bytes_out + rows.bytes_in > rows.packets * MAX_TCP_HEADER_BYTES),
        and_(contacts.c.proto == "udp", contacts.c.direction == "out", contacts.c.port.in_([DNS_PORT, QUIC_PORT])),
    )
    if not has_connection(implies_reply, rows.rule_id.is_(None)):
        return None
    return "received" if has_sent else "sent"
