"""The destination of a connection, and the named groupings of destinations.

The *peer* is the remote host's name if it has one, and otherwise its address. The *destination* is the peer,
except that an unnamed address in a local zone is that zone, because local addresses differ between networks.

| Grouping | Named host | Unnamed internet address | Used for |
|---|---|---|---|
| `get_domain_group` | Its domain | Itself | A lock's entries |
| `get_network_group` | Its domain | Its /16, or /32 for IPv6 | The baseline, and a verdict's `domain` scope |
| `enrichment.owners` | Its domain | The owner of its network | Domain items, and pools of rare addresses |
"""

import socket
from typing import Protocol

from capture.zones import Zone, classify_address, split_ip_address
from netappmine.concepts.dns import is_dns_connection

ZONE_DESTINATIONS: dict[Zone, str] = {
    "loopback": "this computer",
    "lan": "local network",
    "multicast": "multicast",
    "broadcast": "broadcast",
}
INBOUND_NETWORK_GROUPS: dict[Zone, str] = {
    "internet": "from the internet",
    "lan": "from the local network",
    "loopback": "from this computer",
    "multicast": "from a group",
    "broadcast": "from a group",
}
"""The network group of an inbound connection, by the zone of its remote address."""
_LEGACY_GROUPS = {
    "the local network": ZONE_DESTINATIONS["lan"],
    "255.255.255.255": ZONE_DESTINATIONS["broadcast"],
}


class RemoteEndpoint(Protocol):
    """The fields of a connection that determine its destination."""

    @property
    def ip(self) -> str: ...
    @property
    def zone(self) -> Zone | None: ...
    @property
    def host(self) -> str | None: ...
    @property
    def domain(self) -> str: ...
    @property
    def port(self) -> int: ...
    @property
    def direction(self) -> str: ...


def can_have_host_name(port: int, direction: str) -> bool:
    """Return whether a host name identifies the remote end of a connection with this service `port` and `direction`.

    An inbound handshake names this computer, and a DNS resolver may share its address with any site.
    """
    return direction == "out" and not is_dns_connection(port)


def get_remote_host_name(remote: RemoteEndpoint) -> str | None:
    """Return the host name that identifies the remote end, if any."""
    return remote.host if can_have_host_name(remote.port, remote.direction) else None


def get_remote_zone(remote: RemoteEndpoint) -> Zone:
    """Return the recorded zone, or else the zone by the address alone."""
    return remote.zone or classify_address(*split_ip_address(remote.ip.partition("%")[0]))


def get_peer(remote: RemoteEndpoint) -> str:
    return get_remote_host_name(remote) or remote.ip


def get_destination(remote: RemoteEndpoint) -> str:
    return get_remote_host_name(remote) or ZONE_DESTINATIONS.get(get_remote_zone(remote), remote.ip)


def get_domain_group(remote: RemoteEndpoint) -> str:
    return remote.domain if get_remote_host_name(remote) else get_destination(remote)


def get_network_group(remote: RemoteEndpoint) -> str:
    if get_remote_host_name(remote):
        return remote.domain
    return get_address_group(remote.ip, get_remote_zone(remote), remote.direction == "in")


def get_address_group(ip: str, zone: Zone, is_inbound: bool) -> str:
    """Return the network group of an address that has no name."""
    return INBOUND_NETWORK_GROUPS[zone] if is_inbound else ZONE_DESTINATIONS.get(zone) or get_network_prefix(ip)


def normalize_network_group(name: str) -> str:
    """Return the current name of a network group that release 0.2 stored in a finding or a verdict."""
    return _LEGACY_GROUPS.get(name, name)


def get_network_prefix(ip: str) -> str:
    """Return the /16 that contains an IPv4 address, or the /32 that contains an IPv6 address."""
    if ":" not in ip:
        return f"{ip.rsplit('.', 2)[0]}.0.0/16"
    prefix = socket.inet_pton(socket.AF_INET6, ip)[:4].ljust(16, b"\0")
    return f"{socket.inet_ntop(socket.AF_INET6, prefix)}/32"
