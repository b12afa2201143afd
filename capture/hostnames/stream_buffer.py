"""Reassemble the start of a byte stream from segments that may overlap or arrive out of order."""

MAX_STREAM_SIZE = 32_768
MAX_SEGMENT_COUNT = 128


class StreamBuffer:
    def __init__(self, first_sequence: int = 0) -> None:
        self.first_sequence = first_sequence
        """The sequence number of the first byte of `data`."""
        self.data = b""
        """The contiguous bytes received so far, up to `MAX_STREAM_SIZE`."""
        self.segment_count = 0
        self._out_of_order: dict[int, bytes] = {}
        """The segments that follow a gap, by their offset in `data`."""
        self._out_of_order_size = 0

    def add_segment(self, sequence: int, segment: bytes) -> bool:
        """Add `segment`, whose first byte has the 32-bit sequence number `sequence`. Return whether `data` grew."""
        self.segment_count += 1
        offset = (sequence - self.first_sequence) & 0xFFFFFFFF
        previous_size = len(self.data)
        if offset > previous_size:
            if offset < MAX_STREAM_SIZE and self._out_of_order_size + len(segment) <= MAX_STREAM_SIZE:
                self._out_of_order_size += len(segment)
                self._out_of_order[offset] = max(segment, self._out_of_order.get(offset, b""), key=len)
            return False
        self.data += segment[previous_size - offset :]
        if self._out_of_order:
            for offset in sorted(self._out_of_order):
                if offset > len(self.data):
                    break
                self.data += self._out_of_order.pop(offset)[len(self.data) - offset :]
        self.data = self.data[:MAX_STREAM_SIZE]
        return len(self.data) > previous_size

    def discard_prefix(self, size: int) -> None:
        """Remove the first `size` bytes, a message that has been parsed, and reset the limits for the next one."""
        self.data = self.data[size:]
        self.first_sequence += size
        self._out_of_order = {offset - size: segment for offset, segment in self._out_of_order.items()}
        self._out_of_order_size = sum(map(len, self._out_of_order.values()))
        self.segment_count = 0

    def is_full(self) -> bool:
        return len(self.data) >= MAX_STREAM_SIZE or self.segment_count >= MAX_SEGMENT_COUNT
