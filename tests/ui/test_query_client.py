import pytest
from PySide6.QtWidgets import QMessageBox

from netappmine.daemon.ipc import query_protocol
from netappmine.engine.interface import QueryInterface
from tests.ui.helpers import MAILER_CONNECTIONS, get_empty_state_buttons, wait_until_idle
from ui import query_client


def test_worker_that_cannot_start_shows_a_retry_button(open_window, monkeypatch):
    monkeypatch.setattr(query_protocol, "WORKER_COMMAND", ["/nonexistent/python"])
    assert "Try again" in get_empty_state_buttons(open_window(MAILER_CONNECTIONS))


def test_failed_action_shows_an_error_and_keeps_the_page(open_window, tmp_path):
    window = open_window(MAILER_CONNECTIONS)
    window.show_page("Connections")
    window.page.export_connections(tmp_path / "missing/out.csv")
    wait_until_idle(window)
    assert "out.csv: No such file" in window.findChild(QMessageBox).text()
    assert window.page.isVisible()


@pytest.mark.parametrize(("is_background", "expected_visibility"), [(True, []), (False, [True, False])])
def test_slow_query_shows_progress_only_in_the_foreground(open_window, monkeypatch, is_background, expected_visibility):
    monkeypatch.setattr(query_client, "BUSY_DELAY_MS", 1)
    window = open_window(MAILER_CONNECTIONS)
    client = window.source.client
    client.stop()  # the next query is slow, because it must start a worker
    visibility = []
    client.busy_changed.connect(lambda: visibility.append(window.sidebar.progress_bar.isVisible()))
    with client.use_background_mode(is_background):
        client.send_query(lambda _: None, QueryInterface.get_notes)
    wait_until_idle(window)
    assert visibility == expected_visibility
    assert not window.sidebar.progress_bar.isVisible()
