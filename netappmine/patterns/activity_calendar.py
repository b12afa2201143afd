"""The hours and days in which the computer was in use, which are the reference for a routine's timing."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable

from netappmine.concepts.active_time import ActiveTimeline
from netappmine.concepts.clock import get_local_hour
from netappmine.concepts.time_units import HOUR, MINUTE
from netappmine.mining.events import Timestamps, sample_evenly
from netappmine.patterns.column_scans import count_by_hour

MAX_WAKE_DELAY = 2 * MINUTE
"""A visit counts as caused by a wake-up if it starts within this time after one."""
MIN_WAKE_SHARE = 0.75
"""The fraction of a routine's visits that must follow a wake-up for it to be reported as on wake."""
MIN_ACTIVE_DURATION_AFTER_WAKE = 10 * MINUTE
"""A wake-up with less active time after it is ignored."""
SAMPLE_SIZE = 200


class ActivityCalendar:
    """Hours and days are numbered from the epoch in local time: see `get_local_hour`."""

    def __init__(self, start_times: Timestamps, until: int) -> None:
        """`start_times` are those of all connections, and `until` is the latest end."""
        self.timeline = ActiveTimeline(start_times, until)
        self._local_hours: dict[int, int] = {}
        self._hours = sorted(self.count_by_hour(start_times))
        self._counts_by_hour_of_day = Counter(hour % 24 for hour in self._hours)
        self.days = sorted({hour // 24 for hour in self._hours})
        """The local days that have any connection."""

    def count_by_hour(self, times: Timestamps) -> dict[int, int]:
        """Count connection start times by `get_local_hour`."""
        return count_by_hour(times, self._local_hours)

    def list_active_hours(self, since: int, until: int) -> list[int]:
        """Return the local hours between two times that have any connection."""
        hours = self._hours
        return hours[bisect_left(hours, get_local_hour(since)) : bisect_right(hours, get_local_hour(until))]

    def count_days(self, first_day: int, last_day: int) -> int:
        """Count the days with any connection in an inclusive range."""
        return bisect_right(self.days, last_day) - bisect_left(self.days, first_day)

    def count_hours(self, first_day: int, last_day: int) -> int:
        """Count the hours with any connection in an inclusive range of days."""
        return bisect_left(self._hours, 24 * (last_day + 1)) - bisect_left(self._hours, 24 * first_day)

    def compute_hour_share(self, hours_of_day: Iterable[int]) -> float:
        """Return the share of all active hours that fall in `hours_of_day`."""
        return sum(map(self._counts_by_hour_of_day.__getitem__, hours_of_day)) / len(self._hours)

    def is_on_wake(self, visits: list[int]) -> bool:
        """Return whether most `visits` come just after a wake-up. Each wake-up counts once."""
        sample = sample_evenly(visits, SAMPLE_SIZE)
        wake_indexes = set()
        other_count = 0
        for time in sample:
            index = bisect_right(self.timeline.wake_times, time) - 1
            if time - self.timeline.wake_times[index] < MAX_WAKE_DELAY and self._is_full_wake_up(index):
                wake_indexes.add(index)
            else:
                other_count += 1
        sleep_count = sum(gap < 0 for gap in self.timeline.get_gaps(sample))
        return len(wake_indexes) >= MIN_WAKE_SHARE * (len(wake_indexes) + other_count) and sleep_count >= 2

    def _is_full_wake_up(self, index: int) -> bool:
        """Return whether an hour of sleep precedes the wake time at `index`, and sustained use follows it."""
        timeline = self.timeline
        if index and timeline.sleep_totals[index] - timeline.sleep_totals[index - 1] < HOUR:
            return False
        until = timeline.wake_times[index + 1] if index + 1 < len(timeline.wake_times) else timeline.until
        return timeline.get_duration(timeline.wake_times[index], until) > MIN_ACTIVE_DURATION_AFTER_WAKE
