"""The zone of an IP address: loopback, LAN or internet for a host, and multicast or broadcast for a group.

The address alone decides loopback and multicast. Only its network can say whether it is a broadcast address
or on-link, so `PrefixTable` decides those, and `classify_address` is the fallback where no prefix is known.

An address is passed as two signed 64-bit halves, with IPv4 mapped into IPv6.
"""

import socket
import struct
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network
from operator import attrgetter
from typing import Literal

Zone = Literal["internet", "lan", "loopback", "multicast", "broadcast"]
Network = IPv4Network | IPv6Network

_HALVES_STRUCT = struct.Struct("!qq")
_IPV4_MAPPED_PREFIX = bytes(10) + b"\xff\xff"


class PrefixTable:
    """The networks that this computer's interfaces are attached to."""

    def __init__(self, networks: Iterable[Network] = ()) -> None:
        # Some tunnels report a netmask of 0, which denotes a default route and not a link.
        self.networks = frozenset(network for network in networks if network.prefixlen)
        self._ranges: dict[bool, list[tuple[int, int, Network]]] = {False: [], True: []}
        """By `is_ipv4`: each network's first and last address, with the longest prefixes first."""
        for network in sorted(self.networks, key=attrgetter("prefixlen"), reverse=True):
            offset = 0xFFFF << 32 if network.version == 4 else 0
            first = offset + int(network.network_address)
            self._ranges[network.version == 4].append((first, first + network.num_addresses - 1, network))
        self._has_ipv4_subnet = any(
            last > first and not network.is_loopback for first, last, network in self._ranges[True]
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PrefixTable) and self.networks == other.networks

    def get_zone(self, ip: str) -> Zone:
        """Return the zone of `ip`. The longest prefix that contains it decides."""
        high, low = split_ip_address(ip)
        zone = classify_address(high, low)
        if zone in ("loopback", "multicast") or is_limited_broadcast(high, low) or is_fake_ip(high, low):
            return zone
        network = self._find_network(high, low)
        if network is None:
            return "lan" if zone == "broadcast" and self._has_ipv4_subnet else zone
        host_mask = network.num_addresses - 1
        has_broadcast = network.version == 4 and host_mask > 1  # RFC 3021: a /31 has none
        return "broadcast" if has_broadcast and low & host_mask == host_mask else "lan"

    def find_network(self, ip: str) -> Network | None:
        """Return the network with the longest prefix that contains `ip`."""
        return self._find_network(*split_ip_address(ip))

    def _find_network(self, high: int, low: int) -> Network | None:
        address = join_ip_address(high, low)
        for first, last, network in self._ranges[is_ipv4(high, low)]:
            if first <= address <= last:
                return network
        return None


NO_PREFIXES = PrefixTable()


def split_ip_address(ip: str) -> tuple[int, int]:
    """Return the high and low halves of `ip`."""
    packed = socket.inet_pton(socket.AF_INET6, ip) if ":" in ip else _IPV4_MAPPED_PREFIX + socket.inet_aton(ip)
    high, low = _HALVES_STRUCT.unpack(packed)
    return high, low


def join_ip_address(high: int, low: int) -> int:
    """Return the address as an unsigned 128-bit integer."""
    return int.from_bytes(_HALVES_STRUCT.pack(high, low))


def is_loopback(ip: str) -> bool:
    """Return whether the text `ip` is in 127.0.0.0/8 or is ::1. This is faster than parsing it."""
    return ip.startswith("127.") or ip == "::1"


def is_ipv4(high: int, low: int) -> bool:
    return high == 0 and low >> 32 == 0xFFFF


def is_limited_broadcast(high: int, low: int) -> bool:
    """Return whether the address is 255.255.255.255."""
    return high == 0 and low == 0xFFFF_FFFF_FFFF


def is_fake_ip(high: int, low: int) -> bool:
    """Return whether the address is in 198.18.0.0/15, from which fake-IP proxies give one to each host name.

    Such an address stands for a site on the internet, although it is within the prefix of the proxy's
    TUN interface.
    """
    return is_ipv4(high, low) and low >> 17 & 0x7FFF == (198 << 8 | 18) >> 1


def classify_address(high: int, low: int) -> Zone:
    """Return the zone by the address alone. A private IPv4 address is assumed to be in a /24."""
    if not is_ipv4(high, low):
        first_octet = high >> 56 & 0xFF
        if first_octet >= 0xFC:  # fc00::/7, fe80::/10 and ff00::/8
            return "multicast" if first_octet == 0xFF else "lan"
        if high == 0 and low in (0, 1):
            return "loopback" if low else "lan"
        return "internet"
    first_octet = low >> 24 & 0xFF
    if first_octet == 127:
        return "loopback"
    if first_octet >> 4 == 14:  # 224.0.0.0/4
        return "multicast"
    if is_limited_broadcast(high, low):
        return "broadcast"
    if _is_private_ipv4(first_octet, low >> 16 & 0xFF):
        return "broadcast" if low & 0xFF == 0xFF else "lan"
    return "internet"


def _is_private_ipv4(first_octet: int, second_octet: int) -> bool:
    """Match RFC 1918, link-local, carrier-grade NAT, 0.0.0.0/8 and 240.0.0.0/4. None is routed publicly."""
    return (
        first_octet in (0, 10)
        or first_octet >= 240
        or (first_octet == 192 and second_octet == 168)
        or (first_octet == 172 and second_octet >> 4 == 1)
        or (first_octet == 169 and second_octet == 254)
        or (first_octet == 100 and second_octet >> 6 == 1)
    )
