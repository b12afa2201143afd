import os

from PySide6.QtWidgets import QFileDialog

from netappmine.daemon.ipc.monitor_protocol import SetRecording
from tests.ui.helpers import MAILER_CONNECTIONS, WEEK_SAMPLE, find_menu_action, wait_until_idle


def test_view_menu_switches_the_page_and_quit_reaches_the_window(open_window, qtbot):
    window = open_window(MAILER_CONNECTIONS)
    find_menu_action(window, "Connections").trigger()
    assert window.page.name == "Connections"
    with qtbot.waitSignal(window.quit_requested):
        find_menu_action(window, "Quit").trigger()


def test_save_report_writes_the_file_and_shows_an_open_button(open_window, tmp_path):
    window = open_window(WEEK_SAMPLE)
    report_path = tmp_path / "week.html"
    window.menus.save_report(report_path)
    wait_until_idle(window)
    for expected_text in ("Medium severity", "About 26 times a day", "jotter.example"):
        assert expected_text in report_path.read_text()
    assert window.result_bar.button.text() == "Open"


def test_record_action_starts_and_stops_a_recording(open_window, monitor, tmp_path):
    window = open_window(monitor=monitor)
    recording_path = os.fspath(tmp_path / "mine.pcapng")
    monitor.set_state("watching")
    find_menu_action(window, "Record").trigger()
    window.findChild(QFileDialog).fileSelected.emit(recording_path)
    monitor.set_state("watching", recording_path=recording_path)
    find_menu_action(window, "Stop recording").trigger()
    assert monitor.requests == [SetRecording(recording_path), SetRecording()]
