# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""A hash table of the closed itemsets found so far, keyed by the hash of their tidsets.

Pattern growth reaches an itemset's supersets in other branches before the itemset. So its closure is new unless a
stored superset has the same tidset, and therefore the same tidset hash and support. Hashes can collide, so a match is
then verified item by item.

The table uses linear probing, so a lookup that misses and the insertion that follows it read one cache line. A slot is
0, or has a tidset hash in its high 32 bits and an entry's index plus 1 in its low 32 bits.
"""

from typing import Any

from netappmine.mining.arrays import IntArray, WordArray
from netappmine.mining.transactions import TID_HASH_MASK

TID_HASH_BITS = TID_HASH_MASK.bit_length()
INITIAL_SLOT_BITS = 8
LOW_HALF_MASK = (1 << 32) - 1


class ClosureIndex:
    def __init__(self, is_exact: bool) -> None:
        """Without `is_exact`, itemsets are not stored, and a hash collision can hide a closed itemset."""
        self.size = 0
        self._itemsets: list[tuple[Any, ...]] | None = [] if is_exact else None
        self._supports = IntArray()
        self._slots = WordArray(1 << INITIAL_SLOT_BITS)
        self._hash_shift = TID_HASH_BITS - INITIAL_SLOT_BITS
        """A hash's high bits select its first slot, so that doubling the table reads and writes it sequentially."""

    def may_contain(self, tid_hash: int) -> bool:
        """Return False only if no closure has `tid_hash`. This has no branch, so successive cache misses overlap."""
        return self._slots.data[tid_hash >> self._hash_shift] != 0

    def has_closure(self, prefix: tuple[Any, ...], suffix: tuple[Any, ...], support: int, tid_hash: int) -> bool:
        """Return whether a stored superset of `prefix + suffix` has the same `support`."""
        slots = self._slots
        index = tid_hash >> self._hash_shift
        while slots.data[index]:
            entry = (slots.data[index] & LOW_HALF_MASK) - 1
            if slots.data[index] >> 32 == tid_hash and self._supports.data[entry] == support:
                if self._itemsets is None:
                    return True
                if _is_superset(self._itemsets[entry], suffix) and _is_superset(self._itemsets[entry], prefix):
                    return True
            index = (index + 1) & (slots.size - 1)
        return False

    def add_closure(self, itemset: tuple[Any, ...], support: int, tid_hash: int) -> None:
        if self._itemsets is not None:
            self._itemsets.append(itemset)
        self._supports.push(support)
        self.size += 1
        self._insert_slot(tid_hash << 32 | self.size)
        if 3 * self.size > 2 * self._slots.size:
            old_slots = self._slots
            self._slots = WordArray(2 * old_slots.size)
            self._hash_shift -= 1
            for index in range(old_slots.size):
                if old_slots.data[index]:
                    self._insert_slot(old_slots.data[index])

    def _insert_slot(self, value: int) -> None:
        index = value >> 32 >> self._hash_shift
        while self._slots.data[index]:
            index = (index + 1) & (self._slots.size - 1)
        self._slots.data[index] = value


def _is_superset(superset: tuple[Any, ...], subset: tuple[Any, ...]) -> bool:
    """Compare labels by identity. Long runs are in the same order, so the index after a match is tried first."""
    index = 0
    size = len(superset)
    for label in subset:
        if index == size or superset[index] is not label:
            index = 0
            while index < size and superset[index] is not label:
                index += 1
            if index == size:
                return False
        index += 1
    return True
