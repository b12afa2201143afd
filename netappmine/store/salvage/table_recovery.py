"""Copy the readable rows of a damaged file into empty tables of the same format."""

import math
import sqlite3
from collections.abc import Callable
from itertools import batched, islice
from typing import NamedTuple

from netappmine.store.file_header import (
    APPLICATION_ID,
    APPLICATION_ID_FIELD,
    FORMAT_VERSION,
    SQLITE_MAGIC,
    USER_VERSION_FIELD,
)
from netappmine.store.migrations.frozen_schemas import list_schema_objects
from netappmine.store.salvage.btree_reader import SCHEMA_ROOT_PAGE, BtreeReader, ReadErrors, Record, Value

_BATCH_SIZE = 500
_PYTHON_TYPES = {"INTEGER": int, "BOOLEAN": int, "REAL": int | float, "TEXT": str, "JSON": str, "BLOB": bytes}


class TableDamage(NamedTuple):
    page_count: int = 0
    """Pages that are unreadable in whole or in part."""
    row_count: int = 0
    """Rows that were read, but are invalid."""


class _TableLayout:
    """Converts a table's B-tree records to rows of its declared columns."""

    def __init__(self, db_connection: sqlite3.Connection, name: str) -> None:
        columns = db_connection.execute("SELECT name, type, pk FROM pragma_table_info(?)", (name,)).fetchall()
        (self._is_without_rowid,) = db_connection.execute("SELECT wr FROM pragma_table_list(?)", (name,)).fetchone()
        if self._is_without_rowid:  # its records start with the primary key
            columns.sort(key=lambda column: column[2] or math.inf)
        key_types = [declared_type for _, declared_type, key_position in columns if key_position]
        self._has_rowid_alias = key_types == ["INTEGER"] and not self._is_without_rowid
        self._types = [_PYTHON_TYPES.get(declared_type, object) | None for _, declared_type, _ in columns]
        names = ", ".join(f'"{column[0]}"' for column in columns)
        self.insert_statement = f"INSERT OR IGNORE INTO {name} ({names}) VALUES ({', '.join('?' * len(columns))})"

    def convert_record(self, record: Record) -> list[Value] | None:
        """Return None if the record is not a row of this table."""
        rowid, values = record
        if len(values) != len(self._types) or (rowid is None) != self._is_without_rowid:
            return None
        if self._has_rowid_alias:  # the first column, which is stored as null
            if values[0] is not None:
                return None
            values[0] = rowid
        return values if all(map(isinstance, values, self._types, strict=True)) else None


def read_root_pages(reader: BtreeReader) -> dict[str, int]:
    """Return the root page of each table and index whose `sqlite_master` row is readable."""
    root_pages = {}
    for _, values in reader.read_records(SCHEMA_ROOT_PAGE, ReadErrors()):
        match values:
            case ["table" | "index", str(name), _, int(root_page), _]:
                root_pages[name] = root_page
    return root_pages


def detect_version(header: bytes, root_pages: dict[str, int]) -> int | None:
    """Return the file's format, from its header or else from its table names. None if it is not our database."""
    is_our_header = header.startswith(SQLITE_MAGIC) and int.from_bytes(header[APPLICATION_ID_FIELD]) == APPLICATION_ID
    if is_our_header and (version := int.from_bytes(header[USER_VERSION_FIELD])):
        return version
    similarities = {}
    for version in range(1, FORMAT_VERSION + 1):
        names = {name for object_type, name in list_schema_objects(version) if object_type != "view"}
        similarities[version] = len(names & root_pages.keys()) / len(names)
    version = max(similarities, key=lambda version: (similarities[version], version))
    return version if similarities[version] > 0.5 else None


def copy_tables(
    reader: BtreeReader,
    root_pages: dict[str, int],
    output: sqlite3.Connection,
    on_batch: Callable[[], object],
) -> dict[str, TableDamage]:
    """Fill each table of `output`. Return the damage by table name."""
    unnamed_pages = [page for page in reader.root_pages if page not in root_pages.values()]
    # `sqlite_sequence` is first, because inserting into an AUTOINCREMENT table updates it.
    query = "SELECT name, rootpage FROM sqlite_master WHERE type = 'table' ORDER BY name <> 'sqlite_sequence'"
    damage = {}
    for name, default_page in output.execute(query).fetchall():
        layout = _TableLayout(output, name)
        root_page = root_pages.get(name) or _find_root_page(reader, layout, unnamed_pages, default_page)
        errors = ReadErrors()
        invalid_count = 0
        for batch in batched(reader.read_records(root_page, errors), _BATCH_SIZE, strict=False):
            rows = filter(None, map(layout.convert_record, batch))
            invalid_count += len(batch) - output.executemany(layout.insert_statement, rows).rowcount
            on_batch()
        damage[name] = TableDamage(errors.page_count, invalid_count)
    return damage


def _find_root_page(reader: BtreeReader, layout: _TableLayout, unnamed_pages: list[int], default_page: int) -> int:
    """Identify a table whose `sqlite_master` row is lost by the shape of its records. Return 0 if that fails.

    `default_page` is its root page in a new database, which decides between trees of the same shape.
    """
    candidates = [
        page
        for page in unnamed_pages
        if any(map(layout.convert_record, islice(reader.read_records(page, ReadErrors()), 3)))
    ]
    if len(candidates) == 1:
        return candidates[0]
    return default_page if default_page in candidates else 0
