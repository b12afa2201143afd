"""Named integers in the `counters` table. The constants' values are the stored names, and must not change."""

from sqlalchemy import Connection, bindparam, insert, select

from netappmine.store.driver import compile_sql, open_cursor
from netappmine.store.schema import counters

CHANGES_VIEWED_UNTIL = "changes viewed"
"""The end of the history when the user last viewed its changes."""
LAST_CONNECTION_ID = "last connection"
"""The highest id that has been assigned to a connection."""
LEARNING_DURATION = "learning"
"""The duration of the learning period with which the stored findings were detected."""
NEEDS_OWNER_BACKFILL = "unlabelled"
"""1 while addresses without a host name are still grouped by network, as in format 1, and not by owner."""
NEEDS_DETECTION = "unjudged"
"""1 after a replay is stored. The first query for findings then runs detection, and may store the result."""
REVISION = "revision"
"""Increases with every change to the stored connections."""

_SELECT_VALUE = compile_sql(select(counters.c.value).where(counters.c.name == bindparam("name")))
_REPLACE_VALUE = compile_sql(insert(counters).prefix_with("OR REPLACE"))


def read_counter(db_connection: Connection, name: str) -> int:
    """Return the value of counter `name`, or 0 if it has never been written."""
    row = open_cursor(db_connection).execute(_SELECT_VALUE, (name,)).fetchone()
    return int(row[0]) if row else 0


def write_counter(db_connection: Connection, name: str, value: int) -> None:
    open_cursor(db_connection).execute(_REPLACE_VALUE, (name, value))


def increment_counter(db_connection: Connection, name: str) -> None:
    write_counter(db_connection, name, read_counter(db_connection, name) + 1)
