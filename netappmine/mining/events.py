# cython: wraparound=False, initializedcheck=False
"""Occurrences of items in time order, and the group that explains each.

An *event* is one occurrence of an item. A *visit* is an item's events within `visit_duration` of the first of them. The
*window* of a time is [time - `window_before`, time + `window_after`). For plain transactions, each has a distinct time,
and a window contains only that time.
"""

from array import array
from collections.abc import Sequence
from typing import TypeVar

UNEXPLAINED = -1
"""The group index of an event that no group explains."""
MAX_WINDOW_EVENTS = 1000
"""The maximum number of events that are read on each side of a window's time. Bounds the cost of a flood."""

Timestamps = memoryview
"""Sorted 64-bit integers. A list of a million would take five times the memory."""

Element = TypeVar("Element")


def allocate_integers(count: int, value: int = 0, typecode: str = "q") -> memoryview:
    """Return a writable array of `count` copies of `value`. `typecode` is that of the `array` module."""
    return memoryview(array(typecode, [value]) * count)


def sample_evenly(values: Sequence[Element], max_count: int) -> list[Element]:  # noqa: UP047  (Cython lacks that syntax)
    """Return at most `max_count` of `values`, at evenly spaced indexes."""
    size = len(values)
    count = min(max_count, size)
    return [values[index * size // count] for index in range(count)]


class EventTimeline:
    """Events in time order, as two parallel arrays."""

    def __init__(self, items: memoryview, times: Timestamps, window_before: int, window_after: int) -> None:
        """`items` has one 32-bit item for each of `times`."""
        self.items = items
        self.times = times
        self.size = len(times)
        self.window_before = window_before
        self.window_after = window_after

    def list_items(self, time: int) -> list[int]:
        """Return the items in the window of `time`, with repeats."""
        center = _search_sorted(self.times, 0, self.size, time)
        start = _search_sorted(self.times, max(0, center - MAX_WINDOW_EVENTS), center, time - self.window_before)
        stop = _search_sorted(self.times, center, min(self.size, center + MAX_WINDOW_EVENTS), time + self.window_after)
        return [self.items[index] for index in range(start, stop)]

    def list_events(self, since: int, until: int, owners: memoryview, owner: int) -> list[tuple[int, int]]:
        """Return the time and item of the latest events in [since, until) for which `owners[item]` is `owner`."""
        stop = _search_sorted(self.times, 0, self.size, until)
        start = _search_sorted(self.times, max(0, stop - MAX_WINDOW_EVENTS), stop, since)
        events = []
        for index in range(start, stop):
            if owners[self.items[index]] == owner:
                events.append((self.times[index], self.items[index]))
        return events


class IndexedTimeline(EventTimeline):
    """A timeline with an index by item."""

    def __init__(
        self,
        items: memoryview,
        times: Timestamps,
        item_count: int,
        window_before: int,
        window_after: int,
        visit_duration: int,
    ) -> None:
        EventTimeline.__init__(self, items, times, window_before, window_after)
        self.item_count = item_count
        self.visit_duration = visit_duration
        self.group_indexes = allocate_integers(self.size, UNEXPLAINED, "i")
        """For each event, the index of the group that explains it, or `UNEXPLAINED`."""
        self._offsets = allocate_integers(item_count + 1, 0, "i")
        """An item's events are those from `_offsets[item]` to `_offsets[item + 1]` in the next two arrays."""
        self._event_indexes = allocate_integers(self.size, 0, "i")
        self._item_times = allocate_integers(self.size)
        self._visit_counts = allocate_integers(item_count, 0, "i")
        self._build_index()

    def get_visit_count(self, item: int) -> int:
        return self._visit_counts[item]

    def get_times(self, item: int) -> Timestamps:
        return memoryview(self._item_times[self._offsets[item] : self._offsets[item + 1]])

    def select_times(self, item: int, group_index: int) -> Timestamps:
        """Return the times of the events of `item` that the group at `group_index` explains."""
        times = allocate_integers(self._offsets[item + 1] - self._offsets[item])
        buffer = times
        count = 0
        for index in range(self._offsets[item], self._offsets[item + 1]):
            if self.group_indexes[self._event_indexes[index]] == group_index:
                buffer[count] = self._item_times[index]
                count += 1
        return times[:count]

    def find_visits(self, times: Timestamps) -> list[int]:
        """Return the start of each visit among `times`."""
        visits: list[int] = []
        start = 0
        for index in range(len(times)):
            if index == 0 or times[index] - start >= self.visit_duration:
                start = times[index]
                visits.append(start)
        return visits

    def find_unexplained_visits(self, item: int) -> list[int]:
        return self.find_visits(self.select_times(item, UNEXPLAINED))

    def find_delays(self, item: int, times: list[int], only_later: bool = False) -> dict[int, int]:
        """Map each of `times` whose window holds `item` to the offset of its first event in that window."""
        delays = {}
        for time in times:
            index = self._find_first_event(item, time if only_later else time - self.window_before)
            if index < self._offsets[item + 1] and self._item_times[index] < time + self.window_after:
                delays[time] = self._item_times[index] - time
        return delays

    def compute_shifted_share(self, item: int, times: list[int], shifts: list[int]) -> float:
        """Return the share of windows that hold `item` when each of `times` is moved by each of `shifts`."""
        hit_count = 0
        for time in times:
            for shift in shifts:
                index = self._find_first_event(item, time + shift - self.window_before)
                if index < self._offsets[item + 1] and self._item_times[index] < time + shift + self.window_after:
                    hit_count += 1
        return hit_count / (len(times) * len(shifts))

    def is_ongoing(self, item: int, since: int, time: int, end_times: Timestamps) -> bool:
        """Return whether an event of `item` began in [since, time) and ends after `time`, by `end_times`."""
        stop = self._find_first_event(item, time)
        start = max(self._find_first_event(item, since), stop - MAX_WINDOW_EVENTS)
        for index in range(stop - 1, start - 1, -1):  # noqa: SIM110  (a generator is not compiled to a C loop)
            if end_times[self._event_indexes[index]] > time:
                return True
        return False

    def count_absences(self, item: int, times: list[int], max_age: int, end_times: Timestamps) -> int:
        """Count the `times` at which `item` is neither in the window nor ongoing for less than `max_age`."""
        count = 0
        for time in times:
            index = self._find_first_event(item, time - self.window_before)
            if index == self._offsets[item + 1] or self._item_times[index] >= time + self.window_after:
                count += not self.is_ongoing(item, time - max_age, time, end_times)
        return count

    def assign_group(self, item: int, times: list[int], duration: int, group_index: int) -> None:
        """Assign `group_index` to the unexplained events of `item` in [time - `window_before`, time + `duration`).

        That applies to each of the sorted `times`.
        """
        index = self._offsets[item]
        stop = self._offsets[item + 1]
        for time in times:
            if index < stop and self._item_times[index] < time - self.window_before:
                index = self._find_first_event(item, time - self.window_before)
            while index < stop and self._item_times[index] < time + duration:
                if self.group_indexes[self._event_indexes[index]] == UNEXPLAINED:
                    self.group_indexes[self._event_indexes[index]] = group_index
                index += 1

    def _find_first_event(self, item: int, time: int) -> int:
        """Return the index in `_item_times` of the first event of `item` at or after `time`, or its range's end."""
        return _search_sorted(self._item_times, self._offsets[item], self._offsets[item + 1], time)

    def _build_index(self) -> None:
        """Sort the events by item with a counting sort, and count each item's visits."""
        for index in range(self.size):
            self._offsets[self.items[index] + 1] += 1
        next_indexes = allocate_integers(self.item_count, 0, "i")
        for item in range(self.item_count):
            next_indexes[item] = self._offsets[item]
            self._offsets[item + 1] += self._offsets[item]
        for index in range(self.size):
            item = self.items[index]
            self._event_indexes[next_indexes[item]] = index
            self._item_times[next_indexes[item]] = self.times[index]
            next_indexes[item] += 1
        for item in range(self.item_count):
            start = -self.visit_duration
            for index in range(self._offsets[item], self._offsets[item + 1]):
                if self._item_times[index] - start >= self.visit_duration:
                    self._visit_counts[item] += 1
                    start = self._item_times[index]


def _search_sorted(times: Timestamps, low: int, high: int, time: int) -> int:
    """Return `bisect.bisect_left(times, time, low, high)`, without a Python object for each comparison."""
    while low < high:
        middle = (low + high) >> 1
        if times[middle] < time:
            low = middle + 1
        else:
            high = middle
    return low
