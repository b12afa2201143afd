"""The parts of the baseline that every connection updates.

They are plain classes, unlike the rest of `detection.baseline`, so that Cython can hold their fields as C integers.
`store.documents` stores each as an array, in the order of its field names.

There are two clocks, both in microseconds. Wall time comes from the traffic. *Active time* stops during gaps that
are long for this computer, so that sleep, pauses and time offline do not affect the baseline.
"""

from netappmine.concepts import active_time, time_units
from netappmine.model.learning import LearningProgress

HOUR = time_units.HOUR
DAY = time_units.DAY
GAP_BUFFER_SIZE = 40
"""The largest of `concepts.periodicity.WINDOW_SIZES`. The .pxd file repeats this value."""
_EMPTY_GAP_BUFFER = [0] * GAP_BUFFER_SIZE


class TrafficClock:
    def __init__(self) -> None:
        self.now = 0
        """The timestamp of the latest event."""
        self.active_time = 0
        self.wake_time = 0
        """The timestamp of the first event after the latest sleep."""
        self.typical_gap = 0
        """The typical gap between two events. See `concepts.active_time`."""
        self.next_tick = time_units.MAX_TIMESTAMP
        self.utc_day = 0
        """The day of `now`, counted from the epoch."""
        self.day_count = 0
        """The number of days that have had traffic."""

    def advance_to(self, now: int) -> None:
        gap = now - self.now
        if active_time.is_sleep(gap, self.typical_gap):
            self.wake_time = now
        self.active_time += active_time.get_active_duration(gap, self.typical_gap)
        if self.now:
            self.typical_gap = active_time.update_typical_gap(gap, self.typical_gap)
        self.now = now
        if now // DAY != self.utc_day:
            self.utc_day = now // DAY
            self.day_count += 1

    def is_learning_actor(self, first_seen: int, learning: LearningProgress) -> bool:
        """Return whether the computer is learning, or an actor that appeared later, at `first_seen`, still is."""
        end_time = learning.end_time
        return self.now < end_time or (first_seen >= end_time and 0 <= self.now - first_seen < learning.duration)


class ActorActivity:
    """When one actor has connected, to any destination."""

    def __init__(self) -> None:
        self.last_seen = 0
        self.last_day = 0
        """The `TrafficClock.day_count` at the latest connection."""
        self.idle_duration = time_units.MAX_TIMESTAMP
        """The gap before the latest connection."""
        self.visit_count = 0


class DestinationStats:
    """One actor's visits to one destination."""

    def __init__(self, name: str = "", first_seen: int = 0, last_day: int = 0) -> None:
        self.name = name
        self.first_seen = first_seen
        self.last_seen = first_seen
        """The start of the latest visit."""
        self.last_day = last_day
        """The `TrafficClock.day_count` at the latest visit."""
        self.visit_count = 1
        self.last_gap = 0
        """The wall time between the last two visits."""
        self.previous_gap = 0
        """The gap before `last_gap`."""
        self.has_answered = False
        self.unscheduled_count = 0
        """Visits that did not match the destination's period."""
        self.series_name = ""
        """The key in `AppBaseline.series` of the series that represents the destination's periodicity."""
        self.finding_id = ""
        self.burst_start = 0
        self.burst_count = 0
        """The connections with `burst_key` since `burst_start`, less those with any other key."""
        self.burst_key = 0

    def add_visit(self, clock: TrafficClock) -> None:
        self.visit_count += 1
        self.previous_gap = self.last_gap
        self.last_gap = clock.now - self.last_seen
        self.last_seen = clock.now
        self.last_day = clock.day_count


class VisitSeries:
    """The timing of one actor's visits to one host, or to all hosts of one destination."""

    def __init__(self, first_seen: int = 0, first_active_time: int = 0) -> None:
        self.first_seen = first_seen
        self.last_seen = first_seen
        self.first_active_time = first_active_time
        self.last_active_time = first_active_time
        self.last_connection_time = first_seen
        """Unlike `last_seen`, this includes connections that did not count as a visit."""
        self.gap_buffer = _EMPTY_GAP_BUFFER.copy()
        """A ring buffer: see `get_recent_gaps`."""
        self.last_interval = 0
        """The active time between the last two visits."""
        self.longest_interval = 0
        self.visit_count = 1
        self.unscheduled_count = 0
        self.next_test_count = 5
        """The `visit_count` at which the gaps are next tested for periodicity."""
        self.period = 0
        """0 while the visits are not periodic."""
        self.periodic_since = 0
        """The active time at which the current period began."""
        self.usual_period = 0
        """The shortest period that has been learned as normal. 0 if there is none."""
        self.is_certain = False
        """The latest periodic result passed the strictest significance threshold."""
        self.finding_id = ""
        self.day = 0
        self.visits_today = 0
        self.max_daily_visits = 1
        """The highest `visits_today` during the actor's learning period."""

    def add_visit(self, clock: TrafficClock) -> None:
        gap = abs(clock.now - self.last_seen)
        self.last_interval = clock.active_time - self.last_active_time
        self.gap_buffer[(self.visit_count - 1) % GAP_BUFFER_SIZE] = gap if gap == self.last_interval else -gap
        self.longest_interval = max(self.longest_interval, self.last_interval)
        self.last_seen = clock.now
        self.last_active_time = clock.active_time
        self.visit_count += 1

    def get_recent_gaps(self, max_count: int = GAP_BUFFER_SIZE) -> list[int]:
        """Return the latest gaps between visits in wall time, oldest first. One that contains sleep is negative."""
        gap_count = self.visit_count - 1
        first_index = max(0, gap_count - min(max_count, GAP_BUFFER_SIZE))
        return [self.gap_buffer[index % GAP_BUFFER_SIZE] for index in range(first_index, gap_count)]

    def count_learning_visit(self, day: int) -> None:
        self.visits_today = self.visits_today + 1 if day == self.day else 1
        self.day = day
        self.max_daily_visits = max(self.max_daily_visits, self.visits_today)

    def is_continuous(self) -> bool:
        """Return whether visits at `usual_period` cover over a third of the active time, and not only bursts."""
        duration = self.last_active_time - self.first_active_time
        return duration > max(HOUR, 3 * self.usual_period) and 3 * self.visit_count * self.usual_period > duration


class UploadTotals:
    """The bytes that an actor has sent in the current hour and day, which both count from the epoch."""

    def __init__(self) -> None:
        self.day = 0
        self.bytes_today = 0
        self.hour = 0
        self.bytes_this_hour = 0
        self.peak_hour_bytes = 0
        """The total of today's busiest completed hour."""


class UploadVolume:
    """The data sent to one destination today."""

    def __init__(self, first_seen: int = 0, host: str = "") -> None:
        self.first_seen = first_seen
        self.last_seen = first_seen
        self.host = host
        self.bytes_sent = 0
        self.connection_count = 0
        self.transfer_start = first_seen
        """The start of the latest transfer: sending without a long pause."""
        self.transfer_bytes = 0
