"""Check a database after a crash."""

import sqlite3
from contextlib import closing
from operator import attrgetter
from pathlib import Path

from netappmine.engine.api import EngineApi
from netappmine.model.traffic import QueryScope
from netappmine.store.database import Database

ConnectionKeys = set[tuple[object, ...]]
"""The fields of each connection that do not change while it is open."""

_get_connection_key = attrgetter("proto", "local_ip", "local_port", "remote_ip", "remote_port", "direction", "start")


def read_verified_connections(database_path: Path) -> ConnectionKeys:
    """Return the stored connections. Raise unless the database opens, can be summarized and passes SQLite's check."""
    with Database(database_path) as database:
        queries = EngineApi(database).queries
        connection_keys = set(map(_get_connection_key, queries.iter_connections()))
        queries.read_summary(QueryScope())
    with closing(sqlite3.connect(database_path)) as db_connection:
        messages = db_connection.execute("PRAGMA integrity_check").fetchall()
    assert messages == [("ok",)], f"integrity_check of {database_path} returned {messages}"
    return connection_keys
