"""Keep the history within its age and size limits.

Pruning is a generator of steps. Each step is one short transaction, so the monitor stores new connections between
them. While both limits are met, a pass reads only the monitored periods and the page count.
"""

import sys
from collections.abc import Generator, Iterator, Sequence

from sqlalchemy import Connection, delete, func, select, union_all

from netappmine.concepts.time_units import DAY
from netappmine.engine.retention import quotas
from netappmine.engine.retention.orphans import LOOKUP_TABLES, delete_table_orphans
from netappmine.engine.retention.quotas import DeletionConditions
from netappmine.engine.retention.repacking import repack_period
from netappmine.engine.retention.runs import delete_runs_before, delete_runs_without_connections
from netappmine.model.time_periods import Period
from netappmine.store import coverage, findings
from netappmine.store.connection_deletion import delete_connections
from netappmine.store.database import Database
from netappmine.store.schema import activity, connection_rows, listeners, lookups
from netappmine.store.time_filters import build_range_filter

BATCH_ROW_COUNT = 5_000
ORPHAN_BATCH_ROW_COUNT = 50_000
"""Larger than `BATCH_ROW_COUNT`, because each batch of orphans costs a scan of the referring tables."""
MIN_PRUNED_FRACTION = 0.02
"""The minimum fraction of the rows that one round deletes for size, so that rounds are infrequent."""

DeletionSteps = Generator[int, None, int]
"""Yields the deleted row count of each transaction, and returns their sum."""


def prune_history(database: Database, now: int, keep_days: int, max_bytes: int) -> Iterator[int]:
    """Delete rows until both limits are met or nothing can be deleted. Yield the deleted row count of each step."""
    for deleted_count in _run_steps(database, now, keep_days, max_bytes):
        if deleted_count:
            database.compact_file()
        yield deleted_count


def compute_age_cutoff(monitored_periods: Sequence[Period], keep_days: int, now: int) -> int:
    """Return the start of the oldest of the last `keep_days` monitored days (UTC), or 0 if no day is older.

    Unmonitored days are not counted, so a clock that jumps forward expires nothing. Neither are days after `now`, so
    a clock that is set back does not expire the present.
    """
    days = {day for since, until in monitored_periods for day in range(since // DAY, (until - 1) // DAY + 1)}
    past_days = sorted(day for day in days if day * DAY <= now)
    return past_days[-keep_days] * DAY if len(past_days) > keep_days else 0


def _run_steps(database: Database, now: int, keep_days: int, max_bytes: int) -> Iterator[int]:
    with database.open_transaction() as db_connection:
        cutoff = compute_age_cutoff(coverage.read_monitored_periods(db_connection), keep_days, now)
    if cutoff:
        yield from _prune_by_age(database, cutoff)
    while (used_bytes := database.get_used_bytes()) > max_bytes:
        with database.open_transaction(write=True) as db_connection:
            deleted_count = quotas.trim_first_contacts(db_connection, max_bytes, ORPHAN_BATCH_ROW_COUNT)
            deleted_count += delete_runs_without_connections(db_connection)
        yield deleted_count
        if not deleted_count:
            # Row sizes vary, so each round aims at half of the excess, and the size is measured again.
            fraction = max((1 - max_bytes / used_bytes) / 2, MIN_PRUNED_FRACTION)
            deleted_count = yield from _prune_by_size(database, fraction)
        yield from _delete_orphans(database)
        if not deleted_count:
            return


def _prune_by_age(database: Database, cutoff: int) -> Iterator[int]:
    conditions = {table: table.c.start < cutoff for table in (activity, lookups, listeners, connection_rows)}
    conditions[connection_rows] &= connection_rows.c.end < cutoff
    yield from _delete_oldest_rows(database, conditions)
    yield from _delete_orphans(database)
    # The monitored periods trigger this function, so they are deleted last: an interrupted pass then runs again.
    with database.open_transaction(write=True) as db_connection:
        coverage.delete_monitored_period(db_connection, Period(until=cutoff))
        findings.delete_findings_before(db_connection, cutoff)
        delete_runs_before(db_connection, cutoff)


def _prune_by_size(database: Database, fraction: float) -> DeletionSteps:
    """Delete `fraction` of the rows: the oldest of the actors with the most, until their row counts are equal."""
    with database.open_transaction() as db_connection:
        row_counts = quotas.count_rows_by_actor(db_connection)
        evidence_ids = quotas.read_evidence_ids(database)
    yield 0
    target_count = max(1, int(sum(row_counts.values()) * fraction))
    largest_quotas = quotas.compute_quotas(row_counts, target_count)
    fallback_quotas = dict.fromkeys(row_counts, target_count)
    # Evidence is deleted only when no actor has another row to delete.
    attempts = ((largest_quotas, evidence_ids), (fallback_quotas, evidence_ids), (largest_quotas, set[int]()))
    deleted_count = 0
    for actor_quotas, protected_ids in attempts:
        for actor_id, quota in actor_quotas.items():
            conditions = quotas.build_actor_conditions(actor_id, protected_ids)
            deleted_count += yield from _delete_oldest_rows(database, conditions, quota)
        if deleted_count:
            break
    return deleted_count


def _delete_oldest_rows(
    database: Database, conditions: DeletionConditions, max_row_count: int = sys.maxsize
) -> DeletionSteps:
    """Delete the oldest rows that match `conditions`, in batches. Ties in `start` can exceed `max_row_count`."""
    total_count = 0
    since = 0
    while total_count < max_row_count:
        with database.open_transaction(write=True) as db_connection:
            batch_size = min(BATCH_ROW_COUNT, max_row_count - total_count)
            last_start = _find_last_start(db_connection, conditions, since, batch_size)
            if last_start is None:
                break
            period = Period(since, last_start + 1)
            deleted_count = _delete_rows(db_connection, conditions, period)
            repack_period(db_connection, period, deleted_count)
        total_count += deleted_count
        since = last_start + 1
        yield deleted_count
    return total_count


def _find_last_start(
    db_connection: Connection, conditions: DeletionConditions, since: int, row_count: int
) -> int | None:
    """Return the latest start of the first `row_count` matching rows from `since` on, or None if none matches."""
    starts = union_all(
        *(select(table.c.start).where(condition, table.c.start >= since) for table, condition in conditions.items())
    )
    batch = starts.order_by("start").limit(row_count).subquery()
    last_start: int | None = db_connection.scalar(select(func.max(batch.c.start)))
    return last_start


def _delete_rows(db_connection: Connection, conditions: DeletionConditions, period: Period) -> int:
    """Delete the matching rows that start in `period`, and return their count."""
    deleted_count = 0
    for table, condition in conditions.items():
        is_in_batch = build_range_filter(table.c.start, period) & condition
        if table is connection_rows:
            deleted_count += delete_connections(db_connection, is_in_batch, keep_first_seen=True)
        else:
            deleted_count += db_connection.execute(delete(table).where(is_in_batch)).rowcount
    return deleted_count


def _delete_orphans(database: Database) -> Iterator[int]:
    for table in LOOKUP_TABLES:
        deleted_count = ORPHAN_BATCH_ROW_COUNT
        while deleted_count == ORPHAN_BATCH_ROW_COUNT:
            with database.open_transaction(write=True) as db_connection:
                deleted_count = delete_table_orphans(db_connection, table, ORPHAN_BATCH_ROW_COUNT)
            yield deleted_count
