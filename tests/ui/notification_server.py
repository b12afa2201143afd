"""A private session bus, and a notification server that follows GNOME Shell's rules."""

import subprocess
import threading
from contextlib import suppress
from typing import NamedTuple

BUS_CONFIG = """<busconfig><type>session</type><listen>{address}</listen><policy context='default'>
<allow send_destination='*'/><allow receive_sender='*'/><allow own='*'/></policy></busconfig>"""
BUS_NAME = "org.freedesktop.Notifications"
OBJECT_PATH = "/org/freedesktop/Notifications"
CLOSE_REASON_DISMISSED = 2


class PrivateBus:
    def __init__(self, directory):
        self.address = f"unix:path={directory / 'bus'}"
        self._config_path = directory / "bus.conf"
        self._config_path.write_text(BUS_CONFIG.format(address=self.address))

    def start(self):
        command = ["dbus-daemon", f"--config-file={self._config_path}", "--print-address"]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self._process.stdout.readline()

    def stop(self):
        with self._process:
            self._process.terminate()


class ReceivedNotification(NamedTuple):
    title: str
    body: str
    urgency: int


class NotificationServer:
    """When the sender of the first notification leaves the bus, all notifications are destroyed."""

    def __init__(self):
        # jeepney is Linux-only, and conftest.py imports this module on every platform.
        from jeepney import MatchRule, message_bus
        from jeepney.io.blocking import open_dbus_connection

        self.received = []
        self.visible_ids = set()
        self._first_sender = None
        self._connection = open_dbus_connection()
        self._connection.send_and_get_reply(message_bus.AddMatch(MatchRule(member="NameOwnerChanged")))
        self._connection.send_and_get_reply(message_bus.RequestName(BUS_NAME))
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._serve_messages)
        self._thread.start()

    @property
    def titles(self):
        return [notification.title for notification in self.received]

    def close(self):
        self._stop_event.set()
        self._thread.join()
        self._connection.close()

    def click_notification(self, notification_id, action_key="default"):
        self._emit_signal("ActivationToken", "us", notification_id, "token")
        self._emit_signal("ActionInvoked", "us", notification_id, action_key)

    def dismiss_notification(self, notification_id):
        self.visible_ids.remove(notification_id)
        self._emit_signal("NotificationClosed", "uu", notification_id, CLOSE_REASON_DISMISSED)

    def _emit_signal(self, name, signature, *arguments):
        from jeepney import DBusAddress, new_signal

        self._connection.send(new_signal(DBusAddress(OBJECT_PATH, interface=BUS_NAME), name, signature, arguments))

    def _serve_messages(self):
        with suppress(ConnectionError):
            while not self._stop_event.is_set():
                with suppress(TimeoutError):
                    self._handle_message(self._connection.receive(timeout=0.05))

    def _handle_message(self, message):
        from jeepney import HeaderFields, new_method_return

        match message.header.fields.get(HeaderFields.member):
            case "GetCapabilities":
                self._connection.send(new_method_return(message, "as", (["actions", "body-markup"],)))
            case "Notify":
                _, _, _, title, body, _, hints, _ = message.body
                notification_id = len(self.received) + 1
                self._first_sender = self._first_sender or message.header.fields[HeaderFields.sender]
                self.visible_ids.add(notification_id)
                self.received.append(ReceivedNotification(title, body, hints["urgency"][1]))
                self._connection.send(new_method_return(message, "u", (notification_id,)))
            case "CloseNotification":
                self.visible_ids.discard(message.body[0])
                self._connection.send(new_method_return(message))
            case "NameOwnerChanged" if message.body[0] == self._first_sender:
                self._first_sender = None
                self.visible_ids.clear()
