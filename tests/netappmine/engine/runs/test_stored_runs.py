"""Storing a run, reading its tree, and deleting it with the history."""

import msgspec
import pytest

from capture.constants import LOOKUP_NXDOMAIN
from capture.process import Process
from netappmine.concepts.time_units import DAY, SECOND
from netappmine.daemon.ipc.monitor_client import send_run
from netappmine.daemon.ipc.run_protocol import StoreRun
from netappmine.engine.api import EngineApi
from netappmine.engine.retention.erasure import erase_history
from netappmine.engine.retention.pruning import prune_history
from netappmine.engine.runs.storage import store_run
from netappmine.model.errors import UserError
from netappmine.model.runs import RunReport
from netappmine.model.time_periods import ALL_TIME, Period
from netappmine.presentation.runs import format_run_report
from netappmine.store import coverage, runs
from netappmine.store.database import Database
from netappmine.store.salvage.reference_repair import repair_references
from tests.support.commands import run_netappmine
from tests.support.runs import DOWNLOADER, RUN_START, build_connection, build_run, build_traffic
from tests.support.scripted_monitor import MonitorFixture
from tests.support.waiting import wait_until


@pytest.fixture
def history(tmp_path):
    with EngineApi(Database(tmp_path / "runs.db", create=True)) as api:
        yield api


def store_hosts(history, run, *hosts, **fields):
    offset_seconds = (run.start - RUN_START) // SECOND
    traffic = [build_traffic(build_connection(host, offset_seconds=offset_seconds, **fields)) for host in hosts]
    return store_run(history.database, run, traffic).report


def list_run_ids(history):
    return [summary.run.id for summary in history.runs.read_runs()]


def test_tree_shows_who_contacted_what_and_is_read_back_as_data(history):
    store_hosts(history, build_run(offset_seconds=-60), "pypi.org")
    lookup = build_connection(
        None, DOWNLOADER, proto="udp", remote_port=53, lookups=(RUN_START, "x.example", LOOKUP_NXDOMAIN)
    )
    traffic = [
        build_traffic(build_connection("pypi.org")),
        build_traffic(build_connection("pypi.org", local_port=41001)),
        build_traffic(
            build_connection("pypi.org\x1b", DOWNLOADER, remote_ip="203.0.113.7"), destinations=("203.0.113.7",)
        ),
        build_traffic(lookup, destinations=(), looked_up=("pypi.org", "x.example"), unlisted=("x.example",)),
    ]
    report = store_run(history.database, build_run(allowed=("pypi.org",), is_audit=True), traffic).report
    assert [" ".join(line.split()) for line in format_run_report(report)] == [
        "Run 2: installer (1.0 s, exit status 0)",
        "installer",
        "├─ pypi.org TCP 443 1.4 kB sent 18 kB received packages, Python Software Foundation",
        "└─ curl",
        "├─ 203.0.113.7 new TCP 443 700 B sent 9.0 kB received unverified name pypi.org\\x1b",
        "└─ x.example NOT ALLOWED, new lookup",
        "3 destinations, 1 not allowed, 2 new since run 1; 4 connections, 2.8 kB sent, 36 kB received.",
    ]
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(history.runs.read_run(2)), type=RunReport) == report


def test_new_is_relative_to_the_last_run_of_that_command_in_that_directory(history):
    def list_new_names(run, *hosts):
        return [leaf.name for leaf in store_hosts(history, run, *hosts).tree.destinations if leaf.is_new]

    assert list_new_names(build_run("make"), "a.example", "b.example") == []
    assert list_new_names(build_run("make"), "a.example") == []
    assert list_new_names(build_run("make", "all"), "c.example") == []
    assert list_new_names(build_run("make", working_directory="/other"), "c.example") == []
    assert list_new_names(build_run("make"), "a.example", "b.example", "c.example") == ["b.example", "c.example"]


def test_report_has_findings_at_once_and_only_its_own(history, tmp_path):
    (tmp_path / "list.txt").write_text("malware.example\n")
    run_netappmine("lists", "add", tmp_path / "list.txt", "--name", "bad", "--kind", "threat", check=True)
    report = store_hosts(history, build_run(), "malware.example")
    assert [finding.kind for finding, _ in report.findings] == ["threat"]
    assert report.tree.destinations[0].lists == ["bad"]
    assert any(line.startswith("Alarm: ") for line in format_run_report(report))
    assert store_hosts(history, build_run(), "a.example", process=Process(9, "/usr/bin/other")).findings == []


def test_unknown_run_is_a_user_error(history):
    for run_id in (1, -1, 1 << 70):
        with pytest.raises(UserError, match="there is no run"):
            history.runs.read_run(run_id)


def test_only_the_latest_runs_are_kept(history, monkeypatch):
    monkeypatch.setattr(runs, "MAX_STORED_RUNS", 2)
    for offset_seconds in range(3):
        store_hosts(history, build_run(offset_seconds=offset_seconds), "a.example")
    assert list_run_ids(history) == [3, 2]
    assert len(list(history.queries.iter_connections())) == 3


@pytest.mark.parametrize(
    ("period", "apps"), [(ALL_TIME, ["curl"]), (ALL_TIME, ["installer"]), (Period(until=RUN_START + 9 * SECOND), [])]
)
def test_forget_leaves_no_trace_of_a_run(history, period, apps):
    store_hosts(history, build_run("secret-command", allowed=("secret.example",)), "secret.example", process=DOWNLOADER)
    store_hosts(history, build_run("other", offset_seconds=60), "a.example", process=Process(9, "/usr/bin/other"))
    erase_history(history.database, period, apps)
    assert list_run_ids(history) == [2]
    assert b"secret" not in b"".join(path.read_bytes() for path in history.database.path.parent.glob("runs.db*"))


def test_pruning_deletes_old_runs_and_then_those_without_connections(history):
    store_hosts(history, build_run(), "a.example")
    store_hosts(history, build_run(offset_seconds=3 * DAY // SECOND), "a.example")
    with history.database.open_transaction(write=True) as db_connection:
        coverage.extend_monitored_period(db_connection, RUN_START, RUN_START + 3 * DAY + SECOND)
    list(prune_history(history.database, RUN_START + 4 * DAY, keep_days=2, max_bytes=1 << 30))
    assert list_run_ids(history) == [2]
    list(prune_history(history.database, RUN_START + 4 * DAY, keep_days=2, max_bytes=1))
    assert list_run_ids(history) == []


def test_salvage_deletes_the_tree_of_a_lost_run(history):
    for offset_seconds in (0, 60):
        store_hosts(history, build_run(offset_seconds=offset_seconds), "a.example")
    with history.database.open_transaction(write=True) as db_connection:
        db_connection.exec_driver_sql("DELETE FROM runs WHERE id = 1")
        repair_references(db_connection)
        assert runs.RUN_TREES.list_keys(db_connection) == ["2"]


def test_explanation_names_the_run_as_the_cause_of_a_block(history):
    traffic = build_traffic(build_connection("a.example"), unlisted=("a.example",), is_blocked=True)
    (connection,) = store_run(history.database, build_run(allowed=()), [traffic]).connections
    result = run_netappmine("block", "explain", connection.id, "--db", history.database.path)
    assert "its run did not allow the destination" in result.stdout, result.stderr


def test_run_replaces_the_monitors_earlier_and_later_copies(history):
    def list_ports():
        return sorted(connection.local_port for connection in history.queries.iter_connections())

    with MonitorFixture(history.database.path) as monitor:
        helper = monitor.start().helper
        serial, stored_copy = helper.report_connection(local_port=41000)
        helper.report_connection(local_port=42000)
        wait_until(lambda: len(list_ports()) == 2)
        traffic = [build_traffic(build_connection("a.example", local_port=port)) for port in (41000, 41001)]
        response = send_run(history.database.path, StoreRun(build_run(), traffic, include_connections=True))
        stored_copy.bytes_in += 1 << 20
        helper.send_report([(serial, stored_copy)])
        helper.report_connection(local_port=41001)
        helper.advance_clock(10)
        helper.report_connection(local_port=41001)
    assert [connection.local_port for connection in response.connections] == [41000, 41001]
    assert list_ports() == [41000, 41001, 41001, 42000]
