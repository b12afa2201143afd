"""The monitor keeps storing, detecting and reporting its status through clock changes, locks and failures."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

from capture.process import Process
from netappmine.concepts.time_units import DAY, HOUR, SECOND
from netappmine.daemon.ipc.monitor_client import get_monitor_socket_path
from netappmine.daemon.ipc.monitor_protocol import ReloadSettings
from netappmine.daemon.log import get_log_path, logger, open_log
from netappmine.daemon.monitor.jobs import detection
from netappmine.daemon.monitor.jobs.maintenance import MaintenanceJob
from netappmine.engine.findings.detection_runner import DetectionRunner
from netappmine.engine.preprocessor import buffered_writer
from netappmine.model.errors import UserError
from netappmine.store.atomic_files import write_private_file
from netappmine.store.coverage import read_history_span
from netappmine.store.database import Database
from netappmine.store.paths import get_settings_path
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections, synthesize_capture
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.waiting import wait_until

NEW_PROCESS = Process(9, "/usr/local/bin/unfamiliar")
NEW_HOST = "unfamiliar.example"
PREVIOUS_WEEK = [PlannedConnection(MAILER, START_SECONDS - 3600 * hours, REMOTE_IP) for hours in range(7 * 24, 0, -1)]


def write_settings(text):
    write_private_file(get_settings_path(), text)


def count_connections(database_path):
    return len(read_json_rows("connections", database_path)) if database_path.exists() else 0


def wait_for_state(monitor, state):
    wait_until(lambda: monitor.get_status().state == state)


def start_and_finish_learning(monitor):
    write_settings('learning = "60s"')
    monitor.start()
    monitor.helper.report_connection()
    monitor.helper.advance_clock(70)


def trigger_finding(monitor):
    """Report a connection of a new application, and return the finding that it causes."""
    monitor.helper.report_connection(NEW_PROCESS, host=NEW_HOST)
    monitor.helper.advance_clock(100)
    findings = wait_until(
        lambda: [finding for finding in monitor.get_status().findings if "unfamiliar" in finding.title]
    )
    return findings[0]


@pytest.fixture
def wait_for_pruning(monitor, monkeypatch):
    """A function that waits until a pruning pass, begun after the helper's last report was stored, has ended."""
    run_step = MaintenanceJob.run
    pass_started_at = None
    pruned_until = 0

    def run_and_record_step(job, database):
        nonlocal pass_started_at, pruned_until
        if pass_started_at is None:
            pass_started_at = job._writer.committed_until
        delay_seconds = run_step(job, database)
        if delay_seconds:  # 0 means that the pass has more steps
            pruned_until = pass_started_at
            pass_started_at = None
        return delay_seconds

    monkeypatch.setattr(MaintenanceJob, "run", run_and_record_step)
    return lambda: wait_until(lambda: pruned_until == monitor.helper.now)


@pytest.mark.parametrize("offset_days", [100, -100])
def test_monitor_after_clock_jump_keeps_history_and_detects(monitor, wait_for_pruning, offset_days):
    run_netappmine("replay", "-", "--db", monitor.database, input=synthesize_capture(PREVIOUS_WEEK), check=True)
    monitor.helper.now += offset_days * DAY
    monitor.start()
    monitor.helper.advance_clock(40)
    wait_for_pruning()
    trigger_finding(monitor)
    assert count_connections(monitor.database) == len(PREVIOUS_WEEK) + 1


def test_connection_reported_just_after_a_replay_was_evaluated_is_detected(monitor):
    run_netappmine("replay", "-", "--db", monitor.database, input=synthesize_capture(PREVIOUS_WEEK), check=True)
    with Database(monitor.database) as database, database.open_transaction() as db_connection:
        monitor.helper.now = read_history_span(db_connection).until - SECOND
    monitor.start()
    wait_until(lambda: monitor.get_status().is_learning_complete)
    assert trigger_finding(monitor)


def test_learning_longer_than_retention_still_completes(monitor, wait_for_pruning):
    write_settings('keep_days = 1\nlearning = "5d"')
    monitor.start()
    for _ in range(6):
        monitor.helper.report_connection(host="mail.example")
        monitor.helper.advance_clock(4 * 3600, step=20)
        wait_for_pruning()
        monitor.helper.now += 20 * HOUR
    wait_until(lambda: count_connections(monitor.database) == 1)
    monitor.stop()
    monitor.start()
    monitor.helper.report_connection()
    trigger_finding(monitor)
    assert [row["app"] for row in read_json_rows("findings", monitor.database)] == ["unfamiliar"]


@pytest.mark.parametrize("deleted_object", ["file", "directory"])
def test_deleted_database_is_recreated(monitor, deleted_object, tmp_path):
    monitor.start().helper.report_connection()
    wait_until(lambda: count_connections(monitor.database) == 1)
    if deleted_object == "file":
        monitor.database.unlink()
    else:  # renamed first, or the monitor would create files in the directory while it is being deleted
        shutil.rmtree(monitor.database.parent.rename(tmp_path / "deleted"))
    monitor.helper.report_connection(NEW_PROCESS)
    wait_until(lambda: monitor.database.exists() and monitor.get_status().state == "watching")
    monitor.stop()
    assert [row["app"] for row in read_json_rows("connections", monitor.database)] == ["unfamiliar"]


def test_database_replaced_by_backup_leaves_both_files_intact(monitor, tmp_path):
    backup_path = tmp_path / "backup.db"
    store_planned_connections(PREVIOUS_WEEK, backup_path).database.close()
    monitor.start().helper.report_connections(300, NEW_PROCESS)
    wait_until(lambda: count_connections(monitor.database) == 300)
    original_path = tmp_path / "original.db"
    original_path.hardlink_to(monitor.database)
    backup_path.replace(monitor.database)
    assert count_connections(monitor.database) == len(PREVIOUS_WEEK)
    monitor.helper.report_connection()
    monitor.stop()
    assert count_connections(monitor.database) == len(PREVIOUS_WEEK) + 1
    assert count_connections(original_path) == 300
    with closing(sqlite3.connect(monitor.database)) as db_connection:
        assert db_connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_copy_of_database_directory_keeps_write_ahead_log(monitor, tmp_path):
    monitor.start().helper.report_connections(5)
    wait_until(lambda: count_connections(monitor.database) == 5)
    subprocess.run(["cp", "-r", monitor.database.parent, tmp_path / "copy"], check=True)
    assert count_connections(tmp_path / "copy/history.db") == 5


def test_long_database_lock_loses_no_connections_or_findings(monitor):
    start_and_finish_learning(monitor)
    with closing(sqlite3.connect(monitor.database)) as db_connection:
        db_connection.execute("BEGIN IMMEDIATE")
        monitor.helper.report_connection(NEW_PROCESS)
        for _ in range(300):
            monitor.helper.report_connections(60)
            monitor.helper.advance_clock(1, step=1)
        wait_until(lambda: "locked" in monitor.get_status().problem)
    wait_until(lambda: (status := monitor.get_status()).findings and status.state == "watching")
    assert count_connections(monitor.database) == 18_002
    assert len(read_json_rows("status", "--db", monitor.database)[0]["watched"]) == 1


def test_status_omits_periods_with_losses_from_monitored_periods(monitor, monkeypatch):
    monkeypatch.setattr(buffered_writer, "MAX_PENDING", 10)
    monitor.start().helper.advance_clock(20)
    monitor.helper.send_report(has_new_drops=True)
    monitor.helper.advance_clock(30)
    with closing(sqlite3.connect(monitor.database)) as db_connection:
        db_connection.execute("BEGIN IMMEDIATE")
        for _ in range(4):
            monitor.helper.report_connections(10)
            monitor.helper.advance_clock(10)
        wait_until(lambda: monitor.get_status().losses == {"connections that could not be stored": 30})
    monitor.stop()
    periods = read_json_rows("status", "--db", monitor.database)[0]["watched"]
    relative_periods = [(round(since - START_SECONDS), round(until - START_SECONDS)) for since, until in periods]
    assert relative_periods == [(0, 20), (30, 60)]


def test_invalid_settings_are_reported_and_detection_continues(monitor):
    start_and_finish_learning(monitor)
    write_settings("keepdays = 3")
    wait_until(lambda: "keepdays" in monitor.get_status().problem)
    trigger_finding(monitor)
    assert monitor.get_status().state == "trouble"
    write_settings('learning = "60s"')
    wait_for_state(monitor, "watching")


def test_job_exception_is_logged_and_shown_until_job_succeeds(monitor, monkeypatch):
    def raise_key_error(*_):
        raise KeyError("private" + ".example")  # split, because the log quotes this source line

    open_log()
    start_and_finish_learning(monitor)
    with monkeypatch.context() as patch:
        patch.setattr(DetectionRunner, "process_until", raise_key_error)
        monitor.helper.advance_clock(10)
        wait_until(lambda: "detection failed" in monitor.get_status().problem)
        monitor.helper.report_connection()
        wait_until(lambda: count_connections(monitor.database) == 2)
        assert monitor.get_status().state == "trouble"
    trigger_finding(monitor)
    wait_for_state(monitor, "watching")
    logger.handlers.pop().close()
    log_text = get_log_path().read_text()
    assert "KeyError" in log_text
    assert "private.example" not in log_text


def test_pause_persists_across_restart(monitor):
    monitor.start()
    run_netappmine("pause", "--db", monitor.database, check=True)
    wait_for_state(monitor, "paused")
    monitor.stop()
    assert monitor.start().get_status().state == "paused"
    run_netappmine("resume", "--db", monitor.database, check=True)
    wait_for_state(monitor, "watching")


def test_exited_helper_is_restarted(monitor):
    monitor.start().helper.report_connection()
    monitor.helper.disconnect_monitor()
    wait_until(lambda: (status := monitor.get_status()).helper_pid == 2 and status.state == "watching")
    monitor.helper.report_connection(NEW_PROCESS)
    monitor.stop()
    assert count_connections(monitor.database) == 2


def test_changed_settings_reach_helper_without_monitor_restart(monitor):
    monitor.start()
    write_settings('interfaces = ["wire"]')
    monitor.send(ReloadSettings())
    wait_until(lambda: monitor.helper.requests[-1].interfaces == ("wire",) and monitor.get_status().state == "watching")


def test_monitor_with_keep_running_reports_start_failure_and_retries_on_reload(monitor):
    write_settings("probe = \n")
    status = monitor.start(keep_running=True).get_status()
    assert status.has_failed
    assert "line 1" in status.problem
    write_settings("")
    monitor.send(ReloadSettings())
    wait_for_state(monitor, "watching")


def test_verdict_updates_status_without_detection_step(monitor, monkeypatch):
    run_step = detection.DetectionJob.run
    step_delays = []

    def run_and_record_step(job, database):
        step_delays.append(run_step(job, database))
        return step_delays[-1]

    start_and_finish_learning(monitor)
    finding_id = trigger_finding(monitor).id
    monkeypatch.setattr(detection.DetectionJob, "run", run_and_record_step)
    monkeypatch.setattr(detection, "IDLE_INTERVAL_SECONDS", 3600)
    wait_until(lambda: 3600 in step_delays)
    run_netappmine("verdict", "flag", finding_id, "--db", monitor.database)
    assert [finding.is_flagged for finding in monitor.get_status().findings] == [True]
    run_netappmine("verdict", "accept", finding_id, "--db", monitor.database)
    assert monitor.get_status().findings == ()


def test_changed_learning_setting_keeps_flagged_finding(monitor):
    start_and_finish_learning(monitor)
    finding_id = trigger_finding(monitor).id
    run_netappmine("verdict", "flag", finding_id, "--db", monitor.database, check=True)
    write_settings('learning = "5d"')
    monitor.send(ReloadSettings())
    wait_until(lambda: not monitor.get_status().is_learning_complete)
    assert [(finding.id, finding.is_flagged) for finding in monitor.get_status().findings] == [(finding_id, True)]


def test_forgotten_open_connection_is_stored_again_only_after_new_traffic(monitor):
    start_and_finish_learning(monitor)
    trigger_finding(monitor)
    serial, connection = monitor.helper.report_connection(NEW_PROCESS, host=NEW_HOST, bytes_out=5_000_000)
    run_netappmine("forget", "--db", monitor.database, "--app", "unfamiliar", "--yes", check=True)

    after_keep_alive = replace(connection, end=connection.end + SECOND, bytes_out=5_000_040)
    monitor.helper.send_report([(serial, after_keep_alive)])
    monitor.helper.report_connection()
    wait_until(lambda: count_connections(monitor.database) == 2)
    assert monitor.get_status().findings == ()
    grep_result = subprocess.run(["grep", "-rlD", "skip", "unfamiliar", monitor.database.parent], capture_output=True)
    assert grep_result.stdout == b""

    after_upload = replace(connection, end=connection.end + 2 * SECOND, bytes_out=5_100_040)
    monitor.helper.send_report([(serial, after_upload)])
    monitor.stop()
    rows = read_json_rows("connections", monitor.database, "--app", "unfamiliar")
    assert [row["bytes_out"] for row in rows] == [100_040]


def test_monitor_socket_is_private_and_ignores_invalid_message(monitor):
    monitor.start()
    with pytest.raises(UserError, match="does not answer"):
        monitor.send({"type": "Shutdown"})
    assert monitor.get_status().state == "watching"
    socket_path = get_monitor_socket_path(monitor.database)
    if socket_path.exists():  # an overlong path is replaced by one in a private directory
        assert socket_path.stat().st_mode & 0o077 == 0
