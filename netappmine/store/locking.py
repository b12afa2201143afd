"""Allow one monitor for each database.

The lock is an exclusive SQLite transaction on the `-lock` sidecar file. That is portable, and ends with the process.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from netappmine.model.errors import UserError
from netappmine.store.paths import build_file_uri, get_sidecar_path


class MonitorLock:
    def __init__(self, database_path: Path) -> None:
        """Acquire the lock. Raise `UserError` if another monitor holds it, or its file cannot be created."""
        self.path = get_sidecar_path(database_path, "lock")
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(0o600)
        except OSError as error:
            raise UserError(f"cannot create {database_path}: {error.strerror}") from error
        self._lock_connection = sqlite3.connect(self.path, timeout=0.5, isolation_level=None)
        try:
            self._lock_connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            self._lock_connection.close()
            raise UserError(f"another monitor is already writing to {database_path}") from error

    def close(self) -> None:
        self._lock_connection.close()


def is_monitored(database_path: Path) -> bool:
    """Return whether a `MonitorLock` is held for `database_path`."""
    uri = f"{build_file_uri(get_sidecar_path(database_path, 'lock'))}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, timeout=0, uri=True)) as lock_connection:
            lock_connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
