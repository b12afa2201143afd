"""Insert the rows of format 2 pages into the tables of format 3."""

import sqlite3
from functools import lru_cache

from capture.zones import classify_address, split_ip_address
from netappmine.store.bulk_insert import SQL_NULL
from netappmine.store.migrations import format_2_pages as pages
from netappmine.store.migrations.format_2_pages import PageRow

_CACHE_SIZE = 1 << 15
_MAX_BYTES = 1 << 50
"""A larger total is damage, and could overflow SQLite's `sum`."""
_LOST_DOMAIN = "(unknown)"

_FIND_CONTACT = """
SELECT id FROM contacts
WHERE address_key = ? AND port = ? AND host_id IS ? AND actor_id = ? AND proto = ? AND direction = ?
  AND domain_id = ? AND zone = ?
"""
_INSERT_CONTACT = """
INSERT INTO contacts (address_key, port, host_id, actor_id, proto, direction, domain_id, zone, ip)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
"""
_INSERT_CONNECTION = """
INSERT OR IGNORE INTO connection_rows (
    id, start, "end", contact_id, program_id, pid, local_address_id, local_port, remote_port, host_source, is_open,
    packets, bytes_out, bytes_in, first_slot_bytes_out, first_slot_bytes_in, lookup_name_id, lookup_outcome, rule_id
) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""
_INSERT_ACTIVITY = """
INSERT INTO activity (start, connection_id, bytes_out, bytes_in) VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET bytes_out = bytes_out + excluded.bytes_out, bytes_in = bytes_in + excluded.bytes_in
"""
_INSERT_LOOKUP = "INSERT INTO lookups (connection_id, start, name_id, outcome) VALUES (?, ?, ?, ?)"
_INSERT_LISTENER = """
INSERT OR IGNORE INTO listeners (id, start, program_id, pid, proto, ip, port) VALUES (?, ?, ?, ?, ?, ?, ?)
"""


class PageConverter:
    """Holds one page and caches of a fixed size, so its memory does not grow with the database."""

    def __init__(self, db_connection: sqlite3.Connection) -> None:
        self._db_connection = db_connection
        self._get_actor_id = lru_cache(_CACHE_SIZE)(self._find_actor_id)
        self._get_name_id = lru_cache(_CACHE_SIZE)(self._find_name_id)
        self._get_contact_id = lru_cache(_CACHE_SIZE)(self._intern_contact)
        self._get_local_address_id = lru_cache(_CACHE_SIZE)(self._intern_local_address)
        last_id = db_connection.execute("SELECT value FROM counters WHERE name = 'last connection'").fetchone()
        self._max_id = last_id[0] if last_id else 1 << 48

    def convert_page(self, content: bytes, kind: int, first_start: int, last_start: int, last_end: int) -> bool:
        """Insert the page's valid rows. Return whether all of its rows were inserted.

        Pages have no checksum, so each row is checked against the page's own columns and the tables it refers to.
        """
        try:
            all_rows = pages.decode_page(content)
        except ValueError:
            return False
        rows = [
            row
            for row in all_rows
            if row.kind == kind
            and first_start <= row.start <= last_start
            and row.start + row.duration <= last_end
            and self._is_valid(row)
        ]
        if not rows:
            return False
        statement, convert_row = {
            pages.CONNECTION: (_INSERT_CONNECTION, self._convert_connection),
            pages.ACTIVITY: (_INSERT_ACTIVITY, self._convert_activity),
            pages.LOOKUP: (_INSERT_LOOKUP, self._convert_lookup),
            pages.LISTENER: (_INSERT_LISTENER, self._convert_listener),
        }[kind]
        return self._db_connection.executemany(statement, list(map(convert_row, rows))).rowcount == len(all_rows)

    def _is_valid(self, row: PageRow) -> bool:
        return (
            0 < row.id <= self._max_id
            and self._get_actor_id(row.program_id) == row.actor_id
            and row.name_flags & 15 < len(pages.HOST_SOURCES)
            and row.zone_code < len(pages.ZONES)
            and max(map(abs, (row.duration, row.bytes_out, row.bytes_in, row.later_bytes_out, row.later_bytes_in)))
            < _MAX_BYTES
            and row.pid_plus_one >= 0
            and (row.kind != pages.LOOKUP or self._get_name_id(row.lookup_name_id) is not None)
        )

    def _convert_connection(self, row: PageRow) -> tuple[object, ...]:
        proto, direction = pages.decode_flags(row.flags)
        port = row.local_port if direction == "in" else row.remote_port
        contact_id = self._get_contact_id(
            row.actor_id,
            row.remote_address,
            proto,
            port,
            direction,
            row.host_id,
            row.domain_id,
            row.zone_code,
        )
        return (
            row.id,
            row.start,
            row.start + row.duration,
            contact_id,
            row.program_id,
            row.pid_plus_one - 1 if row.pid_plus_one else SQL_NULL,
            self._get_local_address_id(row.local_address),
            row.local_port,
            row.remote_port,
            pages.HOST_SOURCES[row.name_flags & 15] or SQL_NULL,
            int(row.is_open),
            row.packets,
            row.bytes_out,
            row.bytes_in,
            row.bytes_out - row.later_bytes_out,
            row.bytes_in - row.later_bytes_in,
            self._get_name_id(row.lookup_name_id) or SQL_NULL,
            row.lookup_outcome,
            row.rule_id or SQL_NULL,
        )

    def _convert_activity(self, row: PageRow) -> tuple[object, ...]:
        return row.start, row.id, row.bytes_out - row.later_bytes_out, row.bytes_in - row.later_bytes_in

    def _convert_lookup(self, row: PageRow) -> tuple[object, ...]:
        return row.id, row.start, row.lookup_name_id, row.lookup_outcome

    def _convert_listener(self, row: PageRow) -> tuple[object, ...]:
        proto, _ = pages.decode_flags(row.flags)
        ip, _ = pages.decode_address(row.local_address)
        return row.id, row.start, row.program_id, row.pid, proto, ip, row.local_port

    def _find_actor_id(self, program_id: int) -> int | None:
        return self._select_id("SELECT actor_id FROM programs WHERE id = ?", program_id)

    def _find_name_id(self, name_id: int) -> int | None:
        """Return None for 0, and for a name that is missing from the old database."""
        return self._select_id("SELECT id FROM old_names WHERE id = ?", name_id)

    def _intern_contact(
        self,
        actor_id: int,
        address: bytes,
        proto: str,
        port: int,
        direction: str,
        host_id: int,
        domain_id: int,
        zone_code: int,
    ) -> int:
        ip, packed = pages.decode_address(address)
        values = (
            (b"\4" if len(packed) == 4 else b"\6") + packed,
            port,
            self._get_name_id(host_id),
            actor_id,
            proto,
            direction,
            self._get_name_id(domain_id) or self._intern_lost_domain(),
            pages.ZONES[zone_code] or classify_address(*split_ip_address(ip)),
        )
        return self._select_id(_FIND_CONTACT, *values) or self._insert_row(_INSERT_CONTACT, *values, ip)

    def _intern_lost_domain(self) -> int:
        name_id = self._select_id("SELECT id FROM names WHERE name = ?", _LOST_DOMAIN)
        return name_id or self._insert_row("INSERT INTO names (name) VALUES (?)", _LOST_DOMAIN)

    def _intern_local_address(self, address: bytes) -> int:
        ip, _ = pages.decode_address(address)
        address_id = self._select_id("SELECT id FROM local_addresses WHERE ip = ?", ip)
        return address_id or self._insert_row("INSERT INTO local_addresses (ip) VALUES (?)", ip)

    def _select_id(self, query: str, *parameters: object) -> int | None:
        row = self._db_connection.execute(query, parameters).fetchone()
        return int(row[0]) if row else None

    def _insert_row(self, statement: str, *parameters: object) -> int:
        return self._db_connection.execute(statement, parameters).lastrowid or 0
