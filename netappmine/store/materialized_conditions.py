"""Evaluate a condition on connections once, for a series of statements that would each scan the whole table."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Column, Connection, Integer, MetaData, Table, insert, select

from netappmine.store.driver import Condition
from netappmine.store.schema import connection_rows

_selected_ids = Table("selected_ids", MetaData(), Column("id", Integer, primary_key=True), prefixes=["TEMPORARY"])


@contextmanager
def materialize_condition(db_connection: Connection, condition: Condition) -> Iterator[Condition]:
    """Yield a condition that selects by id the `connection_rows` that match `condition` now.

    The ids are held in a temporary table, so calls cannot be nested. After an exception, roll back the transaction.
    """
    _selected_ids.create(db_connection)
    db_connection.execute(insert(_selected_ids).from_select(["id"], select(connection_rows.c.id).where(condition)))
    yield connection_rows.c.id.in_(select(_selected_ids.c.id))
    _selected_ids.drop(db_connection)
