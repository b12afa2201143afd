"""Create the tables of a given format from its `format_N.sql` file."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path


def get_schema_path(version: int) -> Path:
    return Path(__file__).with_name(f"format_{version}.sql")


def create_schema(db_connection: sqlite3.Connection, version: int) -> None:
    """Create the schema of format `version`, one statement at a time: `executescript` would commit the transaction."""
    for statement in get_schema_path(version).read_text("utf-8").split(";\n"):
        db_connection.execute(statement)


def list_schema_objects(version: int) -> list[tuple[str, str]]:
    """Return the type and name of each table, index and view of format `version`."""
    with closing(sqlite3.connect(":memory:")) as db_connection:
        create_schema(db_connection, version)
        return db_connection.execute("SELECT type, name FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'").fetchall()


@contextmanager
def replace_schema(db_connection: sqlite3.Connection, old_version: int) -> Iterator[None]:
    """Rename each table to `old_NAME` and create the next format's tables. Drop the old tables on exit."""
    old_objects = list_schema_objects(old_version)
    old_tables = [name for object_type, name in old_objects if object_type == "table"]
    for object_type, name in old_objects:
        if object_type != "table":
            db_connection.execute(f"DROP {object_type} IF EXISTS {name}")
    for name in old_tables:
        db_connection.execute(f"ALTER TABLE {name} RENAME TO old_{name}")
    create_schema(db_connection, old_version + 1)
    yield
    for name in old_tables:
        db_connection.execute(f"DROP TABLE old_{name}")


def copy_table(
    db_connection: sqlite3.Connection,
    table_name: str,
    new_table_name: str | None = None,
    new_column_names: Mapping[str, str] | None = None,
) -> None:
    """Copy every row of `old_TABLE` to the next format's table.

    The table and its columns keep their names, except as `new_table_name` and `new_column_names` specify.
    """
    query = "SELECT name FROM pragma_table_info(?)"
    old_columns = [name for (name,) in db_connection.execute(query, (f"old_{table_name}",))]
    new_columns = [(new_column_names or {}).get(name, name) for name in old_columns]
    db_connection.execute(
        f"INSERT INTO {new_table_name or table_name} ({_format_column_list(new_columns)})"
        f" SELECT {_format_column_list(old_columns)} FROM old_{table_name}"
    )


def _format_column_list(column_names: list[str]) -> str:
    return ", ".join('"{}"'.format(name.replace('"', '""')) for name in column_names)
