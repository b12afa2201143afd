"""Format, sort and group IP addresses that are given as text."""

import socket
import struct
from ipaddress import IPv4Network, IPv6Network, ip_network

from capture.hostnames.normalization import format_packed_address
from capture.zones import Zone, classify_address, join_ip_address, split_ip_address

_ADDRESS_HALVES = struct.Struct("!qq")
_IPV4_MAPPED_PREFIX = bytes(10) + b"\xff\xff"


def get_address_sort_key(ip: str) -> tuple[bool, int]:
    """Return a key that orders addresses numerically, with IPv4 before IPv6."""
    return ":" in ip, join_ip_address(*split_ip_address(ip))


def format_ip_address(high: int, low: int) -> str:
    """Return the canonical text of an address that `split_ip_address` has split into `high` and `low`."""
    return format_packed_address(_ADDRESS_HALVES.pack(high, low).removeprefix(_IPV4_MAPPED_PREFIX))


def get_subnet(ip: str) -> str:
    """Return the /24 that contains an IPv4 address, or the /64 that contains an IPv6 address."""
    if ":" not in ip:
        return f"{ip.rpartition('.')[0]}.0/24"
    prefix = socket.inet_pton(socket.AF_INET6, ip)[:8].ljust(16, b"\0")
    return f"{socket.inet_ntop(socket.AF_INET6, prefix)}/64"


def get_address_zone(ip: str) -> Zone:
    """Return the zone by the address alone. For traffic, use the `zone` of its connection or contact."""
    return classify_address(*split_ip_address(ip.partition("%")[0]))


def parse_network(destination: str) -> IPv4Network | IPv6Network | None:
    """Return the network for an address or CIDR block, ignoring its host bits. Return None for any other text."""
    try:
        return ip_network(destination, strict=False)
    except ValueError:
        return None
