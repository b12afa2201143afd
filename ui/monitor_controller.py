"""The monitor's status and commands, as the tray icon and the window present them."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from netappmine.daemon.ipc.monitor_protocol import MonitorStatus, ReloadSettings, SetPaused, SetRecording
from netappmine.system import permissions, service_state
from ui.messages import InstallService, StartMonitor

STATE_TITLES = {
    "off": "Not monitoring",
    "starting": "Starting…",
    "watching": "Watching",
    "paused": "Paused",
    "trouble": "Needs attention",
}
PASSWORD_HINT = "If you are asked for your password, that is for the part that watches the network."


class MonitorController(QObject):
    """Holds the latest status and emits requests. The tray process's `MonitorSupervisor` carries them out."""

    changed = Signal()
    requested = Signal(object)
    """Carries a `MonitorRequest`."""

    def __init__(self, database_path: Path, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.database_path = database_path
        self.status = MonitorStatus()

    @property
    def is_running(self) -> bool:
        return self.status.state != "off" and not self.status.has_failed

    @property
    def needs_setup(self) -> bool:
        """Whether the capture permission is missing, and installing the service from the UI can grant it."""
        lacks_permission = self.status.needs_permission or (
            self.status.state == "off" and not permissions.has_capture_permission()
        )
        return lacks_permission and permissions.can_install_service()

    @property
    def toggle_label(self) -> str:
        """The text of a button or menu item that calls `toggle_monitoring`."""
        if self.needs_setup:
            return "Update the service" if service_state.is_installed() else "Set up monitoring"
        if not self.is_running:
            return "Start monitoring"
        return "Resume monitoring" if self.status.is_paused else "Pause monitoring"

    def set_status(self, status: MonitorStatus) -> None:
        if status != self.status:
            self.status = status
            self.changed.emit()

    def toggle_monitoring(self) -> None:
        """Request the next step for the current status: install the service, start, pause or resume."""
        if self.needs_setup:
            self.requested.emit(InstallService())
        elif self.is_running:
            self.requested.emit(SetPaused(not self.status.is_paused))
        else:
            self.requested.emit(StartMonitor())

    def reload_settings(self) -> None:
        if self.is_running:
            self.requested.emit(ReloadSettings())

    def set_recording_path(self, path: Path | None) -> None:
        """Record packets to `path`, or stop if it is None. An existing file is deleted: the user has confirmed that."""
        if path:
            with suppress(OSError):  # the monitor reports an unusable path
                path.unlink()
        self.requested.emit(SetRecording(str(path.absolute()) if path else ""))
