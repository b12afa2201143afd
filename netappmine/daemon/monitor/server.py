"""The monitor's socket server. It streams the status, live activity and events, and dispatches commands."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path

from netappmine.daemon.ipc.monitor_client import get_monitor_socket_path
from netappmine.daemon.ipc.monitor_protocol import (
    CommandFailed,
    ListenerList,
    ListListeners,
    MonitorCommand,
    MonitorResponse,
    MonitorStatus,
    SubscribeActivity,
    SubscribeEvents,
    SubscribeStatus,
)
from netappmine.daemon.ipc.transport import Channel, ChannelServer
from netappmine.daemon.log import get_log_path, log_exception
from netappmine.daemon.monitor.events.publisher import EventPublisher
from netappmine.daemon.monitor.live_view import LiveView
from netappmine.model.errors import UserError
from netappmine.store.locking import MonitorLock

KEEP_ALIVE_INTERVAL_SECONDS = 60
"""An unchanged status is resent at this interval, so that the thread of a disconnected subscriber ends."""

type ClientChannel = Channel[MonitorCommand, MonitorResponse]


class MonitorServer:
    """Also holds the database's monitor lock. `handle_command` is called on the requesting client's thread."""

    def __init__(
        self,
        database_path: Path,
        live_view: LiveView,
        events: EventPublisher,
        handle_command: Callable[[MonitorCommand], MonitorResponse],
    ) -> None:
        self.status = MonitorStatus(state="starting")
        self._database_path = database_path
        self._live_view = live_view
        self._events = events
        self._handle_command = handle_command
        self._status_changed = threading.Condition()
        self._start_listening()

    def publish_status(self, status: MonitorStatus) -> None:
        with self._status_changed:
            self.status = status
            self._status_changed.notify_all()
        self._events.publish_status(status)

    def reopen_if_deleted(self) -> None:
        """Recreate the socket and the lock file if either was deleted, as when the database's directory is removed."""
        if not (self._server.is_reachable() and self._monitor_lock.path.exists()):
            self.close()
            self._start_listening()

    def close(self) -> None:
        self._server.close()
        self._monitor_lock.close()

    def _start_listening(self) -> None:
        self._monitor_lock = MonitorLock(self._database_path)
        socket_path = get_monitor_socket_path(self._database_path)
        self._server = ChannelServer[MonitorCommand, MonitorResponse](socket_path, MonitorCommand, self._serve_client)

    def _serve_client(self, channel: ClientChannel) -> None:
        command = channel.receive()
        if isinstance(command, SubscribeStatus):
            self._stream_status(channel)
        elif isinstance(command, SubscribeActivity):
            _send_stream(channel, self._live_view.stream_activity())
        elif isinstance(command, SubscribeEvents):
            _send_stream(channel, self._events.stream_events(command.kinds))
        elif isinstance(command, ListListeners):
            channel.send(ListenerList(self._live_view.list_listening_sockets()))
        elif command:
            channel.send(self._execute_command(command))

    def _stream_status(self, channel: ClientChannel) -> None:
        while channel.send(sent_status := self.status):
            with self._status_changed:
                has_changed = partial(self._has_status_changed, sent_status)
                self._status_changed.wait_for(has_changed, KEEP_ALIVE_INTERVAL_SECONDS)

    def _has_status_changed(self, sent_status: MonitorStatus) -> bool:
        return self.status is not sent_status

    def _execute_command(self, command: MonitorCommand) -> MonitorResponse:
        try:
            return self._handle_command(command)
        except UserError as error:
            return CommandFailed(str(error))
        except Exception as error:
            log_exception(type(command).__name__, error)
            return CommandFailed(f"the monitor failed to run the command; the details are in {get_log_path()}")


def _send_stream(channel: ClientChannel, responses: Generator[MonitorResponse]) -> None:
    """Return when `responses` ends or the client disconnects."""
    with closing(responses):
        for response in responses:
            if not channel.send(response):
                return
