"""Format 1 to 2: connection rows become pages, and findings become JSON objects.

The pickled baseline is never loaded, and is learned again. Format 1 did not record when a connection's bytes were
transferred, so they are divided among its hours in proportion to time.
"""

import json
import re
import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from itertools import batched
from operator import attrgetter

from msgspec.structs import replace

from netappmine.concepts.stable_paths import strip_build_ids
from netappmine.concepts.time_units import HOUR
from netappmine.store.migrations import ProgressCallback
from netappmine.store.migrations import format_2_pages as pages
from netappmine.store.migrations.format_2_pages import PageRow
from netappmine.store.migrations.frozen_schemas import copy_table, replace_schema

_DISAMBIGUATED_NAME = re.compile(r"(.+) \((/.*|[A-Za-z]:.*|\d+)\)")
_encode_address = lru_cache(1 << 14)(pages.encode_address)

_COPY_PROGRAMS = """
INSERT INTO programs (id, actor_id, path, executable, parent, uid, stamp, unknown_because, client, is_on_socket,
                      sha256, first_seen, last_seen)
SELECT p.id, apps.id, p.path, executable, parent, uid, stamp, unknown_because, client, 0, sha256, first_seen, last_seen
FROM old_programs AS p
JOIN old_apps ON old_apps.id = p.app_id
JOIN apps ON apps.key = convert_key(old_apps.key)
JOIN (SELECT program_id, min(start) AS first_seen, max("end") AS last_seen FROM old_connections GROUP BY program_id)
  ON program_id = p.id
"""
_COPY_NAMES = """
INSERT INTO names (name) SELECT host FROM old_contacts WHERE host <> '' UNION SELECT domain FROM old_contacts
"""
_SELECT_CONNECTIONS = """
SELECT c.*, programs.actor_id, local.ip AS local_ip, k.ip AS remote_ip, k.proto, k.direction,
       hosts.id AS host_id, domains.id AS domain_id
FROM old_connections AS c
CROSS JOIN old_contacts AS k ON k.id = c.contact_id
CROSS JOIN old_local_addresses AS local ON local.id = c.local_id
CROSS JOIN programs ON programs.id = c.program_id
CROSS JOIN names AS domains ON domains.name = k.domain
LEFT JOIN names AS hosts ON hosts.name = k.host
ORDER BY c.start, c.id
"""
_WRITE_COUNTERS = """
INSERT INTO counters (name, value)
SELECT 'last connection', coalesce(max(id), 0) FROM old_connections
UNION ALL SELECT 'learning', learn FROM (SELECT learn FROM old_baseline LIMIT 1)
UNION ALL SELECT 'unlabelled', 1
"""


def migrate_to_next_format(db_connection: sqlite3.Connection, on_progress: ProgressCallback) -> list[str]:
    db_connection.create_function("convert_key", 1, _convert_key)
    with replace_schema(db_connection, 1):
        _copy_apps(db_connection)
        db_connection.execute(_COPY_PROGRAMS)
        db_connection.execute(_COPY_NAMES)
        _copy_connections(db_connection, on_progress)
        copy_table(db_connection, "watched")
        copy_table(db_connection, "verdicts")
        db_connection.execute("UPDATE verdicts SET app_key = convert_key(app_key)")
        bodies = db_connection.execute("SELECT body FROM old_findings")
        findings = (_convert_finding(body) for (body,) in bodies)
        db_connection.executemany("INSERT INTO findings (id, last, facts) VALUES (?, ?, ?)", findings)
        db_connection.execute(_WRITE_COUNTERS)
    return []


def _convert_key(app_key: str | None) -> str | None:
    """Format 2 keys have no build hashes or revisions, so several builds become one application."""
    return strip_build_ids(app_key) if app_key and "/" in app_key else app_key


def _copy_apps(db_connection: sqlite3.Connection) -> None:
    """Merged applications keep the first name and the last path. Each becomes the actor with the same id."""
    for app_id, key, name, path in db_connection.execute("SELECT id, key, name, path FROM old_apps ORDER BY id"):
        match = _DISAMBIGUATED_NAME.fullmatch(name)
        db_connection.execute(
            "INSERT INTO apps VALUES (?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET path = excluded.path",
            (app_id, _convert_key(key), name, path, match[1] if match else ""),
        )
    db_connection.execute("INSERT INTO actors (id, app_id) SELECT id, id FROM apps")


def _copy_connections(db_connection: sqlite3.Connection, on_progress: ProgressCallback) -> None:
    (total_count,) = db_connection.execute("SELECT count(*) FROM old_connections").fetchone()
    cursor = db_connection.cursor()
    cursor.row_factory = sqlite3.Row
    for index, batch in enumerate(batched(cursor.execute(_SELECT_CONNECTIONS), pages.MAX_PAGE_ROWS, strict=False)):
        on_progress(index * pages.MAX_PAGE_ROWS / total_count)
        rows = sorted((row for connection in batch for row in _split_by_hour(connection)), key=attrgetter("start"))
        for kind in (pages.CONNECTION, pages.ACTIVITY):
            for page_rows in batched((row for row in rows if row.kind == kind), pages.MAX_PAGE_ROWS, strict=False):
                last_end = max(row.start + row.duration for row in page_rows)
                db_connection.execute(
                    "INSERT INTO pages (kind, first_start, last_start, last_end, any_open, rows)"
                    " VALUES (?, ?, ?, ?, 0, ?)",
                    (kind, page_rows[0].start, page_rows[-1].start, last_end, pages.encode_page(page_rows)),
                )


def _split_by_hour(connection: sqlite3.Row) -> Iterator[PageRow]:
    """Yield the connection row, followed by an activity row for each later hour."""
    start = connection["start"]
    end = connection["end"]

    def count_bytes_before(time: int, column: str) -> int:
        return int(connection[column] * (min(time, end + 1) - start) // (end + 1 - start))

    second_hour = start - start % HOUR + HOUR
    row = PageRow(
        id=connection["id"],
        start=start,
        duration=end - start,
        program_id=connection["program_id"],
        actor_id=connection["actor_id"],
        host_id=connection["host_id"] or 0,
        domain_id=connection["domain_id"],
        remote_address=_encode_address(connection["remote_ip"]),
        local_address=_encode_address(connection["local_ip"]),
        local_port=connection["local_port"],
        remote_port=connection["remote_port"],
        flags=pages.encode_flags(pages.CONNECTION, connection["proto"], connection["direction"]),
        name_flags=pages.HOST_SOURCES.index(connection["host_source"]),
        zone_code=0,
        padding=0,
        pid_plus_one=0 if connection["pid"] is None else connection["pid"] + 1,
        packets=connection["packets"],
        bytes_out=connection["bytes_out"],
        bytes_in=connection["bytes_in"],
        later_bytes_out=connection["bytes_out"] - count_bytes_before(second_hour, "bytes_out"),
        later_bytes_in=connection["bytes_in"] - count_bytes_before(second_hour, "bytes_in"),
        lookup_name_id=0,
        rule_id=0,
    )
    yield row
    for hour in range(second_hour, end + 1, HOUR):
        yield replace(
            row,
            start=hour,
            duration=0,
            flags=pages.encode_flags(pages.ACTIVITY, connection["proto"], connection["direction"]),
            packets=0,
            bytes_out=count_bytes_before(hour + HOUR, "bytes_out") - count_bytes_before(hour, "bytes_out"),
            bytes_in=count_bytes_before(hour + HOUR, "bytes_in") - count_bytes_before(hour, "bytes_in"),
            later_bytes_out=0,
            later_bytes_in=0,
        )


def _convert_finding(body: str) -> tuple[str, int, str]:
    """Return the `id`, `last` and `facts`. Format 1 stored sentences, which become `imported` indicators."""
    finding_id, app, app_key, time, first, last, connection_count, signs, groups, destinations = json.loads(body)
    facts = {
        "id": finding_id,
        "app": app,
        "app_key": _convert_key(app_key),
        "time": time,
        "first": first,
        "last": last,
        "connections": connection_count,
        "severity": max(severity for _, severity, _, _ in signs),
        "signs": [
            {"kind": "imported", "original": kind, "happened": happened, "usual": usual}
            for kind, _, happened, usual in signs
        ],
        "places": groups,
        "destinations": destinations,
    }
    return finding_id, last, json.dumps(facts)
