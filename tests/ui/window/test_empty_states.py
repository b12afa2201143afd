from netappmine.resources import get_sample_capture_path
from netappmine.system.permissions import get_permission_fix_command
from tests.ui.helpers import MAILER_CONNECTIONS, click_and_wait, get_empty_state_buttons
from ui.messages import StartMonitor


def test_first_run_explains_the_permission_and_offers_monitoring_or_a_sample(open_window, monitor, qtbot):
    window = open_window(monitor=monitor)
    empty_state = window.empty_state
    assert "permission" in empty_state.text_label.text()
    assert get_empty_state_buttons(window) == ["Start monitoring", "Explore a sample"]
    with qtbot.waitSignal(window.open_requested) as emitted:
        empty_state.buttons[1].click()
    assert emitted.args == [[get_sample_capture_path()]]
    empty_state.buttons[0].click()
    assert monitor.requests == [StartMonitor()]
    monitor.set_state("watching", interfaces=("eth0",), owner_source="probe")
    assert window.page.activity_table.isVisible()
    window.show_page("Overview")
    assert empty_state.title_label.text() == "Waiting for traffic"


def test_missing_permission_shows_the_fix_command(open_window, monitor):
    window = open_window(monitor=monitor)
    monitor.set_state("trouble", problem="watching the network needs permission", needs_permission=True)
    assert window.empty_state.command_edit.text() == get_permission_fix_command()
    assert window.empty_state.text_label.text() == "Watching the network needs permission."


def test_invalid_file_shows_an_error_with_the_file_name(open_window, tmp_path):
    path = tmp_path / "<b>notes.txt"
    path.write_text("hello there, this is no capture at all")
    window = open_window(path)
    assert "<b>notes.txt" in window.empty_state.text_label.text()
    assert get_empty_state_buttons(window) == ["Try again", "Open another file"]


def test_loading_can_be_canceled_and_retried(open_window):
    window = open_window(MAILER_CONNECTIONS)
    window.source.open_data()
    assert get_empty_state_buttons(window) == ["Cancel"]
    window.empty_state.buttons[0].click()
    assert window.source.client.is_idle
    assert not window.page.isVisible()
    click_and_wait(window, window.empty_state.buttons[0])
    assert window.page.isVisible()
