"""Check a database for damage without changing or migrating it."""

import sqlite3
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, Table, exists, func, literal_column, select

from netappmine.store import schema
from netappmine.store.column_types import TextJson
from netappmine.store.driver import compile_sql
from netappmine.store.file_header import FORMAT_VERSION


def build_dangling_filter(column: Column[Any]) -> ColumnElement[bool]:
    """Select the rows in which the foreign key `column` refers to a missing row."""
    (foreign_key,) = column.foreign_keys
    parent = foreign_key.column.table.alias()
    return column.is_not(None) & ~exists().where(parent.c[foreign_key.column.name] == column).correlate(column.table)


def iter_invalid_json_filters() -> Iterator[tuple[Table, ColumnElement[bool]]]:
    """For each JSON column, yield its table and a filter for the rows in which it is malformed."""
    for table in schema.metadata.sorted_tables:
        for column in table.columns:
            if isinstance(column.type, TextJson):
                yield table, column.is_not(None) & (func.json_valid(column) == literal_column("0"))


def find_dangling_reference(db_connection: sqlite3.Connection) -> str:
    """Return a description of the first reference to a missing row, or an empty string."""
    violation = db_connection.execute("PRAGMA foreign_key_check").fetchone()
    return f"a row of {violation[0]} refers to a missing row of {violation[2]}" if violation else ""


def find_damage(db_connection: sqlite3.Connection) -> str:
    """Read the whole database. Return a description of the first damage found, or an empty string."""
    (result,) = db_connection.execute("PRAGMA integrity_check(1)").fetchone()
    if result != "ok":
        return str(result).splitlines()[-1]
    if db_connection.execute("PRAGMA user_version").fetchone()[0] != FORMAT_VERSION:
        return ""
    if description := find_dangling_reference(db_connection):
        return description
    for table, is_invalid in iter_invalid_json_filters():
        if db_connection.execute(compile_sql(select(table).where(is_invalid))).fetchone():
            return f"a row of {table.name} has malformed JSON"
    return ""
