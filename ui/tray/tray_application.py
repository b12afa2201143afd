"""The tray application. It supervises the monitor, sends notifications, and starts the window process on demand."""

import sys
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, QProcess, QTimer, Signal
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from netappmine.daemon.ipc import transport
from netappmine.system import desktop_integration, permissions
from netappmine.system.commands import build_command
from netappmine.system.upgrades import UpgradeDetector
from ui.messages import (
    AttachWindow,
    QuitApplication,
    ShowWindow,
    StartMonitor,
    TrayMessage,
    WindowMessage,
    get_tray_socket_path,
)
from ui.monitor_controller import MonitorController
from ui.tray.monitor_supervisor import MonitorSupervisor
from ui.tray.notifications import NotificationService, TrayNotificationService
from ui.tray.notifier import Notifier
from ui.tray.question_notifier import QuestionNotifier
from ui.tray.tray_icon import TrayIcon
from ui.widgets import icons

UPGRADE_CHECK_INTERVAL_MS = 15_000
WINDOW_EXIT_TIMEOUT_MS = 1000

type ClientChannel = transport.Channel[TrayMessage, WindowMessage]


class TrayApplication(QObject):
    _message_received = Signal(object, object)
    """Carries a client's channel and its message to the UI thread. None means that the client disconnected."""

    def __init__(self, database_path: Path, hidden: bool) -> None:
        super().__init__()
        self._window_channel: ClientChannel | None = None
        self._last_show_request = ShowWindow()
        """It is sent to the window process once that has started and attached."""
        self._message_received.connect(self._handle_message)
        database_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        socket_path = get_tray_socket_path(database_path)
        self._server = transport.ChannelServer[TrayMessage, WindowMessage](socket_path, TrayMessage, self._serve_client)
        self._window_process = QProcess(self)
        self._window_process.setProcessChannelMode(QProcess.ProcessChannelMode.ForwardedChannels)
        self._window_process.finished.connect(self._handle_window_exit)

        self._monitor = MonitorController(database_path, self)
        self._monitor.changed.connect(self._send_status)
        self._supervisor = MonitorSupervisor(self._monitor)
        self._tray_icon = TrayIcon(self._monitor, self)
        self._tray_icon.show_requested.connect(self.show_window)
        self._tray_icon.quit_requested.connect(QApplication.exit)
        self._tray_icon.show()
        with suppress(OSError):
            desktop_integration.install_menu_entry(icons.build_logo_svg())
        notification_service = create_notification_service(self._tray_icon)
        QuestionNotifier(self._monitor, notification_service)
        notifier = Notifier(self._monitor, notification_service)
        notifier.show_requested.connect(self.show_window)

        self.needs_restart = False
        """Set when the event loop exits because a newer release has been installed."""
        self._upgrade_detector = UpgradeDetector()
        upgrade_timer = QTimer(self)
        upgrade_timer.timeout.connect(self._check_for_upgrade)
        upgrade_timer.start(UPGRADE_CHECK_INTERVAL_MS)

        if database_path.exists() and permissions.has_capture_permission():
            self._supervisor.handle_request(StartMonitor())
        if not hidden:
            self.show_window(ShowWindow())

    def show_window(self, request: ShowWindow) -> None:
        self._last_show_request = request
        if self._window_channel:
            self._window_channel.send(request)
        elif self._window_process.state() == QProcess.ProcessState.NotRunning:
            program, *arguments = build_command()
            self._window_process.start(program, [*arguments, "gui", "--window"])

    def close(self) -> None:
        self._window_process.blockSignals(True)
        self._server.close()
        if self._window_channel:
            self._window_channel.send(QuitApplication())
        self._supervisor.close()
        if not self._window_process.waitForFinished(WINDOW_EXIT_TIMEOUT_MS):
            self._window_process.kill()
            self._window_process.waitForFinished()

    def _check_for_upgrade(self) -> None:
        """Exit for a restart after an upgrade, unless that would close the window or prompt for a password."""
        is_upgraded = self._upgrade_detector.is_upgraded()
        if is_upgraded and not self._window_channel and self._supervisor.can_restart_without_password:
            self.needs_restart = True
            QApplication.exit()

    def _serve_client(self, channel: ClientChannel) -> None:
        """Forward the messages of `channel` to the UI thread. The server calls this in one thread for each client."""
        with suppress(RuntimeError):  # `emit` raises it if Qt has deleted this object
            for message in iter(channel.receive, None):
                self._message_received.emit(channel, message)
            self._message_received.emit(channel, None)

    def _handle_message(self, channel: ClientChannel, message: TrayMessage | None) -> None:
        match message:
            case None:
                if channel is self._window_channel:
                    self._window_channel = None
            case ShowWindow():
                self.show_window(message)
            case QuitApplication():
                QApplication.exit()
            case AttachWindow():
                self._window_channel = channel
                self._send_status()
                self.show_window(self._last_show_request)
            case _:
                self._supervisor.handle_request(message)

    def _handle_window_exit(self) -> None:
        """Exit if the desktop has no system tray to reopen the window from, and no monitor is running."""
        if not (QSystemTrayIcon.isSystemTrayAvailable() or self._monitor.is_running):
            QApplication.exit()

    def _send_status(self) -> None:
        if self._window_channel:
            self._window_channel.send(self._monitor.status)


def create_notification_service(tray_icon: QSystemTrayIcon) -> NotificationService:
    """Return the freedesktop service on Linux, with the tray icon's as its fallback, and otherwise the tray icon's."""
    tray_service = TrayNotificationService(tray_icon)
    if sys.platform == "linux":
        from ui.tray.freedesktop_notifications import FreedesktopNotificationService  # jeepney is Linux-only

        return FreedesktopNotificationService(tray_service)
    return tray_service
