"""The base class of the pcap and pcapng readers: a sliding buffer over a byte stream."""

from collections.abc import Callable

from capture.constants import INBOUND, LINKTYPE_APPLE_PKTAP, LINKTYPE_PKTAP, PCAPDROID_TRAILER_SIZE, SECOND
from capture.decode.packet import Packet, PacketSource
from capture.files.annotations import parse_pcapdroid_process, parse_pktap_process
from capture.process import Process

BUFFER_SIZE = 256 << 10
"""Small enough to stay in the CPU cache between being filled and being parsed."""
MAX_BLOCK_SIZE = 16 << 20
MAX_PKTAP_HEADER_SIZE = 256
MAX_TIMESTAMP_SECONDS = 1 << 34

ReadInto = Callable[[memoryview], int]
"""Reads into the start of a buffer. Returns the number of bytes read, which is 0 at the end of the stream."""


class DamagedCaptureError(Exception):
    """The rest of the file cannot be read."""


class CaptureReader(PacketSource):
    """Reads packets until the end of the file or the first error. Subclasses implement `_read_packet`."""

    def __init__(self, read_into: ReadInto, magic: bytes) -> None:
        """`magic` is the start of the file, which the caller has already read."""
        super().__init__()
        self.packet_count = 0
        self.capture_point = 0
        """The file's bits of `Packet.capture_point`, which distinguish its packets from those of other files."""
        self.error_message = ""
        """Why reading stopped before the end of the file, if it did."""
        self.interface_addresses: set[str] = set()
        """The addresses that the file declares for its interfaces."""
        self.host_names: dict[str, str] = {}
        """Host names by address, from the file's name resolution blocks."""
        self._read_into = read_into
        self._buffer = bytearray(magic.ljust(BUFFER_SIZE))
        self.packet.set_buffer(self._buffer)
        self._offset = 0
        """Offset in the buffer of the first byte that has not been consumed."""
        self._filled_size = len(magic)

    def advance(self) -> bool:
        try:
            if not self._read_packet():
                return False
        except (DamagedCaptureError, OSError) as error:
            self.error_message = str(error)
        except EOFError:
            self.error_message = "the file is truncated"
        except IndexError:
            self.error_message = "a block is shorter than its contents"
        else:
            self.packet_count += 1
            return True
        return False

    def get_owner(self, packet: Packet, is_sender: bool) -> Process | None:
        """An annotation names the receiver of an inbound packet, and the sender of any other packet."""
        if is_sender != (packet.direction != INBOUND):
            return None
        if offset := self.packet.trailer_offset:
            return parse_pcapdroid_process(self.packet.read_bytes(offset, offset + PCAPDROID_TRAILER_SIZE))
        return self._parse_process()

    def _read_packet(self) -> bool:
        """Point `packet` at the next packet. Return False at the end of the file."""
        raise NotImplementedError

    def _parse_process(self) -> Process | None:
        """Return the process that the current packet's annotation names."""
        packet = self.packet
        if packet.link_type in (LINKTYPE_PKTAP, LINKTYPE_APPLE_PKTAP):
            header_end = min(packet.end, packet.start + MAX_PKTAP_HEADER_SIZE)
            return parse_pktap_process(packet.read_bytes(packet.start, header_end))
        return None

    def _require_bytes(self, size: int) -> bool:
        """Make the next `size` bytes readable through `packet`. This may move them, and change `_offset`.

        Return False if no bytes remain. Raise `EOFError` if some remain, but fewer than `size`.
        """
        if self._filled_size - self._offset < size and not self._fill_buffer(size):
            return False
        self.packet.end = self._offset + size
        return True

    def _fill_buffer(self, size: int) -> bool:
        """Move the unconsumed bytes to the start of the buffer, and read until it holds at least `size` bytes."""
        if size > MAX_BLOCK_SIZE:
            raise DamagedCaptureError(f"a block declares {size:,} bytes, above the limit of {MAX_BLOCK_SIZE:,}")
        unconsumed = self._buffer[self._offset : self._filled_size]
        if size > len(self._buffer):
            self._buffer = bytearray(size)
            self.packet.set_buffer(self._buffer)
        self._offset = 0
        self._filled_size = len(unconsumed)
        self._buffer[: self._filled_size] = unconsumed
        while self._filled_size < size:
            read_size = self._read_into(memoryview(self._buffer)[self._filled_size :])
            if not read_size:
                if self._filled_size:
                    raise EOFError
                return False
            self._filled_size += read_size
        return True

    def _set_timestamp(self, seconds: int, microseconds: int) -> None:
        """Set the packet's timestamp. If `seconds` is out of range, the previous packet's timestamp remains."""
        if 0 <= seconds < MAX_TIMESTAMP_SECONDS:
            self.packet.timestamp = seconds * SECOND + microseconds

    def _set_frame(self, start: int, captured_length: int, wire_length: int) -> None:
        """Point `packet` at the frame at `start`, and reset the metadata of the previous packet."""
        packet = self.packet
        if start + captured_length > packet.end:
            raise IndexError("the captured length exceeds the block")
        packet.start = start
        packet.end = start + captured_length
        packet.wire_length = wire_length
        packet.capture_point = self.capture_point
        packet.direction = 0
        packet.trailer_offset = 0
        packet.is_unicast = packet.is_annotated = packet.overrides_owners = False
