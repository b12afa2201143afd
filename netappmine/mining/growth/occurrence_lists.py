# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Occurrence delivery (Uno, Kiyomi and Arimura 2004): the transactions in an array, with an index by item.

Sparse transactions share too few prefixes for a tree to repay its construction. One pass instead builds a list of each
item's occurrences, through which its conditional pattern base is copied out. A row's weight and tidset hash are stored
directly before its items, so that reading a row touches one region of memory.
"""

from netappmine.mining.arrays import IntArray
from netappmine.mining.growth.conditional_tree import ConditionalTree
from netappmine.mining.transactions import TID_HASH_MASK, TransactionTable

# The fields of a row, as offsets from its index in `_rows`.
WEIGHT = 0
TID_HASH = 1
ITEMS = 2

BATCH_SIZE = 128
"""Rows are read this many at a time. A first loop without branches reads both ends of each, so cache misses overlap."""


class OccurrenceLists(ConditionalTree):
    def __init__(self) -> None:
        ConditionalTree.__init__(self)
        self._rows = IntArray()
        self._occurrences = IntArray()
        """Pairs of indexes into `_rows`: of a row, and of an item in it. Sorted by item.

        A row's first item is omitted, because it has no lower items to contribute to a base. So are the items below
        `min_item`.
        """
        self._offsets = IntArray()
        """The pairs of an item are those from `_offsets[item]` up to `_offsets[item + 1]`."""
        self._tid_hashes = IntArray()
        """For each item, the hash of its tidset."""
        self._is_seen = IntArray()
        """A flag for each item, which is 0 except during `count_items`."""
        self._selected_item = 0

    def load_transactions(self, transactions: TransactionTable, item_count: int) -> None:
        """Copy the rows, and deliver their occurrences by a counting sort with `_offsets[item + 1]` as the cursor."""
        items = transactions.items
        rows = self._rows
        offsets = self._offsets
        occurrences = self._occurrences
        tid_hashes = self._tid_hashes
        self._count_occurrences(transactions, item_count)
        rows.resize(items.size + ITEMS * transactions.weights.size)
        occurrences.resize(2 * offsets.data[item_count + 1])
        tid_hashes.reset_values(item_count, 0)
        min_item = self.min_item
        end = 0
        for source_row in range(transactions.weights.size):
            row = end
            tid_hash = transactions.tid_hashes.data[source_row]
            rows.data[row + WEIGHT] = transactions.weights.data[source_row]
            rows.data[row + TID_HASH] = tid_hash
            end += ITEMS
            for index in range(transactions.offsets.data[source_row], transactions.offsets.data[source_row + 1]):
                item = items.data[index]
                rows.data[end] = item
                if item >= min_item:
                    tid_hashes.data[item] = (tid_hashes.data[item] + tid_hash) & TID_HASH_MASK
                    if end > row + ITEMS:
                        occurrence = offsets.data[item + 1]
                        occurrences.data[2 * occurrence] = row
                        occurrences.data[2 * occurrence + 1] = end
                        offsets.data[item + 1] = occurrence + 1
                end += 1

    def select_item(self, item: int) -> int:
        self._selected_item = item
        return self._tid_hashes.data[item]

    def count_items(self, supports: IntArray, seen_items: IntArray) -> int:
        start = self._offsets.data[self._selected_item]
        stop = self._offsets.data[self._selected_item + 1]
        self._copy_base(start, stop, supports)
        items = self.base.items
        seen_count = 0
        if items.size > self._selected_item:  # scanning `supports` is then faster than scanning the base
            for item in range(self._selected_item):
                seen_items.data[seen_count] = item  # a branchless append
                seen_count += supports.data[item] != 0
        else:
            for index in range(items.size):
                item = items.data[index]
                seen_items.data[seen_count] = item
                seen_count += self._is_seen.data[item] == 0
                self._is_seen.data[item] = 1
            for index in range(seen_count):
                self._is_seen.data[seen_items.data[index]] = 0
        seen_items.size = seen_count
        return items.size

    def _count_occurrences(self, transactions: TransactionTable, item_count: int) -> None:
        """Set `_offsets[item + 2]` to the number of occurrences of `item` and all lower items."""
        items = transactions.items
        offsets = self._offsets
        offsets.reset_values(item_count + 2, 0)
        self._is_seen.reset_values(item_count, 0)
        for index in range(items.size):
            offsets.data[items.data[index] + 2] += 1
        for row in range(transactions.weights.size):
            offsets.data[items.data[transactions.offsets.data[row]] + 2] -= 1
        for item in range(item_count):
            occurrence_count = offsets.data[item + 2] if item >= self.min_item else 0
            offsets.data[item + 2] = offsets.data[item + 1] + occurrence_count

    def _copy_base(self, start: int, stop: int, supports: IntArray) -> None:
        """Fill `base` with the items that precede the occurrences `start:stop`, and add them to `supports`."""
        rows = self._rows
        occurrences = self._occurrences
        base = self.base
        items = base.items
        base.resize_rows(stop - start)
        size = 0
        for occurrence in range(start, stop):
            size += occurrences.data[2 * occurrence + 1] - occurrences.data[2 * occurrence] - ITEMS
            base.offsets.data[occurrence - start + 1] = size
        items.resize(size)
        size = 0
        batch_start = start
        while batch_start < stop:
            batch_stop = min(batch_start + BATCH_SIZE, stop)
            for occurrence in range(batch_start, batch_stop):
                row = occurrences.data[2 * occurrence]
                base_row = occurrence - start
                base.weights.data[base_row] = rows.data[row + WEIGHT]
                base.tid_hashes.data[base_row] = rows.data[row + TID_HASH]
                items.data[base.offsets.data[base_row + 1] - 1] = rows.data[occurrences.data[2 * occurrence + 1] - 1]
            for occurrence in range(batch_start, batch_stop):
                row = occurrences.data[2 * occurrence]
                weight = rows.data[row + WEIGHT]
                for index in range(row + ITEMS, occurrences.data[2 * occurrence + 1]):
                    item = rows.data[index]
                    supports.data[item] += weight
                    items.data[size] = item
                    size += 1
            batch_start = batch_stop
