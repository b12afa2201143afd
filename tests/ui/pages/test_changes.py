import pytest

from capture.process import Process
from netappmine.engine.sources import open_source
from netappmine.store.paths import get_history_path
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS
from tests.ui.helpers import add_to_history, click_and_wait, show_page, trigger_row_action, wait_until_idle

HOUR = 3600
TELEMETRY_HOST = "o1.ingest.sentry.io"


def build_polls(process, host, first_hour, last_hour):
    start_times = range(START_SECONDS + first_hour * HOUR, START_SECONDS + last_hour * HOUR, HOUR // 2)
    return [PlannedConnection(process, start + len(host), REMOTE_IP, host) for start in start_times]


@pytest.fixture
def history_path():
    add_to_history([*build_polls(MAILER, "mail.example", 0, 72), *build_polls(MAILER, TELEMETRY_HOST, 60, 72)])
    return get_history_path()


def test_window_opens_on_changes_only_while_one_is_unseen(open_window, history_path, save_screenshots):
    window = open_window(history_path)
    assert (window.page.name, window.page.title_label.text()) == ("Changes", "1 change")
    save_screenshots(window, "changes")
    assert open_window(history_path).page.name == "Overview"
    add_to_history(build_polls(Process(9, "/usr/bin/notes"), "notes.example", 72, 73))
    page = open_window(history_path).page
    assert page.title_label.text() == "2 changes, 1 unseen"
    assert [node.value.change.app for node in page.table.rows if node.value.is_unseen] == ["notes"]


def test_window_on_a_capture_opens_on_the_overview(open_window):
    window = open_window("office-week.pcapng.gz")
    assert window.page.name == "Overview"
    page = show_page(window, "Changes")
    assert "refresh.py is new" in page.detail_label.text()
    click_and_wait(window, page.alarm_button)
    assert window.page.table.get_current_row().value.finding.app == "refresh.py"


def test_change_leads_to_its_routine_and_connections(open_window, history_path):
    window = open_window(history_path)
    click_and_wait(window, window.page.routine_button)
    assert window.page.name == "Patterns"
    assert TELEMETRY_HOST in window.page.routine_table.get_current_row().hosts
    show_page(window, "Changes").table.row_activated.emit()
    wait_until_idle(window)
    assert {connection.host for connection in window.page.table.rows} == {TELEMETRY_HOST}


def test_change_can_be_blocked(open_window, history_path):
    window = open_window(history_path)
    dialog = trigger_row_action(window.page.table, 0, "Block…")
    wait_until_idle(window)
    dialog.accept()
    wait_until_idle(window)
    with open_source([history_path]).api as api:
        assert [rule.to for rule in api.firewall.read_rules()] == [TELEMETRY_HOST]


def test_period_without_changes_shows_its_activity(open_window, history_path):
    window = open_window(history_path)
    window.sidebar.select_period("Last hour")
    wait_until_idle(window)
    assert window.page.title_label.text() == "Nothing changed"
    assert [entry.totals.connection_count for entry in window.page.activity_table.rows] == [4]
