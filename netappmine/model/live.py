"""The current state of the monitored computer: its traffic by host, listening sockets and processes."""

from typing import NamedTuple

from capture.zones import Zone
from netappmine.model.purposes import Purpose


class HostActivity(NamedTuple):
    """One actor's current traffic with one host. The field names are public, as those of `now --json`."""

    app: str
    on_behalf_of: str | None
    host: str
    """The host name, or the IP address if no name is known."""
    rate_out: int
    """Bytes per second, as is `rate_in`."""
    rate_in: int
    connections: int
    ip: str
    proto: str
    port: int
    domain: str
    owner: str | None
    country: str | None
    lists: tuple[str, ...]
    pid: int | None
    command: str
    purpose: Purpose | None = None
    company: str | None = None
    """The fields from `purpose` on have defaults, because the messages of an older monitor lack them."""
    blocked: int = 0
    """The connections that a rule has blocked in the last 30 seconds."""
    rule_id: int | None = None
    """The rule that blocked the latest of them."""
    refused: int = 0
    """The outbound TCP connections that the peer has refused in the same time."""
    direction: str = "out"


class ListeningSocket(NamedTuple):
    """The field names are public, as those of `listening --json`."""

    app: str
    proto: str
    address: str
    port: int
    reachable_from: Zone
    """The most distant zone that can connect, unless a firewall or a router prevents it."""
    on_behalf_of: str | None
    pid: int | None
    path: str | None


class RunningProcess(NamedTuple):
    pid: int
    start_time: float
    """Seconds since the epoch. It distinguishes the process from a later one that reuses `pid`."""
    command: str
