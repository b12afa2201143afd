"""Delete the rows of lookup tables that no other row refers to.

The referring columns have no index, so each statement scans them. Call these functions after a deletion is complete,
not after each batch.
"""

from sqlalchemy import Connection, Table, delete, select, union_all, update

from netappmine.engine.patterns.pattern_sources import ROUTINE_CACHE
from netappmine.store import schema
from netappmine.store.schema import apps, cnames, names

# Each table precedes those that it refers to, since deleting its orphans can orphan their rows.
LOOKUP_TABLES = (schema.contacts, schema.local_addresses, schema.programs, schema.actors, apps, names)

# The foreign keys that do not keep a row alive. A record's contact always has a connection as well.
_WEAK_REFERENCES = frozenset((schema.records.c.contact_id, cnames.c.host_id, apps.c.merged_into_id))


def delete_orphaned_rows(db_connection: Connection) -> None:
    """Delete the orphans of every lookup table."""
    for table in LOOKUP_TABLES:
        delete_table_orphans(db_connection, table)


def delete_table_orphans(db_connection: Connection, table: Table, max_row_count: int | None = None) -> int:
    """Delete up to `max_row_count` orphans of `table`, and return the deleted row count."""
    referenced_ids = union_all(
        *(
            select(column).where(column.is_not(None))
            for referring_table in schema.metadata.tables.values()
            for column in referring_table.columns
            if column.references(table.c.id) and column not in _WEAK_REFERENCES
        )
    )
    orphan_ids = select(table.c.id).where(table.c.id.not_in(referenced_ids)).limit(max_row_count)
    deleted_count = db_connection.execute(delete(table).where(table.c.id.in_(orphan_ids))).rowcount
    if deleted_count:
        _clear_weak_references(db_connection)
    return deleted_count


def _clear_weak_references(db_connection: Connection) -> None:
    """SQLite reuses ids, so a dangling reference would later point to an unrelated row."""
    db_connection.execute(delete(cnames).where(cnames.c.host_id.not_in(select(names.c.id))))
    is_dangling = apps.c.merged_into_id.not_in(select(apps.alias().c.id))
    db_connection.execute(update(apps).where(is_dangling).values(merged_into_id=None))
    ROUTINE_CACHE.delete_many(db_connection)
