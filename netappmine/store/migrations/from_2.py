"""Format 2 to 3: pages become ordinary tables, and records and first-seen times are derived from them."""

import sqlite3
from contextlib import suppress
from datetime import datetime

import msgspec

from netappmine.store.migrations import LOST_PAGES_COUNTER, ProgressCallback
from netappmine.store.migrations.frozen_schemas import copy_table, replace_schema
from netappmine.store.migrations.page_conversion import PageConverter
from netappmine.store.migrations.threat_kinds import repair_threat_kinds

_COPIED_TABLES = ("counters", "apps", "actors", "programs", "names", "watched", "findings", "verdicts", "rules")
_NEW_TABLE_NAMES = {"watched": "monitored_periods"}
_NEW_COLUMN_NAMES = {
    "apps": {"namesake": "base_name"},
    "programs": {
        "stamp": "file_signature",
        "unknown_because": "unknown_reason",
        "chain": "ancestor_chain",
        "is_on_socket": "is_shell_on_socket",
    },
    "rules": {"stopped": "blocked_count", "last_stopped": "last_blocked_at"},
}
_PAGES_PROGRESS_FRACTION = 0.8
"""The fraction of the migration's time that converting the pages takes."""

_FINAL_STATEMENTS = (
    # The id of a removed rule must not be reused, because blocked connections still refer to it.
    "DELETE FROM sqlite_sequence WHERE name = 'rules'",
    "INSERT INTO sqlite_sequence SELECT 'rules', seq FROM sqlite_sequence WHERE name = 'old_rules'",
    # Baselines are kept. Cached patterns are mined again.
    "INSERT INTO documents SELECT * FROM old_documents WHERE kind IN ('app', 'host')",
    "DELETE FROM activity WHERE connection_id NOT IN (SELECT id FROM connection_rows)",
    "DELETE FROM lookups WHERE connection_id NOT IN (SELECT id FROM connection_rows)",
    """
    INSERT INTO records (slice, contact_id, opened_count, ended_count)
    SELECT start / 10000000, contact_id, 1, 0 FROM connection_rows WHERE true
    ON CONFLICT DO UPDATE SET opened_count = opened_count + 1
    """,
    """
    INSERT INTO records (slice, contact_id, opened_count, ended_count)
    SELECT "end" / 10000000, contact_id, 0, 1 FROM connection_rows WHERE "end" / 10000000 > start / 10000000
    ON CONFLICT DO UPDATE SET ended_count = ended_count + 1
    """,
    """
    INSERT INTO first_contacts (actor_id, name_id, domain_id, first_seen)
    SELECT actor_id, coalesce(host_id, domain_id), domain_id, start
    FROM connection_rows CROSS JOIN contacts ON contacts.id = contact_id WHERE true
    ON CONFLICT DO UPDATE SET first_seen = excluded.first_seen WHERE excluded.first_seen < first_seen
    """,
    """
    UPDATE apps SET first_seen = earliest.time
    FROM (
        SELECT app_id, min(first_seen) AS time
        FROM (SELECT id, app_id FROM actors UNION ALL SELECT id, behalf_id FROM actors)
        JOIN first_contacts ON actor_id = id GROUP BY app_id
    ) AS earliest
    WHERE earliest.app_id = apps.id
    """,
)


def migrate_to_next_format(db_connection: sqlite3.Connection, on_progress: ProgressCallback) -> list[str]:
    repair_threat_kinds(db_connection)
    with replace_schema(db_connection, 2):
        for name in _COPIED_TABLES:
            copy_table(db_connection, name, _NEW_TABLE_NAMES.get(name), _NEW_COLUMN_NAMES.get(name))
        _copy_cnames(db_connection)
        lost_periods = _convert_pages(db_connection, lambda fraction: on_progress(fraction * _PAGES_PROGRESS_FRACTION))
        for index, statement in enumerate(_FINAL_STATEMENTS):
            on_progress(_PAGES_PROGRESS_FRACTION + (1 - _PAGES_PROGRESS_FRACTION) * index / len(_FINAL_STATEMENTS))
            db_connection.execute(statement)
    if not lost_periods:
        return []
    db_connection.execute("INSERT INTO counters VALUES (?, ?)", (LOST_PAGES_COUNTER, len(lost_periods)))
    return [_format_loss(lost_periods)]


def _copy_cnames(db_connection: sqlite3.Connection) -> None:
    query = "SELECT names.id, content FROM old_documents JOIN names ON name = key WHERE kind = 'cnames'"
    for host_id, content in db_connection.execute(query):
        with suppress(ValueError, TypeError):  # format 2 also treated an invalid document as missing
            targets = msgspec.msgpack.decode(content, type=list[str])
            rows = [(host_id, position, target) for position, target in enumerate(targets)]
            db_connection.executemany("INSERT INTO cnames (host_id, position, target) VALUES (?, ?, ?)", rows)


def _convert_pages(db_connection: sqlite3.Connection, on_progress: ProgressCallback) -> list[tuple[int, int]]:
    """Return the first and last start time of each page that was lost, in whole or in part."""
    converter = PageConverter(db_connection)
    (page_count,) = db_connection.execute("SELECT count(*) FROM old_pages").fetchone()
    pages = db_connection.execute("SELECT kind, first_start, last_start, last_end, rows FROM old_pages ORDER BY id")
    lost_periods = []
    for index, (kind, first_start, last_start, last_end, content) in enumerate(pages):
        on_progress(index / page_count)
        if not converter.convert_page(content, kind, first_start, last_start, last_end):
            lost_periods.append((first_start, last_start))
    return lost_periods


def _format_loss(periods: list[tuple[int, int]]) -> str:
    subject = "1 damaged page" if len(periods) == 1 else f"{len(periods):,} damaged pages"
    message = f"The upgrade skipped the unreadable rows of {subject}. A page holds up to 1,000 rows"
    with suppress(ValueError, OverflowError, OSError):  # the times can be damaged too
        first = datetime.fromtimestamp(min(start for start, _ in periods) / 1e6)
        last = datetime.fromtimestamp(max(end for _, end in periods) / 1e6)
        message += f"; these were from between {first:%Y-%m-%d %H:%M} and {last:%Y-%m-%d %H:%M}"
    return f"{message}."
