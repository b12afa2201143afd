"""IP addresses as BLOBs that SQLite sorts numerically, with IPv4 before IPv6."""

import socket

_IPV4_MAPPED_PREFIX = bytes(10) + b"\xff\xff"


def encode_address_key(ip: str) -> bytes:
    """Return the IP version as one byte, followed by the packed address. A network is a range of such keys."""
    if ":" not in ip:
        return b"\4" + socket.inet_pton(socket.AF_INET, ip)
    packed = socket.inet_pton(socket.AF_INET6, ip)
    return b"\4" + packed[12:] if packed.startswith(_IPV4_MAPPED_PREFIX) else b"\6" + packed
