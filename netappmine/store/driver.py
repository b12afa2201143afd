"""Run precompiled statements directly on `sqlite3`, where SQLAlchemy's execution would be most of the cost."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, cast
from weakref import WeakSet

from sqlalchemy import ColumnElement, Connection, bindparam, func, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.sql import ClauseElement

RowValues = tuple[Any, ...]
Condition = ColumnElement[bool]
Parameters = Mapping[str, object] | None
"""The values of the `bindparam`s in a `Condition`."""

_DIALECT = sqlite.dialect(paramstyle="qmark")


class DriverConnection(sqlite3.Connection):
    """Tracks its cursors. One with unread rows would pin its snapshot beyond the end of its transaction."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cursors = WeakSet[sqlite3.Cursor]()

    def cursor(self, *args: Any, **kwargs: Any) -> Any:
        cursor = super().cursor(*args, **kwargs)
        self._cursors.add(cursor)
        return cursor

    def reset_cursors(self) -> None:
        """Discard all unread rows. The cursors remain usable."""
        for cursor in self._cursors:
            with suppress(sqlite3.ProgrammingError):  # the cursor is closed
                cursor.execute("")


def compile_sql(statement: ClauseElement) -> str:
    """Return the SQL text of `statement`, with a `?` for each parameter."""
    return str(statement.compile(dialect=_DIALECT))


def open_cursor(db_connection: Connection) -> sqlite3.Cursor:
    """Return a `sqlite3` cursor that shares the transaction of `db_connection`."""
    return cast(sqlite3.Cursor, db_connection.connection.cursor())


def build_in_clause(column: ColumnElement[Any], values: Iterable[object]) -> Condition:
    """Return `column IN values`. The values are bound as one JSON array, so SQLite's parameter limit does not apply."""
    return column.in_(select(func.json_each(json.dumps(list(values))).table_valued("value").c.value))


def build_in_parameter(column: ColumnElement[Any], parameter_name: str) -> Condition:
    """Like `build_in_clause`, for a statement that is built once. Bind `parameter_name` to a JSON array."""
    return column.in_(select(func.json_each(bindparam(parameter_name)).table_valued("value").c.value))
