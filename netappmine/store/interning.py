"""Intern rows: give each distinct combination of column values one row, and cache its id."""

import sqlite3

from sqlalchemy import Table, bindparam, func, insert, select

from capture.bounded_cache import BoundedCache
from netappmine.store.driver import RowValues, compile_sql


class InternTable(BoundedCache[RowValues, int]):
    """`table[key]` is the id of the row with the values in `key`. A row is inserted if there is none."""

    def __init__(
        self,
        cursor: sqlite3.Cursor,
        table: Table,
        key_column_count: int,
        cache_size: int,
        initial_values: RowValues = (),
    ) -> None:
        """A key has the `key_column_count` columns after `id`. A new row has `initial_values` in the other columns."""
        super().__init__(cache_size)
        columns = list(table.columns)[1:]
        conditions = [column.is_not_distinct_from(bindparam(column.name)) for column in columns[:key_column_count]]
        self._select_sql = compile_sql(select(table.c.id).where(*conditions))
        self._insert_sql = compile_sql(insert(table).values({column: bindparam(column.name) for column in columns}))
        self._cursor = cursor
        self._initial_values = initial_values
        self._has_all_rows = cursor.execute(compile_sql(select(func.max(table.c.id)))).fetchone()[0] is None
        """The table was empty and nothing has been evicted, so a cache miss needs no query."""

    def find_id(self, key: RowValues) -> int:
        """Return the id of the row for `key`, or 0 if there is none."""
        if self._has_all_rows or key in self:
            return self.get(key, 0)
        row = self._cursor.execute(self._select_sql, key).fetchone()
        return self._cache_id(key, row[0]) if row else 0

    def insert_row(self, key: RowValues) -> int:
        """Insert a row for a `key` for which `find_id` returned 0. Return its id."""
        return self._cache_id(key, self._cursor.execute(self._insert_sql, key + self._initial_values).lastrowid or 0)

    def __missing__(self, key: RowValues) -> int:
        return self.find_id(key) or self.insert_row(key)

    def _cache_id(self, key: RowValues, row_id: int) -> int:
        if self.put(key, row_id):
            self._has_all_rows = False
        return row_id
