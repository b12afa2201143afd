# cython: wraparound=False, initializedcheck=False
"""A zero-copy view of one packet, and the interface of packet sources.

A source reuses one `Packet` that points into the source's own buffer, so reading a packet allocates and copies
nothing. Integer reads are checked against `Packet.end` and raise `IndexError` beyond it. Parsers rely on that
exception instead of testing lengths.
"""

from capture.process import Process
from capture.zones import NO_PREFIXES


class Packet:
    """The bytes from `start` to `end` of a buffer, and their header fields. Offsets are relative to the buffer."""

    def __init__(self) -> None:
        # Set by the packet source.
        self.set_buffer(b"")
        self.start = 0
        self.end = 0
        self.wire_length = 0
        """Frame size before truncation to the snap length."""
        self.timestamp = 0
        self.link_type = 0
        self.interface_index = 0
        """Set only by live sources."""
        self.capture_point = 0
        """In a replay, identifies the file and interface that captured the packet. 0 if there is only one."""
        self.is_big_endian = False
        """Byte order of the capturing computer."""
        self.direction = 0
        """`INBOUND`, `OUTBOUND`, or 0 if unknown."""
        self.is_unicast = False
        """The packet is known to be addressed to the capturing computer alone."""
        self.prefixes = NO_PREFIXES
        """The networks of the capturing computer's interfaces, as far as the source knows them."""
        self.is_annotated = False
        """`PacketSource.get_owner` may be able to name a process for this packet."""
        self.overrides_owners = False
        """The result of `PacketSource.get_owner` replaces the owners that the flow already has."""

        # Set by the decoder. An address is two 64-bit halves, with IPv4 mapped into IPv6.
        self.source_mac = 0
        self.is_link_broadcast = False
        self.network_offset = 0
        """Offset of the IP or ARP header."""
        self.trailer_offset = 0
        """Offset of PCAPdroid's trailer, or 0 if the frame has none."""
        self.ip_version = 0
        self.ip_id = 0
        """IPv4's identification field, or IPv6's flow label."""
        self.source_high = self.source_low = 0
        self.destination_high = self.destination_low = 0
        self.ip_length = 0
        """Size of the IP packet on the wire, including its headers."""
        self.frame_count = 0
        """1, or the number of fragments of a reassembled datagram."""
        self.protocol = 0
        self.source_port = self.destination_port = 0
        self.flags = 0
        """The TCP flags, or the ICMP type."""
        self.sequence = 0
        self.echo_id = 0
        self.payload_offset = 0
        self.fragments: list[tuple[bytes, int, int]] | None = None
        """For a reassembled datagram: the captured bytes, header size and IP length of each fragment."""

    def set_buffer(self, buffer: bytes | bytearray | memoryview) -> None:
        # When compiled, `data` is a typed memoryview, which is fast to index. `_view` is faster to slice.
        self._view = memoryview(buffer)
        self.data = self._view

    def read_u8(self, offset: int) -> int:
        if offset < 0 or offset >= self.end:
            _raise_out_of_bounds()
        return self.data[offset]

    def read_u16(self, offset: int) -> int:
        """Read in network byte order, as `read_u32` and `read_u64` do."""
        if offset < 0 or offset + 2 > self.end:
            _raise_out_of_bounds()
        return self.data[offset] << 8 | self.data[offset + 1]

    def read_u32(self, offset: int) -> int:
        if offset < 0 or offset + 4 > self.end:
            _raise_out_of_bounds()
        high = self.data[offset]  # Declared as 64 bits wide, so that the shift cannot overflow a C int.
        return high << 24 | self.data[offset + 1] << 16 | self.data[offset + 2] << 8 | self.data[offset + 3]

    def read_u64(self, offset: int) -> int:
        high = self.read_u32(offset)
        return high << 32 | self.read_u32(offset + 4)

    def read_u16_le(self, offset: int) -> int:
        return _swap_bytes(self.read_u16(offset)) >> 16

    def read_u32_le(self, offset: int) -> int:
        return _swap_bytes(self.read_u32(offset))

    def read_u16_host(self, offset: int) -> int:
        """Read in the byte order of the capturing computer, as `read_u32_host` does."""
        return self.read_u16(offset) if self.is_big_endian else self.read_u16_le(offset)

    def read_u32_host(self, offset: int) -> int:
        return self.read_u32(offset) if self.is_big_endian else self.read_u32_le(offset)

    def read_bytes(self, start: int, end: int) -> bytes:
        """Return a copy of a slice of the buffer. The range is not checked against `self.end`."""
        return self._view[start:end].tobytes()

    def copy_to(self, buffer: bytearray, buffer_offset: int, start: int, size: int) -> None:
        """Copy `size` bytes from offset `start` into `buffer` at `buffer_offset`."""
        if start < 0 or start + size > self.end:
            _raise_out_of_bounds()
        for index in range(size):
            buffer[buffer_offset + index] = self.data[start + index]


class PacketSource:
    """A cursor over the packets of a capture file or a live capture. `packet` is the current one."""

    def __init__(self) -> None:
        self.packet = Packet()

    def advance(self) -> bool:
        """Point `packet` at the next packet. Return False if there is none."""
        raise NotImplementedError

    def get_owner(self, packet: Packet, is_sender: bool) -> Process | None:
        """Return the process that sent the current packet if `is_sender`, or else the one that received it.

        `packet` is the current packet, or the reassembled datagram that it completes.
        """
        return None


def wrap_payload(payload: bytes) -> Packet:
    """Return a `Packet` over `payload`, so that the parsers can read bytes that were copied or reassembled."""
    packet = Packet()
    packet.set_buffer(payload)
    packet.end = len(payload)
    return packet


def _raise_out_of_bounds() -> None:
    raise IndexError("read beyond the end of the packet")


def _swap_bytes(word: int) -> int:
    """Reverse the byte order of a 32-bit integer."""
    return (word & 0xFF) << 24 | (word & 0xFF00) << 8 | word >> 8 & 0xFF00 | word >> 24
