"""Parse the addresses and networks in lists, and determine which addresses a list can apply to."""

import re
import socket
from bisect import bisect_right

from netappmine.enrichment.list_entries import AddressRange

_IPV4_OFFSET = 0xFFFF << 32
# DShield pads octets with zeros, which `inet_aton` would read as octal.
_IPV4 = re.compile(r"([0-9]{1,3})\.([0-9]{1,3})\.([0-9]{1,3})\.([0-9]{1,3})(?::[0-9]{1,5})?")
_PREFIX_LENGTHS = {f"{length:0{width}}": length for length in range(129) for width in (1, 2, 3)}


def parse_address(text: str) -> int | None:
    """Return `text` as a 128-bit integer, or None if it is not an address. A port or scope ID is ignored."""
    if ":" not in text:
        try:  # the usual form, which this parses in a quarter of the time
            return _IPV4_OFFSET + int.from_bytes(socket.inet_pton(socket.AF_INET, text))
        except OSError, ValueError:
            pass
    try:
        if ipv4 := _IPV4.fullmatch(text):
            return _IPV4_OFFSET + int.from_bytes(map(int, ipv4.groups()))
        return int.from_bytes(socket.inet_pton(socket.AF_INET6, text.partition("%")[0]))
    except OSError, ValueError:
        return None


def parse_range(text: str) -> AddressRange | None:
    """Parse an address, a network in CIDR notation, or `first-last`. Return None for anything else."""
    if "-" in text:
        first, last = map(parse_address, text.split("-", 1))
        if first is None or last is None or first > last or _is_ipv4(first) != _is_ipv4(last):
            return None
        return AddressRange(first, last)
    address_text, slash, prefix_length = text.partition("/")
    address = parse_address(address_text)
    if address is None or (slash and prefix_length not in _PREFIX_LENGTHS):
        return None
    host_bit_count = (128 if ":" in address_text else 32) - _PREFIX_LENGTHS[prefix_length] if slash else 0
    if host_bit_count < 0:
        return None
    host_mask = (1 << host_bit_count) - 1
    return AddressRange(address & ~host_mask, address | host_mask)


def is_cidr_block(address_range: AddressRange) -> bool:
    """Return whether `address_range` is exactly one network."""
    host_mask = address_range.last - address_range.first
    return host_mask >= 0 and not host_mask & (host_mask + 1) and not address_range.first & host_mask


def clip_to_public(address_range: AddressRange) -> AddressRange | None:
    """Return `address_range`, limited to 2000::/3 if it is IPv6, or None if it has no public address.

    IPv6 bogon lists hold `::/8` and `::ffff:0:0/96`, which must not match every mapped IPv4 address. The
    latter equals `0.0.0.0/0`, so that catch-all is dropped too.
    """
    if not _is_ipv4(address_range.first) or address_range == _ALL_IPV4:
        address_range = AddressRange(
            max(address_range.first, _GLOBAL_IPV6.first), min(address_range.last, _GLOBAL_IPV6.last)
        )
        if address_range.first > address_range.last:
            return None
    preceding_range = _NON_PUBLIC_RANGES[bisect_right(_NON_PUBLIC_STARTS, address_range.first) - 1]
    return address_range if address_range.last > preceding_range.last else None


def is_public(address: int) -> bool:
    return clip_to_public(AddressRange(address, address)) is not None


def _is_ipv4(address: int) -> bool:
    return address >> 32 == 0xFFFF


def _parse_constant(text: str) -> AddressRange:
    address_range = parse_range(text)
    assert address_range is not None
    return address_range


_ALL_IPV4 = _parse_constant("::ffff:0:0/96")
_GLOBAL_IPV6 = _parse_constant("2000::/3")
# Bogon lists hold these because they must not arrive from the internet. On a desktop they are normal peers.
# They are in ascending order, from the first IPv4 address.
_NON_PUBLIC_RANGES = [
    _parse_constant(network)
    for network in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",  # carrier-grade NAT, and Tailscale
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",  # DS-Lite and 464XLAT
        "192.168.0.0/16",
        "198.18.0.0/15",  # fake-IP proxies give each site an address from here
        "224.0.0.0/3",  # multicast, reserved and broadcast
        "2001:2::/48",  # the IPv6 counterpart of 198.18.0.0/15
    )
]
_NON_PUBLIC_STARTS = [address_range.first for address_range in _NON_PUBLIC_RANGES]
