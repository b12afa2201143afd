"""Read a database on a second core. SQLite releases the GIL while it scans."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from sqlalchemy import Connection

from netappmine.store.database import Database


def start_background_read[T](database: Database, read: Callable[[Connection], T]) -> Future[T] | None:
    """Call `read` in a thread that has its own connection. Return None if `database` allows only one connection."""
    if not database.is_writable() or database.holds_exclusive_lock:
        return None
    thread_database = Database(database.path)

    def read_and_close() -> T:
        with thread_database, thread_database.open_transaction() as db_connection:
            return read(db_connection)

    executor = ThreadPoolExecutor(1)
    future = executor.submit(read_and_close)
    executor.shutdown(wait=False)
    return future
