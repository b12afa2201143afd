"""Slow actions, which must not delay the window's queries."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.ui.helpers import MAILER_CONNECTIONS, show_page, wait_for_ui, wait_until_idle
from ui.dialogs.add_list import AddListDialog
from ui.widgets.task_bar import TaskBar

HOST_COUNT = 40_000
LIST_CONTENT = "".join(f"host{index}.tracker.example\n" for index in range(HOST_COUNT)).encode()
CHUNK_COUNT = 8
CHUNK_INTERVAL_SECONDS = 0.05


@pytest.fixture
def list_server():
    """Serves most of a list, and the rest once `may_finish` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(LIST_CONTENT)))
            self.end_headers()
            chunk_size = len(LIST_CONTENT) // CHUNK_COUNT + 1
            for index in range(CHUNK_COUNT):
                server.may_finish.wait(None if index == CHUNK_COUNT - 1 else CHUNK_INTERVAL_SECONDS)
                self.wfile.write(LIST_CONTENT[index * chunk_size : (index + 1) * chunk_size])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.may_finish = threading.Event()
        server.handle_error = lambda *_: None  # a canceled download closes the socket
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.may_finish.set()
        server.shutdown()


@pytest.mark.parametrize("should_cancel", [False, True])
def test_stalled_download_shows_progress_and_does_not_delay_queries(
    open_window, list_server, save_screenshots, should_cancel
):
    window = open_window(MAILER_CONNECTIONS)
    page = show_page(window, "Rules")
    page.add_list_button.click()
    dialog = page.findChild(AddListDialog)
    dialog.name_edit.setText("mine")
    dialog.source_edit.setText(f"http://127.0.0.1:{list_server.server_port}/list.txt")
    dialog.ok_button.click()
    task_bar = window.findChild(TaskBar)
    wait_for_ui(lambda: task_bar.progress_bar.maximum() and task_bar.progress_bar.value() > 0)
    window.show_page("Connections")
    wait_for_ui(lambda: len(window.page.table.rows) == len(MAILER_CONNECTIONS))
    save_screenshots(window, "download")

    if should_cancel:
        task_bar.cancel_button.click()
    list_server.may_finish.set()
    wait_until_idle(window)
    assert [info.name_count for info in show_page(window, "Rules").list_table.rows] == (
        [] if should_cancel else [HOST_COUNT]
    )
    assert not any(task_bar.isVisible() for task_bar in window.findChildren(TaskBar))
