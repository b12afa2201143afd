"""The system tray icon and its menu."""

import sys
from itertools import filterfalse, islice

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from netappmine.daemon.ipc import monitor_client
from netappmine.daemon.ipc.monitor_protocol import LiveActivity, MonitorStatus, SuspendRules
from netappmine.presentation.formatting import format_byte_rate, format_count
from ui.background_reader import BackgroundReader
from ui.messages import ShowWindow
from ui.monitor_controller import STATE_TITLES, MonitorController
from ui.rate_history import is_dns_or_loopback, sum_rates_by_actor
from ui.widgets import icons
from ui.widgets.labels import escape_menu_text

BUSIEST_APP_COUNT = 3
MAX_ACTIVITY_REPORTS = 120
"""The activity subscription ends after this many reports, because some desktops never signal that a menu closed."""
ACTIVITY_PLACEHOLDER = "Show what is talking"


class TrayIcon(QSystemTrayIcon):
    show_requested = Signal(ShowWindow)
    quit_requested = Signal()

    def __init__(self, monitor: MonitorController, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._monitor = monitor
        self._menu = QMenu()
        self._add_page_action("Open NetAppMine", page="")
        self._findings_action = self._add_page_action("", page="Findings")
        self._menu.addSeparator()
        self.busiest_actions = [self._add_page_action("", page="Now") for _ in range(BUSIEST_APP_COUNT)]
        self._menu.addSeparator()
        self._toggle_action = self._menu.addAction("", monitor.toggle_monitoring)
        self._suspend_action = self._menu.addAction("Suspend all rules")
        self._suspend_action.setCheckable(True)
        self._suspend_action.triggered.connect(lambda checked: monitor.requested.emit(SuspendRules(checked)))
        self._menu.addSeparator()
        self._menu.addAction("Quit", self.quit_requested.emit)
        self.setContextMenu(self._menu)
        self._activity_reader = BackgroundReader(self)
        self._activity_reader.received.connect(self._show_activity)
        self._menu.aboutToShow.connect(self._subscribe_to_activity)
        self._menu.aboutToHide.connect(self._activity_reader.stop)
        self.activated.connect(self._handle_activation)
        monitor.changed.connect(self._show_status)
        self._show_status()

    def _add_page_action(self, text: str, page: str) -> QAction:
        return self._menu.addAction(text, lambda: self.show_requested.emit(ShowWindow(page)))

    def _show_status(self) -> None:
        status = self._monitor.status
        self.setIcon(icons.get_logo_icon(status.state, has_badge=bool(status.alarms)))
        self.setToolTip(_format_status(status))
        self._findings_action.setText(f"Review {format_count(len(status.findings), 'finding')}")
        self._findings_action.setVisible(bool(status.findings))
        if not self._activity_reader.is_reading:
            self._set_busiest_lines([ACTIVITY_PLACEHOLDER] if status.state == "watching" else [])
        self._toggle_action.setText(self._monitor.toggle_label)
        self._suspend_action.setVisible(status.rules_state != "none")
        self._suspend_action.setChecked(status.rules_state == "suspended")

    def _subscribe_to_activity(self) -> None:
        if self._monitor.status.state == "watching" and not self._activity_reader.is_reading:
            self._set_busiest_lines([ACTIVITY_PLACEHOLDER])
            database_path = self._monitor.database_path
            self._activity_reader.start(
                lambda: islice(monitor_client.stream_activity(database_path), MAX_ACTIVITY_REPORTS)
            )

    def _show_activity(self, activity: LiveActivity) -> None:
        from netappmine.presentation.programs import format_actor  # imports the catalog and the owner table

        totals = sum_rates_by_actor(filterfalse(is_dns_or_loopback, activity.talkers))
        lines = [
            f"{format_actor(total.app, total.on_behalf_of)}: {format_byte_rate(total.rate_out + total.rate_in)}"
            for total in totals
            if total.rate_out + total.rate_in
        ]
        if lines or activity.is_warmed_up:
            self._set_busiest_lines(lines or ["Nothing is talking"])

    def _set_busiest_lines(self, lines: list[str]) -> None:
        for index, action in enumerate(self.busiest_actions):
            line = lines[index] if index < len(lines) else ""
            action.setText(escape_menu_text(line))
            action.setVisible(bool(line))

    def _handle_activation(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        """Open the window on a click, except on macOS, where every click opens the menu."""
        if reason != QSystemTrayIcon.ActivationReason.Context and sys.platform != "darwin":
            self.show_requested.emit(ShowWindow())


def _format_status(status: MonitorStatus) -> str:
    flagged_count = len(status.findings) - len(status.open_findings)
    alarm_count = len(status.alarms) - flagged_count
    note_count = len(status.findings) - len(status.alarms)
    parts = [f"NetAppMine: {STATE_TITLES[status.state]}"]
    parts += [format_count(count, noun) for count, noun in ((alarm_count, "open alarm"), (note_count, "note")) if count]
    if flagged_count:
        parts.append(f"{format_count(flagged_count, 'flagged finding')} still active")
    return ", ".join(parts)
