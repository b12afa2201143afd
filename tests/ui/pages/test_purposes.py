"""Purposes on the window's pages."""

from PySide6.QtCore import Qt

from netappmine.concepts.time_units import SECOND
from netappmine.daemon.ipc.monitor_protocol import LiveActivity
from netappmine.model.live import HostActivity
from tests.support.captures import REMOTE_IP, START_SECONDS
from tests.support.purpose_traffic import PURPOSE_CONNECTIONS, TELEMETRY_HOST, UNKNOWN_HOST
from tests.ui.helpers import show_page, wait_until_idle
from ui.pages.connections import SORT_COLUMNS


def read_column(table, title):
    (column,) = (column for column in table.columns if column.title == title)
    return [column.format_text(row) for row in table.rows]


def accept_with_scope(window, scope_label):
    window.page.verdict_bar.scope_box.setCurrentText(scope_label)
    window.page.verdict_bar.accept_action.trigger()
    wait_until_idle(window)


def test_accepted_routine_is_no_longer_unexplained_and_keeps_its_row(open_window):
    window = open_window(PURPOSE_CONNECTIONS)
    page = show_page(window, "Patterns", "svchost")
    assert page.review_bar.progress_label.text().startswith("1 routine to review")
    assert read_column(page.routine_table, "Purpose") == ["Unexplained", "Telemetry", "Updates"]
    accept_with_scope(window, "for this destination")
    assert read_column(page.routine_table, "Purpose") == ["Accepted", "Telemetry", "Updates"]
    assert read_column(page.routine_table, "Routine")[0] == UNKNOWN_HOST


def test_purpose_is_accepted_for_one_application_or_all_and_can_be_undone(open_window):
    window = open_window(PURPOSE_CONNECTIONS)
    page = show_page(window, "Patterns", "*")

    def get_accepted_apps():
        return {routine.parts[0].app for routine in page.routine_table.rows if routine.answer}

    page.routine_table.selectRow(read_column(page.routine_table, "Routine").index(TELEMETRY_HOST))
    accept_with_scope(window, "for all its telemetry")
    assert get_accepted_apps() == {"svchost"}
    window.source.undo_verdict()
    wait_until_idle(window)
    assert get_accepted_apps() == set()
    accept_with_scope(window, "for telemetry everywhere")
    assert get_accepted_apps() == {"svchost", "mailer"}


def test_application_page_shows_its_description_and_the_purposes_of_each_domain(open_window):
    page = show_page(open_window(PURPOSE_CONNECTIONS), "Applications", "svchost")
    assert "Windows" in page.summary_facts.values["Description"]
    assert page.purpose_pills.accessibleName() == "1 unexplained, Telemetry, Updates"
    assert read_column(page.destination_table, "Purpose") == ["updates, telemetry", "telemetry", "updates", "", ""]
    assert read_column(page.destination_table, "Company or owner")[:3] == ["Microsoft"] * 3


def test_privacy_ranking_opens_the_connections_that_it_counts(open_window, qtbot):
    window = open_window(PURPOSE_CONNECTIONS)
    window.page.tabs.setCurrentIndex(1)
    wait_until_idle(window)
    table = window.page.privacy_table
    assert read_column(table, "Application") == ["svchost", "mailer"]
    table.selectRow(0)
    qtbot.keyClick(table, Qt.Key.Key_Return)
    wait_until_idle(window)
    assert window.page.purpose_box.currentText() == "Telemetry and ads"
    assert [connection.host for connection in window.page.table.rows] == [TELEMETRY_HOST] * table.rows[0].connections


def test_connections_are_sorted_and_filtered_by_purpose(open_window):
    window = open_window(PURPOSE_CONNECTIONS)
    page = show_page(window, "Connections")
    page.table.horizontalHeader().setSortIndicator(SORT_COLUMNS.index("purpose"), Qt.SortOrder.DescendingOrder)
    wait_until_idle(window)
    assert list(dict.fromkeys(read_column(page.table, "Purpose"))) == ["Updates", "Telemetry", ""]
    page.table.selectRow(0)
    page.table.row_activated.emit()
    assert (page.facts.values["Purpose"], page.facts.values["Company"]) == ("Updates: Windows Update", "Microsoft")
    page.purpose_box.setCurrentText("Unknown purpose")
    wait_until_idle(window)
    assert {connection.host for connection in page.table.rows} == {UNKNOWN_HOST}


def test_now_page_shows_the_purpose_and_company_of_a_destination(open_window, monitor):
    page = show_page(open_window(monitor=monitor), "Now")
    activity = HostActivity(
        app="svchost",
        on_behalf_of=None,
        host=TELEMETRY_HOST,
        rate_out=100,
        rate_in=100,
        connections=1,
        ip=REMOTE_IP,
        proto="tcp",
        port=443,
        domain="microsoft.com",
        owner="Akamai",
        country="US",
        lists=(),
        pid=8,
        command="svchost",
        purpose="telemetry",
        company="Microsoft",
    )
    page._add_activity(LiveActivity(START_SECONDS * SECOND, [activity], is_warmed_up=True))
    assert read_column(page.activity_table, "Purpose") == ["", "Telemetry"]
    assert read_column(page.activity_table, "Company") == ["", "Microsoft"]
