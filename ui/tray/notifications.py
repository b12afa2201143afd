"""The interface of notification services, and the portable service of Qt's tray icon."""

from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QSystemTrayIcon

from netappmine.presentation.formatting import escape_control_characters
from ui.widgets import icons

MARKUP_REPLACEMENTS = str.maketrans("<>&", "\u2039\u203a\uff06")
"""Only some desktops parse markup in a tray message, so `<>&` are replaced by similar characters, not escaped."""


class Notification(NamedTuple):
    title: str
    text: str
    finding_id: str = ""
    """The finding that a click opens."""
    is_urgent: bool = False
    question_key: str = ""
    """The key of the new program that it asks about."""
    actions: tuple[tuple[str, str], ...] = ()
    """The key and the label of each button. A desktop may omit them."""
    page: str = ""
    """The page that a click opens, if there is no `finding_id`."""


class NotificationService(QObject):
    finished = Signal(Notification, bool)
    """Emitted once for each `show_notification`, with whether the desktop accepted the notification."""
    clicked = Signal(Notification, str)
    """Carries the activation token, or an empty string if the desktop provides none."""
    action_invoked = Signal(Notification, str)
    """Carries the key of the button that was clicked."""

    def show_notification(self, notification: Notification) -> None:
        raise NotImplementedError

    def close_notification(self, notification: Notification) -> None:
        """Withdraw `notification`, if the desktop supports that."""


class TrayNotificationService(NotificationService):
    def __init__(self, tray_icon: QSystemTrayIcon) -> None:
        super().__init__(tray_icon)
        self._tray_icon = tray_icon
        self._latest_notification = Notification("", "")
        tray_icon.messageClicked.connect(lambda: self.clicked.emit(self._latest_notification, ""))

    def show_notification(self, notification: Notification) -> None:
        is_available = QSystemTrayIcon.isSystemTrayAvailable()
        if is_available:
            self._latest_notification = notification
            text = escape_control_characters(notification.text).translate(MARKUP_REPLACEMENTS)
            self._tray_icon.showMessage(escape_control_characters(notification.title), text, icons.get_logo_icon())
        self.finished.emit(notification, is_available)
