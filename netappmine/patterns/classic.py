"""Classic mode, the method of King's 2006 thesis: the itemsets that are in a fixed fraction of a dataset's records."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from fractions import Fraction
from heapq import nsmallest
from itertools import pairwise
from typing import Literal

from netappmine.concepts.clock import get_local_hour
from netappmine.concepts.periodicity import WINDOW_SIZES, find_recent_periodicity
from netappmine.concepts.significance import MAX_P_VALUE
from netappmine.mining import LimitError, count_for, mine
from netappmine.model.items import ITEM_KINDS, SERVICE_ITEM
from netappmine.model.patterns import DatasetPatterns, Pattern
from netappmine.patterns.parts import ItemSource, build_itemset_parts, exclude_dns_parts
from netappmine.patterns.record_index import Dataset, RecordIndex

DEFAULT_SUPPORT = Fraction(1, 5)
MIN_COUNT_RATIO = Fraction(6, 5)
"""A closed itemset is listed if it is this much more frequent than every listed superset."""
MAX_SMALL_DATASET_SIZE = 15
"""In a dataset with at most this many records, each distinct record is a pattern."""
FIRST_HIGH_PORT = 1000
"""The patterns of a small dataset omit the service items with this port or a higher one."""
MAX_ITEMSETS = {"closed": 5000, "maximal": 1000}
WORK_BUDGET = 30_000_000
"""The `budget` of each mining run, in work steps."""
SAMPLE_SIZE = 400
MAX_SAMPLE_ENTRIES = 25_000
"""Host names and the interval come from a sample of a pattern's latest records, which these two limit."""
MAX_ITEMS = 2000
"""The maximum size of a pattern, since a scan puts a whole network into one record. Domain items are kept first."""
MAX_CONTACTS = 500
"""The number of contacts that describe a pattern, in addition to one for each item."""

Itemset = frozenset[int]
SelectedItemset = tuple[Itemset, int, bool]
"""An itemset, its count, and whether it is maximal."""


class ClassicMiner:
    def __init__(self, records: RecordIndex, min_support: Fraction | None = None) -> None:
        self.records = records
        self._min_support = min_support or DEFAULT_SUPPORT

    def mine_dataset(self, dataset: Dataset) -> DatasetPatterns:
        """Return the patterns of `dataset`, in order of descending count and then length."""
        record_count = dataset.record_indexes.size
        support = None
        is_truncated = False
        if record_count <= MAX_SMALL_DATASET_SIZE:
            results = self._list_distinct_records(dataset)
        else:
            counts, is_truncated = self._mine_itemsets(dataset)
            results = _select_itemsets(counts)
            support = float(self._min_support)
        is_truncated |= any(len(itemset) > MAX_ITEMS for itemset, _, _ in results)
        results = [(_truncate_itemset(itemset), count, is_maximal) for itemset, count, is_maximal in results]
        results.sort(key=lambda result: (-result[1], -len(result[0]), sorted(result[0])))
        patterns = tuple(self._build_pattern(dataset, *result) for result in results)
        return DatasetPatterns(
            dataset=dataset.name,
            record_count=record_count,
            support=support,
            is_truncated=is_truncated,
            patterns=patterns,
        )

    def count_by_hour(self, dataset: Dataset, pattern: Pattern) -> dict[int, int]:
        """Count the records that hold `pattern`, by `get_local_hour`."""
        records = self.records
        items = set(pattern.items)
        item_ids = records.get_item_ids(bisect_left(range(len(records)), pattern.last_seen, key=records.get_start_time))
        itemset = [
            item_id for item_id, item in zip(item_ids, records.decode_items(item_ids), strict=True) if item in items
        ]
        indexes = records.find_records(dataset, itemset, pattern.count, from_latest=False)
        return dict(Counter(map(get_local_hour, map(records.get_start_time, indexes))))

    def _list_distinct_records(self, dataset: Dataset) -> list[SelectedItemset]:
        """Return each distinct record of a small `dataset` as an itemset, without its high-port service items."""
        rows = [frozenset(self.records.get_item_ids(index)) for index in dataset.record_indexes.to_list()]
        service_ids = [item_id for item_id in frozenset().union(*rows) if item_id % len(ITEM_KINDS) == SERVICE_ITEM]
        services = zip(service_ids, self.records.decode_items(service_ids), strict=True)
        high_port_ids = {item_id for item_id, service in services if service.port >= FIRST_HIGH_PORT}
        rows = [row - high_port_ids for row in rows]
        return [
            (row, sum(row <= other for other in rows), not any(row < other for other in rows))
            for row in dict.fromkeys(rows)
        ]

    def _mine_itemsets(self, dataset: Dataset) -> tuple[dict[Itemset, int], bool]:
        """Return the closed itemsets and False; or, if those exceed a limit, maximal itemsets and True."""
        min_count = count_for(self._min_support, dataset.record_indexes.size)
        rows = self.records.project_records(dataset, self.records.count_items(dataset, min_count))

        def run_fp_tail(target: Literal["closed", "maximal"]) -> list[tuple[tuple[int, ...], int]]:
            return mine(
                rows,
                weights=rows.values(),
                min_support=self._min_support,
                algorithm="fp-tail",
                target=target,
                limit=MAX_ITEMSETS[target],
                budget=WORK_BUDGET,
            )

        try:
            return {frozenset(items): count for items, count in run_fp_tail("closed")}, False
        except LimitError:
            try:
                itemsets = run_fp_tail("maximal")
            except LimitError as error:
                itemsets = error.found
        return {frozenset(items): count for items, count in itemsets}, True

    def _build_pattern(self, dataset: Dataset, itemset: Itemset, count: int, is_maximal: bool) -> Pattern:
        records = self.records
        sample = records.find_records(
            dataset, itemset, min(count, SAMPLE_SIZE), from_latest=True, max_entries=MAX_SAMPLE_ENTRIES
        )
        ids_by_item = dict(zip(records.decode_items(itemset), itemset, strict=True))
        parts = build_itemset_parts(ids_by_item, self._find_sources(sample, itemset))
        parts.sort(key=lambda part: (part.app != dataset.name, part.is_dns))
        primary_parts = [part for part in exclude_dns_parts(parts, dataset.name) if part.app == parts[0].app]
        entries = records.find_entries(sample, [ids_by_item[item] for part in primary_parts for item in part.items])
        opening_times = dict.fromkeys(start for start, _, has_opened in entries if has_opened)
        gaps = [later - earlier for earlier, later in pairwise(opening_times)]
        p_value, period, _ = find_recent_periodicity(gaps, WINDOW_SIZES[-1:])
        return Pattern(
            parts=tuple(parts),
            count=count,
            is_maximal=is_maximal,
            interval=period if p_value <= MAX_P_VALUE else None,
            first_seen=records.get_start_time(records.find_records(dataset, itemset, 1, from_latest=False)[0]),
            last_seen=records.get_start_time(sample[-1]),
        )

    def _find_sources(self, sample: list[int], itemset: Itemset) -> list[ItemSource]:
        """Return the contacts behind `itemset` in the records `sample`, weighted by the records in which they open."""
        records = self.records
        opened_counts: dict[int, int] = {}
        for _, contact_id, has_opened in records.find_entries(sample, itemset):
            opened_counts[contact_id] = opened_counts.get(contact_id, 0) + has_opened
        if len(opened_counts) > MAX_CONTACTS:  # keep one contact for each item, and the busiest others
            busiest_ids = sorted(opened_counts, key=opened_counts.__getitem__)[-MAX_CONTACTS:]
            contact_ids = (*(item_id // len(ITEM_KINDS) for item_id in itemset), *busiest_ids)
            opened_counts = {contact_id: opened_counts.get(contact_id, 0) for contact_id in contact_ids}
        contacts = records.get_contacts(opened_counts)
        return [
            ItemSource(contact, records.get_contact_items(contact_id), opened_count or 1)
            for (contact_id, opened_count), contact in zip(opened_counts.items(), contacts, strict=True)
        ]


class SupersetIndex:
    """An inverted index that finds an itemset's supersets. Itemsets must be added in order of ascending count."""

    def __init__(self) -> None:
        self._counts = [0]
        self._bitsets: defaultdict[int, int] = defaultdict(int)
        """For each item, bit `i` is set if the itemset with the count `_counts[i + 1]` contains it."""

    def add_itemset(self, itemset: Itemset, count: int) -> None:
        for item_id in itemset:
            self._bitsets[item_id] |= 1 << (len(self._counts) - 1)
        self._counts.append(count)

    def get_max_count(self, subset: Iterable[int]) -> int:
        """Return the highest count of any superset of `subset`, or 0."""
        bitset = -1
        for item_id in subset:
            bitset &= self._bitsets[item_id]
        return self._counts[bitset.bit_length()]


def _select_itemsets(counts: dict[Itemset, int]) -> list[SelectedItemset]:
    """Return the maximal itemsets, and those at least `MIN_COUNT_RATIO` times as frequent as each selected superset."""
    results = []
    supersets = SupersetIndex()
    for itemset, count in sorted(counts.items(), key=lambda pair: (pair[1], -len(pair[0]))):
        superset_count = supersets.get_max_count(itemset)
        if count >= MIN_COUNT_RATIO * superset_count:
            supersets.add_itemset(itemset, count)
            results.append((itemset, count, not superset_count))
    return results


def _truncate_itemset(itemset: Itemset) -> Itemset:
    if len(itemset) <= MAX_ITEMS:
        return itemset
    return frozenset(nsmallest(MAX_ITEMS, itemset, key=lambda item_id: (item_id % len(ITEM_KINDS), item_id)))
