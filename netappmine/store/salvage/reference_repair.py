"""Make recovered tables consistent: no invalid JSON, no reference to a missing row, and no stale derived data.

A connection is deleted only if its contact is lost, since that holds its application and remote address.
"""

from collections import Counter

from sqlalchemy import Connection, Table, delete, func, insert, literal, select, text, update

from netappmine.model.time_periods import ALL_TIME
from netappmine.store import counters, runs, schema
from netappmine.store.first_seen import add_first_seen
from netappmine.store.integrity import build_dangling_filter, iter_invalid_json_filters
from netappmine.store.records import rebuild_records
from netappmine.store.schema import actors, apps, connection_rows, contacts, local_addresses, names, programs

UNKNOWN_DOMAIN = "(unknown)"
UNKNOWN_LOCAL_IP = "0.0.0.0"


def repair_references(db_connection: Connection) -> Counter[str]:
    """Return the number of rows deleted from each table."""
    deleted_counts = Counter[str]()
    for table, is_invalid in iter_invalid_json_filters():
        deleted_counts[table.name] += db_connection.execute(delete(table).where(is_invalid)).rowcount
    _add_placeholder_actors(db_connection)
    _add_placeholder_programs(db_connection)
    _redirect_references(db_connection, contacts, "domain_id", names, name=UNKNOWN_DOMAIN)
    _redirect_references(db_connection, connection_rows, "local_address_id", local_addresses, ip=UNKNOWN_LOCAL_IP)
    for table in schema.metadata.sorted_tables:  # parents first, so deletions cascade
        for column in filter(lambda column: column.foreign_keys, table.columns):
            is_dangling = build_dangling_filter(column)
            if column.nullable:
                db_connection.execute(update(table).where(is_dangling).values({column: None}))
            else:
                deleted_counts[table.name] += db_connection.execute(delete(table).where(is_dangling)).rowcount
    _rebuild_derived_data(db_connection)
    return deleted_counts


def _add_placeholder_actors(db_connection: Connection) -> None:
    def add_app(app_id: int, label: str) -> int:
        values = {"id": app_id, "key": f"lost:{label}", "name": f"(lost {label})"}
        return db_connection.execute(insert(apps).prefix_with("OR IGNORE"), values).lastrowid

    for column in (actors.c.app_id, actors.c.behalf_id):
        for app_id in db_connection.scalars(select(column).distinct().where(build_dangling_filter(column))).all():
            add_app(app_id, f"application {app_id}")
    for column in (contacts.c.actor_id, programs.c.actor_id):
        for actor_id in db_connection.scalars(select(column).distinct().where(build_dangling_filter(column))).all():
            db_connection.execute(
                insert(actors).values(
                    id=actor_id,
                    app_id=add_app(_find_unreferenced_id(db_connection, apps), f"actor {actor_id}"),
                )
            )


def _add_placeholder_programs(db_connection: Connection) -> None:
    values = {
        "id": connection_rows.c.program_id,
        "actor_id": contacts.c.actor_id,
        "path": apps.c.path,
        "is_shell_on_socket": literal(False),
        "first_seen": func.min(connection_rows.c.start),
        "last_seen": func.max(connection_rows.c.end),
    }
    query = (
        select(*values.values())
        .select_from(connection_rows.join(contacts).join(actors).join(apps, apps.c.id == actors.c.app_id))
        .where(build_dangling_filter(connection_rows.c.program_id))
        .group_by(connection_rows.c.program_id)
    )
    db_connection.execute(insert(programs).from_select(list(values), query))


def _redirect_references(
    db_connection: Connection, table: Table, column_name: str, parent: Table, **placeholder: str
) -> None:
    """Point the dangling references of one column at the row of `parent` that has the `placeholder` values."""
    is_dangling = build_dangling_filter(table.c[column_name])
    if db_connection.execute(select(table).where(is_dangling).limit(1)).first():
        row = {"id": _find_unreferenced_id(db_connection, parent), **placeholder}
        db_connection.execute(insert(parent).prefix_with("OR IGNORE"), row)
        parent_id = db_connection.scalar(select(parent.c.id).filter_by(**placeholder))
        db_connection.execute(update(table).where(is_dangling).values({column_name: parent_id}))


def _find_unreferenced_id(db_connection: Connection, parent: Table) -> int:
    """Return an id above all references to `parent`, so that a new row never takes the id of a lost one."""
    foreign_keys = [key for table in schema.metadata.sorted_tables for key in table.foreign_keys]
    columns = [parent.c.id, *(key.parent for key in foreign_keys if key.references(parent))]
    return 1 + max(db_connection.scalar(select(func.max(column))) or 0 for column in columns)


def _rebuild_derived_data(db_connection: Connection) -> None:
    rebuild_records(db_connection, ALL_TIME)
    add_first_seen(db_connection, connection_rows.c.id.is_not(None))
    db_connection.execute(delete(schema.documents).where(schema.documents.c.kind == "patterns"))
    runs.delete_orphaned_trees(db_connection)
    max_ids = [db_connection.scalar(select(func.max(table.c.id))) or 0 for table in (connection_rows, schema.listeners)]
    last_id = max(counters.read_counter(db_connection, counters.LAST_CONNECTION_ID), *max_ids)
    counters.write_counter(db_connection, counters.LAST_CONNECTION_ID, last_id)
    # Blocked connections refer to their rule, so the id of a lost rule must not be reused.
    max_rule_id = db_connection.scalar(select(func.max(connection_rows.c.rule_id))) or 0
    if not db_connection.scalar(
        text("SELECT 1 FROM sqlite_sequence WHERE name = 'rules' AND seq >= :id"), {"id": max_rule_id}
    ):
        db_connection.execute(text("DELETE FROM sqlite_sequence WHERE name = 'rules'"))
        db_connection.execute(text("INSERT INTO sqlite_sequence VALUES ('rules', :id)"), {"id": max_rule_id})
