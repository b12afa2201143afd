# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Pattern growth over at most 64 items, with each transaction stored as a bitset in one machine word.

Each prefix on the search path has a *frame*: a range of a stack of transactions, or *rows*, and a total for each item.
A *total* packs a support into its low 32 bits and a tidset hash into its high 32 bits, so one addition updates both.

The rarest remaining item of a frame is mined next. Its rows are copied to the top of the stack, where they form the
next frame. As items are removed, rows become equal and are merged, as in Fri's CopyMerge, so dense data shrinks to a
few rows within a few steps. The loops over rows are sequential, and avoid data-dependent branches.

`bitset & (bitset - 1)` clears the lowest set bit, and is nonzero if the bitset has at least two items.
"""

from typing import Any

from netappmine.mining.arrays import WORD_BITS, IntArray, WordArray
from netappmine.mining.context import MiningContext
from netappmine.mining.growth.closure_index import ClosureIndex
from netappmine.mining.parameters import CLOSED, FREQUENT, MAXIMAL
from netappmine.mining.transactions import TID_HASH_MASK, TransactionTable

# The row counts from which a histogram of 4 or 8 items is faster than one pass for each item.
MIN_NIBBLE_HISTOGRAM_ROWS = 24
MIN_BYTE_HISTOGRAM_ROWS = 256
MAX_SPARSE_DENSITY = 0.2
"""Below this fraction of set bits, visiting each of them is faster than a histogram."""
MAX_HASH_BITS = 20
"""Limits the hash table that finds equal rows to 4 MB."""

WORD_MASK = (1 << 64) - 1
"""Gives Python's integers the overflow behavior that the compiled module has."""
LOW_HALF_MASK = (1 << 32) - 1
HASH_MULTIPLIER = 0x9E3779B97F4A7C15
"""For Fibonacci hashing: 2**64 divided by the golden ratio."""
DE_BRUIJN_SEQUENCE = 0x03F79D71B4CB0A89
"""Its top 6 bits differ for each of the 64 left shifts, so they identify a power of two that multiplies it."""
_DE_BRUIJN_BIT_INDEXES = memoryview(
    bytes(sorted(range(64), key=lambda bit_index: (DE_BRUIJN_SEQUENCE << bit_index & WORD_MASK) >> 58))
)


class BitsetMiner:
    """Mines one conditional pattern base at a time.

    For each base, call in this order: `clear`, `assign_bit` for each item, `add_known_maximal` for each maximal itemset
    that contains the prefix, and `mine_base`.

    In the private methods, `frame` is the index of a frame's first item total, and `start:end` are its rows.
    """

    def __init__(self, context: MiningContext, closures: ClosureIndex, perfect_extensions: IntArray) -> None:
        """`closures` and the stack `perfect_extensions` are shared with the calling `PatternGrowthMiner`."""
        self.items = IntArray()
        """The dataset's item id for each bit index."""
        self.maximal_bitsets = WordArray()
        """The maximal itemsets that the latest `mine_base` found, without its prefix."""
        self.is_subsumed = False
        """Whether a known maximal itemset has all of `items`, so that the base need not be mined."""
        self._context = context
        self._closures = closures
        self._perfect_extensions = perfect_extensions
        self._source_ids = IntArray()
        self._bits_by_source_id = WordArray(context.dataset.supports.size)
        self._row_bitsets = WordArray()
        self._row_totals = WordArray()
        self._item_totals = WordArray(WORD_BITS * (WORD_BITS + 1))
        self._rows_by_hash = IntArray()
        self._histogram = WordArray(1 << 8)
        self._known_maximal = WordArray()
        """A stack with one range for each frame: the known maximal itemsets that contain the frame's prefix."""
        self._is_sparse = False
        # The results of `_classify_items`.
        self._frequent_bits = 0
        self._perfect_bits = 0
        self._dependent_bits = 0

    def clear(self) -> None:
        for index in range(self._source_ids.size):
            self._bits_by_source_id.data[self._source_ids.data[index]] = 0
        self._source_ids.size = 0
        self.items.size = 0
        self.is_subsumed = False
        self._known_maximal.size = 0
        self.maximal_bitsets.size = 0

    def assign_bit(self, source_id: int, item: int) -> None:
        """Assign the next bit to the dataset's `item`, which has `source_id` in the base's transactions."""
        self._bits_by_source_id.data[source_id] = _get_bit(self.items.size)
        self._source_ids.push(source_id)
        self.items.push(item)

    def add_known_maximal(self, bitset: int) -> None:
        """Record that an earlier maximal itemset contains the prefix and the items in `bitset`."""
        self._known_maximal.push(bitset)
        self.is_subsumed |= bitset == self._get_all_bits()

    def mine_base(self, base: TransactionTable, itemset: tuple[Any, ...]) -> None:
        """Report the target's itemsets that extend the prefix, whose labels are `itemset`, with items of `base`."""
        item_bits = self._get_all_bits()
        end = self._load_rows(base)
        self._is_sparse = False
        self._sum_item_totals(0, 0, end, item_bits)
        self._is_sparse = self._measure_density(end) < MAX_SPARSE_DENSITY
        self._mine_frame(0, 0, end, item_bits, itemset, 0, 0)

    def _mine_frame(
        self,
        frame: int,
        start: int,
        end: int,
        item_bits: int,
        itemset: tuple[Any, ...],
        prefix_bits: int,
        known_start: int,
    ) -> None:
        """Mine the branch of each item in `item_bits`, in order of ascending support.

        The last two parameters serve the maximal target. `prefix_bits` has the prefix's items that are not yet in
        `itemset`, and the frame's range of `_known_maximal` begins at `known_start`.
        """
        context = self._context
        next_frame = frame + WORD_BITS
        is_last_frame = context.target == FREQUENT and len(itemset) + 1 >= context.max_length
        if context.target == CLOSED:
            item_bits &= ~self._find_known_closures(frame, item_bits, itemset)
        rows_until_merge = 0  # a merge is due once the branches have copied as many rows as it will read
        while item_bits:
            bit_index = self._find_rarest_item(frame, item_bits)
            item_bit = _get_bit(bit_index)
            item_bits ^= item_bit
            total = self._item_totals.data[frame + bit_index]
            support = total & LOW_HALF_MASK
            tid_hash = total >> 32 & TID_HASH_MASK
            if support < context.min_count:
                continue
            extended = itemset
            if context.target != MAXIMAL:
                extended = itemset + context.singletons[self.items.data[bit_index]]
            next_end = end
            if item_bits and not is_last_frame:
                if rows_until_merge <= 0 and item_bits & (item_bits - 1):
                    end = self._merge_rows(start, end, item_bits | item_bit)
                    rows_until_merge = end - start
                next_end = self._copy_rows(start, end, bit_index)
                rows_until_merge -= next_end - end
            self._classify_items(next_frame, end, next_end, item_bits, support)
            if context.target == FREQUENT:
                self._mine_frequent(next_frame, end, next_end, extended, support)
                continue
            item_bits &= ~self._dependent_bits
            if context.target == CLOSED:
                self._mine_closed(next_frame, end, next_end, extended, support, tid_hash)
            else:
                self._mine_maximal(next_frame, end, next_end, itemset, support, prefix_bits, item_bit, known_start)

    def _mine_frequent(self, frame: int, start: int, end: int, itemset: tuple[Any, ...], support: int) -> None:
        """Report `itemset`, whose items were just classified, and its frequent extensions."""
        extensions = self._perfect_extensions
        extension_count = extensions.size
        perfect_bits = self._perfect_bits
        while perfect_bits:
            extensions.push(self.items.data[_find_lowest_bit(perfect_bits)])
            perfect_bits &= perfect_bits - 1
        self._context.report_extensions(itemset, self._context.intern_support(support), extensions, 0)
        if self._frequent_bits:
            self._mine_frame(frame, start, end, self._frequent_bits, itemset, 0, 0)
        extensions.size = extension_count

    def _mine_closed(
        self, frame: int, start: int, end: int, itemset: tuple[Any, ...], support: int, tid_hash: int
    ) -> None:
        """Report the closure of `itemset`, whose items were just classified, and its closed extensions."""
        closure = self._extend_itemset(itemset, self._perfect_bits)
        self._closures.add_closure(closure, support, tid_hash)
        self._context.report_itemset(closure, self._context.intern_support(support))
        self._context.check_limit(self._closures.size)
        if self._frequent_bits:
            self._mine_frame(frame, start, end, self._frequent_bits, closure, 0, 0)

    def _mine_maximal(
        self,
        frame: int,
        start: int,
        end: int,
        itemset: tuple[Any, ...],
        support: int,
        prefix_bits: int,
        item_bit: int,
        known_start: int,
    ) -> None:
        """Report the maximal itemsets that extend the prefix with `item_bit`, whose items were just classified."""
        known_maximal = self._known_maximal
        known_end = known_maximal.size
        maximal_count = self.maximal_bitsets.size
        prefix_bits |= item_bit | self._perfect_bits
        if self._propagate_known_maximal(known_start, known_end, item_bit, self._frequent_bits):
            return
        if self._frequent_bits:
            self._mine_frame(frame, start, end, self._frequent_bits, itemset, prefix_bits, known_end)
        else:
            self.maximal_bitsets.push(prefix_bits)
            self._context.report_itemset(self._extend_itemset(itemset, prefix_bits), support)
        known_maximal.size = known_end
        known_maximal.reserve_space(self.maximal_bitsets.size - maximal_count)
        for index in range(maximal_count, self.maximal_bitsets.size):
            known_maximal.data[known_end + index - maximal_count] = self.maximal_bitsets.data[index]
        known_maximal.size += self.maximal_bitsets.size - maximal_count

    def _propagate_known_maximal(self, start: int, end: int, item_bit: int, frequent_bits: int) -> bool:
        """Return whether one of `_known_maximal[start:end]` contains `item_bit` and all of `frequent_bits`.

        If none does, push those that contain `item_bit` and any of `frequent_bits`, as the next frame's range.
        """
        known_maximal = self._known_maximal
        size = known_maximal.size
        known_maximal.reserve_space(end - start + 1)
        self._context.add_work(end - start)
        for index in range(start, end):
            bitset = known_maximal.data[index]
            if bitset & (item_bit | frequent_bits) == item_bit | frequent_bits:
                return True
            known_maximal.data[size] = bitset
            size += (bitset & item_bit != 0) & (bitset & frequent_bits != 0)
        known_maximal.size = size
        return False

    def _find_known_closures(self, frame: int, item_bits: int, itemset: tuple[Any, ...]) -> int:
        """Return the items in `item_bits` whose union with `itemset` has a known closure.

        Such an item only occurs with one that was mined earlier, so no branch of `frame` needs it.
        """
        candidate_bits = 0
        while item_bits:
            bit_index = _find_lowest_bit(item_bits)
            total = self._item_totals.data[frame + bit_index]
            candidate_bits |= _get_bit(bit_index) * self._closures.may_contain(total >> 32 & TID_HASH_MASK)
            item_bits &= item_bits - 1
        known_bits = 0
        while candidate_bits:
            bit_index = _find_lowest_bit(candidate_bits)
            total = self._item_totals.data[frame + bit_index]
            singleton = self._context.singletons[self.items.data[bit_index]]
            if self._closures.has_closure(itemset, singleton, total & LOW_HALF_MASK, total >> 32 & TID_HASH_MASK):
                known_bits |= _get_bit(bit_index)
            candidate_bits &= candidate_bits - 1
        return known_bits

    def _find_rarest_item(self, frame: int, item_bits: int) -> int:
        """Return the bit index of the item in `item_bits` that has the lowest support in `frame`."""
        min_key = WORD_MASK
        while item_bits:
            bit_index = _find_lowest_bit(item_bits)
            min_key = min(min_key, (self._item_totals.data[frame + bit_index] & LOW_HALF_MASK) << 8 | bit_index)
            item_bits &= item_bits - 1
        return min_key & 0xFF

    def _classify_items(self, frame: int, start: int, end: int, item_bits: int, support: int) -> None:
        """Sum the totals of `item_bits` in the new `frame`, whose prefix has `support`, and classify the items by them.

        `_perfect_bits` gets the items with that `support`, and `_frequent_bits` the other frequent items.
        `_dependent_bits` gets those whose total is the same in the previous frame. No closed itemset there has them
        without the prefix's last item, so its remaining branches can omit them.
        """
        occurring_bits = 0
        for row in range(start, end):
            occurring_bits |= self._row_bitsets.data[row]
        item_bits &= occurring_bits
        self._sum_item_totals(frame, start, end, item_bits)
        frequent_bits = 0
        perfect_bits = 0
        dependent_bits = 0
        while item_bits:
            item_bit = item_bits & ~(item_bits - 1)
            index = frame + _find_lowest_bit(item_bits)
            total = self._item_totals.data[index]
            item_support = total & LOW_HALF_MASK
            frequent_bits |= item_bit * (item_support >= self._context.min_count)
            perfect_bits |= item_bit * (item_support == support)
            dependent_bits |= item_bit * (total == self._item_totals.data[index - WORD_BITS])
            item_bits ^= item_bit
        self._frequent_bits = frequent_bits & ~perfect_bits
        self._perfect_bits = perfect_bits
        self._dependent_bits = dependent_bits

    def _sum_item_totals(self, frame: int, start: int, end: int, item_bits: int) -> None:
        """Set the total in `frame` of each item in `item_bits` to the sum over the rows that contain it."""
        row_count = end - start
        if self._is_sparse:
            self._sum_by_row(frame, start, end, item_bits)
            return
        width = 8 if row_count >= MIN_BYTE_HISTOGRAM_ROWS else 4 if row_count >= MIN_NIBBLE_HISTOGRAM_ROWS else 1
        while item_bits:
            shift = _find_lowest_bit(item_bits)
            digit_mask = item_bits >> shift & (1 << width) - 1
            item_bits ^= digit_mask << shift
            if digit_mask == 1:
                total = 0
                for row in range(start, end):
                    total += self._row_totals.data[row] * (self._row_bitsets.data[row] >> shift & 1)
                self._item_totals.data[frame + shift] = total & WORD_MASK
            else:
                self._sum_by_histogram(frame, start, end, shift, digit_mask)

    def _sum_by_row(self, frame: int, start: int, end: int, item_bits: int) -> None:
        """Sum the totals of `item_bits` by visiting the items of each row, which is fastest if the rows are sparse."""
        item_totals = self._item_totals
        for bit_index in range(WORD_BITS):
            item_totals.data[frame + bit_index] = 0
        for row in range(start, end):
            bitset = self._row_bitsets.data[row] & item_bits
            total = self._row_totals.data[row]
            while bitset:
                index = frame + _find_lowest_bit(bitset)
                item_totals.data[index] = (item_totals.data[index] + total) & WORD_MASK
                bitset &= bitset - 1

    def _sum_by_histogram(self, frame: int, start: int, end: int, shift: int, digit_mask: int) -> None:
        """Sum the totals of the items in `digit_mask << shift` in one pass, with a bin for each combination of them.

        The highest item's total is the sum of the upper half of the bins. Adding that half to the lower half removes
        the item, and the same applies to the next one. The histogram is left zeroed.
        """
        bins = self._histogram
        for row in range(start, end):
            digit = self._row_bitsets.data[row] >> shift & digit_mask
            bins.data[digit] = (bins.data[digit] + self._row_totals.data[row]) & WORD_MASK
        for bit_index in range(7, -1, -1):
            if digit_mask >> bit_index & 1:
                half_size = 1 << bit_index
                total = 0
                for index in range(half_size):
                    upper_total = bins.data[half_size + index]
                    total += upper_total
                    bins.data[index] = (bins.data[index] + upper_total) & WORD_MASK
                    bins.data[half_size + index] = 0
                self._item_totals.data[frame + shift + bit_index] = total & WORD_MASK
        bins.data[0] = 0

    def _measure_density(self, row_count: int) -> float:
        """Return the mean fraction of the items that a row of the first frame contains."""
        cell_count = 1
        for row in range(row_count):
            cell_count += (self._row_totals.data[row] & LOW_HALF_MASK) * self.items.size
        occurrence_count = 0
        for bit_index in range(self.items.size):
            occurrence_count += self._item_totals.data[bit_index] & LOW_HALF_MASK
        return occurrence_count / cell_count

    def _load_rows(self, base: TransactionTable) -> int:
        """Convert `base` to the rows of the first frame, and return their number. Items without a bit are ignored."""
        self._reserve_rows(base.weights.size)
        end = 0
        for row in range(base.weights.size):
            bitset = 0
            for index in range(base.offsets.data[row], base.offsets.data[row + 1]):
                bitset |= self._bits_by_source_id.data[base.items.data[index]]
            tid_hash = base.tid_hashes.data[row]
            self._row_bitsets.data[end] = bitset
            self._row_totals.data[end] = tid_hash << 32 | base.weights.data[row]
            end += bitset != 0
        return end

    def _copy_rows(self, start: int, end: int, bit_index: int) -> int:
        """Copy the rows that contain the item at `bit_index` to the stack from `end` on. Return the end of the copy."""
        self._context.add_work(end - start)
        self._reserve_rows(end + end - start)
        next_end = end
        for row in range(start, end):
            bitset = self._row_bitsets.data[row]
            self._row_bitsets.data[next_end] = bitset
            self._row_totals.data[next_end] = self._row_totals.data[row]
            next_end += bitset >> bit_index & 1
        return next_end

    def _merge_rows(self, start: int, end: int, item_bits: int) -> int:
        """Reduce the rows to `item_bits` and merge equal ones, in place. Return their new end.

        Rows with fewer than two items are removed, since they add to no total of a later frame. Merging is only an
        optimization, so the hash table is never cleared, and a collision overwrites its slot.
        """
        bitsets = self._row_bitsets
        totals = self._row_totals
        rows_by_hash = self._rows_by_hash
        hash_bit_count = 4
        while hash_bit_count < MAX_HASH_BITS and 1 << hash_bit_count < 2 * (end - start):
            hash_bit_count += 1
        if rows_by_hash.size < 1 << hash_bit_count:
            rows_by_hash.reset_values(1 << hash_bit_count, 0)
        new_end = start
        for row in range(start, end):
            bitset = bitsets.data[row] & item_bits
            total = totals.data[row]
            slot = (bitset * HASH_MULTIPLIER & WORD_MASK) >> (WORD_BITS - hash_bit_count)
            other_row = rows_by_hash.data[slot]
            is_equal = (start <= other_row) & (other_row < new_end) & (bitsets.data[other_row] == bitset)
            target_row = other_row if is_equal else new_end
            bitsets.data[new_end] = bitset
            totals.data[new_end] = 0
            totals.data[target_row] = (totals.data[target_row] + total) & WORD_MASK
            rows_by_hash.data[slot] = target_row
            new_end += (bitset & (bitset - 1) != 0) & (not is_equal)
        return new_end

    def _reserve_rows(self, row_count: int) -> None:
        if row_count > self._row_bitsets.capacity:
            self._row_bitsets.reserve_space(row_count)
            self._row_totals.reserve_space(row_count)

    def _extend_itemset(self, itemset: tuple[Any, ...], bitset: int) -> tuple[Any, ...]:
        """Return the labels in `itemset`, followed by the labels of the items in `bitset`."""
        if not bitset & (bitset - 1):
            return itemset + self._context.singletons[self.items.data[_find_lowest_bit(bitset)]] if bitset else itemset
        labels = list(itemset)
        while bitset:
            labels.append(self._context.dataset.labels[self.items.data[_find_lowest_bit(bitset)]])
            bitset &= bitset - 1
        return tuple(labels)

    def _get_all_bits(self) -> int:
        return WORD_MASK >> (WORD_BITS - self.items.size)


def _get_bit(bit_index: int) -> int:
    lowest_bit = 1  # a variable, so that the compiled shift is 64 bits wide
    return lowest_bit << bit_index


def _find_lowest_bit(bitset: int) -> int:
    """Return the index of the lowest set bit of a nonzero `bitset`."""
    return _DE_BRUIJN_BIT_INDEXES[((bitset & ~(bitset - 1)) * DE_BRUIJN_SEQUENCE & WORD_MASK) >> 58]
