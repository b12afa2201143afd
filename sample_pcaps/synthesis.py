"""Generate capture files from planned connections. Nothing is sent over a network."""

import heapq
import socket
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from capture.constants import ACK, FIN, INBOUND, OUTBOUND, SECOND, SYN, TCP, UDP
from capture.files.pcapng_writer import PcapngWriter
from capture.process import Process

LOCAL_MAC = bytes.fromhex("02005e100001")
ROUTER_MAC = bytes.fromhex("02005e1000fe")
LOCAL_IPV4 = "192.168.7.23"
LOCAL_IPV6 = "2001:db8:7::23"
ROUTER_IP = "192.168.7.1"
KEEP_ALIVE_INTERVAL_SECONDS = 400
HANDSHAKE_STEP_SECONDS = 0.02

LINKTYPE_ETHERNET = 1
ETHERTYPE_IPV4 = 0x0800
ETHERTYPE_IPV6 = 0x86DD
TTL = 64
TCP_WINDOW = 64_000
DNS_TYPE_A = 1
DNS_TYPE_AAAA = 28
TLS_EXTENSION_SERVER_NAME = 0
TLS_EXTENSION_SUPPORTED_VERSIONS = 43


class PlannedConnection(NamedTuple):
    """One connection to generate. `start` and `duration` are in seconds, and `ip` is the remote address."""

    process: Process | None
    start: float
    ip: str
    host: str | None = None
    port: int = 443
    """The responder's port: the local one if `is_inbound`, or else the remote one."""
    bytes_out: int = 700
    """Payload bytes in addition to `request` and `response`, as is `bytes_in`."""
    bytes_in: int = 3500
    duration: float = 0.6
    is_udp: bool = False
    is_inbound: bool = False
    local_ip: str | None = None
    request: bytes | None = None
    """The opener's first payload. For TCP with a `host`, the default is a TLS ClientHello."""
    response: bytes = b""
    """The responder's first payload."""
    peer_process: Process | None = None
    """The process at the other endpoint of a loopback connection."""


class Frame(NamedTuple):
    timestamp: int
    data: bytes
    wire_length: int
    direction: int
    process: Process | None


class _PlannedPacket(NamedTuple):
    is_from_opener: bool
    tcp_flags: int
    payload: bytes = b""
    omitted_size: int = 0
    """Payload bytes that count in the length fields but are not captured."""


def derive_address(host: str, pool_index: int = 0) -> str:
    """Return a deterministic address for `host` in 198.18.0.0/15. `pool_index` selects one of its servers."""
    checksum = zlib.crc32(f"{pool_index} {host}".encode())
    return f"198.{18 + checksum % 2}.{checksum >> 8 & 255}.{1 + (checksum >> 16) % 254}"


def add_length_prefix(prefix_size: int, *parts: bytes) -> bytes:
    """Concatenate `parts`, and prepend their total length as a big-endian integer of `prefix_size` bytes."""
    body = b"".join(parts)
    return len(body).to_bytes(prefix_size) + body


def build_client_hello(host: str, ciphers: Iterable[int] = (0x1301, 0x1302, 0x1303)) -> bytes:
    """Return a TLS 1.3 ClientHello for `host`, without a record header."""
    extensions = {
        TLS_EXTENSION_SERVER_NAME: add_length_prefix(2, b"\0", add_length_prefix(2, host.encode())),
        TLS_EXTENSION_SUPPORTED_VERSIONS: add_length_prefix(1, b"\x03\x04"),
    }
    return b"\x01" + add_length_prefix(
        3,
        b"\x03\x03",  # legacy version
        bytes(32),  # random value
        add_length_prefix(1),  # session ID
        add_length_prefix(2, *(cipher.to_bytes(2) for cipher in ciphers)),
        add_length_prefix(1, b"\0"),  # compression methods
        add_length_prefix(2, *(code.to_bytes(2) + add_length_prefix(2, value) for code, value in extensions.items())),
    )


def build_tls_record(message: bytes) -> bytes:
    """Wrap a handshake `message` in a TLS record."""
    return b"\x16\x03\x01" + add_length_prefix(2, message)


def plan_dns_lookup(resolver: Process | None, start: float, host: str, ip: str) -> PlannedConnection:
    """Return a DNS exchange with the router, in which the process `resolver` resolves `host` to `ip`."""
    address = _pack_address(ip)
    type_and_class = struct.pack("!HH", DNS_TYPE_A if len(address) == 4 else DNS_TYPE_AAAA, 1)
    question = b"".join(add_length_prefix(1, label.encode()) for label in [*host.split("."), ""]) + type_and_class
    # The record's name is a pointer to the question, and its TTL is 300 s.
    record = b"\xc0\x0c" + type_and_class + (300).to_bytes(4) + add_length_prefix(2, address)
    return PlannedConnection(
        process=resolver,
        start=start,
        ip=ROUTER_IP,
        port=53,
        bytes_out=0,
        bytes_in=0,
        duration=0.01,
        is_udp=True,
        request=struct.pack("!6H", 7, 0x0100, 1, 0, 0, 0) + question,
        response=struct.pack("!6H", 7, 0x8180, 1, 1, 0, 0) + question + record,
    )


def generate_frames(connections: Iterable[PlannedConnection], segment_size: int = 50_000) -> Iterator[Frame]:
    """Yield the frames of `connections`, which must be sorted by `start`, in timestamp order.

    Bulk data is sent in packets of `segment_size` bytes, of which only the headers are captured.
    """
    heap: list[tuple[int, int, int, Frame]] = []
    for connection_index, connection in enumerate(connections):
        while heap and heap[0][0] < connection.start * SECOND:
            yield heapq.heappop(heap)[-1]
        opener_port = 33_000 + connection_index * 37 % 27_997
        for frame_index, frame in enumerate(_generate_connection_frames(connection, opener_port, segment_size)):
            heapq.heappush(heap, (frame.timestamp, connection_index, frame_index, frame))
    while heap:
        yield heapq.heappop(heap)[-1]


def write_pcapng(file: BinaryIO, frames: Iterable[Frame]) -> None:
    """Write `frames` with their directions and processes."""
    writer = PcapngWriter(file)
    for timestamp, data, wire_length, direction, process in frames:
        writer.write_packet(timestamp, LINKTYPE_ETHERNET, data, wire_length, direction, process)


def write_pcap(file: BinaryIO, frames: Iterable[Frame]) -> None:
    """Write `frames` as classic pcap, which cannot hold directions or processes."""
    file.write(struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, LINKTYPE_ETHERNET))
    for timestamp, data, wire_length, _, _ in frames:
        file.write(struct.pack("<4I", *divmod(timestamp, SECOND), len(data), wire_length) + data)


def _pack_address(ip: str) -> bytes:
    return socket.inet_pton(socket.AF_INET6 if ":" in ip else socket.AF_INET, ip)


def _plan_packets(connection: PlannedConnection, segment_size: int) -> list[_PlannedPacket]:
    """Return the packets of `connection` in order. A TCP connection without data is one unanswered SYN."""
    request = connection.request
    if request is None and connection.host and not connection.is_udp:
        request = build_tls_record(build_client_hello(connection.host))
    data_packets = []
    if request:
        data_packets.append(_PlannedPacket(True, ACK, request))
    if connection.response:
        data_packets.append(_PlannedPacket(False, ACK, connection.response))
    for is_outbound, size in ((True, connection.bytes_out), (False, connection.bytes_in)):
        for offset in range(0, size, segment_size):
            is_from_opener = is_outbound != connection.is_inbound
            data_packets.append(_PlannedPacket(is_from_opener, ACK, omitted_size=min(segment_size, size - offset)))
    if connection.is_udp:
        return data_packets
    if not data_packets:
        return [_PlannedPacket(True, SYN)]
    keep_alive_count = int(connection.duration // KEEP_ALIVE_INTERVAL_SECONDS)
    return [
        _PlannedPacket(True, SYN),
        _PlannedPacket(False, SYN | ACK),
        *data_packets,
        *[_PlannedPacket(True, ACK, omitted_size=30)] * keep_alive_count,
        _PlannedPacket(True, FIN | ACK),
        _PlannedPacket(False, FIN | ACK),
    ]


def _generate_connection_frames(connection: PlannedConnection, opener_port: int, segment_size: int) -> Iterator[Frame]:
    """Yield the frames of `connection`, evenly spaced over its duration except for a quick TCP handshake."""
    local_address = _pack_address(connection.local_ip or (LOCAL_IPV6 if ":" in connection.ip else LOCAL_IPV4))
    remote_address = _pack_address(connection.ip)
    protocol = UDP if connection.is_udp else TCP
    packets = _plan_packets(connection, segment_size)
    next_sequence = {True: opener_port << 8, False: 1}  # By `is_from_opener`.
    for index, (is_from_opener, tcp_flags, payload, omitted_size) in enumerate(packets):
        ports = (opener_port, connection.port) if is_from_opener else (connection.port, opener_port)
        payload_size = len(payload) + omitted_size
        if connection.is_udp:
            transport_header = struct.pack("!4H", *ports, 8 + payload_size, 0)
        else:
            sequence = next_sequence[is_from_opener] & 0xFFFFFFFF
            ack_number = next_sequence[not is_from_opener] & 0xFFFFFFFF if tcp_flags & ACK else 0
            transport_header = struct.pack("!2H2I2BH4x", *ports, sequence, ack_number, 5 << 4, tcp_flags, TCP_WINDOW)
            next_sequence[is_from_opener] += payload_size + bool(tcp_flags & (SYN | FIN))

        is_outbound = is_from_opener != connection.is_inbound
        macs = ROUTER_MAC + LOCAL_MAC if is_outbound else LOCAL_MAC + ROUTER_MAC
        addresses = local_address + remote_address if is_outbound else remote_address + local_address
        transport_size = len(transport_header) + payload_size
        data = macs + _build_ip_header(addresses, protocol, transport_size) + transport_header + payload

        delay = connection.duration * index / max(1, len(packets) - 1)
        if not connection.is_udp and index <= 2:
            delay = min(delay, HANDSHAKE_STEP_SECONDS * index)
        sender = connection.process if is_outbound else connection.peer_process
        yield Frame(
            timestamp=round((connection.start + delay) * SECOND),
            data=data,
            wire_length=len(data) + omitted_size,
            direction=OUTBOUND if is_outbound or sender else INBOUND,
            process=sender or connection.process,
        )


def _build_ip_header(addresses: bytes, protocol: int, transport_size: int) -> bytes:
    """Return the EtherType and the IP header. `addresses` is the packed source followed by the packed destination."""
    if len(addresses) == 8:
        return struct.pack("!5H2B2x", ETHERTYPE_IPV4, 0x4500, 20 + transport_size, 0, 0, TTL, protocol) + addresses
    return struct.pack("!HIHBB", ETHERTYPE_IPV6, 0x6000_0000, transport_size, protocol, TTL) + addresses
