"""The encoding of format 2's `pages` table.

A page is an LZ4 block of up to 1,000 rows of one kind, sorted by start. A row is 17 little-endian 64-bit words. A
connection row holds the totals and the first slot. Each later slot is an activity row with the same id, and each later
DNS question is a lookup row. Names, actors and programs are ids in their own tables, where 0 means none.
"""

import socket
import struct
from collections.abc import Sequence
from ipaddress import IPv6Address
from itertools import starmap

import lz4.block
from msgspec import Struct
from msgspec.structs import astuple

# The kinds of row.
CONNECTION = 0
ACTIVITY = 1
LOOKUP = 2
LISTENER = 3

PROTOCOLS = ("other", "tcp", "udp", "icmp")
HOST_SOURCES = (None, "tls", "quic", "http", "dns", "mdns", "proxy", "file")
ZONES = (None, "internet", "lan", "loopback", "multicast", "broadcast")
"""Code 0 is the zone that the address alone gives. Release 0.2.0 wrote no other."""
MAX_PAGE_ROWS = 1000
MAX_PAGE_BYTES = 1 << 24

_ROW = struct.Struct("<3q4I16s16s2H4B6q2I")
_IPV4_MAPPED_PREFIX = bytes(10) + b"\xff\xff"
_IS_INBOUND = 1 << 4
_IS_OPEN = 1 << 5


class PageRow(Struct, frozen=True, gc=False):
    """The fields of `_ROW`, in order."""

    id: int
    start: int
    duration: int
    program_id: int
    actor_id: int
    host_id: int
    domain_id: int
    remote_address: bytes
    local_address: bytes
    local_port: int
    remote_port: int
    flags: int
    """Bits 0-1 are the protocol and bits 2-3 the kind, followed by `_IS_INBOUND` and `_IS_OPEN`."""
    name_flags: int
    """Bits 0-3 are the host source, and bits 4-7 the outcome of the lookup."""
    zone_code: int
    padding: int
    pid_plus_one: int
    packets: int
    bytes_out: int
    bytes_in: int
    later_bytes_out: int
    """The part of `bytes_out` that was sent after the first slot."""
    later_bytes_in: int
    lookup_name_id: int
    rule_id: int

    @property
    def kind(self) -> int:
        return self.flags >> 2 & 3

    @property
    def is_open(self) -> bool:
        return bool(self.flags & _IS_OPEN)

    @property
    def pid(self) -> int | None:
        return self.pid_plus_one - 1 if self.pid_plus_one else None

    @property
    def lookup_outcome(self) -> int:
        return self.name_flags >> 4


def encode_flags(kind: int, proto: str, direction: str) -> int:
    return PROTOCOLS.index(proto) | kind << 2 | (_IS_INBOUND if direction == "in" else 0)


def decode_flags(flags: int) -> tuple[str, str]:
    """Return the protocol and the direction."""
    return PROTOCOLS[flags & 3], "in" if flags & _IS_INBOUND else "out"


def encode_address(ip: str) -> bytes:
    packed = socket.inet_pton(socket.AF_INET6, ip) if ":" in ip else _IPV4_MAPPED_PREFIX + socket.inet_aton(ip)
    return _swap_byte_order(packed)


def decode_address(address: bytes) -> tuple[str, bytes]:
    """Return the address as text, and as 4 or 16 bytes in network order."""
    packed = _swap_byte_order(address).removeprefix(_IPV4_MAPPED_PREFIX)
    if len(packed) == 4:
        return socket.inet_ntoa(packed), packed
    if packed.startswith(bytes(10)):  # `inet_ntop` formats these differently on each platform
        return str(IPv6Address(packed)), packed
    return socket.inet_ntop(socket.AF_INET6, packed), packed


def _swap_byte_order(address: bytes) -> bytes:
    """An address is stored as two little-endian words, with the high word first."""
    return address[7::-1] + address[:7:-1]


def encode_page(rows: Sequence[PageRow]) -> bytes:
    return bytes(lz4.block.compress(b"".join(_ROW.pack(*astuple(row)) for row in rows)))


def decode_page(content: bytes) -> list[PageRow]:
    """Raise `ValueError` if `content` is not an LZ4 block of whole rows."""
    try:
        if (size := int.from_bytes(content[:4], "little")) > MAX_PAGE_BYTES:
            raise ValueError(f"the page declares {size} bytes, and the limit is {MAX_PAGE_BYTES}")
        return list(starmap(PageRow, _ROW.iter_unpack(lz4.block.decompress(content))))
    except (lz4.block.LZ4BlockError, struct.error, TypeError) as error:
        raise ValueError(f"the page cannot be decoded: {error}") from error
