"""One long-lived connection to the D-Bus session bus, which never blocks the UI thread.

A worker thread connects and receives. The UI thread sends, and handles every reply and signal.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from jeepney import DBusErrorResponse, HeaderFields, MatchRule, Message, MessageType, message_bus
from jeepney.io.blocking import DBusConnection, open_dbus_connection
from PySide6.QtCore import QObject, QTimer, Signal

from ui.background_reader import BackgroundReader

REPLY_TIMEOUT_MS = 5000

type ReplyHandler = Callable[[Message | None], object]
"""Receives the method's return message, or None after an error, a timeout or a disconnection."""


class SessionBus(QObject):
    signal_received = Signal(object)
    disconnected = Signal()

    def __init__(self, match_rules: Sequence[MatchRule], parent: QObject) -> None:
        """`match_rules` select the signals to receive. The first method call connects, also after a disconnection."""
        super().__init__(parent)
        self._match_rules = match_rules
        self._connection: DBusConnection | None = None
        self._last_serial = 0
        self._unsent_messages: dict[int, Message] = {}
        self._reply_handlers: dict[int, ReplyHandler] = {}
        self._reader = BackgroundReader(self)
        self._reader.received.connect(self._handle_received)
        self._reader.ended.connect(self._handle_disconnection)
        self._is_reading = False

    def call_method(self, message: Message, on_reply: ReplyHandler = lambda reply: None) -> None:
        """Send `message`, connecting first if necessary. `on_reply` is called exactly once."""
        if not self._is_reading:
            self._is_reading = True
            self._reader.start(_connect_and_receive)
            for rule in self._match_rules:
                self.call_method(message_bus.AddMatch(rule))
        # Serials only have to be non-zero. The connection used 1 for its Hello call.
        serial = max(self._last_serial, 1) + 1
        self._last_serial = serial
        self._reply_handlers[serial] = on_reply
        self._unsent_messages[serial] = message
        QTimer.singleShot(REPLY_TIMEOUT_MS, self, lambda: self._finish_call(serial, None))
        self._send_unsent_messages()

    def _send_unsent_messages(self) -> None:
        while self._connection and self._unsent_messages:
            serial = next(iter(self._unsent_messages))
            with suppress(OSError):  # the reader reports the disconnection
                self._connection.send(self._unsent_messages.pop(serial), serial=serial)

    def _handle_received(self, received: DBusConnection | Message) -> None:
        if isinstance(received, DBusConnection):
            self._connection = received
            self._send_unsent_messages()
        elif received.header.message_type == MessageType.signal:
            self.signal_received.emit(received)
        elif serial := received.header.fields.get(HeaderFields.reply_serial):
            is_return = received.header.message_type == MessageType.method_return
            self._finish_call(serial, received if is_return else None)

    def _finish_call(self, serial: int, reply: Message | None) -> None:
        self._unsent_messages.pop(serial, None)
        if on_reply := self._reply_handlers.pop(serial, None):
            on_reply(reply)

    def _handle_disconnection(self) -> None:
        self._connection = None
        self._is_reading = False
        failed_handlers = list(self._reply_handlers.values())
        self._reply_handlers.clear()
        self._unsent_messages.clear()
        self.disconnected.emit()
        for on_reply in failed_handlers:
            on_reply(None)


def _connect_and_receive() -> Iterator[DBusConnection | Message]:
    """Yield the connection, and then each message until the connection fails."""
    with (
        suppress(OSError, LookupError, RuntimeError, ValueError, DBusErrorResponse),
        open_dbus_connection() as connection,
    ):
        yield connection
        while True:
            yield connection.receive()
