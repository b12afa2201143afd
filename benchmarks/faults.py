"""Inject a fault into a running monitor, kill the monitor, and verify its database.

Usage: python -m benchmarks.faults [TRIAL_COUNT]

It needs root, to mount a small tmpfs. TRIAL_COUNT applies to each fault, and defaults to 100.
"""

import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from benchmarks.support.integrity import ConnectionKeys, read_verified_connections
from benchmarks.support.measurement import Row, print_table
from benchmarks.support.paths import NETAPPMINE_EXECUTABLE, SCRIPTS_DIRECTORY
from netappmine.concepts.time_units import DAY
from netappmine.daemon.ipc.monitor_client import read_status
from tests.golden.fixtures import extract_database, read_database_bytes, read_recorded_output
from tests.support.scripted_monitor import ScriptedHelper
from tests.support.waiting import wait_until

CLOCK_JUMP_DAYS = (0.01, 1, 100, 400)
MAX_MIGRATION_FREE_BYTES = 600_000


class FaultInjector:
    """Runs monitors on one database in `mount_point`. They capture from `helper`, which listens at `socket_path`.

    Each `inject_*` method returns the connections that the database must still hold after the fault.
    """

    def __init__(self, mount_point: Path, helper: ScriptedHelper, socket_path: Path) -> None:
        self._database_path = mount_point / "history.db"
        self._padding_path = mount_point / "padding"
        self._helper = helper
        self._socket_path = socket_path
        self._rng = random.Random(1)
        self._local_ports = count(1024)

    def inject_clock_jump(self) -> ConnectionKeys:
        committed_connections = read_verified_connections(self._database_path)
        self._helper.now += round(self._rng.choice((-1, 1)) * self._rng.choice(CLOCK_JUMP_DAYS) * DAY)
        return committed_connections

    def inject_full_disk(self) -> ConnectionKeys:
        committed_connections = read_verified_connections(self._database_path)
        with suppress(OSError):
            self._padding_path.write_bytes(bytes(shutil.disk_usage(self._database_path).total))
        return committed_connections

    def inject_backup_restore(self) -> ConnectionKeys:
        """Back up the database, let the monitor write more, and rename the backup over the database."""
        backup_path = self._database_path.with_name("backup.db")
        with closing(sqlite3.connect(self._database_path)) as source, closing(sqlite3.connect(backup_path)) as backup:
            source.backup(backup)
        backup_connections = read_verified_connections(backup_path)
        self._report_connections(duration_seconds=0.2)
        backup_path.replace(self._database_path)
        return backup_connections

    def run_trial(self, inject_fault: Callable[[], ConnectionKeys]) -> bool:
        """Start a monitor, call `inject_fault`, and kill the monitor within 0.5 s. Return whether no data was lost."""
        command = (sys.executable, SCRIPTS_DIRECTORY / "socket_monitor.py", self._database_path, self._socket_path)
        with subprocess.Popen(command) as monitor:
            try:
                wait_until(lambda: read_status(self._database_path).state == "watching")
                self._report_connections(duration_seconds=0.1)
                wait_until(lambda: read_verified_connections(self._database_path))
                expected_connections = inject_fault()
                self._report_connections(duration_seconds=self._rng.uniform(0, 0.5))
            finally:
                monitor.kill()
        self._padding_path.unlink(missing_ok=True)
        return expected_connections <= read_verified_connections(self._database_path)

    def _report_connections(self, duration_seconds: float) -> None:
        deadline = time.monotonic() + duration_seconds
        while time.monotonic() < deadline:
            self._helper.report_connection(local_port=next(self._local_ports) % 65_536)
            self._helper.advance_clock(seconds=1, step=1)
            time.sleep(0.01)


def migrate_on_full_disk(mount_point: Path, free_bytes: int) -> bool:
    """Migrate a format 2 database with only `free_bytes` of disk space.

    Return whether it either succeeded or reported a full disk and changed nothing, and lost no connection.
    """
    database_path = extract_database("format-2", mount_point)
    padding_path = mount_point / "padding"
    padding_path.write_bytes(bytes(shutil.disk_usage(mount_point).free - free_bytes))
    command = (NETAPPMINE_EXECUTABLE, "block", "list", "--db", database_path)
    result = subprocess.run(command, capture_output=True, text=True)
    is_unchanged = database_path.read_bytes() == read_database_bytes("format-2")
    has_failed_cleanly = is_unchanged and "the disk is full" in result.stderr

    padding_path.unlink()
    expected_count = len(read_recorded_output("format-2")["connections"])
    is_complete = len(read_verified_connections(database_path)) == expected_count
    database_path.unlink()
    return is_complete and (result.returncode == 0 or has_failed_cleanly)


@contextmanager
def mount_tmpfs(mount_point: Path) -> Iterator[Path]:
    mount_point.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", mount_point], check=True)
    try:
        yield mount_point
    finally:
        subprocess.run(["umount", mount_point], check=True)


def run_trials(trial_count: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory, mount_tmpfs(Path(directory, "disk")) as mount_point:
        socket_path = Path(directory, "helper")
        with closing(ScriptedHelper(socket_path)) as helper:
            injector = FaultInjector(mount_point, helper, socket_path)
            for title, inject_fault, contents in (
                ("The clock jumps by up to 400 days", injector.inject_clock_jump, "Every committed connection"),
                ("The disk becomes full", injector.inject_full_disk, "Every committed connection"),
                ("A backup replaces the database", injector.inject_backup_restore, "Every connection of the backup"),
            ):
                passed_count = sum(injector.run_trial(inject_fault) for _ in range(trial_count))
                yield title, f"{passed_count} of {trial_count}", contents

        passed_count = sum(
            migrate_on_full_disk(mount_point, free_bytes=MAX_MIGRATION_FREE_BYTES * index // trial_count)
            for index in range(trial_count)
        )
        title = f"A migration has 0 to {MAX_MIGRATION_FREE_BYTES // 1000} kB of free space (no kill)"
        yield title, f"{passed_count} of {trial_count}", "Every connection"


def main(trial_count: int = 100) -> None:
    print_table("Fault injection", ("Fault", "Database intact", "Contents"), run_trials(trial_count))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
