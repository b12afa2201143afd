"""Read the pcapng format: blocks, grouped in sections that each have their own byte order, interfaces and processes.

Each `_parse_*_block` method takes the offsets at which the block's body starts and ends.
"""

from ipaddress import ip_network

from capture.bounded_cache import BoundedCache
from capture.constants import FILE_INTERFACE_SHIFT, SECOND
from capture.decode.packet import Packet
from capture.files.annotations import OWNER_PAIR_PREFIX, parse_owner_pair, parse_process_comments, select_user_process
from capture.files.pcapng_constants import (
    BLOCK_APPLE_PROCESS,
    BLOCK_ENHANCED_PACKET,
    BLOCK_INTERFACE,
    BLOCK_NAME_RESOLUTION,
    BLOCK_OBSOLETE_PACKET,
    BLOCK_SECTION_HEADER,
    BLOCK_SIMPLE_PACKET,
    BYTE_ORDER_MAGIC,
    MIN_BLOCK_SIZE,
    NAME_RECORD_IPV4,
    NAME_RECORD_IPV6,
    OPTION_APPLE_EFFECTIVE_OWNER,
    OPTION_APPLE_OWNER,
    OPTION_APPLE_PROCESS_NAME,
    OPTION_APPLE_PROCESS_PATH,
    OPTION_COMMENT,
    OPTION_FLAGS,
    OPTION_IPV4_ADDRESS,
    OPTION_IPV6_ADDRESS,
    OPTION_PROCESS_ID,
    OPTION_TIMESTAMP_OFFSET,
    OPTION_TIMESTAMP_RESOLUTION,
    RECEPTION_PROMISCUOUS,
    RECEPTION_UNICAST,
)
from capture.files.reader import CaptureReader, DamagedCaptureError, ReadInto
from capture.hostnames.normalization import format_packed_address, normalize_host_name
from capture.process import Process, decode_c_string
from capture.zones import Network, PrefixTable

MAGIC = BLOCK_SECTION_HEADER.to_bytes(4)
MAX_DECLARATIONS = 1 << 18
"""Limits the interfaces and processes of a section, and the interface addresses and host names of a file."""
MAX_NETWORKS = 256
MAX_PATH_SIZE = 4096
PROCESS_CACHE_SIZE = 512
MAX_CACHED_OPTIONS_SIZE = 4096
OWNER_PAIR_MAGIC = int.from_bytes(OWNER_PAIR_PREFIX[:8])


class InterfaceDescription:
    def __init__(self, link_type: int, snap_length: int, resolution: int, offset_seconds: int) -> None:
        """`resolution` is the value of `if_tsresol`: a negative power of 2 if its top bit is set, or else of 10."""
        self.link_type = link_type
        self.snap_length = snap_length
        self.offset_seconds = max(-(1 << 40), min(offset_seconds, 1 << 40))
        base = 2 if resolution & 0x80 else 10
        exponent = resolution & 0x7F
        self.ticks_per_second = min(base**exponent, (1 << 64) - 1)


class PcapngReader(CaptureReader):
    def __init__(self, read_into: ReadInto, magic: bytes) -> None:
        super().__init__(read_into, magic)
        self._interfaces: list[InterfaceDescription] = []
        self._apple_processes: list[Process] = []
        self._options_start = self._options_end = 0
        """The range of the current packet's options in the buffer."""
        self._process_cache: BoundedCache[bytes, tuple[Process | None, Process | None]] = BoundedCache(
            PROCESS_CACHE_SIZE
        )
        """Results of `_parse_process_options` by the raw options, which are equal for many packets."""

    def get_owner(self, packet: Packet, is_sender: bool) -> Process | None:
        if packet.overrides_owners:
            for _, value in self._parse_options(self._options_start, self._options_end):
                if value.startswith(OWNER_PAIR_PREFIX):
                    return parse_owner_pair(value)[0 if is_sender else 1]
        return CaptureReader.get_owner(self, packet, is_sender)

    def _read_packet(self) -> bool:
        packet = self.packet
        while self._require_bytes(MIN_BLOCK_SIZE):
            block_type = packet.read_u32_host(self._offset)
            if block_type == BLOCK_SECTION_HEADER:
                self._start_section()
            block_size = packet.read_u32_host(self._offset + 4)
            if block_size < MIN_BLOCK_SIZE:
                raise DamagedCaptureError(f"a block declares {block_size} bytes, below the minimum of {MIN_BLOCK_SIZE}")
            block_size = (block_size + 3) & ~3
            self._require_bytes(block_size)
            start = self._offset + 8
            end = self._offset + block_size - 4
            if (packet.read_u32_host(end) + 3) & ~3 != block_size:
                raise DamagedCaptureError("the leading and trailing length fields of a block differ")
            self._offset += block_size
            packet.end = end
            if block_type == BLOCK_ENHANCED_PACKET:
                self._parse_packet_block(packet.read_u32_host(start), start, end)
                return True
            if block_type == BLOCK_OBSOLETE_PACKET:
                self._parse_packet_block(packet.read_u16_host(start), start, end)
                return True
            if block_type == BLOCK_SIMPLE_PACKET:
                self._parse_simple_packet_block(start, end)
                return True
            if block_type == BLOCK_INTERFACE:
                self._parse_interface_block(start, end)
            elif block_type == BLOCK_NAME_RESOLUTION:
                self._parse_name_resolution_block(start, end)
            elif block_type == BLOCK_APPLE_PROCESS:
                self._parse_apple_process_block(start, end)
            if len(self._interfaces) + len(self._apple_processes) > MAX_DECLARATIONS:
                raise DamagedCaptureError(f"a section declares more than {MAX_DECLARATIONS:,} interfaces and processes")
        return False

    def _start_section(self) -> None:
        """Read the byte order from the section header at `_offset`, and clear the previous section's declarations."""
        self.packet.is_big_endian = self.packet.read_u32(self._offset + 8) == BYTE_ORDER_MAGIC
        if self.packet.read_u32_host(self._offset + 8) != BYTE_ORDER_MAGIC:
            raise DamagedCaptureError("a section header has an invalid byte-order magic number")
        self._require_bytes(16)
        if (major_version := self.packet.read_u16_host(self._offset + 12)) != 1:
            raise DamagedCaptureError(f"a section has pcapng version {major_version}, and only version 1 is supported")
        self._interfaces = []
        self._apple_processes = []
        self._process_cache.clear()

    def _parse_interface_block(self, start: int, end: int) -> None:
        options = self._parse_options(start + 8, end)
        for code, value in options:
            if code == OPTION_IPV4_ADDRESS and len(value) == 8:
                self._add_interface_address(value[:4], int.from_bytes(value[4:]).bit_count())
            elif code == OPTION_IPV6_ADDRESS and len(value) == 17:
                self._add_interface_address(value[:16], min(value[16], 128))
        values_by_code = dict(options)
        interface = InterfaceDescription(
            link_type=self.packet.read_u16_host(start),
            snap_length=self.packet.read_u32_host(start + 4),
            resolution=(values_by_code.get(OPTION_TIMESTAMP_RESOLUTION) or b"\x06")[0],  # Microseconds by default.
            offset_seconds=self._decode_integer(values_by_code.get(OPTION_TIMESTAMP_OFFSET, b"")),
        )
        self._interfaces.append(interface)

    def _add_interface_address(self, packed_address: bytes, prefix_length: int) -> None:
        if len(self.interface_addresses) < MAX_DECLARATIONS:
            address = format_packed_address(packed_address)
            self.interface_addresses.add(address)
            self._add_network(ip_network((address, prefix_length), strict=False))

    def _add_network(self, network: Network) -> None:
        networks = self.packet.prefixes.networks
        if network.prefixlen and network not in networks and len(networks) < MAX_NETWORKS:
            self.packet.prefixes = PrefixTable([*networks, network])

    def _parse_name_resolution_block(self, start: int, end: int) -> None:
        for record_type, value in self._parse_options(start, end):  # Records have the same layout as options.
            address_size = 4 if record_type == NAME_RECORD_IPV4 else 16
            if (
                record_type in (NAME_RECORD_IPV4, NAME_RECORD_IPV6)
                and len(value) > address_size
                and len(self.host_names) < MAX_DECLARATIONS
                and (name := normalize_host_name(value[address_size:].partition(b"\0")[0]))
            ):
                self.host_names[format_packed_address(value[:address_size])] = name

    def _parse_apple_process_block(self, start: int, end: int) -> None:
        values_by_code = dict(self._parse_options(start + 4, end))
        process = Process(
            pid=self.packet.read_u32_host(start),
            path=decode_c_string(values_by_code.get(OPTION_APPLE_PROCESS_PATH, b"")[:MAX_PATH_SIZE]),
            name=decode_c_string(values_by_code.get(OPTION_APPLE_PROCESS_NAME, b"")[:MAX_PATH_SIZE]),
        )
        self._apple_processes.append(process)
        self._process_cache.clear()

    def _get_interface(self, index: int) -> InterfaceDescription:
        if index >= len(self._interfaces):
            raise DamagedCaptureError(f"a packet refers to interface {index}, which its section has not declared")
        return self._interfaces[index]

    def _parse_packet_block(self, interface_index: int, start: int, end: int) -> None:
        """Parse an enhanced or obsolete packet block. They differ only in their first 4 bytes."""
        packet = self.packet
        interface = self._get_interface(interface_index)
        ticks = packet.read_u32_host(start + 4)
        ticks = ticks << 32 | packet.read_u32_host(start + 8)
        seconds = ticks // interface.ticks_per_second
        if not seconds >> 41:
            signed_seconds = seconds  # When compiled, this converts uint64_t to int64_t.
            microseconds = _to_microseconds(ticks % interface.ticks_per_second, interface.ticks_per_second)
            self._set_timestamp(signed_seconds + interface.offset_seconds, microseconds)
        captured_length = packet.read_u32_host(start + 12)
        self._set_frame(start + 20, captured_length, packet.read_u32_host(start + 16))
        packet.link_type = interface.link_type
        if len(self._interfaces) > 1:
            packet.capture_point |= (interface_index + 1) << FILE_INTERFACE_SHIFT
        self._options_start = start + 20 + ((captured_length + 3) & ~3)
        self._options_end = end
        packet.end = end  # The options follow the frame, so the readable range is extended while they are scanned.
        self._scan_packet_options()
        packet.end = packet.start + captured_length

    def _parse_simple_packet_block(self, start: int, end: int) -> None:
        """This block has no timestamp, so the previous packet's timestamp remains."""
        interface = self._get_interface(0)
        wire_length = self.packet.read_u32_host(start)
        captured_length = min(wire_length, interface.snap_length or wire_length, end - start - 4)
        self._set_frame(start + 4, captured_length, wire_length)
        self.packet.link_type = interface.link_type
        self._options_start = self._options_end = 0

    def _scan_packet_options(self) -> None:
        """Read the flags option. This runs for every packet, so process annotations are only detected, not parsed."""
        packet = self.packet
        offset = self._options_start
        while offset + 8 <= self._options_end:
            code = packet.read_u16_host(offset)
            if code == OPTION_FLAGS:
                flags = packet.read_u32_host(offset + 4)
                reception_type = flags >> 2 & 7
                packet.direction = 0 if reception_type == RECEPTION_PROMISCUOUS else flags & 3
                packet.is_unicast = reception_type == RECEPTION_UNICAST
            elif code in (OPTION_COMMENT, OPTION_PROCESS_ID, OPTION_APPLE_OWNER, OPTION_APPLE_EFFECTIVE_OWNER):
                packet.is_annotated = True
                if offset + 12 <= self._options_end and packet.read_u64(offset + 4) == OWNER_PAIR_MAGIC:
                    packet.overrides_owners = True
            offset += 4 + ((packet.read_u16_host(offset + 2) + 3) & ~3)

    def _parse_options(self, offset: int, end: int) -> list[tuple[int, bytes]]:
        """Return the (code, value) pairs of the options from `offset` to `end`."""
        packet = self.packet
        saved_end = packet.end
        packet.end = end
        options = []
        while offset + 4 <= end and packet.read_u16_host(offset):
            size = packet.read_u16_host(offset + 2)
            options.append((packet.read_u16_host(offset), packet.read_bytes(offset + 4, min(end, offset + 4 + size))))
            offset += 4 + ((size + 3) & ~3)
        packet.end = saved_end
        return options

    def _decode_integer(self, value: bytes) -> int:
        return int.from_bytes(value[:8], "big" if self.packet.is_big_endian else "little", signed=True)

    def _parse_process(self) -> Process | None:
        raw_options = self.packet.read_bytes(self._options_start, self._options_end)
        processes = dict.get(self._process_cache, raw_options)  # `dict.get` compiles to a direct call.
        if processes is None:
            processes = self._parse_process_options()
            if len(raw_options) <= MAX_CACHED_OPTIONS_SIZE:
                self._process_cache.put(raw_options, processes)
        described_process, pid_only_process = processes
        return described_process or select_user_process(CaptureReader._parse_process(self), pid_only_process)

    def _parse_process_options(self) -> tuple[Process | None, Process | None]:
        """Return the process that the packet's options describe, and the one of which they give only the PID."""
        comments = []
        processes_by_code = {}
        for code, value in self._parse_options(self._options_start, self._options_end):
            if code == OPTION_COMMENT:
                comments.append(value)
            elif code == OPTION_PROCESS_ID:
                processes_by_code[code] = Process(self._decode_integer(value[:4]))
            elif code in (OPTION_APPLE_OWNER, OPTION_APPLE_EFFECTIVE_OWNER):
                index = self._decode_integer(value[:4])
                if 0 <= index < len(self._apple_processes):
                    processes_by_code[code] = self._apple_processes[index]
        described_process = select_user_process(
            parse_process_comments(b"\n".join(comments)),
            processes_by_code.get(OPTION_APPLE_OWNER),
            processes_by_code.get(OPTION_APPLE_EFFECTIVE_OWNER),
        )
        return described_process, processes_by_code.get(OPTION_PROCESS_ID)


def _to_microseconds(ticks: int, ticks_per_second: int) -> int:
    """Convert a fraction of a second from `ticks` to microseconds."""
    if ticks_per_second >> 43:  # `ticks * SECOND` could overflow 64 bits.
        return min(ticks // (ticks_per_second // SECOND), SECOND - 1)
    return ticks * SECOND // ticks_per_second
