"""Read the kernel's list of bound sockets that have no peer. See proc_pid_net(5)."""

import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from capture.hostnames.normalization import format_packed_address

TCP_LISTEN = "0A"
UDP_UNCONNECTED = "07"
IANA_DYNAMIC_PORTS = range(49152, 65536)
_IPV4_MAPPED_PREFIX = bytes(10) + b"\xff\xff"


class BoundSocket(NamedTuple):
    """A listening TCP socket or an unconnected UDP socket."""

    proto: str
    address: str
    port: int
    inode: int


def read_bound_sockets() -> list[BoundSocket]:
    """Return the bound sockets of this network namespace. This needs Linux, but no privilege."""
    sockets: list[BoundSocket] = []
    for proto in ("tcp", "udp"):
        for name in (proto, f"{proto}6"):
            with suppress(FileNotFoundError), Path("/proc/self/net", name).open() as table:  # IPv6 may be off
                sockets += parse_socket_table(proto, table)
    return sockets


def parse_socket_table(proto: str, lines: Iterable[str]) -> Iterator[BoundSocket]:
    """Parse a file such as /proc/net/tcp6, including its header line."""
    rows = map(str.split, lines)
    next(rows, None)
    for fields in rows:
        if fields[3] == (TCP_LISTEN if proto == "tcp" else UDP_UNCONNECTED):
            address, _, port = fields[1].partition(":")
            yield BoundSocket(proto, _parse_address(address), int(port, 16), int(fields[9]))
        elif proto == "tcp":
            return  # the kernel lists all listeners before the connections, which may be very many


def read_ephemeral_ports() -> range:
    """Return the ports from which the system assigns one to a socket that asks for none."""
    if sys.platform == "linux":
        with suppress(OSError):
            first_port, last_port = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
            return range(first_port, last_port + 1)
    return IANA_DYNAMIC_PORTS


def _parse_address(hex_digits: str) -> str:
    """Parse an IP address of a socket table, in which each 32-bit word is printed in host byte order."""
    packed = b"".join(struct.pack("=I", word) for (word,) in struct.iter_unpack("!I", bytes.fromhex(hex_digits)))
    return format_packed_address(packed.removeprefix(_IPV4_MAPPED_PREFIX))
