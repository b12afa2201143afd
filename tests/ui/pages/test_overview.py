import pytest
from PySide6.QtCore import QPoint, Qt

from capture.process import Process
from netappmine.concepts.time_units import HOUR, MINUTE
from netappmine.daemon.ipc.monitor_protocol import ActiveFinding
from netappmine.model.findings import HIGH
from netappmine.model.time_periods import Period
from sample_pcaps.synthesis import PlannedConnection, plan_dns_lookup
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, build_pcap, build_tcp_packet
from tests.support.commands import read_json_rows
from tests.support.paths import SAMPLES_DIRECTORY
from tests.ui.helpers import WEEK_SAMPLE, add_to_history, click_and_wait, show_page, wait_until_idle
from ui.widgets.colors import ColorRole

ORDINARY_CONNECTIONS = [PlannedConnection(MAILER, START_SECONDS, REMOTE_IP, "mail.letterbox.example")]


def get_step_center(chart, index):
    return QPoint(round(chart.map_time_to_x(chart.axis_start + (index + 0.5) * chart.step_duration)), 40)


def drag_over_steps(qtbot, chart, first_index, last_index):
    end = get_step_center(chart, last_index)
    qtbot.mousePress(chart, Qt.MouseButton.LeftButton, pos=get_step_center(chart, first_index))
    qtbot.mouseMove(chart, end)
    qtbot.mouseRelease(chart, Qt.MouseButton.LeftButton, pos=end)


def test_overview_totals_equal_those_of_the_apps_command(open_window):
    window = open_window(WEEK_SAMPLE)
    page = window.page
    apps = read_json_rows("apps", SAMPLES_DIRECTORY / WEEK_SAMPLE)
    assert page.stat_buttons["Connections"].value_label.text() == f"{sum(app['connections'] for app in apps):,}"
    assert sum(step.bytes_out for step in page.chart.steps) == sum(app["bytes_out"] for app in apps)
    assert page.app_table.rows[0].key == "jotter"
    assert page.destination_table.rows[0].value.name == "jotter.example"
    assert "Local addresses" in page.banner.detail_label.text()
    click_and_wait(window, page.stat_buttons["Sent"])
    assert window.page.table.rows[0].bytes_out > 300e6


def test_chart_names_the_application_of_a_spike_and_zooms_on_a_drag(open_window, qtbot, save_screenshots):
    window = open_window(WEEK_SAMPLE)
    chart = window.page.chart
    spike_index = max(range(len(chart.steps)), key=lambda index: chart.steps[index].bytes_out)
    spike_start = chart.steps[spike_index].start
    assert chart.get_tooltip_lines(get_step_center(chart, spike_index))[2] == "99% of it by jotter"
    drag_over_steps(qtbot, chart, spike_index + 1, spike_index)
    wait_until_idle(window)
    assert window.source.scope.period == Period(spike_start, spike_start + 2 * HOUR)
    assert chart.step_duration == MINUTE
    assert window.page.app_table.rows[0].key == "jotter"
    save_screenshots(window, "spike")
    click_and_wait(window, window.sidebar.back_button)
    assert chart.step_duration == HOUR
    assert window.sidebar.period_box.currentText() == "All time"


def test_headline_counts_open_alarms_and_shows_a_check_mark_only_without_them(open_window):
    window = open_window(WEEK_SAMPLE)
    banner = window.page.banner
    assert (banner.headline.title, banner.headline.role) == ("2 open alarms", ColorRole.ALARM)
    assert banner.headline.subtitle == "From jotter and refresh.py."
    click_and_wait(window, banner.findings_button)
    for _ in range(2):
        window.page.verdict_bar.accept_action.trigger()
        wait_until_idle(window)
    show_page(window, "Overview")
    assert (banner.headline.title, banner.headline.symbol) == ("No open alarms", "watching")


@pytest.mark.parametrize("has_alarm", [False, True])
def test_monitor_problem_is_shown_with_or_without_an_alarm(open_window, monitor, has_alarm):
    dropper_connection = PlannedConnection(Process(9, "/tmp/.cache/dropper"), START_SECONDS, REMOTE_IP, port=4444)
    add_to_history([*ORDINARY_CONNECTIONS, dropper_connection] if has_alarm else ORDINARY_CONNECTIONS)
    monitor.set_state("watching")
    banner = show_page(open_window(monitor=monitor), "Overview").banner
    monitor.set_state("trouble", problem="the disk is full")
    assert banner.headline.role == (ColorRole.ALARM if has_alarm else ColorRole.WARNING)
    label = banner.warning_label if has_alarm else banner.detail_label
    assert label.isVisible()
    assert "The disk is full" in label.text()


def test_alarm_outside_the_selected_period_prevents_the_check_mark(open_window, monitor):
    add_to_history(ORDINARY_CONNECTIONS)
    monitor.set_state("watching", findings=(ActiveFinding("a", HIGH, "Title", "Summary"),))
    window = open_window(monitor=monitor)
    window.sidebar.select_period("Last 5 minutes")
    headline = show_page(window, "Overview").banner.headline
    assert (headline.title, headline.subtitle) == ("1 open alarm", "Outside the selected period.")


def test_each_breakdown_row_equals_the_command_and_opens_exactly_its_connections(open_window, tmp_path):
    window = open_window(
        [
            PlannedConnection(MAILER, START_SECONDS, "8.8.4.4", "ad.doubleclick.net"),
            PlannedConnection(MAILER, START_SECONDS + 10, "8.8.4.5", "www.google-analytics.com"),
            PlannedConnection(MAILER, START_SECONDS + 20, "193.99.144.80", "mail.letterbox.example", port=993),
            PlannedConnection(MAILER, START_SECONDS + 30, REMOTE_IP),
            plan_dns_lookup(MAILER, START_SECONDS + 40, "ad.doubleclick.net", "8.8.4.4"),
        ]
    )
    tables = window.page.breakdown_tables.values()
    expected_rows = read_json_rows("breakdown", tmp_path / "planned.pcapng")
    assert [entry._asdict() | {"apps": list(entry.apps)} for table in tables for entry in table.rows] == expected_rows
    for table in tables:
        for index, entry in enumerate(table.rows):
            table.selectRow(index)
            table.row_activated.emit()
            wait_until_idle(window)
            assert [getattr(row, entry.by) for row in window.page.table.rows] == [entry.name] * entry.connections
            show_page(window, "Overview")


def test_one_way_capture_shows_a_warning_instead_of_zero_bytes(open_window, tmp_path):
    path = tmp_path / "sent.pcap"
    path.write_bytes(build_pcap([build_tcp_packet("S", seq=0), build_tcp_packet("PA", b"x" * 900)]))
    page = open_window(path).page
    assert page.stat_buttons["Received"].value_label.text() == "Not captured"
    assert page.banner.warning_label.isVisible()
    assert "Only one direction" in page.banner.warning_label.text()
