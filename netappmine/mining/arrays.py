# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Growable integer arrays. Compiled code indexes their `data` as a C array, without bounds checks."""

import mmap
from array import array
from contextlib import suppress
from typing import Literal

MAX_SIZE = (1 << 31) - 1
MIN_CAPACITY = 16
WORD_BITS = 64
MAX_RANK_SORT_SIZE = 128
HUGE_PAGE_BYTES = 2 << 20


def _allocate_zeros(typecode: Literal["i", "Q"], count: int) -> memoryview:
    """Return a writable view of `count` zeros of the `array` module's `typecode`.

    On Linux, a large one uses transparent huge pages, which make random access much faster by avoiding TLB misses.
    """
    zero = array(typecode, [0])
    if count * zero.itemsize >= HUGE_PAGE_BYTES and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # the kernel may be built without huge pages
            pages = mmap.mmap(-1, count * zero.itemsize, flags=mmap.MAP_PRIVATE)
            pages.madvise(mmap.MADV_HUGEPAGE)
            return memoryview(pages).cast(typecode)
    return memoryview(zero * count)


def _grow_view(view: memoryview, typecode: Literal["i", "Q"], min_count: int) -> memoryview:
    """Return a copy of `view` with at least `min_count` entries."""
    if min_count > MAX_SIZE:
        raise MemoryError(f"a mining array cannot hold more than {MAX_SIZE:,} values")
    larger_view = _allocate_zeros(typecode, max(min_count, min(2 * len(view), MAX_SIZE)))
    larger_view[: len(view)] = view
    return larger_view


class IntArray:
    """Signed 32-bit integers. The first `size` entries of `data` are in use."""

    def __init__(self, size: int = 0, value: int = 0) -> None:
        self.capacity = max(size, MIN_CAPACITY)
        self._view = _allocate_zeros("i", self.capacity)
        self.data = self._view
        self.size = size
        if value:
            self.reset_values(size, value)

    def push(self, value: int) -> None:
        if self.size == self.capacity:
            self.reserve_space(1)
        self.data[self.size] = value
        self.size += 1

    def reserve_space(self, extra_count: int) -> None:
        """Ensure that `data` has capacity for `extra_count` values past `size`."""
        if self.size + extra_count > self.capacity:
            self._view = _grow_view(self._view, "i", self.size + extra_count)
            self.data = self._view
            self.capacity = len(self._view)

    def resize(self, size: int) -> None:
        """Set `size`. The values past the previous size are undefined."""
        self.reserve_space(size - self.size)
        self.size = size

    def reset_values(self, size: int, value: int) -> None:
        """Replace the contents with `size` copies of `value`."""
        self.resize(size)
        for index in range(size):
            self.data[index] = value

    def sort(self, start: int, end: int) -> None:
        """Sort the distinct values of `data[start:end]` in place. `end` must be at most `size`."""
        if end - start <= MAX_RANK_SORT_SIZE:
            self._sort_by_rank(start, end)
        else:
            self._sort_by_gaps(start, end)

    def to_list(self) -> list[int]:
        return self._view[: self.size].tolist()

    def _sort_by_rank(self, start: int, end: int) -> None:
        """Enumeration sort: a value's index is the number of lower values. It is branchless, and vectorizes."""
        count = end - start
        self.reserve_space(count)
        copy_start = self.size
        for index in range(count):
            self.data[copy_start + index] = self.data[start + index]
        for index in range(copy_start, copy_start + count):
            value = self.data[index]
            rank = 0
            for other_index in range(copy_start, copy_start + count):
                rank += self.data[other_index] < value
            self.data[start + rank] = value

    def _sort_by_gaps(self, start: int, end: int) -> None:
        """Shell sort."""
        gap = 1
        while gap * 12 < end - start:
            gap = gap * 3 + 1
        while gap:
            for index in range(start + gap, end):
                value = self.data[index]
                position = index
                while position - gap >= start and self.data[position - gap] > value:
                    self.data[position] = self.data[position - gap]
                    position -= gap
                self.data[position] = value
            gap //= 3


class WordArray:
    """Unsigned 64-bit words. The first `size` entries of `data` are in use."""

    def __init__(self, size: int = 0) -> None:
        self.capacity = max(size, MIN_CAPACITY)
        self._view = _allocate_zeros("Q", self.capacity)
        self.data = self._view
        self.size = size

    def push(self, value: int) -> None:
        self.reserve_space(1)
        self.data[self.size] = value
        self.size += 1

    def reserve_space(self, extra_count: int) -> None:
        """Ensure that `data` has capacity for `extra_count` words past `size`."""
        if self.size + extra_count > self.capacity:
            self._view = _grow_view(self._view, "Q", self.size + extra_count)
            self.data = self._view
            self.capacity = len(self._view)
