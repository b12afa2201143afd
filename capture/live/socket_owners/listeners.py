"""Decide which sockets are servers, and who owns them.

The kernel's list says which sockets exist, so a lost or missing event cannot leave a closed socket listed.
The probe's events add what that list lacks: the owner, and whether the program chose the port.

Every listening TCP socket is a server. An unconnected UDP socket is one if its program chose the port, or if
it has replied in an inbound connection. For a socket that the probe did not see being bound, the port number must
show that it was chosen.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from capture.connection import Connection
from capture.constants import FIRST_EPHEMERAL_PORT
from capture.live.socket_owners.bound_sockets import BoundSocket
from capture.process import Process

MAX_LISTENERS = 10_000
MIN_UDP_AGE_SECONDS = 1.0
"""Minimum age of a listed UDP socket. A resolver binds a random port, and then connects or closes it."""
RECONCILE_SECONDS = 15.0
"""Maximum interval between two readings of the kernel's list."""
DEFAULT_SERVER_PORTS = frozenset({41641, 47808, 51413, 51820})
"""Tailscale, BACnet, Transmission and WireGuard, whose default ports are in Linux's ephemeral range."""

UNKNOWN_OWNER = Process(unknown_because="the socket is the kernel's, or the probe did not see it open")


class Listener(NamedTuple):
    proto: str
    address: str
    port: int
    process: Process


@dataclass
class _SocketState:
    owner: Process
    is_server: bool
    listable_at: float
    """The socket is not listed before this time."""
    seen_at: float
    """When it was added, or was last in the kernel's list."""


class ListenerTable:
    """Sockets are identified by inode. Each `now` is in seconds, on any monotonic clock."""

    def __init__(self, ephemeral_ports: range) -> None:
        self._ephemeral_ports = ephemeral_ports
        self._states: dict[int, _SocketState] = {}
        self._pending_deadlines: dict[int, float] = {}
        """The `listable_at` of each socket that may be listed by a later `reconcile`."""
        self._listed: dict[int, BoundSocket] = {}
        self._answering_ports: dict[int, Process] = {}
        self._is_stale = True
        self._reconciled_at = float("-inf")

    @property
    def has_pending_changes(self) -> bool:
        return self._is_stale or bool(self._pending_deadlines)

    def is_reconciliation_due(self, now: float) -> bool:
        deadline = min([self._reconciled_at + RECONCILE_SECONDS, *self._pending_deadlines.values()])
        return self._is_stale or now >= deadline

    def add_existing_socket(self, bound_socket: BoundSocket, owner: Process, now: float) -> None:
        """Add a socket that is older than the probe."""
        is_server = bound_socket.port < FIRST_EPHEMERAL_PORT
        self._states[bound_socket.inode] = _SocketState(owner, is_server=is_server, listable_at=now, seen_at=now)

    def add_server_socket(self, inode: int, owner: Process, is_udp: bool, now: float) -> None:
        """Add a socket that called listen(), or bind() with a port of its own choice."""
        if len(self._states) < 2 * MAX_LISTENERS:
            listable_at = now + MIN_UDP_AGE_SECONDS if is_udp else now
            self._states[inode] = _SocketState(owner, is_server=True, listable_at=listable_at, seen_at=now)
            self._pending_deadlines[inode] = listable_at

    def remove_socket(self, inode: int) -> None:
        """Remove a socket that was closed or connected."""
        self._states.pop(inode, None)
        self._pending_deadlines.pop(inode, None)
        self._is_stale |= inode in self._listed

    def add_answering_ports(self, owners: Mapping[int, Process]) -> None:
        """Mark the UDP sockets on these ports as servers. See `find_answering_ports`."""
        if owners:
            listed_ports = {bound_socket.port for bound_socket in self._listed.values() if bound_socket.proto == "udp"}
            for port in owners.keys() - listed_ports:
                if port in self._ephemeral_ports:
                    self._answering_ports[port] = owners[port]
                    self._is_stale = True

    def reconcile(self, sockets: Collection[BoundSocket], now: float) -> list[Listener]:
        """Return the listeners among `sockets`, which is the kernel's list as of `now`."""
        chosen_ports = _find_shared_ports(sockets) | DEFAULT_SERVER_PORTS
        self._pending_deadlines = {
            inode: deadline for inode, deadline in self._pending_deadlines.items() if deadline > now
        }
        self._listed = {}
        for bound_socket in sockets:
            state = self._update_state(bound_socket, now)
            is_chosen_port = bound_socket.port in chosen_ports or bound_socket.port not in self._ephemeral_ports
            if bound_socket.proto == "tcp" or state.is_server or is_chosen_port:
                if now < state.listable_at:
                    self._pending_deadlines[bound_socket.inode] = state.listable_at
                elif len(self._listed) < MAX_LISTENERS:
                    self._listed[bound_socket.inode] = bound_socket
        # The kernel's list may omit a socket while others close, so one absence does not discard its owner.
        min_seen_at = min(self._reconciled_at, now - RECONCILE_SECONDS)
        self._states = {inode: state for inode, state in self._states.items() if state.seen_at >= min_seen_at}
        self._answering_ports = {}
        self._is_stale = False
        self._reconciled_at = now
        return self._build_listeners()

    def _update_state(self, bound_socket: BoundSocket, now: float) -> _SocketState:
        state = self._states.get(bound_socket.inode)
        if state is None:
            state = _SocketState(UNKNOWN_OWNER, is_server=False, listable_at=now + MIN_UDP_AGE_SECONDS, seen_at=now)
            self._states[bound_socket.inode] = state
        state.seen_at = now
        if bound_socket.proto == "udp" and (owner := self._answering_ports.get(bound_socket.port)):
            state.is_server = True
            state.owner = state.owner if state.owner.pid else owner
        return state

    def _build_listeners(self) -> list[Listener]:
        """Return one listener for each program on an address and port, however many workers it has."""
        listeners: dict[object, Listener] = {}
        for proto, address, port, inode in self._listed.values():
            owner = self._states[inode].owner
            key = proto, address, port, owner.path, owner.args
            listeners.setdefault(key, Listener(proto, address, port, owner))
        return list(listeners.values())


def find_answering_ports(connections: Iterable[Connection | None]) -> dict[int, Process]:
    """Return each local UDP port that has replied in one of the inbound `connections`, with its owner."""
    return {
        connection.local_port: connection.process or UNKNOWN_OWNER
        for connection in connections
        if connection and connection.direction == "in" and connection.proto == "udp" and connection.bytes_out
    }


def _find_shared_ports(sockets: Iterable[BoundSocket]) -> set[int]:
    """Return the ports that are bound for several protocols or addresses, as assigned ports rarely are."""
    endpoints = {(bound_socket.proto, bound_socket.address, bound_socket.port) for bound_socket in sockets}
    return {port for port, count in Counter(port for _, _, port in endpoints).items() if count > 1}
