"""Collect address ranges, and sort and merge them into the encoding of a list file, holding 32 bytes for each."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator

from netappmine.enrichment.list_entries import AddressRange

_ENCODED_RANGE = struct.Struct("32s")
"""The first and the last address in big-endian order, so encoded ranges sort by their first address."""
RANGE_SIZE = _ENCODED_RANGE.size
_ADDRESS_BITS = 128
_ADDRESS_MASK = (1 << _ADDRESS_BITS) - 1
_IPV4_BUCKET_PREFIX_SIZE = 13
"""The bytes of a mapped IPv4 address up to its first octet. Those of a public IPv6 address never start with 0."""
_IPV6_BUCKET_PREFIX_SIZE = 2


class RangeMerger:
    """Ranges are bucketed by prefix and each bucket is sorted separately, since a million objects would take 200 MB."""

    def __init__(self) -> None:
        self._buckets: defaultdict[bytes, bytearray] = defaultdict(bytearray)

    def __len__(self) -> int:
        return sum(map(len, self._buckets.values())) // RANGE_SIZE

    def add_range(self, address_range: AddressRange) -> None:
        encoded = _encode_range(address_range.first, address_range.last)
        self._buckets[encoded[: _IPV6_BUCKET_PREFIX_SIZE if encoded[0] else _IPV4_BUCKET_PREFIX_SIZE]] += encoded

    def remove_ranges(self, ranges: Iterable[AddressRange]) -> None:
        """Remove every copy of each of `ranges`. Ranges that only overlap them are kept."""
        if removed_ranges := {_encode_range(address_range.first, address_range.last) for address_range in ranges}:
            for bucket in self._buckets.values():
                bucket[:] = b"".join(encoded for encoded in _split_bucket(bucket) if encoded not in removed_ranges)

    def pop_merged_ranges(self) -> Iterator[bytearray]:
        """Yield the encoded ranges in blocks, sorted and disjoint. Each bucket is freed once it has been merged."""
        first = None
        last = 0
        for prefix in sorted(self._buckets):
            block = bytearray()
            for bounds in map(int.from_bytes, sorted(_split_bucket(self._buckets.pop(prefix)))):
                if first is None:
                    first = bounds >> _ADDRESS_BITS
                elif bounds >> _ADDRESS_BITS > last + 1:
                    block += _encode_range(first, last)
                    first = bounds >> _ADDRESS_BITS
                last = max(last, bounds & _ADDRESS_MASK)
            yield block
        if first is not None:
            yield bytearray(_encode_range(first, last))


def _encode_range(first: int, last: int) -> bytes:
    return (first << _ADDRESS_BITS | last).to_bytes(RANGE_SIZE)


def _split_bucket(bucket: bytearray) -> list[bytes]:
    return [encoded for (encoded,) in _ENCODED_RANGE.iter_unpack(bucket)]
