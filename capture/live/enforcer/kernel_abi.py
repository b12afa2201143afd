"""The constants and struct layouts of `enforcer.bpf.c`."""

import struct
from enum import IntEnum, IntFlag
from typing import NamedTuple

from capture.constants import ICMP, ICMPV6, TCP, UDP
from capture.hostnames.normalization import format_packed_address
from capture.live.bpf.events import EVENT_HEADER
from capture.live.flow_key import FlowKey

DNS_EVENT = 7
FLOW_EVENT = 8
ANY_UID = 0xFFFFFFFF
MAX_BINDINGS = 16
MAX_PENDING_HOLDS = 1024
EVENT_COUNT_MODULUS = 1 << 32
SETTINGS_KEY = bytes(4)
"""Index 0 of the one-element `settings` array."""

SETTINGS = struct.Struct("=QIII4x")  # lease deadline, generation, uid, network namespace
OWNER = struct.Struct("=QI4x")  # token, uid
BINDING = struct.Struct("=QI4x")  # token, inode
PROCESS_VERDICT = struct.Struct("=III")  # generation, mode, answered event count
FLOW_VERDICT = struct.Struct("=QIIBB2xI")  # cookie, generation, inspected sequence, action, expects reply, interface
TOKEN = struct.Struct("=Q")
INODE = struct.Struct("=I")
VERDICT_KEY = struct.Struct("=Q40s")  # token, packed flow key

PACKED_FLOW_KEY = struct.Struct("!16s16s2s2sBB2x")  # addresses and ports (local first), protocol, IP version
_FLOW_EVENT = struct.Struct("=40sQIII")
_DNS_EVENT = struct.Struct("=II")
_ECHO_REQUEST_TYPES = {ICMP: b"\x08", ICMPV6: b"\x80"}
_IPV6_HEADER_SIZE = 40


class Action(IntEnum):
    PASS = 1
    INSPECT = 2
    """Pass packets without payload, and hold the next payload for another verdict."""
    DENY = 3


class ProcessMode(IntEnum):
    UNRESTRICTED = 1
    FILTERED = 2
    """Each flow needs a verdict."""
    BLOCKED = 3


class FlowFlags(IntFlag):
    IS_HELD = 1
    IS_BLOCKED = 2
    IS_INBOUND_FLOW = 4
    IS_OPENING = 8


class FlowEvent(NamedTuple):
    token: int
    packed_key: bytes
    cookie: int
    """The socket's cookie; 0 if an inbound packet caused the event."""
    event_count: int
    """The count of the process's flow events, including this one."""
    flags: FlowFlags
    interface_index: int
    """The interface on which the packet leaves or has arrived; 0 if it is unknown."""


def parse_flow_event(event: bytes) -> FlowEvent:
    token = EVENT_HEADER.unpack_from(event)[2]
    packed_key, cookie, event_count, flags, interface_index = _FLOW_EVENT.unpack_from(event, EVENT_HEADER.size)
    return FlowEvent(token, packed_key, cookie, event_count, FlowFlags(flags), interface_index)


def parse_dns_event(event: bytes) -> tuple[int, bytes]:
    """Return the source port and the DNS message."""
    size, port = _DNS_EVENT.unpack_from(event, EVENT_HEADER.size)
    start = EVENT_HEADER.size + _DNS_EVENT.size
    return port, event[start : start + size]


def pack_flow_key(packet: bytes, is_outbound: bool) -> bytes:
    """Return the same bytes that the kernel's `parse_packet` derives from the IP packet `packet`."""
    version = packet[0] >> 4
    if version == 4:
        protocol = packet[9]
        addresses = packet[12:16], packet[16:20]
        transport = packet[(packet[0] & 15) * 4 :]
    else:
        protocol = packet[6]
        addresses = packet[8:24], packet[24:40]
        transport = packet[_IPV6_HEADER_SIZE:]
    step = 1 if is_outbound else -1
    ports: tuple[bytes, ...] = (b"", b"")
    if protocol in (TCP, UDP):
        ports = (transport[0:2], transport[2:4])[::step]
    elif transport[:1] == _ECHO_REQUEST_TYPES.get(protocol):
        ports = (transport[4:6], b"")
    return PACKED_FLOW_KEY.pack(*addresses[::step], *ports, protocol, version)


def unpack_flow_key(packed_key: bytes) -> FlowKey:
    local_ip, remote_ip, local_port, remote_port, protocol, version = PACKED_FLOW_KEY.unpack(packed_key)
    size = 4 if version == 4 else 16
    return (
        protocol,
        format_packed_address(local_ip[:size]),
        int.from_bytes(local_port),
        format_packed_address(remote_ip[:size]),
        int.from_bytes(remote_port),
    )


def pack_port_key(protocol: int, port: int) -> bytes:
    return struct.pack("=I", protocol << 16 | port)
