"""Multi-row INSERT statements, which cost about half as much for each row as `executemany`."""

import math
from collections.abc import Sequence

from sqlalchemy import Connection, Table

from netappmine.store.driver import open_cursor

ROWS_PER_STATEMENT = 100
SQL_NULL = math.nan
"""Use this for None in the values. SQLite binds NaN as NULL, and the driver searches for an adapter for each None."""


class BulkInsert:
    """An INSERT for any number of rows, given as one flat list of values."""

    def __init__(
        self,
        table: Table,
        column_names: Sequence[str],
        summed_columns: Sequence[str] = (),
        should_replace: bool = False,
    ) -> None:
        """A duplicate key is an error, unless `summed_columns` are added to the stored row or `should_replace` is set.

        With neither, SQLite keeps no statement journal, which is a copy of every page that a statement changes.
        After an error, roll back the transaction.
        """
        column_list = ", ".join(f'"{table.c[name].name}"' for name in column_names)
        sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in summed_columns)
        self._column_count = len(column_names)
        self._prefix = f"INSERT OR {'REPLACE' if should_replace else 'FAIL'} INTO {table.name} ({column_list}) VALUES "
        self._row_sql = f"({', '.join('?' * self._column_count)})"
        self._suffix = f" ON CONFLICT DO UPDATE SET {sums}" if sums else ""

    def execute(self, db_connection: Connection, values: list[object]) -> None:
        """Insert the rows in `values`, with two prepared statements: for `ROWS_PER_STATEMENT` rows, and for one."""
        cursor = open_cursor(db_connection)
        index = 0
        for row_count in (ROWS_PER_STATEMENT, 1):
            sql = self._prefix + ", ".join([self._row_sql] * row_count) + self._suffix
            value_count = row_count * self._column_count
            while index + value_count <= len(values):
                cursor.execute(sql, values[index : index + value_count])
                index += value_count
