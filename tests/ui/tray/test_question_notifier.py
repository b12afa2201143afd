"""A question about a new program, as a notification and in the window."""

import pytest

from netappmine.daemon.ipc.monitor_protocol import AnswerQuestion
from netappmine.model.applications import Actor, Application
from netappmine.model.items import Contact
from netappmine.model.questions import NewProgramQuestion
from netappmine.store.paths import get_history_path
from tests.support.commands import read_json_rows, run_netappmine
from tests.support.paths import SAMPLES_DIRECTORY
from tests.ui.helpers import WEEK_SAMPLE, show_page, wait_for_ui, wait_until_idle
from ui.dialogs.question import QuestionDialog
from ui.tray.question_notifier import MAX_NOTIFICATIONS, QuestionNotifier
from ui.tray.tray_application import create_notification_service
from ui.tray.tray_icon import TrayIcon

pytestmark = [pytest.mark.linux, pytest.mark.needs("dbus-daemon")]


def build_question(name):
    app = Application(f"/tmp/{name}", name, f"/tmp/{name}")
    contact = Contact(
        actor=Actor(app),
        ip="8.8.4.4",
        proto="tcp",
        port=443,
        direction="out",
        host="pastebin.com",
        domain="",
        zone="internet",
    )
    return NewProgramQuestion(app, contact, ("bash",), asked_at=0, held_until=1)


def test_notification_button_answers_and_an_answered_question_is_withdrawn(start_notification_server, monitor, qtbot):
    server = start_notification_server()
    QuestionNotifier(monitor, create_notification_service(TrayIcon(monitor, parent=monitor)))
    questions = tuple(build_question(f"app{index}") for index in range(MAX_NOTIFICATIONS + 1))
    monitor.set_state("watching", questions=questions)
    wait_for_ui(lambda: len(server.received) == MAX_NOTIFICATIONS)
    assert "Purpose: File sharing." in server.received[0].body
    with qtbot.waitSignal(monitor.requested) as emitted:
        server.click_notification(1, "allow-destination")
    assert emitted.args == [AnswerQuestion("/tmp/app0", "allow-destination")]
    monitor.set_state("watching", questions=questions[2:])
    wait_for_ui(lambda: server.visible_ids == {3, 4})


def test_rules_page_sets_the_policy_and_answers_a_waiting_question(open_window, monitor, qtbot):
    run_netappmine("replay", SAMPLES_DIRECTORY / WEEK_SAMPLE, "--db", get_history_path(), check=True)
    monitor.set_state("watching", questions=(build_question("updater"),))
    window = open_window(monitor=monitor)
    panel = show_page(window, "Rules").new_programs_panel
    panel.policy_box.setCurrentIndex(1)
    panel.policy_box.activated.emit(1)
    wait_until_idle(window)
    assert [rule["new_programs"] for rule in read_json_rows("block", "list")] == ["ask"]
    assert panel.policy_box.currentData() == "ask"

    window.show_page("Rules", "/tmp/updater")
    with qtbot.waitSignal(monitor.requested) as emitted:
        window.findChild(QuestionDialog).answer_buttons["block"].click()
    assert emitted.args == [AnswerQuestion("/tmp/updater", "block")]
