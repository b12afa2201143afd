"""Build the content of a list file from a stream of text, holding 8 bytes for each name and 32 for each network."""

from array import array
from collections import defaultdict
from collections.abc import Buffer, Iterable
from itertools import filterfalse

from msgspec.structs import replace

from netappmine.enrichment.list_entries import AddressRange, Cancellation, ListEntry, NameEntry, Priority
from netappmine.enrichment.list_file import HASH_FUNCTIONS, LIST_FILE_VERSION, encode_list_file
from netappmine.enrichment.list_formats import ListParser
from netappmine.enrichment.range_merger import RANGE_SIZE, RangeMerger
from netappmine.model.lists import ListInfo

_BUCKET_BITS = 8
_RuleGroup = tuple[Priority, frozenset[str]]


def build_list_file(info: ListInfo, chunks: Iterable[str]) -> tuple[ListInfo, list[Buffer]]:
    """Return `info` with its counts, and the file's content in parts. Each of `chunks` holds whole lines."""
    parser = ListParser()
    index = _EntryIndex()
    for chunk in chunks:
        for entry in parser.parse_chunk(chunk):
            index.add_entry(entry)
    parser.skipped_counts["cancelled"] = index.remove_cancelled_entries()
    sections = [index.get_sorted_hashes(priority) for priority in Priority]
    range_blocks = list(index.ranges.pop_merged_ranges())
    exception_count = sum(len(sections[priority]) for priority in Priority if priority.is_exception)
    info = replace(
        info,
        name_count=sum(map(len, sections)) - exception_count,
        network_count=sum(map(len, range_blocks)) // RANGE_SIZE,
        exception_count=exception_count,
        skipped_counts=dict(sorted((+parser.skipped_counts).items(), key=lambda item: (-item[1], item[0]))),
        first_unrecognized=parser.first_unrecognized,
    )
    return info, encode_list_file(info, sections, range_blocks)


class _EntryIndex:
    """Collects a list's entries. A cancellation may precede or follow its rule, so cancellations are applied last."""

    def __init__(self) -> None:
        self._hashes: defaultdict[_RuleGroup, array[int]] = defaultdict(lambda: array("Q"))
        self.ranges = RangeMerger()
        self._cancelled_hashes: defaultdict[_RuleGroup, set[int]] = defaultdict(set)
        self._cancelled_ranges: set[AddressRange] = set()

    def add_entry(self, entry: ListEntry) -> None:
        match entry:
            case AddressRange():
                self.ranges.add_range(entry)
            case NameEntry(keys, priority, options):
                self._hashes[priority, options].extend(_hash_keys(keys))
            case Cancellation(NameEntry(keys, priority, options)):
                self._cancelled_hashes[priority, options].update(_hash_keys(keys))
            case Cancellation(AddressRange() as address_range):
                self._cancelled_ranges.add(address_range)

    def remove_cancelled_entries(self) -> int:
        """Return the number of entries removed."""
        initial_count = self._count_entries()
        for group, cancelled_hashes in self._cancelled_hashes.items():
            self._hashes[group] = array("Q", filterfalse(cancelled_hashes.__contains__, self._hashes[group]))
        self.ranges.remove_ranges(self._cancelled_ranges)
        return initial_count - self._count_entries()

    def get_sorted_hashes(self, priority: Priority) -> array[int]:
        """Return the distinct hashes with `priority` in ascending order.

        Each bucket is sorted separately, since a million hashes as Python integers would take 44 MB.
        """
        buckets = [array("Q") for _ in range(1 << _BUCKET_BITS)]
        for (group_priority, _), hashes in self._hashes.items():
            if group_priority == priority:
                for key_hash in hashes:
                    buckets[key_hash >> 64 - _BUCKET_BITS].append(key_hash)
        sorted_hashes = array("Q")
        for bucket in buckets:
            sorted_hashes.extend(sorted(set(bucket)))
        return sorted_hashes

    def _count_entries(self) -> int:
        return len(self.ranges) + sum(map(len, self._hashes.values()))


def _hash_keys(keys: Iterable[str]) -> Iterable[int]:
    return map(HASH_FUNCTIONS[LIST_FILE_VERSION], map(str.encode, keys))
