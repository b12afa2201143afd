"""The open windows of one process, one for each data source."""

import os
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QApplication

from netappmine.daemon.ipc.monitor_protocol import MonitorStatus
from netappmine.daemon.ipc.transport import Channel
from ui.background_reader import BackgroundReader
from ui.messages import AttachWindow, QuitApplication, ShowWindow, TrayMessage, WindowMessage
from ui.monitor_controller import MonitorController
from ui.window.main_window import MainWindow
from ui.window.sidebar import ALL_TIME_LABEL


class WindowRegistry(QObject):
    """The process exits when its last window closes."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[Path, ...], MainWindow] = {}
        self._monitor: MonitorController | None = None
        self._tray_channel: Channel[WindowMessage, TrayMessage] | None = None

    def attach_to_tray(self, tray_channel: Channel[WindowMessage, TrayMessage], database_path: Path) -> None:
        """Register as the window process of the tray application, which replies with its status and a `ShowWindow`."""
        self._tray_channel = tray_channel
        self._monitor = MonitorController(database_path, self)
        self._monitor.requested.connect(tray_channel.send)
        reader = BackgroundReader(self)
        reader.received.connect(self._handle_message)
        reader.ended.connect(self._quit_application)
        reader.start(lambda: iter(tray_channel.receive, None))
        tray_channel.send(AttachWindow())

    def open_window(self, paths: Sequence[Path] = ()) -> MainWindow:
        """Create or raise the window on `paths`, or on the live history if `paths` is empty."""
        key = tuple(paths)
        if key not in self._windows:
            window = MainWindow(key, None if key else self._monitor)
            window.open_requested.connect(self.open_window)
            window.quit_requested.connect(self._quit_application)
            window.closed.connect(lambda: self._remove_window(key))
            self._windows[key] = window
        window = self._windows[key]
        window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        window.show()
        window.raise_()
        window.activateWindow()
        return window

    def close(self) -> None:
        for window in self._windows.values():
            window.source.close()

    def _show_history_window(self, request: ShowWindow) -> None:
        if request.activation_token:
            os.environ["XDG_ACTIVATION_TOKEN"] = request.activation_token  # Qt reads it when it activates a window
        window = self.open_window()
        if request.page:
            window.sidebar.select_period(ALL_TIME_LABEL)
            window.show_page(request.page, request.subject or None)

    def _handle_message(self, message: WindowMessage) -> None:
        match message:
            case ShowWindow():
                self._show_history_window(message)
            case MonitorStatus() if self._monitor:
                self._monitor.set_status(message)
            case QuitApplication():
                QApplication.exit()

    def _quit_application(self) -> None:
        """Exit this process and the tray application."""
        if self._tray_channel:
            self._tray_channel.send(QuitApplication())
        QApplication.exit()

    def _remove_window(self, key: tuple[Path, ...]) -> None:
        self._windows.pop(key).deleteLater()
        if not self._windows:
            QApplication.exit()
