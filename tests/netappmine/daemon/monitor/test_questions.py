"""The monitor's questions about new programs, with a scripted enforcer."""

import pytest

from capture.process import Process
from netappmine.concepts.clock import get_current_timestamp
from netappmine.daemon.monitor import questions
from netappmine.daemon.monitor.jobs import coordinator
from tests.support.captures import MAILER
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.scripted_monitor import MonitorFixture
from tests.support.waiting import wait_until

pytestmark = pytest.mark.linux

NEW_PROGRAM = Process(8, "/tmp/updater")


@pytest.fixture
def monitor(tmp_path, monkeypatch):
    """A monitor that knows the mailer, and whose questions time out at once."""
    monkeypatch.setattr(questions, "HOLD_DURATION", 0)
    with MonitorFixture(tmp_path / "history.db") as monitor:
        monitor.start().helper.report_connection(MAILER)
        wait_until(lambda: read_json_rows("connections", monitor.database))
        run_block(monitor, "new-programs", "ask")
        yield monitor


def run_block(monitor, *arguments):
    return run_netappmine("block", *arguments, "--db", monitor.database, check=True)


def test_unanswered_question_blocks_the_connection_and_stays_open(monitor):
    enforcer = monitor.helper.enforcer
    assert enforcer.is_allowed(MAILER)
    assert enforcer.is_allowed(NEW_PROGRAM, port=53, ip="127.0.0.53")
    assert [enforcer.is_allowed(NEW_PROGRAM, host=host) for host in ("doubleclick.net", "a.example")] == [False] * 2
    wait_until(lambda: monitor.get_status().questions)
    output = run_block(monitor, "questions").stdout
    assert output.count("The new program updater wants to contact doubleclick.net") == 1
    assert "in a temporary directory" in output
    assert "Purpose: Advertising." in output

    run_block(monitor, "answer", NEW_PROGRAM.path, "allow-destination")
    assert [enforcer.is_allowed(NEW_PROGRAM, host=host) for host in ("doubleclick.net", "a.example")] == [True, False]
    assert monitor.get_status().questions == ()


def test_questions_are_discarded_with_the_policy(monitor):
    assert not monitor.helper.enforcer.is_allowed(NEW_PROGRAM)
    wait_until(lambda: monitor.get_status().questions)
    run_block(monitor, "new-programs", "allow")
    assert monitor.get_status().questions == ()
    assert "no open question" in run_netappmine("block", "answer", "updater", "allow", "--db", monitor.database).stderr


def test_unanswered_question_survives_a_restart_and_a_suspension_until_it_is_answered(monitor):
    def list_questions():
        rows = read_json_rows("block", "questions", "--db", monitor.database)
        return [(row["app"], row["host"], row["held"]) for row in rows]

    for host in ("first.example", "second.example"):
        monitor.helper.enforcer.block_connection(NEW_PROGRAM, host=host)
    monitor.stop()
    monitor.start()
    assert wait_until(list_questions) == [("updater", "first.example", False)]
    run_block(monitor, "suspend")
    run_block(monitor, "resume")
    assert list_questions() == [("updater", "first.example", False)]
    assert not monitor.helper.enforcer.is_allowed(NEW_PROGRAM)

    run_block(monitor, "answer", "updater", "block")
    monitor.stop()
    monitor.start()
    run_block(monitor, "resume")
    assert list_questions() == []


def test_forget_removes_only_the_question_of_its_application(monitor):
    for process in (NEW_PROGRAM, Process(9, "/tmp/installer")):
        monitor.helper.enforcer.block_connection(process)
    wait_until(lambda: len(read_json_rows("connections", monitor.database)) == 3)
    run_netappmine("forget", "--app", "updater", "--yes", "--db", monitor.database, check=True)
    assert [question.app.name for question in wait_until(lambda: monitor.get_status().questions)] == ["installer"]


def test_program_stays_new_if_its_reset_is_stored_before_its_block(monitor, monkeypatch):
    monkeypatch.setattr(coordinator, "BLOCKED_CONNECTION_STORE_DELAY_SECONDS", 600)
    monitor.helper.now = get_current_timestamp()
    monitor.helper.report_connection(NEW_PROGRAM, bytes_out=0, bytes_in=40)
    wait_until(lambda: len(read_json_rows("connections", monitor.database)) == 2)
    monitor.helper.enforcer.block_connection(NEW_PROGRAM)
    run_block(monitor, "new-programs", "allow")
    run_block(monitor, "new-programs", "deny", "--yes")
    assert not monitor.helper.enforcer.is_allowed(NEW_PROGRAM)
