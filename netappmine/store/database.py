"""Open, create and migrate a database, and run transactions on it. A file that is not ours is never modified."""

import os
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

import sqlalchemy
from sqlalchemy import Connection, StaticPool
from sqlalchemy.exc import DBAPIError

from netappmine.model.errors import DamagedDatabaseError, DamagedDataError, UserError
from netappmine.store import counters, integrity, migrations, schema, wal_guard
from netappmine.store.driver import DriverConnection
from netappmine.store.file_header import (
    APPLICATION_ID,
    FORMAT_VERSION,
    check_file_header,
    check_format_version,
    open_databases,
)
from netappmine.store.locking import is_monitored
from netappmine.store.migrations import ProgressCallback
from netappmine.store.paths import build_file_uri, get_sidecar_path

BUSY_TIMEOUT_SECONDS = 30
BRIEF_BUSY_TIMEOUT_SECONDS = 0.2
MIGRATION_WAIT_SECONDS = 600
MAX_WAL_BYTES = 8 << 20
BULK_CACHE_KIB = 12_000
"""Holds the index pages that a replay keeps changing, which would otherwise be rewritten to the WAL."""
SMALL_CACHE_KIB = 256

_TEMPORARY_DATABASE_URI = "file:"
_PRIMARY_RESULT_CODE_MASK = 0xFF


class DatabaseBusyError(UserError):
    """Another connection held the database's lock for longer than the busy timeout."""


class DiskFullError(UserError):
    """The disk has no space for the database or its write-ahead log (WAL)."""


class Database:
    """One connection to a database file. Use it from one thread at a time."""

    def __init__(
        self,
        path: Path | None = None,
        *,
        create: bool = False,
        busy_timeout_seconds: float = BUSY_TIMEOUT_SECONDS,
        should_migrate: bool = True,
        on_migration_progress: ProgressCallback | None = None,
    ) -> None:
        """If `path` is None, create a temporary database, which is deleted on close.

        A caller that passes `on_migration_progress` also waits for a migration that another process is running.
        """
        if sqlite3.sqlite_version_info < (3, 37):  # for STRICT tables
            raise UserError(f"SQLite 3.37 or later is needed, and this Python has {sqlite3.sqlite_version}")
        self.path = path and path.resolve()
        self.name = str(path or "the temporary database")
        self.holds_exclusive_lock = False
        """True if the file was opened on a full disk. All other connections are then locked out until `close`."""
        self.is_private_copy = False
        """True if the connection is to a migrated temporary copy, because the file at `path` may not be changed."""
        self.warnings: list[str] = []
        """Descriptions of the data that was lost, if opening ran a migration."""
        self._busy_timeout_seconds = busy_timeout_seconds
        self._should_migrate = should_migrate
        self._on_migration_progress = on_migration_progress
        self._file_id = ""
        self._is_migrating = False
        try:
            self._open_connection(path, create)
        except DamagedDatabaseError:
            if not (path and self._is_migrating) or self.is_private_copy:
                raise
            self._salvage_file(path)  # otherwise the damage would make the rules inaccessible too
            self._open_connection(path, create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.is_replaced():  # SQLite does not checkpoint a moved file, which would lose its latest changes
            with suppress(sqlite3.Error):
                self._driver.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._resources.close()

    def is_replaced(self) -> bool:
        """Return whether the open file has been deleted or moved away from `path`."""
        return self.path is not None and wal_guard.get_file_id(self.path) != self._file_id

    def is_writable(self) -> bool:
        """Return whether changes can be written to the file at `path`."""
        return self.path is not None and not self.is_private_copy and _is_writable(self.path)

    @contextmanager
    def open_transaction(self, *, write: bool = False, is_migration: bool = False) -> Iterator[Connection]:
        """Commit when the block ends, or roll back if it raises. A nested transaction joins the outer one.

        Only a migration may write to a private copy, because any other change would be lost on close.
        """
        if write and self.is_private_copy and not is_migration:
            raise UserError(
                f"cannot change {self.name}: it has an earlier format, and is read-only or in use by an older monitor"
            )
        if self._connection.in_transaction():
            yield self._connection
            return
        with self._translate_errors(), self._connection.begin():
            self._driver.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield self._connection
            except KeyError as error:  # a failed lookup by id is either a bug or a dangling reference
                if not write and (description := integrity.find_dangling_reference(self._driver)):
                    raise DamagedDataError(description) from error
                raise
            finally:
                self._driver.reset_cursors()

    @contextmanager
    def open_bulk_transaction(self) -> Iterator[Connection]:
        """Open a write transaction with a larger page cache. A background thread checkpoints it after the commit."""
        previous_autocheckpoint = self._read_pragma("wal_autocheckpoint")
        previous_cache_size = self._read_pragma("cache_size")
        self._set_pragma("wal_autocheckpoint", 0)
        self._set_pragma("cache_size", -BULK_CACHE_KIB)
        try:
            with self.open_transaction(write=True) as db_connection:
                yield db_connection
        finally:
            self._set_pragma("wal_autocheckpoint", previous_autocheckpoint)
            self._set_pragma("cache_size", previous_cache_size)
        if self.path:
            checkpoint_thread = threading.Thread(target=_run_checkpoint, args=(self.path,))
            checkpoint_thread.start()
            self._resources.callback(checkpoint_thread.join)

    def shrink_page_cache(self) -> None:
        """Save memory on a long-lived connection that reads few pages at a time."""
        self._set_pragma("cache_size", -SMALL_CACHE_KIB)

    def get_data_version(self) -> int:
        """Return a value that changes whenever another connection commits."""
        return self._read_pragma("data_version")

    def get_used_bytes(self) -> int:
        """Return the size of the database without its free pages."""
        used_page_count = self._read_pragma("page_count") - self._read_pragma("freelist_count")
        return used_page_count * self._read_pragma("page_size")

    def find_damage(self) -> str:
        """Read the whole file. Return a description of the first damage found, or an empty string."""
        with self.open_transaction():
            return integrity.find_damage(self._driver)

    def count_lost_pages(self) -> int:
        """Return the number of damaged format 2 pages that a migration has skipped."""
        with self.open_transaction() as db_connection:
            is_current = self._read_pragma("user_version") == FORMAT_VERSION
            return counters.read_counter(db_connection, migrations.LOST_PAGES_COUNTER) if is_current else 0

    def compact_file(self) -> None:
        """Release the free pages, and truncate the WAL with its old copies of rows unless a reader is using it."""
        with self._translate_errors():
            self._driver.executescript("PRAGMA incremental_vacuum")
            with self._set_busy_timeout(BRIEF_BUSY_TIMEOUT_SECONDS):
                self._driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def erase_securely[Result](self, erase: Callable[[], Result]) -> Result:
        """Call `erase` and return its result. Then rewrite the file, since pages in use can hold stale copies of rows.

        That needs space for the WAL. On a full disk, the changes are made in place with an in-memory journal.
        """
        results: list[Result] = []

        def erase_and_vacuum() -> Result:
            if not results:  # a retry must not repeat an `erase` that has been committed
                results.append(erase())
            with self._translate_errors():
                self._driver.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
            return results[0]

        with self._set_busy_timeout(BUSY_TIMEOUT_SECONDS):
            with suppress(DiskFullError):
                return erase_and_vacuum()
            if self.path:
                wal_guard.free_disk_reserve(self.path)
            with self._translate_errors():
                self._driver.executescript("PRAGMA journal_mode = MEMORY; PRAGMA temp_store = MEMORY")
            try:
                return erase_and_vacuum()
            finally:
                with suppress(sqlite3.Error):  # if this fails, the next monitor restores WAL mode
                    self._driver.executescript("PRAGMA temp_store = DEFAULT; PRAGMA journal_mode = WAL")

    def trim_wal(self) -> None:
        """Truncate the WAL if it exceeds `MAX_WAL_BYTES`. Overlapping readers keep SQLite from resetting it itself."""
        wal_path = Path(f"{self.path}-wal")
        if wal_path.exists() and wal_path.stat().st_size > MAX_WAL_BYTES:
            self.compact_file()

    def _open_connection(self, path: Path | None, create: bool) -> None:
        with self._translate_errors(), ExitStack() as resources:
            if path:
                _prepare_file(path, create)
                open_databases.add(self)
                resources.callback(open_databases.discard, self)
            uri = _choose_uri(self.path, create, resources)
            self._driver = resources.enter_context(closing(self._connect_driver(uri)))
            if path and not create and self._needs_private_copy(path):
                original_driver = self._driver
                self._driver = resources.enter_context(closing(self._connect_driver(_TEMPORARY_DATABASE_URI)))
                original_driver.backup(self._driver)
                self.is_private_copy = True
            self._file_id = wal_guard.get_file_id(path) if path else ""
            engine = sqlalchemy.create_engine("sqlite://", creator=lambda: self._driver, poolclass=StaticPool)
            self._connection = resources.enter_context(engine.connect())
            if create or not path:
                self._initialize_file()
            self._configure_connection()
            if self._needs_migration():
                self._run_migration()
            self._resources = resources.pop_all()

    def _connect_driver(self, uri: str) -> DriverConnection:
        """Connect to `uri`. If the disk has no space for the WAL index, lock exclusively to keep that in memory."""

        def open_driver() -> DriverConnection:
            return sqlite3.connect(
                uri,
                timeout=self._busy_timeout_seconds,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
                factory=DriverConnection,
            )

        driver = open_driver()
        try:
            driver.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            driver.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_IOERR_SHMSIZE:
                raise
            driver = open_driver()
            driver.execute("PRAGMA locking_mode = EXCLUSIVE")
            self.holds_exclusive_lock = True
        return driver

    def _initialize_file(self) -> None:
        """Create the schema if the database is empty, and enable WAL mode."""
        if self._is_empty():
            with self.open_transaction() as db_connection:
                self._set_pragma("auto_vacuum", "INCREMENTAL")  # must be the first write
                if self._is_empty():  # another process may have created the schema since the first check
                    schema.metadata.create_all(db_connection, checkfirst=False)
                    self._set_pragma("application_id", APPLICATION_ID)
                    self._set_pragma("user_version", FORMAT_VERSION)
        # This comes last, so that `application_id` is in the file's own header and not only in the WAL.
        self._set_pragma("journal_mode", "WAL")

    def _configure_connection(self) -> None:
        check_format_version(self.name, self._read_pragma("application_id"), self._read_pragma("user_version"))
        self._set_pragma("synchronous", "NORMAL")
        self._set_pragma("secure_delete", "ON")
        self._set_pragma("trusted_schema", "OFF")  # the file may come from an untrusted source
        self._set_pragma("journal_size_limit", MAX_WAL_BYTES)

    def _needs_private_copy(self, path: Path) -> bool:
        """Return whether the file needs a migration that may not be written to it."""
        if not self._needs_migration():
            return False
        if not _is_writable(path):
            return True
        self._wait_for_other_migration()
        return self._needs_migration() and is_monitored(path)

    def _needs_migration(self) -> bool:
        return self._should_migrate and 0 < self._read_pragma("user_version") < FORMAT_VERSION

    def _wait_for_other_migration(self) -> None:
        """Wait until the write lock is free. A migration holds it throughout, and an older monitor only briefly."""
        timeout_seconds = MIGRATION_WAIT_SECONDS if self._on_migration_progress else self._busy_timeout_seconds
        deadline = time.monotonic() + timeout_seconds
        with self._set_busy_timeout(BRIEF_BUSY_TIMEOUT_SECONDS):
            while True:
                try:
                    self._driver.executescript("BEGIN IMMEDIATE; ROLLBACK")
                    return
                except sqlite3.OperationalError as error:
                    if _get_result_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                self._report_progress(0)

    def _run_migration(self) -> None:
        self._wait_for_other_migration()
        self._is_migrating = True
        with self.open_transaction(write=True, is_migration=True):
            self.warnings += migrations.migrate_database(self._driver, self._report_progress)
        self._is_migrating = False
        with suppress(DiskFullError):  # the migration is committed, and the next checkpoint completes this
            self.compact_file()

    def _salvage_file(self, path: Path) -> None:
        from netappmine.store.salvage import salvage_database  # importing it would add 30 ms to every command

        report = salvage_database(path, None, self._report_progress)
        damaged_tables = [table.table for table in report.tables if table.damaged_page_count or table.dropped_row_count]
        losses = f"Rows of these tables were lost: {', '.join(damaged_tables)}." if damaged_tables else ""
        message = f"{self.name} was damaged, so the upgrade salvaged it. The original is {report.original_path}."
        self.warnings += filter(None, [message, losses, *report.warnings])

    def _report_progress(self, fraction: float) -> None:
        if self._on_migration_progress:
            self._on_migration_progress(fraction)

    def _is_empty(self) -> bool:
        return self._driver.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    def _read_pragma(self, name: str) -> int:
        return int(self._driver.execute(f"PRAGMA {name}").fetchone()[0])

    def _set_pragma(self, name: str, value: int | str) -> None:
        self._driver.execute(f"PRAGMA {name} = {value}")

    @contextmanager
    def _set_busy_timeout(self, timeout_seconds: float) -> Iterator[None]:
        """Use `timeout_seconds` as the busy timeout within the block."""
        previous_milliseconds = self._read_pragma("busy_timeout")
        self._set_pragma("busy_timeout", round(1000 * timeout_seconds))
        try:
            yield
        finally:
            self._set_pragma("busy_timeout", previous_milliseconds)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert SQLite's errors and `DamagedDataError` to a `UserError` that names the file."""
        try:
            yield
        except (sqlite3.DatabaseError, DBAPIError, DamagedDataError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            result_code = _get_result_code(cause)
            if result_code == sqlite3.SQLITE_BUSY:
                raise DatabaseBusyError(f"cannot use {self.name}: another program has locked it") from error
            if result_code == sqlite3.SQLITE_FULL:
                raise DiskFullError(f"cannot use {self.name}: the disk is full") from error
            is_corrupt = result_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            is_invalid_text = str(cause).startswith("Could not decode to UTF-8")  # `sqlite3` gives it no result code
            if is_corrupt or is_invalid_text or isinstance(error, DamagedDataError):
                raise DamagedDatabaseError(self.name, cause) from error
            raise UserError(f"cannot use {self.name}: {cause}") from error


def _get_result_code(error: BaseException | None) -> int:
    """Return the primary SQLite result code of `error`, or 0 if it has none."""
    return getattr(error, "sqlite_errorcode", 0) & _PRIMARY_RESULT_CODE_MASK


def _run_checkpoint(path: Path) -> None:
    """Checkpoint on a new connection. A failure is ignored, since the next commit or the last close checkpoints too."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{build_file_uri(path)}?mode=rw", uri=True)) as driver:
        driver.execute("PRAGMA wal_checkpoint")


def _prepare_file(path: Path, create: bool) -> None:
    """Reject a foreign file and delete an orphaned WAL. With `create`, give a new or empty file mode 0600."""
    check_file_header(path)
    wal_guard.delete_orphaned_wal(path)
    try:
        if create and not (path.exists() and path.stat().st_size):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            path.chmod(0o600)
    except OSError as error:
        raise UserError(f"cannot create {path}: {error.strerror}") from error


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def _choose_uri(path: Path | None, create: bool, resources: ExitStack) -> str:
    """Return the URI with which to open `path`.

    Even a reader creates sidecar files in WAL mode. So a read-only database that no monitor has open is opened as
    immutable or, if it has a WAL, through a temporary copy that `resources` deletes.
    """
    if path is None:
        return _TEMPORARY_DATABASE_URI
    if create or _is_writable(path) or not path.exists():
        return f"{build_file_uri(path)}?mode=rw"
    if is_monitored(path) and get_sidecar_path(path, "shm").exists():
        return f"{build_file_uri(path)}?mode=ro"
    wal_path = get_sidecar_path(path, "wal")
    if not (wal_path.exists() and wal_path.stat().st_size):
        return f"{build_file_uri(path)}?immutable=1"
    copy_path = Path(resources.enter_context(tempfile.TemporaryDirectory()), "copy.db")
    shutil.copyfile(path, copy_path)
    shutil.copyfile(wal_path, get_sidecar_path(copy_path, "wal"))
    return f"{build_file_uri(copy_path)}?mode=ro"
