"""Read the classic pcap format: one file header, followed by packet records of one link type."""

from capture.files.reader import CaptureReader, ReadInto

VARIANTS_BY_MAGIC = {
    0xA1B2C3D4: (1, 16),  # microsecond timestamps
    0xA1B23C4D: (1000, 16),  # nanosecond timestamps
    0xA1B2CD34: (1, 24),  # "modified" pcap, with a longer record header
}
"""The timestamp ticks per microsecond, and the size of a record header."""
MAGICS = {magic.to_bytes(4, byte_order) for magic in VARIANTS_BY_MAGIC for byte_order in ("big", "little")}
FILE_HEADER_SIZE = 24


class PcapReader(CaptureReader):
    def __init__(self, read_into: ReadInto, magic: bytes) -> None:
        super().__init__(read_into, magic)
        self._ticks_per_microsecond = 1
        self._record_header_size = 0
        """0 until the file header has been read."""

    def _read_packet(self) -> bool:
        packet = self.packet
        if not self._record_header_size:
            self._read_file_header()
        if not self._require_bytes(self._record_header_size):
            return False
        captured_length = packet.read_u32_host(self._offset + 8)
        self._require_bytes(self._record_header_size + captured_length)
        offset = self._offset
        microseconds = packet.read_u32_host(offset + 4) // self._ticks_per_microsecond
        self._set_timestamp(packet.read_u32_host(offset), microseconds)
        self._set_frame(offset + self._record_header_size, captured_length, packet.read_u32_host(offset + 12))
        self._offset = packet.end
        return True

    def _read_file_header(self) -> None:
        packet = self.packet
        self._require_bytes(FILE_HEADER_SIZE)
        packet.is_big_endian = packet.read_u32(self._offset) in VARIANTS_BY_MAGIC
        self._ticks_per_microsecond, self._record_header_size = VARIANTS_BY_MAGIC[packet.read_u32_host(self._offset)]
        # The upper 16 bits of this field describe the frame check sequence.
        packet.link_type = packet.read_u32_host(self._offset + 20) & 0xFFFF
        self._offset += FILE_HEADER_SIZE
