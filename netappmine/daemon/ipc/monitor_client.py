"""Send commands to the monitor of a database, from another process."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from netappmine.daemon.ipc.monitor_protocol import (
    ApplyRules,
    CommandFailed,
    CommandSucceeded,
    EventBatch,
    ListenerList,
    ListListeners,
    LiveActivity,
    MonitorCommand,
    MonitorResponse,
    MonitorStatus,
    RefreshFindings,
    SubscribeActivity,
    SubscribeEvents,
    SubscribeStatus,
    SuspendRules,
)
from netappmine.daemon.ipc.run_protocol import RunStored, StoreRun
from netappmine.daemon.ipc.transport import Channel, connect_channel
from netappmine.model.errors import UserError
from netappmine.model.events import EventKind
from netappmine.model.live import ListeningSocket
from netappmine.store.paths import get_sidecar_path, get_suspension_marker_path, set_marker_file

RESPONSE_TIMEOUT_SECONDS = 5
STORE_RUN_TIMEOUT_SECONDS = 60


def get_monitor_socket_path(database_path: Path) -> Path:
    return get_sidecar_path(database_path, "socket")


def send_command(
    database_path: Path, command: MonitorCommand, timeout_seconds: float | None = RESPONSE_TIMEOUT_SECONDS
) -> CommandSucceeded | None:
    """Return the monitor's response, or None if no monitor is running. Raise `UserError` on failure or timeout."""
    if (channel := _connect_to_monitor(database_path)) is None:
        return None
    with channel:
        channel.send(command)
        match channel.receive(timeout_seconds):
            case CommandSucceeded() as response:
                return response
            case CommandFailed(reason):
                raise UserError(reason)
    raise UserError(f"the monitor of {database_path} does not answer")


def send_run(database_path: Path, command: StoreRun) -> RunStored | None:
    """Have the monitor store a run. Return None if no monitor is running, and raise `UserError` if it fails."""
    if (channel := _connect_to_monitor(database_path)) is None:
        return None
    with channel:
        channel.send(command)
        match channel.receive(STORE_RUN_TIMEOUT_SECONDS):
            case RunStored() as response:
                return response
            case CommandFailed(reason):
                raise UserError(reason)
    raise UserError(f"the monitor of {database_path} does not answer")


def notify_verdicts_changed(database_path: Path) -> None:
    """Make a running monitor refresh its findings. A timeout is ignored, since a busy monitor refreshes later."""
    with suppress(UserError):
        send_command(database_path, RefreshFindings(), timeout_seconds=1)


def apply_rules(database_path: Path) -> int | None:
    """Put the stored rules in force if a monitor is running. Raise `UserError` if they cannot be enforced.

    Return the id of the only user whose programs can be blocked, or None if there is no such restriction.
    """
    if sys.platform != "linux":
        raise UserError("rules can be enforced only on Linux")
    if send_command(database_path, ApplyRules(), timeout_seconds=None) is None:
        return None
    return read_status(database_path).rules_uid


def set_rules_suspended(database_path: Path, suspended: bool) -> None:
    """Store the suspension, and apply it to a running monitor. Resuming may wait for a password prompt."""
    set_marker_file(get_suspension_marker_path(database_path), suspended)
    send_command(database_path, SuspendRules(suspended), RESPONSE_TIMEOUT_SECONDS if suspended else None)


def read_status(database_path: Path) -> MonitorStatus:
    """Return the monitor's status. Its state is "off" if no monitor is running."""
    if (channel := _connect_to_monitor(database_path)) is None:
        return MonitorStatus()
    with channel:
        channel.send(SubscribeStatus())
        response = channel.receive(RESPONSE_TIMEOUT_SECONDS)
    if isinstance(response, MonitorStatus):
        return response
    return MonitorStatus(state="trouble", problem="the monitor does not answer")


def stream_status(database_path: Path) -> Iterator[MonitorStatus]:
    """Yield the current status and each change, until the monitor exits."""
    return _stream_responses(database_path, SubscribeStatus(), MonitorStatus)


def stream_activity(database_path: Path) -> Iterator[LiveActivity]:
    """Yield the transfer rates twice a second, until the monitor exits."""
    return _stream_responses(database_path, SubscribeActivity(), LiveActivity)


def stream_events(database_path: Path, kinds: tuple[EventKind, ...]) -> Iterator[EventBatch]:
    """Yield the events of `kinds` in batches, until the monitor exits."""
    return _stream_responses(database_path, SubscribeEvents(kinds), EventBatch)


def read_listening_sockets(database_path: Path) -> list[ListeningSocket] | None:
    """Return the listening sockets that the monitor knows, or None if no monitor is running."""
    responses = _stream_responses(database_path, ListListeners(), ListenerList)
    return next((response.sockets for response in responses), None)


def _stream_responses[T](database_path: Path, command: MonitorCommand, response_type: type[T]) -> Iterator[T]:
    if channel := _connect_to_monitor(database_path):
        with channel:
            channel.send(command)
            while isinstance(response := channel.receive(), response_type):
                yield response


def _connect_to_monitor(database_path: Path) -> Channel[MonitorResponse, MonitorCommand] | None:
    return connect_channel(get_monitor_socket_path(database_path), MonitorResponse)
