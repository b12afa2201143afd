"""The messages between the helper and its client.

The installed helper may be from another release than its client, so the tags and encoded field names are fixed.
"""

import dataclasses
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from typing import Literal

from msgspec import Struct, field

from capture.connection import Connection
from capture.hostnames.client_hello import ClientFingerprint
from capture.live.socket_owners.listeners import Listener
from capture.process import Process
from capture.zones import Zone

ConnectionUpdate = tuple[int, Connection | None]
"""A connection's serial number and its current state. None withdraws a connection that was reported earlier."""

ConnectionFields = tuple[
    str, str, int, str, int, str, int, int, int, int, int, str | None, str | None,
    ClientFingerprint | None, Process | None, bool, tuple[int, ...], tuple[int | str, ...], tuple[str, ...],
    Zone | None,
]  # fmt: skip
"""The field values of a `Connection`, in order. msgspec can neither construct nor validate a compiled class."""

get_connection_fields: Callable[[Connection], ConnectionFields] = attrgetter(
    *(connection_field.name for connection_field in dataclasses.fields(Connection))
)


class CaptureRequest(Struct, frozen=True, forbid_unknown_fields=True, tag="Request"):
    """A first message that starts capturing. The client may resend it to change `is_paused` and `is_recording`.

    Anyone who can open the service's socket can send this, so no field may determine which privileges are kept.
    """

    interfaces: tuple[str, ...] = ()
    """The names of the interfaces to capture on. Empty means all."""
    cgroup: str | None = None
    use_probe: bool = field(default=True, name="probe")
    is_paused: bool = field(default=False, name="paused")
    is_recording: bool = field(default=False, name="recording")


class RemoveNamesRequest(Struct, frozen=True, forbid_unknown_fields=True, tag="RemoveNames"):
    """Removes host names that the user has erased from the helper's table of DNS answers."""

    names: frozenset[str]


class EnforceRequest(Struct, frozen=True, forbid_unknown_fields=True, tag="Enforce"):
    """A first message that makes the helper run the enforcer instead of capturing."""

    cgroup: str | None = None


class RunRequest(Struct, frozen=True, forbid_unknown_fields=True, tag="Run"):
    """A first message that makes the helper supervise one command. See `capture.live.run.messages` for the rest."""

    pid: int
    """A child of the client that waits to execute the command."""
    is_confined: bool


class Ping(Struct, frozen=True, forbid_unknown_fields=True, tag="Hello"):
    """A first message that the helper echoes before it exits, which shows that it can start."""


class HelperReady(Struct, tag="Ready"):
    """The helper's first response, sent once the capture is open and its privileges are dropped."""

    timestamp: int = field(name="time")
    owner_source: Literal["probe", "psutil"] = field(name="owners")
    no_probe_reason: str = field(name="why_no_probe")
    pid: int


class CaptureReport(Struct, tag="Report", dict=True):
    """Sent when connections or listeners have changed, and otherwise every few seconds as a heartbeat."""

    timestamp: int = field(name="time")
    """Every packet from before this time has been reported."""
    is_paused: bool = field(default=False, name="paused")
    interfaces: list[str] = []
    """The captured interfaces that are up."""
    ended_serials: list[int] = field(default_factory=list, name="ended")
    """The serial numbers of the connections that no further packet can continue."""
    losses: dict[str, int] = {}
    """Cumulative counts of dropped or unprocessed input, by cause."""
    has_new_drops: bool = field(default=False, name="missed_packets")
    """Packets were dropped since the previous report."""
    is_recording: bool = field(default=False, name="recording")
    recorded_data: bytes = field(default=b"", name="recorded")
    """The pcapng blocks recorded since the previous report."""
    listeners: list[Listener] | None = None
    """All listeners, or None if they are unchanged. Always None without the probe."""
    packed_updates: list[tuple[int, ConnectionFields | None, int]] = field(default_factory=list, name="packed")
    """For each update: its serial number, its fields, and the index of its process in `processes`."""
    processes: list[Process | None] = []

    def __post_init__(self) -> None:
        """Unpack the updates during decoding, so that a malformed report raises `ValueError` there."""
        try:
            _ = self.packed_updates and self.updates
        except (IndexError, OverflowError) as error:
            raise ValueError(f"the report has a malformed connection update: {error}") from error

    def pack_updates(self, updates: Iterable[ConnectionUpdate]) -> None:
        """Store `updates`, with each distinct process stored once. This clears each connection's `process`."""
        process_indexes: dict[Process | None, int] = {}
        for serial, connection in updates:
            process = None
            values = None
            if connection:
                process = connection.process
                connection.process = None
                values = get_connection_fields(connection)
            self.packed_updates.append((serial, values, process_indexes.setdefault(process, len(process_indexes))))
        self.processes = list(process_indexes)

    @cached_property
    def updates(self) -> list[ConnectionUpdate]:
        updates: list[ConnectionUpdate] = []
        for serial, values, process_index in self.packed_updates:
            connection = Connection(*values) if values else None
            if connection:
                connection.process = self.processes[process_index]
            updates.append((serial, connection))
        return updates


class HelperFailure(Struct, tag="Failure"):
    """Sent instead of any other response if the helper cannot start."""

    message: str
    is_permission_error: bool = field(default=False, name="refused")


HelperMessage = HelperReady | CaptureReport | HelperFailure
