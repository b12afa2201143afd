"""Measure time by how much of it was observed."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from netappmine.concepts.active_time import ActiveTimeline
from netappmine.model.time_periods import Period


class ObservedTime:
    """The active time that was also monitored. Only there is the absence of a connection evidence of anything."""

    def __init__(self, start_times: Iterable[int], monitored_periods: Sequence[Period]) -> None:
        times = array("q", sorted(start_times))
        self.timeline = ActiveTimeline(memoryview(times), times[-1] if times else 0)
        self.periods = _intersect_periods(_list_active_periods(self.timeline), monitored_periods) if times else []
        self._starts = [period.since for period in self.periods]
        self._offsets = [0, *accumulate(until - since for since, until in self.periods)]

    def get_offset(self, timestamp: int) -> int:
        """Return the observed time before `timestamp`."""
        index = bisect_right(self._starts, timestamp) - 1
        if index < 0:
            return 0
        return min(self._offsets[index] + timestamp - self._starts[index], self._offsets[index + 1])

    def get_duration(self, since: int, until: int) -> int:
        return self.get_offset(until) - self.get_offset(since)

    def add_duration(self, timestamp: int, duration: int) -> int:
        """Return the time at which `duration` of observed time has passed since `timestamp`."""
        offset = self.get_offset(timestamp) + duration
        index = max(0, min(bisect_left(self._offsets, offset), len(self.periods)) - 1)
        return self._starts[index] + offset - self._offsets[index]

    def select_periods(self, period: Period) -> list[Period]:
        return _intersect_periods(self.periods, [period])


def _list_active_periods(timeline: ActiveTimeline) -> list[Period]:
    wake_ups = pairwise(zip(timeline.wake_times, timeline.sleep_totals, strict=True))
    periods = [
        Period(wake_time, next_wake_time - (next_sleep_total - sleep_total))
        for (wake_time, sleep_total), (next_wake_time, next_sleep_total) in wake_ups
    ]
    return [*periods, Period(timeline.wake_times[-1], timeline.until + 1)]


def _intersect_periods(periods: Sequence[Period], other_periods: Sequence[Period]) -> list[Period]:
    """Both sequences are sorted. `periods` must be disjoint, and so is the result."""
    intersections: list[Period] = []
    covered_until = 0
    for other in other_periods:
        uncovered = Period(max(other.since, covered_until), other.until)
        covered_until = max(covered_until, other.until)
        first_index = bisect_right(periods, uncovered.since, key=lambda period: period.until)
        end_index = bisect_left(periods, uncovered.until, key=lambda period: period.since)
        intersections += filter(None, map(uncovered.intersect, periods[first_index:end_index]))
    return intersections
