# cython: wraparound=False, initializedcheck=False
"""Active time: the time in which the computer was in use, as its traffic shows.

A gap between connections that is much longer than the typical gap is *sleep*: suspension, a pause in
monitoring, or being offline. Detection applies the three functions to each event as it arrives, and
`ActiveTimeline` applies them to a whole period.
"""

from bisect import bisect_right

from capture import constants

SECOND = constants.SECOND
MIN_SLEEP = 600 * SECOND
"""A gap of up to 10 minutes is never sleep."""
SLEEP_FACTOR = 20
"""A gap of more than this many typical gaps is sleep."""
ACTIVE_TIME_PER_SLEEP = 60 * SECOND
"""The active time that one sleep counts as, so that it advances even if each wake-up is one connection."""
SMOOTHING_DIVISOR = 32
"""The typical gap is an exponential moving average, in which each new gap has a weight of 1/32."""


def is_sleep(gap: int, typical_gap: int) -> bool:
    """Return whether `gap` is too long to be active time. A negative `gap` is a clock change, and also counts."""
    return gap < 0 or gap > _get_max_active_gap(typical_gap)


def get_active_duration(gap: int, typical_gap: int) -> int:
    return ACTIVE_TIME_PER_SLEEP if is_sleep(gap, typical_gap) else gap


def update_typical_gap(gap: int, typical_gap: int) -> int:
    """Return the moving average of the gaps of over a second. Sleep counts as the longest active gap."""
    if gap <= SECOND:
        return typical_gap
    return typical_gap + (min(gap, _get_max_active_gap(typical_gap)) - typical_gap) // SMOOTHING_DIVISOR


def _get_max_active_gap(typical_gap: int) -> int:
    return max(MIN_SLEEP, SLEEP_FACTOR * typical_gap)


class ActiveTimeline:
    """The sleeps of one period, from which the active time between any two of its connections follows."""

    def __init__(self, times: memoryview, until: int) -> None:
        """`times` are the sorted 64-bit start times of all connections, and `until` is the latest end."""
        self.since = times[0] if len(times) else until
        self.until = until
        self.wake_times = [self.since]
        """The time of the first connection, and of the first after each sleep."""
        self.sleep_totals = [0]
        """The total inactive time before each of `wake_times`."""
        if len(times):
            self._find_sleeps(times)
        self.active_duration = self.get_duration(self.since, until)

    def _find_sleeps(self, times: memoryview) -> None:
        typical_gap = 0
        for index in range(1, len(times)):  # a first pass, so that the average is valid from the start
            typical_gap = update_typical_gap(times[index] - times[index - 1], typical_gap)
        sleep_total = 0
        for index in range(1, len(times)):
            gap = times[index] - times[index - 1]
            if is_sleep(gap, typical_gap):
                sleep_total += gap - get_active_duration(gap, typical_gap)
                self.wake_times.append(times[index])
                self.sleep_totals.append(sleep_total)
            typical_gap = update_typical_gap(gap, typical_gap)

    def get_duration(self, since: int, until: int) -> int:
        """Return the active time between two connection times."""
        first = max(0, bisect_right(self.wake_times, since) - 1)
        last = max(0, bisect_right(self.wake_times, until) - 1)
        return int(until - since - self.sleep_totals[last] + self.sleep_totals[first])

    def get_gaps(self, times: list[int]) -> list[int]:
        """Return the gaps between the sorted `times`, negated where they contain sleep."""
        gaps = []
        next_wake_time = 0
        previous_time = 0
        for index, time in enumerate(times):
            has_slept = time >= next_wake_time
            if index:
                gaps.append(previous_time - time if has_slept else time - previous_time)
            if has_slept:
                wake_index = bisect_right(self.wake_times, time)
                next_wake_time = self.wake_times[wake_index] if wake_index < len(self.wake_times) else self.until + 1
            previous_time = time
        return gaps
