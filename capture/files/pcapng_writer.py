"""Write pcapng. Each packet's process goes into a comment in ptcpdump's format, so that other tools show it too."""

import ipaddress
import struct
from functools import lru_cache
from typing import BinaryIO

from capture.constants import LINKTYPE_RAW
from capture.files.annotations import OwnerPair, encode_owner_pair, encode_process_comment
from capture.files.pcapng_constants import (
    BLOCK_ENHANCED_PACKET,
    BLOCK_INTERFACE,
    BLOCK_SECTION_HEADER,
    BYTE_ORDER_MAGIC,
    MIN_BLOCK_SIZE,
    OPTION_COMMENT,
    OPTION_FLAGS,
    OPTION_IPV4_ADDRESS,
    OPTION_IPV6_ADDRESS,
    RECEPTION_UNICAST,
)
from capture.process import Process
from capture.zones import NO_PREFIXES, PrefixTable

END_OF_OPTIONS = bytes(4)


class PcapngWriter:
    """Writes one little-endian section to `file`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._interface_indexes: dict[int, int] = {}
        """By link type, the first interface that was declared with it."""
        self._interface_count = 0
        self._declared_addresses: set[str] = set()
        # Version 1.0, with an unspecified section length.
        file.write(_encode_block(BLOCK_SECTION_HEADER, struct.pack("<IHHq", BYTE_ORDER_MAGIC, 1, 0, -1)))

    def declare_address(self, ip: str, prefixes: PrefixTable = NO_PREFIXES) -> None:
        """Declare `ip` as local, with its network from `prefixes`. In pcapng, that takes a new interface block."""
        if ip in self._declared_addresses:
            return
        self._declared_addresses.add(ip)
        address = ipaddress.ip_address(ip)
        network = prefixes.find_network(ip) or ipaddress.ip_network(ip)
        if address.version == 4:
            option = _encode_option(OPTION_IPV4_ADDRESS, address.packed + network.netmask.packed)
        else:
            option = _encode_option(OPTION_IPV6_ADDRESS, address.packed + bytes([network.prefixlen]))
        self._write_interface(LINKTYPE_RAW, option + END_OF_OPTIONS)

    def write_packet(
        self,
        timestamp: int,
        link_type: int,
        frame: bytes,
        wire_length: int,
        direction: int,
        process: Process | None,
        owners: OwnerPair | None = None,
    ) -> None:
        """Write `frame` with a comment that names `process`. In a replay, `owners` replace the flow's owners."""
        if link_type not in self._interface_indexes:
            self._write_interface(link_type, b"")
        interface_index = self._interface_indexes[link_type]
        header = struct.pack("<5I", interface_index, timestamp >> 32, timestamp & 0xFFFFFFFF, len(frame), wire_length)
        options = _encode_packet_options(direction, process)
        if owners:
            options += _encode_option(OPTION_COMMENT, encode_owner_pair(owners))
        self._file.write(_encode_block(BLOCK_ENHANCED_PACKET, header + _pad_to_word(frame) + options + END_OF_OPTIONS))

    def _write_interface(self, link_type: int, options: bytes) -> None:
        self._interface_indexes.setdefault(link_type, self._interface_count)
        self._interface_count += 1
        self._file.write(_encode_block(BLOCK_INTERFACE, struct.pack("<HHI", link_type, 0, 0) + options))


@lru_cache(maxsize=256)
def _encode_packet_options(direction: int, process: Process | None) -> bytes:
    options = _encode_option(OPTION_FLAGS, struct.pack("<I", direction | RECEPTION_UNICAST << 2))
    if process and process.pid:
        options += _encode_option(OPTION_COMMENT, encode_process_comment(process))
    return options


def _encode_option(code: int, value: bytes) -> bytes:
    return struct.pack("<HH", code, len(value)) + _pad_to_word(value)


def _pad_to_word(data: bytes) -> bytes:
    """Append zeros up to a multiple of 4 bytes."""
    return data + bytes(-len(data) % 4)


def _encode_block(block_type: int, body: bytes) -> bytes:
    block_size = MIN_BLOCK_SIZE + len(body)
    return struct.pack("<II", block_type, block_size) + body + struct.pack("<I", block_size)
