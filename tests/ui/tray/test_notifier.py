"""The notifier on a private session bus, with a test notification server."""

import time
from types import SimpleNamespace

import pytest

from capture.process import Process
from netappmine.daemon.ipc.monitor_protocol import ActiveFinding
from netappmine.model.findings import HIGH, LOW, MEDIUM
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS
from tests.ui.helpers import add_to_history, wait_for_ui
from ui.messages import ShowWindow
from ui.tray import notifier as notifier_module

pytestmark = [pytest.mark.linux, pytest.mark.needs("dbus-daemon")]


def build_finding(name, severity=MEDIUM, **fields):
    return ActiveFinding(name, severity, f"Title {name}", f"<b>{name}</b>", **fields)


def wait_until_sent(notifier):
    wait_for_ui(lambda: not (notifier.is_sending or notifier.is_preparing_digest))


def test_notifier_retries_until_a_server_starts_and_a_click_opens_the_finding(
    start_notification_server, create_notifier, monitor, qtbot
):
    notifier = create_notifier()
    monitor.set_state("watching", findings=(build_finding("a"),))
    wait_for_ui(notifier.retry_timer.isActive)
    server = start_notification_server()
    wait_for_ui(notifier.cooldown_timer.isActive)
    assert server.received == [("Title a", "&lt;b&gt;a&lt;/b&gt;", 1)]
    with qtbot.waitSignal(notifier.show_requested) as emitted:
        server.click_notification(1)
    assert emitted.args == [ShowWindow("Findings", "a", activation_token="token")]


def test_more_severe_alarm_skips_the_cooldown_and_others_are_merged(
    start_notification_server, create_notifier, monitor
):
    server = start_notification_server()
    notifier = create_notifier()
    findings = (build_finding("a"), build_finding("b", HIGH), build_finding("c"), build_finding("d"))
    for finding_count in (1, 2, 4):
        monitor.set_state("watching", findings=findings[:finding_count])
        wait_until_sent(notifier)
    assert [(title, urgency) for title, _, urgency in server.received] == [("Title a", 1), ("Title b", 2)]
    notifier.cooldown_timer.start(1)
    wait_for_ui(lambda: len(server.received) == 3)
    assert server.titles[2] == "Title d, and 1 more"


def test_notifier_of_the_next_login_reports_only_new_findings(start_notification_server, create_notifier, monitor):
    server = start_notification_server()
    first_notifier = create_notifier()
    monitor.set_state("watching", findings=(build_finding("a"),))
    wait_for_ui(first_notifier.cooldown_timer.isActive)
    second_notifier = create_notifier()
    monitor.set_state("watching", findings=(build_finding("a"), build_finding("b")))
    wait_for_ui(second_notifier.cooldown_timer.isActive)
    assert server.titles == ["Title a", "Title b"]


def test_notes_are_merged_into_one_digest_per_day(start_notification_server, create_notifier, monitor, monkeypatch):
    server = start_notification_server()
    notifier = create_notifier()
    notes = (build_finding("a", LOW), build_finding("b", LOW), build_finding("c", LOW))
    monitor.set_state("watching", findings=notes[:1])
    wait_until_sent(notifier)
    assert server.received == []
    tomorrow = time.time() + notifier_module.DIGEST_INTERVAL_SECONDS
    monkeypatch.setattr(notifier_module, "time", SimpleNamespace(time=lambda: tomorrow))
    for note_count in (2, 3):
        monitor.set_state("watching", findings=notes[:note_count])
        wait_until_sent(notifier)
    assert server.received == [("2 notes to read", "Title a and Title b.", 1)]
    requests = []
    notifier.show_requested.connect(requests.append)
    server.click_notification(1)
    assert wait_for_ui(lambda: requests)[0].page == "Changes"


def test_digest_reports_changes_without_notes_and_is_silent_on_a_day_with_neither(
    start_notification_server, create_notifier, monitor, monkeypatch
):
    clock = SimpleNamespace(time=lambda: START_SECONDS)
    monkeypatch.setattr(notifier_module, "time", clock)
    server = start_notification_server()
    notifier = create_notifier()

    def run_day(day_index, *processes):
        """Poll every hour from each of `processes`, and return the titles of the day's notifications."""
        day_start = START_SECONDS + day_index * 86_400
        start_times = range(day_start, day_start + 86_400, 3600)
        add_to_history([PlannedConnection(process, start, REMOTE_IP) for start in start_times for process in processes])
        earlier_count = len(server.titles)
        clock.time = lambda: day_start + 86_400
        monitor.changed.emit()
        wait_until_sent(notifier)
        return server.titles[earlier_count:]

    new_program = Process(9, "/usr/bin/notes")
    assert run_day(0, MAILER) == []  # everything is new on the first day
    assert run_day(1, MAILER) == []
    assert run_day(2, MAILER, new_program) == ["1 change to read"]
    assert server.received[0][1].startswith("notes is new")
    assert run_day(3, MAILER, new_program) == []


def test_end_of_learning_is_notified_once_across_logins(start_notification_server, create_notifier, monitor):
    server = start_notification_server()
    for _ in range(2):
        notifier = create_notifier()
        monitor.set_state("starting")
        monitor.set_state("watching", is_learning_complete=True)
        wait_until_sent(notifier)
    assert server.titles == [notifier_module.LEARNING_FINISHED.title]


def test_lock_violations_neither_wait_for_nor_delay_other_alarms(start_notification_server, create_notifier, monitor):
    def build_violation(index):
        return build_finding(f"violation {index}", is_lock_violation=True)

    server = start_notification_server()
    create_notifier()
    findings = ()
    for new_findings, expected_count in (
        ([build_violation(1)], 1),
        ([build_finding("alarm 1")], 2),
        ([build_finding("alarm 2"), build_violation(2)], 3),
        ([build_violation(3), build_violation(4)], 4),
    ):
        findings += tuple(new_findings)
        monitor.set_state("watching", findings=findings)
        wait_for_ui(lambda count=expected_count: len(server.received) == count)
    assert server.titles == ["Title violation 1", "Title alarm 1", "Title violation 2", "Title violation 4, and 1 more"]


def test_finding_reopened_after_a_verdict_notifies_again(start_notification_server, create_notifier, monitor):
    server = start_notification_server()
    cooldown_timer = create_notifier().cooldown_timer
    for partial_verdict_id in (0, 7):
        monitor.set_state("watching", findings=(build_finding("a", partial_verdict_id=partial_verdict_id),))
        wait_for_ui(cooldown_timer.isActive)
        cooldown_timer.stop()
    assert server.titles == ["Title a", "Title a"]


def test_dismissing_the_first_notification_keeps_the_later_ones(
    start_notification_server, create_notifier, monitor, qtbot
):
    server = start_notification_server()
    notifier = create_notifier()
    findings = (build_finding("a"), build_finding("b", HIGH), build_finding("c", is_lock_violation=True))
    for finding_count in (1, 2):
        monitor.set_state("watching", findings=findings[:finding_count])
        wait_until_sent(notifier)
    server.dismiss_notification(1)
    monitor.set_state("watching", findings=findings)
    wait_until_sent(notifier)
    assert server.visible_ids == {2, 3}
    with qtbot.waitSignal(notifier.show_requested) as emitted:
        server.click_notification(2)
    assert emitted.args == [ShowWindow("Findings", "b", activation_token="token")]
    wait_for_ui(lambda: server.visible_ids == {3})


@pytest.mark.parametrize("restarts_bus", [False, True])
def test_id_reused_by_a_restarted_server_opens_only_the_new_finding(
    start_notification_server, create_notifier, private_bus, monitor, restarts_bus
):
    old_server = start_notification_server()
    notifier = create_notifier()
    show_requests = []
    notifier.show_requested.connect(show_requests.append)
    monitor.set_state("watching", findings=(build_finding("old"),))
    wait_for_ui(notifier.cooldown_timer.isActive)
    notifier.cooldown_timer.stop()
    old_server.close()
    if restarts_bus:
        private_bus.stop()
        private_bus.start()
    new_server = start_notification_server()
    monitor.set_state("watching", findings=(build_finding("old"), build_finding("new")))
    wait_for_ui(notifier.cooldown_timer.isActive)
    new_server.click_notification(1)
    wait_for_ui(lambda: not new_server.visible_ids)
    assert show_requests == [ShowWindow("Findings", "new", activation_token="token")]
