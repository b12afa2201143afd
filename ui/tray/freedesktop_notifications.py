"""The freedesktop notification service. Linux only.

All notifications share one bus connection, because GNOME Shell destroys all of an application's notifications
when the sender of the first one leaves the bus.
"""

import html
from functools import partial
from itertools import chain

from jeepney import DBusAddress, HeaderFields, MatchRule, Message, message_bus, new_method_call

from netappmine.presentation.formatting import escape_control_characters
from ui.tray.notifications import Notification, NotificationService
from ui.tray.session_bus import SessionBus

BUS_NAME = "org.freedesktop.Notifications"
OBJECT_PATH = "/org/freedesktop/Notifications"
SERVER_ADDRESS = DBusAddress(OBJECT_PATH, BUS_NAME, BUS_NAME)
NORMAL_URGENCY = 1  # GNOME shows no banner for the low urgency
CRITICAL_URGENCY = 2
NO_REPLACED_ID = 0
DEFAULT_EXPIRY = -1


class FreedesktopNotificationService(NotificationService):
    """The bus and the notification server may start, exit and be replaced at any time."""

    def __init__(self, fallback: NotificationService) -> None:
        super().__init__(fallback.parent())
        self._fallback = fallback
        fallback.finished.connect(self.finished)
        fallback.clicked.connect(self.clicked)
        self._notifications_by_id: dict[tuple[str, int], Notification] = {}
        """The visible notifications by (unique bus name of the server, id), because a new server reuses ids."""
        self._activation_token = ""
        owner_changes = MatchRule(type="signal", sender=message_bus.bus_name, member="NameOwnerChanged")
        owner_changes.add_arg_condition(0, BUS_NAME)
        self._bus = SessionBus([MatchRule(type="signal", interface=BUS_NAME, path=OBJECT_PATH), owner_changes], self)
        self._bus.signal_received.connect(self._handle_signal)
        self._bus.disconnected.connect(self._handle_disconnection)

    def show_notification(self, notification: Notification) -> None:
        self._bus.call_method(
            new_method_call(SERVER_ADDRESS, "GetCapabilities"), partial(self._send_notification, notification)
        )

    def close_notification(self, notification: Notification) -> None:
        for key in [key for key, shown in self._notifications_by_id.items() if shown == notification]:
            self._close_by_id(*key)

    def _close_by_id(self, server_name: str, notification_id: int) -> None:
        self._notifications_by_id.pop((server_name, notification_id), None)
        server = DBusAddress(OBJECT_PATH, server_name, BUS_NAME)
        self._bus.call_method(new_method_call(server, "CloseNotification", "u", (notification_id,)))

    def _send_notification(self, notification: Notification, capabilities: Message | None) -> None:
        match capabilities and capabilities.body:
            case (list(names),):
                message = _build_notify_call(notification, has_markup="body-markup" in names)
                self._bus.call_method(message, partial(self._handle_notify_reply, notification))
            case _:
                self._fallback.show_notification(notification)

    def _handle_notify_reply(self, notification: Notification, reply: Message | None) -> None:
        match reply:
            case Message(body=(int(notification_id),)):
                self._notifications_by_id[reply.header.fields[HeaderFields.sender], notification_id] = notification
                self.finished.emit(notification, True)
            case _:
                self._fallback.show_notification(notification)

    def _handle_signal(self, signal: Message) -> None:
        sender = signal.header.fields[HeaderFields.sender]
        match signal.header.fields[HeaderFields.member], *signal.body:
            case "NameOwnerChanged", _, old_owner, _ if sender == message_bus.bus_name:
                self._notifications_by_id = {
                    key: shown for key, shown in self._notifications_by_id.items() if key[0] != old_owner
                }
            case "ActivationToken", int(notification_id), str(token):
                if (sender, notification_id) in self._notifications_by_id:
                    self._activation_token = token
            case "ActionInvoked", int(notification_id), str(action_key):
                self._handle_click(sender, notification_id, action_key)
            case "NotificationClosed", int(notification_id), _:
                self._notifications_by_id.pop((sender, notification_id), None)

    def _handle_click(self, server_name: str, notification_id: int, action_key: str) -> None:
        if notification := self._notifications_by_id.get((server_name, notification_id)):
            self._close_by_id(server_name, notification_id)
            if action_key in dict(notification.actions):
                self.action_invoked.emit(notification, action_key)
            else:
                self.clicked.emit(notification, self._activation_token)
            self._activation_token = ""

    def _handle_disconnection(self) -> None:
        """Drop all notification ids, because a new bus assigns the same unique names again."""
        self._notifications_by_id.clear()


def _build_notify_call(notification: Notification, has_markup: bool) -> Message:
    body = escape_control_characters(notification.text)
    hints = {
        "urgency": ("y", CRITICAL_URGENCY if notification.is_urgent else NORMAL_URGENCY),
        "desktop-entry": ("s", "netappmine"),
    }
    arguments = (
        "NetAppMine",
        NO_REPLACED_ID,
        "netappmine",
        escape_control_characters(notification.title),
        html.escape(body, quote=False) if has_markup else body,
        ["default", "Open", *chain.from_iterable(notification.actions)],
        hints,
        DEFAULT_EXPIRY,
    )
    return new_method_call(SERVER_ADDRESS, "Notify", "susssasa{sv}i", arguments)
