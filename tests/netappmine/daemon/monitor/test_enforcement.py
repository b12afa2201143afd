"""The monitor keeps enforcing rules when its database cannot be written, and reports their state correctly."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from capture.live.enforcer.messages import LeaseExpired
from netappmine.concepts import clock
from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc.query_protocol import RpcResult, build_rpc_request
from netappmine.daemon.query_worker import QueryWorker
from netappmine.engine.interface import FirewallInterface
from netappmine.store.database import Database
from netappmine.store.paths import get_history_path
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import PROJECT_ROOT
from tests.support.prerequisites import skip_if_missing
from tests.support.scripted_monitor import MonitorFixture
from tests.support.waiting import wait_until

pytestmark = pytest.mark.linux

DISK_BYTES = 4 << 20
NAMESPACE_VARIABLE = "NETAPPMINE_TEST_MOUNT_NAMESPACE"
UNSHARE_COMMAND = ["unshare", "--map-root-user", "--mount"]


def run_command(*arguments):
    result = run_netappmine(*arguments)
    assert result.returncode == 0, result.stderr
    return result


def get_rule_states(database_path):
    return [rule["state"] for rule in read_json_rows("block", "list", "--db", database_path)]


def add_port_rule(monitor, port, *options):
    run_command("block", "add", "--port", port, *options, "--db", monitor.database)


@contextmanager
def fill_disk(database_path):
    filler_path = database_path.with_name("filler")
    with pytest.raises(OSError, match="No space"):
        filler_path.write_bytes(bytes(DISK_BYTES))
    try:
        yield
    finally:
        filler_path.unlink()


@contextmanager
def lock_database(database_path, locking_mode="NORMAL"):
    """In the locking mode EXCLUSIVE, other connections cannot even read."""
    with closing(sqlite3.connect(database_path, isolation_level=None)) as db_connection:
        db_connection.executescript(f"PRAGMA locking_mode = {locking_mode}; BEGIN EXCLUSIVE")
        yield


@pytest.fixture
def small_disk(monitor):
    """Mount a tmpfs on the database's directory."""
    directory = monitor.database.parent
    directory.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", directory], check=True)


class WriteFailureCases:
    """Subclasses set `prevent_writes` and `expected_problem`."""

    def test_timed_rule_expires(self, monitor, monkeypatch):
        monitor.start()
        add_port_rule(monitor, 25)
        add_port_rule(monitor, 443, "--for", "1h")
        expiry_time = round(read_json_rows("block", "list", "--db", monitor.database)[1]["until"] * SECOND)
        with self.prevent_writes(monitor.database):
            monitor.helper.report_connections(1000)
            wait_until(lambda: self.expected_problem in monitor.get_status().problem)
            monkeypatch.setattr(clock, "get_current_timestamp", lambda: expiry_time - SECOND)
            assert not monitor.helper.enforcer.is_allowed(port=443)
            monkeypatch.setattr(clock, "get_current_timestamp", lambda: expiry_time + SECOND)
            assert monitor.helper.enforcer.is_allowed(port=443)
            assert not monitor.helper.enforcer.is_allowed(port=25)

    def test_restarted_monitor_enforces_rules_and_recovers(self, monitor):
        monitor.start()
        add_port_rule(monitor, 25)
        monitor.stop()
        with self.prevent_writes(monitor.database):
            monitor.start()
            wait_until(lambda: monitor.get_status().rules_state == "in force")
            monitor.helper.report_connection()
            wait_until(lambda: self.expected_problem in monitor.get_status().problem)
            assert not monitor.helper.enforcer.is_allowed(port=25)
            assert monitor.helper.enforcer.is_allowed(port=443)
            assert get_rule_states(monitor.database) == ["in force"]
        wait_until(lambda: monitor.get_status().state == "watching" and read_json_rows("connections", monitor.database))
        add_port_rule(monitor, 443)
        assert not monitor.helper.enforcer.is_allowed(port=443)


class TestLockedDatabase(WriteFailureCases):
    prevent_writes = staticmethod(lock_database)
    expected_problem = "another program has locked it"

    def test_monitor_waits_for_lock_that_prevents_reading(self, monitor):
        monitor.start()
        add_port_rule(monitor, 25)
        monitor.stop()
        with lock_database(monitor.database, "EXCLUSIVE"):
            monitor.start()
            wait_until(lambda: self.expected_problem in monitor.get_status().problem)
        wait_until(lambda: (monitor.get_status().state, monitor.get_status().rules_state) == ("watching", "in force"))
        assert not monitor.helper.enforcer.is_allowed(port=25)


@pytest.mark.usefixtures("small_disk")
class TestFullDisk(WriteFailureCases):
    __test__ = NAMESPACE_VARIABLE in os.environ
    prevent_writes = staticmethod(fill_disk)
    expected_problem = "the disk is full"

    def test_idle_query_worker_does_not_lock_database(self, monitor):
        monitor.start().stop()
        with fill_disk(monitor.database):
            worker = QueryWorker([monitor.database], on_progress=lambda progress: None)
            for _ in range(2):
                response = worker.handle_request(build_rpc_request(FirewallInterface.read_rules, ()))
                assert isinstance(response, RpcResult)
                worker.run_idle_step()
                Database(monitor.database, busy_timeout_seconds=0).close()


@pytest.mark.needs("unshare", "mount")
def test_full_disk_cases_in_private_mount_namespace(tmp_path):
    """A user namespace lets `TestFullDisk` mount its tmpfs without root."""
    if subprocess.run([*UNSHARE_COMMAND, "true"], capture_output=True).returncode:
        skip_if_missing(["user namespaces"])
    pytest_arguments = [f"{__file__}::TestFullDisk", f"--basetemp={tmp_path / 'inner'}"]
    result = subprocess.run(
        [*UNSHARE_COMMAND, sys.executable, "-m", "pytest", *pytest_arguments],
        env=os.environ | {NAMESPACE_VARIABLE: "1"},
        cwd=PROJECT_ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_rule_is_not_in_force_while_its_list_is_removed(tmp_path):
    list_file = tmp_path / "ads.txt"
    list_file.write_text("ads.example\n")
    add_list_arguments = "lists", "add", list_file, "--name", "ads", "--kind", "tracker"
    run_command(*add_list_arguments)
    with MonitorFixture(get_history_path()) as monitor:
        monitor.start()
        add_port_rule(monitor, 25)
        run_command("block", "add", "--list", "ads")
        assert get_rule_states(monitor.database) == ["in force", "in force"]
        assert not monitor.helper.enforcer.is_allowed(host="ads.example")

        run_command("lists", "remove", "ads")
        assert get_rule_states(monitor.database) == ["in force", "not in force"]
        assert "Rule 2 stops nothing: its list ads has been removed." in run_command("block", "list").stderr
        assert monitor.helper.enforcer.is_allowed(host="ads.example")

        run_command(*add_list_arguments)
        assert get_rule_states(monitor.database) == ["in force", "in force"]
        assert not monitor.helper.enforcer.is_allowed(host="ads.example")


def test_status_counts_the_lapses_of_the_lease(monitor):
    monitor.start()
    add_port_rule(monitor, 25)
    monitor.helper.enforcer.send_message(LeaseExpired(0.5))
    wait_until(lambda: monitor.get_status().losses)
    assert "not in force because the monitor stalled: 1" in run_command("status", "--db", monitor.database).stdout
