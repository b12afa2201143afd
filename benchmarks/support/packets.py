"""Pack raw IPv4 packets with `struct`, because scapy is too slow for captures of a million packets."""

import struct
from ipaddress import IPv4Address

from tests.support.captures import LOCAL_IP

LOCAL_ADDRESS = IPv4Address(LOCAL_IP)
FIRST_REMOTE_ADDRESS = IPv4Address("11.0.0.0")
IPV4_VERSION_AND_HEADER_LENGTH = 0x45
IPV4_HEADER_SIZE = 20
TTL = 64
TCP_DATA_OFFSET = 5 << 4
"""A header of five 32-bit words, in the upper half of its byte."""
TCP_SEQUENCE_NUMBER = 1
TCP_WINDOW = 1000
UDP_HEADER_SIZE = 8


def get_remote_address(remote_index: int) -> IPv4Address:
    return FIRST_REMOTE_ADDRESS + remote_index


def build_ipv4_packet(
    remote_index: int, protocol: int, payload: bytes, *, is_outbound: bool, fragment_field: int = 0
) -> bytes:
    """Return a packet between `LOCAL_ADDRESS` and the remote host `remote_index`, with a checksum of 0.

    `fragment_field` holds the flags and the fragment offset.
    """
    total_length = IPV4_HEADER_SIZE + len(payload)
    identification = remote_index & 0xFFFF
    header = struct.pack(
        "!Bx3H2B2x", IPV4_VERSION_AND_HEADER_LENGTH, total_length, identification, fragment_field, TTL, protocol
    )
    local = LOCAL_ADDRESS.packed
    remote = get_remote_address(remote_index).packed
    return header + (local + remote if is_outbound else remote + local) + payload


def build_tcp_segment(source_port: int, destination_port: int, flags: int, payload: bytes = b"") -> bytes:
    header = struct.pack(
        "!2HI4x2BH4x", source_port, destination_port, TCP_SEQUENCE_NUMBER, TCP_DATA_OFFSET, flags, TCP_WINDOW
    )
    return header + payload


def build_udp_datagram(source_port: int, destination_port: int, payload: bytes = b"") -> bytes:
    return struct.pack("!3H2x", source_port, destination_port, UDP_HEADER_SIZE + len(payload)) + payload
