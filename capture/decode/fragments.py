"""Reassemble fragmented IP datagrams."""

from collections.abc import Hashable

from capture.bounded_cache import BoundedCache
from capture.constants import SECOND

MAX_PENDING_DATAGRAMS = 128
MAX_FRAGMENTS_PER_DATAGRAM = 256
MAX_DATAGRAM_SIZE = 65_535
REASSEMBLY_TIMEOUT = 60 * SECOND

Fragment = tuple[bytes, int, int]
"""The captured bytes from the IP header onwards, the size of the IP headers, and the IP length on the wire."""


class Datagram:
    """The reassembly buffer of one datagram. `timestamp` is that of the first fragment to arrive."""

    def __init__(self, timestamp: int) -> None:
        self.timestamp = timestamp
        self.fragments: list[Fragment] = []
        self.payload = bytearray()
        self._total_size: int | None = None
        """Known once the last fragment has arrived."""
        self._contiguous_size = 0
        self._out_of_order_ranges: dict[int, int] = {}
        """End offset by start offset, for the data that follows a gap."""

    @property
    def ip_length(self) -> int:
        """The sum of the fragments' IP lengths."""
        return sum(ip_length for _, _, ip_length in self.fragments)

    @property
    def is_full(self) -> bool:
        return len(self.fragments) >= MAX_FRAGMENTS_PER_DATAGRAM or self.ip_length >= 2 * MAX_DATAGRAM_SIZE

    def write_payload(self, offset: int, data: bytes, has_more_fragments: bool) -> bool:
        """Write `data` at `offset` of the payload. Return whether the payload is now complete."""
        end = offset + len(data)
        self.payload += bytes(max(0, offset - len(self.payload)))
        self.payload[offset:end] = data
        if not has_more_fragments:
            self._total_size = end
        ranges = self._out_of_order_ranges
        ranges[offset] = max(end, ranges.get(offset, 0))
        while ranges and (start := min(ranges)) <= self._contiguous_size:
            self._contiguous_size = max(self._contiguous_size, ranges.pop(start))
        return self._total_size is not None and self._contiguous_size >= self._total_size


class FragmentReassembler:
    def __init__(self) -> None:
        self._pending = BoundedCache[Hashable, Datagram](MAX_PENDING_DATAGRAMS)
        self.incomplete_fragment_count = 0
        """Number of fragments whose datagram has not been completed."""

    def add_fragment(
        self, key: Hashable, timestamp: int, fragment: Fragment, offset: int, has_more_fragments: bool
    ) -> Datagram | None:
        """Add `fragment` to the datagram that `key` identifies. Return the datagram if it is now complete.

        Bytes that the snap length excluded are filled with zeros.
        """
        self.incomplete_fragment_count += 1
        captured, header_size, ip_length = fragment
        payload_size = ip_length - header_size
        if offset + payload_size > MAX_DATAGRAM_SIZE:
            return None
        datagram = self._pending.get(key)
        if datagram is None or abs(timestamp - datagram.timestamp) > REASSEMBLY_TIMEOUT or datagram.is_full:
            datagram = Datagram(timestamp)
            self._pending.put(key, datagram)
        datagram.fragments.append(fragment)
        if not datagram.write_payload(offset, captured[header_size:].ljust(payload_size, b"\0"), has_more_fragments):
            return None
        del self._pending[key]
        self.incomplete_fragment_count -= len(datagram.fragments)
        return datagram
