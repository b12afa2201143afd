"""Aggregates that are computed once and kept in SQLite's temporary database.

That database is private to the connection, works beside a read-only history, and spills to an unlinked file, so
the memory that an aggregate takes does not grow with the number of peers.
"""

import operator
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import count
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Integer, MetaData, Select, Table, Text, delete, func, select, true
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.schema import CreateTable

from netappmine.store.background_reads import start_background_read
from netappmine.store.database import Database
from netappmine.store.driver import RowValues, compile_sql, open_cursor

_metadata = MetaData()
_aggregate_ids = count(1)
# The `Aggregate` whose rows each table holds. It is a table itself, so that a rollback undoes both together.
_loaded_aggregates = Table(
    "loaded_aggregates",
    _metadata,
    Column("table_name", Text, primary_key=True),
    Column("aggregate_id", Integer, nullable=False),
    prefixes=["TEMPORARY"],
)


def define_aggregate_table(name: str, keys: Sequence[str], sums: Sequence[str], minimums: Sequence[str] = ()) -> Table:
    """Define a temporary table with one row for each value of `keys`. All columns are integers."""
    return Table(
        name,
        _metadata,
        *(Column(key, Integer, primary_key=True) for key in keys),
        *(Column(column_name, Integer, info={"merge": operator.add}) for column_name in sums),
        *(Column(column_name, Integer, info={"merge": func.min}) for column_name in minimums),
        prefixes=["TEMPORARY"],
        sqlite_with_rowid=len(keys) == 1,
    )


class AggregateTables(NamedTuple):
    """The whole history's rows take the longest to compute, so those of a smaller selection do not replace them."""

    whole_history: Table
    selection: Table

    def get_table(self, is_whole_history: bool) -> Table:
        return self.whole_history if is_whole_history else self.selection


def define_aggregate_tables(
    name: str, keys: Sequence[str], sums: Sequence[str], minimums: Sequence[str] = ()
) -> AggregateTables:
    return AggregateTables(
        *(define_aggregate_table(f"{prefix}_{name}", keys, sums, minimums) for prefix in AggregateTables._fields)
    )


class Aggregate:
    def __init__(self, table: Table, *sources: Select[*tuple[Any, ...]]) -> None:
        """`table` is from `define_aggregate_table`, and each of `sources` selects its columns in order."""
        self._id = next(_aggregate_ids)
        self._table = table
        self._sources = sources
        self._prefetched_rows: Future[list[RowValues]] | None = None

    def prefetch_rows(self, database: Database) -> None:
        """Compute the rows for the next `load` in another thread. They pass through memory, so they must be few."""
        aggregate = Aggregate(self._table, *self._sources)

        def read_rows(db_connection: Connection) -> list[RowValues]:
            return open_cursor(db_connection).execute(compile_sql(select(aggregate.load(db_connection)))).fetchall()

        self._prefetched_rows = start_background_read(database, read_rows)

    def load(self, db_connection: Connection) -> Table:
        """Return the table, after filling it unless it still holds this aggregate."""
        table = self._table
        db_connection.execute(CreateTable(_loaded_aggregates, if_not_exists=True))
        loaded_id = select(_loaded_aggregates.c.aggregate_id).where(_loaded_aggregates.c.table_name == table.name)
        if db_connection.scalar(loaded_id) != self._id:
            db_connection.execute(CreateTable(table, if_not_exists=True))
            db_connection.execute(delete(table))
            self._fill_table(db_connection)
            db_connection.execute(insert(_loaded_aggregates).prefix_with("OR REPLACE").values((table.name, self._id)))
        return table

    def _fill_table(self, db_connection: Connection) -> None:
        prefetched_rows = self._prefetched_rows
        self._prefetched_rows = None
        if prefetched_rows:
            open_cursor(db_connection).executemany(compile_sql(insert(self._table)), prefetched_rows.result())
        else:
            for source in self._sources:
                self._merge_rows(db_connection, source)

    def _merge_rows(self, db_connection: Connection, source: Select[*tuple[Any, ...]]) -> None:
        """An upsert takes about 60% of the time of a GROUP BY, for which SQLite sorts every input row."""
        # Without a WHERE clause, SQLite would parse ON CONFLICT as the condition of a join.
        statement = insert(self._table).from_select(self._table.c.keys(), source.where(true()))
        merged_values = {
            column.name: column.info["merge"](column, statement.excluded[column.name])
            for column in self._table.c
            if not column.primary_key
        }
        db_connection.execute(
            statement.on_conflict_do_update(index_elements=self._table.primary_key, set_=merged_values)
        )
