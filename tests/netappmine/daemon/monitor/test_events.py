"""The event stream, the alarm command and the journal, with a real monitor and a scripted helper."""

import json
import queue
import signal
import socket
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from capture.process import Process
from netappmine.daemon.ipc.monitor_client import stream_events
from netappmine.daemon.monitor.events import alarm_sinks, subscription
from netappmine.daemon.monitor.events.history_watchers import publish_new_findings
from netappmine.daemon.monitor.events.publisher import EventPublisher
from netappmine.model.findings import HIGH, LOW, MEDIUM
from netappmine.store import findings
from netappmine.store.database import Database
from netappmine.store.settings import Settings, SettingsFile, save_settings
from netappmine.system import journal
from tests.support.captures import MAILER, REMOTE_IP
from tests.support.commands import NETAPPMINE_COMMAND, read_json_rows, run_netappmine
from tests.support.waiting import DEFAULT_TIMEOUT_SECONDS, wait_until, wait_until_equal

pytestmark = pytest.mark.linux

COMMON_FIELDS = {"event", "time", "app", "summary"}


class EventReader:
    """Runs `netappmine events` until the monitor's fixture closes."""

    def __init__(self, monitor, *options):
        command = [*NETAPPMINE_COMMAND, "events", "--db", monitor.database, *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self._lines = queue.SimpleQueue()
        thread = threading.Thread(target=lambda: [self._lines.put(line) for line in self.process.stdout])
        thread.start()
        monitor.enter_context(self.process)
        monitor.callback(thread.join)
        monitor.callback(self.process.kill)

    def read_line(self):
        return self._lines.get(timeout=DEFAULT_TIMEOUT_SECONDS)

    def read_event(self, **expected_fields):
        """Return the next event that has `expected_fields`."""
        while not expected_fields.items() <= (event := json.loads(self.read_line())).items():
            pass
        return event


def run_block(monitor, *arguments):
    run_netappmine("block", *arguments, "--db", monitor.database, check=True)


def raise_alarm(monitor, name):
    """Report a hidden program in /tmp that contacts a paste site. Return the id of its alarm once that is published."""
    monitor.helper.report_connection(Process(9, f"/tmp/.cache/{name}"), host="pastebin.com")
    monitor.helper.advance_clock(100)
    return wait_until(lambda: [alarm.id for alarm in monitor.get_status().alarms if name in alarm.title])[0]


def read_json_lines(path):
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def test_stream_has_each_kind_with_its_documented_fields(monitor):
    reader = EventReader(monitor.start(), "--json")
    status = reader.read_event()
    assert status.keys() == COMMON_FIELDS | {"state", "problem", "rules_state"}
    assert (status["event"], status["state"]) == ("status", "watching")

    for _ in range(2):
        monitor.helper.report_connection(MAILER)
    new_application = reader.read_event()
    assert new_application.keys() == COMMON_FIELDS | {"path"}
    assert (new_application["event"], new_application["app"]) == ("new-application", "mailer")

    run_block(monitor, "add", "--port", 25)
    reader.read_event(rules_state="in force")
    monitor.helper.enforcer.block_connection(MAILER, port=25, host="doubleclick.net")
    blocked = reader.read_event()
    (stored,) = wait_until(lambda: [row for row in read_json_rows("connections", monitor.database) if row["blocked"]])
    shared_fields = {"app", "on_behalf_of", "path", "pid", "proto", "direction", "host", "purpose", "company"}
    shared_fields |= {"local_ip", "local_port", "remote_ip", "remote_port"}
    assert blocked == {name: stored[name] for name in shared_fields} | {
        "event": "blocked",
        "time": stored["start"],
        "summary": f"mailer to doubleclick.net ({REMOTE_IP}) on TCP 25, by rule 1.",
        "rule": 1,
    }

    alarm_id = raise_alarm(monitor, "dropper")
    alarm = reader.read_event(event="alarm")
    (finding,) = read_json_rows("findings", monitor.database)
    assert alarm.keys() == finding.keys() - {"routines"} | {"event", "title"}
    assert (alarm["id"], alarm["app"], alarm["destinations"]) == (alarm_id, "dropper", ["pastebin.com"])


def test_text_is_filtered_by_kind_and_has_no_control_characters(monitor):
    reader = EventReader(monitor.start(), "--kind", "status", "--kind", "blocked")
    assert reader.read_line().endswith("  status           Monitoring wire; owners from the kernel probe.\n")
    monitor.helper.report_connection(MAILER)
    run_block(monitor, "add", "--port", 25)
    monitor.helper.enforcer.block_connection(Process(5, "/opt/a\x1b[2J\nb"), port=25)
    while " status " in (line := reader.read_line()):
        pass
    assert line.endswith(f"  blocked          a\\x1b[2J\\nb to {REMOTE_IP} on TCP 25, by rule 1.\n")


def test_command_fails_without_a_monitor_unless_it_waits_and_outlives_a_restart(monitor):
    result = run_netappmine("events", "--db", monitor.database)
    assert (result.returncode, result.stdout) == (1, "")
    assert "no monitor is running" in result.stderr

    reader = EventReader(monitor, "--json", "--wait")
    for _ in range(2):
        reader.read_event(state="off")
        monitor.start()
        reader.read_event(state="watching")
        monitor.stop()
    reader.process.send_signal(signal.SIGINT)
    assert reader.process.wait(DEFAULT_TIMEOUT_SECONDS) == 130
    assert "Traceback" not in reader.process.stderr.read()


def test_command_exits_when_its_reader_does_although_no_event_follows(monitor):
    command = [*NETAPPMINE_COMMAND, "events", "--db", monitor.start().database]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        monitor.callback(process.kill)
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(DEFAULT_TIMEOUT_SECONDS), process.stderr.read()) == (141, b"")


def test_stalled_subscriber_loses_only_blocked_events_and_is_told_how_many(monitor, monkeypatch):
    monkeypatch.setattr(subscription, "MAX_PENDING_EVENTS", 10)
    run_block(monitor.start(), "add", "--port", 25)
    with closing(stream_events(monitor.database, ("blocked", "alarm"))) as batches:
        next(batches)
        sent_count = 0
        while not monitor.get_status().losses:
            assert sent_count < 20_000, "the subscriber's queue is unbounded"
            for _ in range(100):
                monitor.helper.enforcer.block_connection(port=25)
            sent_count += 100
            monitor.helper.send_report()
        alarm_id = raise_alarm(monitor, "dropper")
        (lost_count,) = monitor.get_status().losses.values()
        assert f"events` missed: {lost_count:,}" in run_netappmine("status", "--db", monitor.database).stdout
        monitor.stop()
        rows = [row for batch in batches for row in batch.rows]
    assert sum(row["count"] for row in rows if row["event"] == "lost") == lost_count
    assert sum(row["event"] == "blocked" for row in rows) == sent_count - lost_count
    assert [row["id"] for row in rows if row["event"] == "alarm"] == [alarm_id]


def test_alarm_command_gets_each_alarm_once_across_restarts_and_verdicts(monitor, tmp_path):
    output_path = tmp_path / "alarms $(x).jsonl"
    save_settings(Settings(alarm_command=("tee", "-a", str(output_path))))
    first_id = raise_alarm(monitor.start(), "first;$(reboot)")
    raise_alarm(monitor, "first;$(reboot)")
    monitor.stop()
    monitor.start()
    run_netappmine("verdict", "accept", first_id, "--db", monitor.database, check=True)
    run_netappmine("verdict", "undo", "--db", monitor.database, check=True)
    second_id = raise_alarm(monitor, "second")
    monitor.stop()
    assert [(row["event"], row["id"], row["app"]) for row in read_json_lines(output_path)] == [
        ("alarm", first_id, "first;$(reboot)"),
        ("alarm", second_id, "second"),
    ]


def test_finding_is_published_as_a_note_and_once_more_when_it_becomes_an_alarm(monitor):
    raise_alarm(monitor.start(), "dropper")
    monitor.stop()
    publisher = EventPublisher(SettingsFile({}), read_app_names=lambda keys: {})
    with Database(monitor.database) as database, closing(publisher.stream_events(("alarm", "note"))) as batches:
        next(batches)
        with database.open_transaction() as db_connection:
            (template,) = findings.read_findings(db_connection).values()
        for severity in (LOW, LOW, MEDIUM, MEDIUM, HIGH):
            with publish_new_findings(database, publisher), database.open_transaction(write=True) as db_connection:
                findings.save_findings(db_connection, [replace(template, id="other", severity=severity)])
        assert [(row["event"], row["severity"]) for row in next(batches).rows] == [("note", "low"), ("alarm", "medium")]


def test_hung_command_is_killed_with_its_child_and_failures_are_in_the_status(monitor, tmp_path):
    pid_path = tmp_path / "pid"
    script = 'sleep 600 & echo $! > "$0"; wait'
    save_settings(Settings(alarm_command=("sh", "-c", script, str(pid_path)), alarm_timeout_seconds=1))
    raise_alarm(monitor.start(), "first")
    timeout_loss = {"alarms that the alarm command missed (it timed out after 1 s)": 1}
    wait_until_equal(lambda: monitor.get_status().losses, timeout_loss)
    pid = int(pid_path.read_text())
    wait_until(lambda: pid not in [p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"])

    save_settings(Settings(alarm_command=("no-such-program",)))
    wait_until(lambda: "alarm_command cannot run: 'no-such-program' is not an" in monitor.get_status().problem)
    save_settings(Settings(alarm_command=("false",)))
    wait_until(lambda: monitor.get_status().state == "watching")
    raise_alarm(monitor, "second")
    exit_loss = {"alarms that the alarm command missed (its exit status was 1)": 1}
    wait_until_equal(lambda: monitor.get_status().losses, timeout_loss | exit_loss)


def test_alarms_beyond_the_queue_of_a_hung_command_are_dropped_and_counted():
    save_settings(Settings(alarm_command=("sleep", "600")))
    settings = SettingsFile({})
    settings.reload()
    sink = alarm_sinks.CommandSink(settings)
    sink.add_alarm({"id": "running"})
    wait_until(lambda: any(child.name() == "sleep" for child in psutil.Process().children()))
    for _ in range(alarm_sinks.MAX_PENDING_ALARMS + 2):
        sink.add_alarm({"id": "pending"})
    sink.close(timeout_seconds=0)
    wait_until_equal(lambda: list(sink.losses.values()), [2, alarm_sinks.MAX_PENDING_ALARMS, 1])


def parse_journal_entry(data):
    fields = []
    while data:
        name, data = data.split(b"\n", 1)
        end = 8 + int.from_bytes(data[:8], "little")
        fields.append((name.decode(), data[8:end].decode()))
        data = data[end + 1 :]
    return fields


def test_journal_entry_has_structured_fields_that_a_name_cannot_forge(monitor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # `tmp_path` may be too long for a socket's address
    monkeypatch.setattr(journal, "JOURNAL_SOCKET_PATH", Path("journal"))
    save_settings(Settings(alarm_journal=True))
    assert "there is no journal" in monitor.start().get_status().problem
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind("journal")
        server.settimeout(DEFAULT_TIMEOUT_SECONDS)
        wait_until(lambda: monitor.get_status().state == "watching")
        alarm_id = raise_alarm(monitor, "a\nPRIORITY=7")
        fields = parse_journal_entry(server.recv(1 << 16))
    entry = dict(fields)
    assert len(entry) == len(fields)
    assert entry["PRIORITY"] in ("3", "4")
    assert (entry["NETAPPMINE_ID"], entry["NETAPPMINE_APP"]) == (alarm_id, "a\nPRIORITY=7")
    assert entry["NETAPPMINE_DESTINATION"] == "pastebin.com"
    assert entry["MESSAGE"].isprintable()
    assert json.loads(entry["NETAPPMINE_JSON"])["id"] == alarm_id
