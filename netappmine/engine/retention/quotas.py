"""Choose the rows to delete when the history exceeds its size limit. The actors with the most rows lose theirs."""

from collections import Counter
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, func, select, tuple_

from netappmine.engine.findings.reviews import read_stored_findings
from netappmine.engine.queries.evidence import read_connection_ids
from netappmine.store.database import Database
from netappmine.store.driver import build_in_clause
from netappmine.store.schema import (
    activity,
    connection_rows,
    contacts,
    first_contacts,
    listeners,
    lookups,
    programs,
)

EVIDENCE_CONNECTION_COUNT = 100
MAX_PROTECTED_FINDINGS = 200
LIMIT_BYTES_PER_FIRST_CONTACT = 1000
"""A first contact and its name take about 100 bytes, so those of pruned hosts get about a tenth of the limit."""

DeletionConditions = Mapping[Table, ColumnElement[bool]]
"""For each table with a `start` column, the rows that may be deleted."""


def count_rows_by_actor(db_connection: Connection) -> Counter[int]:
    """Return the number of connections, activity slots, lookups and listeners of each actor id."""
    row_counts = Counter[int]()
    for source in (connection_rows, listeners, activity.join(connection_rows), lookups.join(connection_rows)):
        owner_table = listeners if source is listeners else connection_rows
        program_counts = (
            select(owner_table.c.program_id, func.count().label("row_count"))
            .select_from(source)
            .group_by(owner_table.c.program_id)
            .subquery()
        )
        query = select(programs.c.actor_id, func.sum(program_counts.c.row_count)).join_from(program_counts, programs)
        row_counts.update(dict(db_connection.execute(query.group_by(programs.c.actor_id)).all()))
    return row_counts


def compute_quotas(row_counts: Mapping[int, int], target_count: int) -> dict[int, int]:
    """Return how many rows each of the largest actors must lose, to be equal after `target_count` deletions."""
    descending_counts = sorted(row_counts.values(), reverse=True)
    total_count = 0
    for actor_count, next_count in enumerate([*descending_counts[1:], 0] if row_counts else [], 1):
        total_count += descending_counts[actor_count - 1]
        remaining_count = (total_count - target_count) // actor_count
        if remaining_count >= next_count:
            return {
                actor_id: row_count - remaining_count
                for actor_id, row_count in row_counts.items()
                if row_count > remaining_count
            }
    return dict(row_counts)


def read_evidence_ids(database: Database) -> set[int]:
    """Return the ids of the first connections of the most severe open or flagged findings."""
    pending_findings = [reviewed.finding for reviewed in read_stored_findings(database) if reviewed.is_pending]
    pending_findings.sort(key=lambda finding: -finding.severity)
    with database.open_transaction() as db_connection:
        return {
            connection_id
            for finding in pending_findings[:MAX_PROTECTED_FINDINGS]
            for connection_id in read_connection_ids(db_connection, finding, EVIDENCE_CONNECTION_COUNT)
        }


def build_actor_conditions(actor_id: int, protected_ids: Collection[int]) -> DeletionConditions:
    """Select the rows of an actor, except its open connections and the connections in `protected_ids`."""
    program_ids = select(programs.c.id).where(programs.c.actor_id == actor_id)
    has_actor = connection_rows.c.program_id.in_(program_ids)
    return {
        activity: exists().where(connection_rows.c.id == activity.c.connection_id, has_actor),
        lookups: exists().where(connection_rows.c.id == lookups.c.connection_id, has_actor),
        listeners: listeners.c.program_id.in_(program_ids),
        connection_rows: has_actor & ~connection_rows.c.is_open & ~build_in_clause(connection_rows.c.id, protected_ids),
    }


def trim_first_contacts(db_connection: Connection, max_bytes: int, max_row_count: int) -> int:
    """Limit the first-seen times of hosts that have no connection left, and return the deleted row count.

    Without a bound, a program that contacts random host names would displace every connection in the history.
    """
    key_columns = (first_contacts.c.actor_id, first_contacts.c.name_id)
    active_keys = select(contacts.c.actor_id, func.coalesce(contacts.c.host_id, contacts.c.domain_id))
    pruned_keys = select(*key_columns).except_(active_keys)
    recency_rank = func.row_number().over(
        partition_by=first_contacts.c.actor_id, order_by=first_contacts.c.first_seen.desc()
    )
    excess_keys = (
        select(*key_columns)
        .where(tuple_(*key_columns).in_(pruned_keys))
        .order_by(recency_rank)
        .offset(max_bytes // LIMIT_BYTES_PER_FIRST_CONTACT)
        .limit(max_row_count)
    )
    return db_connection.execute(delete(first_contacts).where(tuple_(*key_columns).in_(excess_keys))).rowcount
