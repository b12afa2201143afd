"""Migrate a database to the current format, one format at a time.

`from_N.migrate_to_next_format` converts format N to format N + 1, and is imported only when it is needed. A step uses
the frozen definitions in `format_N.sql` and plain SQL, never `store.schema` or the model's classes, so later changes to
those cannot alter it. The caller runs the whole chain in one transaction, so an interrupted migration leaves the
database unchanged.
"""

import sqlite3
from collections.abc import Callable
from importlib import import_module

from netappmine.model.errors import DamagedDataError
from netappmine.store.file_header import FORMAT_VERSION

LOST_PAGES_COUNTER = "pages lost in migration"

ProgressCallback = Callable[[float], object]
"""Receives the completed fraction, from 0 to 1."""


def migrate_database(db_connection: sqlite3.Connection, on_progress: ProgressCallback) -> list[str]:
    """Run the steps that are due, in the caller's write transaction. Return a warning for each loss of data."""
    (first_version,) = db_connection.execute("PRAGMA user_version").fetchone()
    versions = range(first_version, FORMAT_VERSION)
    warnings: list[str] = []
    for index, version in enumerate(versions):
        step = import_module(f"{__name__}.from_{version}")
        try:
            warnings += step.migrate_to_next_format(
                db_connection, lambda fraction, index=index: on_progress((index + fraction) / len(versions))
            )
        except (LookupError, TypeError, ValueError, OSError, sqlite3.IntegrityError) as error:
            raise DamagedDataError(f"format {version} data cannot be converted: {error!r}") from error
        db_connection.execute(f"PRAGMA user_version = {version + 1}")
    return warnings
