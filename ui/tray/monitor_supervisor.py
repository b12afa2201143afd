"""Start the monitor process of the live history, follow its status, and forward commands to it."""

import math
from contextlib import suppress

from PySide6.QtCore import QObject, QProcess, QTimer

from netappmine.daemon.ipc import monitor_client
from netappmine.daemon.ipc.monitor_protocol import MonitorCommand, MonitorStatus, ReloadSettings, StopMonitor
from netappmine.daemon.log import get_log_path
from netappmine.daemon.restart_backoff import RestartBackoff
from netappmine.model.errors import UserError
from netappmine.store.locking import is_monitored
from netappmine.system import desktop_integration, permissions, service_state
from netappmine.system.commands import build_command, build_privileged_command
from ui.background_reader import BackgroundReader
from ui.messages import InstallService, MonitorRequest, StartMonitor
from ui.monitor_controller import MonitorController

RECONNECT_MS = 2500
FAST_RECONNECT_MS = 100
"""The reconnection interval while a monitor is expected to start listening."""
STOP_TIMEOUT_MS = 15_000
SERVICE_START_TIMEOUT_MS = 20_000
PKEXEC_NOT_AUTHORIZED_CODES = (126, 127)
RESTART_DELAYS_SECONDS = (0, math.inf)
"""A monitor that crashes is restarted at once, unless it was already restarted within `STABLE_RUN_SECONDS`."""
STABLE_RUN_SECONDS = 60


class MonitorSupervisor(QObject):
    """The monitor is either a child of this process, or runs independently, usually as the service."""

    def __init__(self, monitor: MonitorController) -> None:
        super().__init__(monitor)
        self._monitor = monitor
        self._database_path = monitor.database_path
        self._was_healthy = False
        """Whether the last status that a monitor sent reported no failure."""
        self._offline_status = MonitorStatus()
        """The status to display while no monitor is connected."""
        self._restart_backoff = RestartBackoff(RESTART_DELAYS_SECONDS, STABLE_RUN_SECONDS)
        self._child_process = QProcess(self)
        self._child_process.setStandardInputFile(QProcess.nullDevice())
        self._child_process.setStandardErrorFile(QProcess.nullDevice())
        self._child_process.finished.connect(self._handle_child_exit)
        self._installer_process = QProcess(self)
        self._installer_process.setStandardInputFile(QProcess.nullDevice())
        self._installer_process.finished.connect(self._handle_installer_exit)
        self._is_first_install = False
        self._reconnect_timer = QTimer(self, singleShot=True)
        self._reconnect_timer.timeout.connect(self._subscribe_to_status)
        self._status_reader = BackgroundReader(self)
        self._status_reader.received.connect(self._handle_status)
        self._status_reader.ended.connect(self._handle_disconnection)
        monitor.requested.connect(self.handle_request)
        self._subscribe_to_status()

    @property
    def can_restart_without_password(self) -> bool:
        """Whether monitoring would continue without a password prompt if the tray application restarted."""
        return not self._is_child_running() or permissions.has_capture_permission()

    def handle_request(self, request: MonitorRequest) -> None:
        match request:
            case InstallService():
                self._install_service(request.always)
            case StartMonitor():
                self._start_monitor()
            case _:
                self._send_command(request)

    def close(self) -> None:
        """Stop the monitor if it is a child of this process. Any other monitor keeps running."""
        self._status_reader.blockSignals(True)
        self._reconnect_timer.stop()
        self._child_process.blockSignals(True)
        self._installer_process.blockSignals(True)
        if self._is_child_running():
            if not self._send_command(StopMonitor()):
                self._child_process.terminate()
            self._child_process.waitForFinished(STOP_TIMEOUT_MS)

    def _start_monitor(self) -> None:
        """Start a child monitor if there is none at all. An existing monitor reloads, which retries after a failure."""
        if self._send_command(ReloadSettings()) or self._is_child_running() or is_monitored(self._database_path):
            return
        program, *arguments = build_command()
        self._child_process.start(program, [*arguments, "monitor", "--stay", "--db", str(self._database_path)])
        self._set_offline_status(MonitorStatus("starting"))

    def _install_service(self, always: bool | None) -> None:
        if self._installer_process.state() == QProcess.ProcessState.NotRunning:
            self._is_first_install = not service_state.is_installed()
            options = {None: [], True: ["--always"], False: ["--while-logged-in"]}[always]
            program, *arguments = build_privileged_command("pkexec", "service", "install", *options)
            self._installer_process.start(program, arguments)
            if not self._monitor.is_running:
                self._set_offline_status(MonitorStatus("starting"))

    def _handle_installer_exit(self, exit_code: int) -> None:
        if exit_code:
            self._report_installer_failure(exit_code)
            return
        if self._is_first_install:
            with suppress(OSError):
                desktop_integration.set_autostart(True)
        if self._is_child_running():
            self._send_command(StopMonitor())  # the service's monitor waits for the child to exit
        QTimer.singleShot(SERVICE_START_TIMEOUT_MS, self, self._start_if_disconnected)

    def _report_installer_failure(self, exit_code: int) -> None:
        stderr = bytes(self._installer_process.readAllStandardError().data()).decode(errors="replace").strip()
        is_unauthorized = exit_code in PKEXEC_NOT_AUTHORIZED_CODES
        problem = "permission was not given" if is_unauthorized else stderr.removeprefix("Error: ")
        self._offline_status = MonitorStatus(state="trouble", problem=problem, needs_permission=True, has_failed=True)
        is_connected = self._status_reader.is_reading
        self._monitor.set_status(
            monitor_client.read_status(self._database_path) if is_connected else self._offline_status
        )

    def _start_if_disconnected(self) -> None:
        """Fall back to a child monitor if the service did not start, as in a session without a systemd user manager."""
        if not self._status_reader.is_reading:
            self._start_monitor()

    def _send_command(self, command: MonitorCommand) -> bool:
        """Send `command`. Return whether a monitor is listening, even if it rejects the command."""
        with suppress(UserError):
            return monitor_client.send_command(self._database_path, command, timeout_seconds=1) is not None
        return True

    def _is_child_running(self) -> bool:
        return self._child_process.state() != QProcess.ProcessState.NotRunning

    def _subscribe_to_status(self) -> None:
        self._status_reader.start(lambda: monitor_client.stream_status(self._database_path))

    def _handle_status(self, status: MonitorStatus) -> None:
        self._was_healthy = not status.has_failed
        self._offline_status = MonitorStatus()
        self._monitor.set_status(status)

    def _handle_disconnection(self) -> None:
        self._monitor.set_status(self._offline_status)
        self._reconnect_timer.start(FAST_RECONNECT_MS if self._is_child_running() else RECONNECT_MS)

    def _set_offline_status(self, status: MonitorStatus) -> None:
        self._offline_status = status
        self._monitor.set_status(status)
        if self._reconnect_timer.isActive():
            self._reconnect_timer.start(FAST_RECONNECT_MS)

    def _handle_child_exit(self, exit_code: int, exit_status: QProcess.ExitStatus) -> None:
        is_clean_exit = exit_status == QProcess.ExitStatus.NormalExit and not exit_code
        if is_clean_exit or is_monitored(self._database_path):
            self._set_offline_status(MonitorStatus())
        elif self._was_healthy and permissions.has_capture_permission() and self._restart_backoff.record_failure() == 0:
            self._restart_backoff.record_start()
            self._start_monitor()
        else:
            problem = f"the monitor ended unexpectedly; the details are in {get_log_path()}"
            self._set_offline_status(MonitorStatus(state="trouble", problem=problem, has_failed=True))
