"""Evaluate a large backlog of connections in a short-lived process, as after an upgrade, a replay or a crash.

That loads the baseline of every actor in the backlog, which takes 40 to 200 MB for a long history. Python's allocator
cannot return most of such a peak to the system, so the monitor would keep it until it exits.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from netappmine.engine.findings.detection_runner import DetectionRunner, read_host_baseline
from netappmine.store.database import Database
from netappmine.store.schema import connection_rows

MIN_BACKLOG_CONNECTIONS = 1000


def has_large_backlog(database: Database, learning_duration: int, until: int) -> bool:
    """Return whether at least `MIN_BACKLOG_CONNECTIONS` that start before `until` are not in the stored baseline."""
    with database.open_transaction() as db_connection:
        baseline = read_host_baseline(db_connection)
        since = baseline.until if baseline and baseline.learning.duration == learning_duration else 0
        backlog = select(connection_rows.c.id).where(connection_rows.c.start.between(since, until))
        return db_connection.scalar(backlog.offset(MIN_BACKLOG_CONNECTIONS - 1).limit(1)) is not None


def run_backlog_worker(database_path: Path, learning_duration: int, until: int) -> None:
    """Wait for a process that advances the stored baseline and findings to the timestamp `until`.

    A failure is ignored. The backlog then remains, so the caller evaluates it and reports the error.
    """
    command = [sys.executable, "-P", "-m", __name__, str(database_path), str(learning_duration), str(until)]
    with suppress(OSError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.wait()


def main() -> None:
    database_path, learning_duration, until = sys.argv[1:]
    threading.Thread(target=_exit_with_monitor, daemon=True).start()
    with Database(Path(database_path)) as database:
        runner = DetectionRunner(database, int(learning_duration))
        runner.process_until(int(until))
        runner.save_state()


def _exit_with_monitor() -> None:
    """Exit when standard input is closed. An orphan could store a baseline that a later `forget` has erased."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
