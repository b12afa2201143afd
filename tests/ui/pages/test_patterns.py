import pytest
from PySide6.QtCore import QPoint, Qt

from capture.process import Process
from netappmine.concepts.time_units import DAY
from netappmine.model.time_periods import Period
from netappmine.presentation.patterns import format_pattern
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS
from tests.ui.helpers import PROXY_SAMPLE, WEEK_SAMPLE, click_and_wait, show_page, wait_for_ui, wait_until_idle


def test_selected_pattern_is_connected_to_every_participating_application(open_window, qtbot):
    page = show_page(open_window(PROXY_SAMPLE), "Patterns", "firefox")
    roster = page.roster_table
    patterns = page.dataset_patterns.patterns
    assert page.routine_table.rows == list(patterns)
    page.routine_table.selectRow(1)
    wait_for_ui(lambda: page.heatmap.counts == page.pattern.timing.hourly_counts)
    assert page.summary_label.text().startswith(format_pattern(patterns[1], "firefox"))
    assert {row.key for row in roster.rows if roster.get_row_style(row).highlighted} == {"firefox", "privoxy"}
    assert roster.row_model.keys == ["*", "firefox", "privoxy"]
    assert sum(page.heatmap.counts.values()) == page.pattern.count
    qtbot.mouseMove(roster.viewport(), QPoint(30, roster.rowViewportPosition(2) + 5))
    emphasized_rows = wait_for_ui(page.connector_lines.get_emphasized_rows)
    assert {page.item_table.rows[index].value.app for index in emphasized_rows} == {"privoxy"}


def test_arrow_keys_navigate_applications_and_patterns(open_window, qtbot):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Patterns", "chronyd")
    qtbot.keyClick(page.roster_table, Qt.Key.Key_Down)
    wait_until_idle(window)
    qtbot.keyClick(page.roster_table, Qt.Key.Key_Right)
    assert page.title_label.text() == "firefox"
    assert page.pattern == page.dataset_patterns.patterns[1]
    for _ in range(2):
        qtbot.keyClick(page.item_table, Qt.Key.Key_Left)
    assert page.pattern == page.dataset_patterns.patterns[-1]


@pytest.mark.parametrize("is_classic", [False, True])
def test_enter_on_a_routine_or_item_opens_its_connections(open_window, qtbot, is_classic):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Patterns", "thunderbird")
    if is_classic:
        page.classic_action.trigger()
    wait_until_idle(window)
    assert ("/16" in str(page.pattern.items[0])) == is_classic
    item_rows = [(page.item_table, index) for index in range(len(page.item_table.rows))]
    for table, index in [(page.routine_table, 0), *item_rows]:
        show_page(window, "Patterns")
        table.selectRow(index)
        qtbot.keyClick(table, Qt.Key.Key_Return)
        wait_until_idle(window)
        assert {(row.app, row.remote_port) for row in window.page.table.rows} == {("thunderbird", 993)}


def test_changing_the_support_or_the_period_mines_again(open_window):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Patterns", "firefox")
    page.support_actions.actions()[1].trigger()
    wait_until_idle(window)
    assert page.dataset_patterns.support == 0.5
    total_record_count = page.dataset_patterns.record_count
    window.sidebar.select_period("Last 24 hours")
    wait_until_idle(window)
    assert 0 < page.dataset_patterns.record_count < total_record_count / 3
    window.sidebar.select_period(Period(0, DAY))
    wait_until_idle(window)
    assert window.empty_state.title_label.text() == "Nothing in this period"
    click_and_wait(window, window.empty_state.buttons[0])
    assert page.isVisible()
    assert page.dataset_patterns.record_count == total_record_count


def test_heatmap_counts_occurrences_by_local_hour(open_window, monkeypatch):
    monkeypatch.setenv("TZ", "UTC-5:30")
    start = START_SECONDS + 20 * 3600
    connections = [PlannedConnection(MAILER, start + 60 * minute, REMOTE_IP) for minute in range(30)]
    heatmap = show_page(open_window(connections), "Patterns").heatmap
    assert {hour % 24: count for hour, count in heatmap.counts.items()} == {1: 30}
    assert heatmap.format_title() == "When it occurs"  # half an hour of monitoring is too short for a night share


def test_page_lists_200_applications_and_a_pattern_of_60_items(open_window):
    processes = [Process(pid, f"/opt/program{pid}") for pid in range(1, 201)]
    connections = [
        PlannedConnection(process, START_SECONDS + 9000 + 20 * process.pid, REMOTE_IP) for process in processes
    ]
    connections += [
        PlannedConnection(process, START_SECONDS + 60 * minute, f"10.{process.pid}.0.1")
        for process in processes[::10]
        for minute in range(20)
    ]
    page = show_page(open_window(connections), "Patterns", "program1")
    assert (len(page.pattern.items), len(page.item_table.rows), len(page.roster_table.rows)) == (60, 20, 201)


def test_hide_accepted_removes_an_accepted_routine(open_window):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Patterns", "firefox")
    total_count = len(page.dataset_patterns.patterns)
    accepted_pattern = page.pattern
    page.verdict_bar.accept_action.trigger()
    wait_until_idle(window)
    page.hide_accepted_action.trigger()
    wait_until_idle(window)
    assert accepted_pattern not in page.routine_table.rows
    assert 0 < len(page.routine_table.rows) < total_count
    assert page.heatmap.counts == page.pattern.timing.hourly_counts
