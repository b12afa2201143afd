"""Test data, and functions that operate a window as a user would."""

import time

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from netappmine.daemon.ipc.monitor_protocol import MonitorStatus
from netappmine.store.paths import get_history_path
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import MAILER, REMOTE_IP, START_SECONDS, store_planned_connections
from ui.monitor_controller import MonitorController

TIMEOUT_SECONDS = 40
WEEK_SAMPLE = "office-week.pcapng.gz"
PROXY_SAMPLE = "through-a-proxy.pcapng.gz"
MAILER_CONNECTIONS = [PlannedConnection(MAILER, START_SECONDS + 60 * minute, REMOTE_IP) for minute in range(20)]


class RecordingMonitorController(MonitorController):
    """A controller without a supervisor. `requests` lists the requests that it has emitted."""

    def __init__(self):
        super().__init__(get_history_path())
        self.requests = []
        self.requested.connect(self.requests.append)

    def set_state(self, state, **fields):
        self.set_status(MonitorStatus(state, **fields))


def add_to_history(connections):
    store_planned_connections(connections, get_history_path()).database.close()


def wait_for_ui(condition):
    """Process Qt's events until `condition` returns a true value, and return it. `wait_until` would block them."""
    __tracebackhide__ = True
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        QTest.qWait(5)
        if value := condition():
            return value
        assert time.monotonic() < deadline, (
            f"wait_for_ui: {condition.__qualname__} was still false after {TIMEOUT_SECONDS} s; it returned {value!r}"
        )


def wait_until_idle(window):
    """Wait until the query worker has answered every request, and then paint `window`."""
    wait_for_ui(lambda: window.source.is_idle)
    window.repaint()
    if not window.source.is_idle:  # painting requests the rows' block statuses
        wait_until_idle(window)


def show_page(window, name, subject=None):
    """Switch to the page `name`, wait for its data, and return it."""
    window.show_page(name, subject)
    wait_until_idle(window)
    return window.page


def click_and_wait(window, button):
    button.click()
    wait_until_idle(window)


def trigger_row_action(table, row_index, text):
    """Trigger the action `text`…, or else the one that contains `text`, in a row's menu. Return its dialog, if any."""
    table.selectRow(row_index)
    table.customContextMenuRequested.emit(QPoint(5, 5))
    menu = QApplication.activePopupWidget()
    actions = {action.text().replace("&", ""): action for action in menu.actions()}
    (label,) = [f"{text}…"] if f"{text}…" in actions else (label for label in actions if text in label)
    menu.close()
    actions[label].trigger()
    return QApplication.activeModalWidget()


def click_switch(window, table, row_index):
    """Click the block switch of a row, and wait for the outcome."""
    index = table.row_model.index(row_index, len(table.columns) - 1)
    table.scrollTo(index)
    wait_until_idle(window)
    QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(index).center())
    wait_until_idle(window)


def read_block_state(window, table, row_index):
    """Return the text that a screen reader gets for the block switch of a row."""
    index = table.row_model.index(row_index, len(table.columns) - 1)
    index.data()  # requests the status of a row that has not been painted
    wait_until_idle(window)
    return index.data()


def find_menu_action(window, text):
    menus = (menu_action.menu() for menu_action in window.menuBar().actions())
    return next(action for menu in menus for action in menu.actions() if text in action.text())


def get_empty_state_buttons(window):
    """Return the texts of the visible buttons of the window's empty state."""
    return [button.text().strip() for button in window.empty_state.buttons if button.isVisible()]
