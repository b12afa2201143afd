"""A routine's timing: its periodicity, hours and days. Each property is reported only if it is significant."""

from array import array
from bisect import bisect_left
from itertools import accumulate, chain
from math import ceil

from netappmine.concepts.active_time import ActiveTimeline
from netappmine.concepts.periodicity import (
    MIN_GAP_COUNT,
    compute_periodicity,
    is_mostly_overnight,
    select_comparable_gaps,
)
from netappmine.concepts.significance import MAX_P_VALUE
from netappmine.concepts.time_units import DAY, HOUR, MINUTE, SECOND
from netappmine.mining.events import Timestamps, sample_evenly
from netappmine.model.patterns import MAX_REGULAR_GAP_RATIO, Periodicity, RoutineTiming
from netappmine.patterns.activity_calendar import ActivityCalendar
from netappmine.patterns.column_scans import find_bursts, find_long_gaps

BURST_GAPS = [SECOND // 4 * 4**step for step in range(8)]
"""One periodic occurrence may be a burst of connections. Each of these is tried as the gap that separates bursts."""
MAX_GAP_RATIO = 3
"""The maximum ratio of a periodic routine's high gap to its low gap, between which two thirds of its gaps lie."""
SAMPLE_SIZE = 200
MIN_SHARE_IN_HOURS = 0.95
"""The fraction of a routine's hours that its daily hour range must contain."""
MAX_ACTIVE_SHARE_IN_HOURS = 0.75
"""An hour range that contains more than this fraction of the computer's active hours is not reported."""


def compute_timing(
    times: Timestamps, visits: list[int], long_connections: list[tuple[int, int]], calendar: ActivityCalendar
) -> RoutineTiming:
    """Return the timing of a routine from the start `times` of its leader's connections, and from its `visits`.

    `long_connections` has the connected intervals of a routine that stays connected, and is otherwise empty.
    """
    timeline = calendar.timeline
    hourly_counts = calendar.count_by_hour(times)
    for since, until in long_connections:
        for hour in calendar.list_active_hours(since, until):
            hourly_counts.setdefault(hour, 1)
    periodicity = None if long_connections else find_periodicity(times, timeline)
    days = {hour // 24 for hour in hourly_counts}
    last_time = max(times[-1], long_connections[-1][1] if long_connections else 0)
    longest_gap = max(map(abs, timeline.get_gaps(visits)), default=0)
    if periodicity and periodicity.is_continuous:
        longest_gap = min(longest_gap, 10 * periodicity.high_gap)
    is_ongoing = timeline.get_duration(last_time, timeline.until) <= 1.5 * longest_gap + MINUTE
    last_day = calendar.days[-1] if is_ongoing else max(days)
    return RoutineTiming(
        periodicity=periodicity,
        connected_duration=sum(until - since for since, until in long_connections),
        is_on_wake=not periodicity and calendar.is_on_wake(visits),
        day_count=len(days),
        active_day_count=calendar.count_days(min(days), last_day),
        hour_range=None if long_connections else _find_hour_range(hourly_counts, len(days), calendar),
        is_ongoing=is_ongoing,
        is_recent=timeline.until - last_time < DAY,
        packed_hourly_counts=array("i", list(chain.from_iterable(hourly_counts.items()))).tobytes(),
        calendar_day_count=last_day - min(days) + 1,
        active_hour_count=calendar.count_hours(min(days), last_day),
    )


def find_periodicity(times: Timestamps, timeline: ActiveTimeline) -> Periodicity | None:
    """Return the shortest continuous periodicity of `times`, or else the shortest intermittent one under an hour."""
    intermittent = None
    previous_count = 0
    for min_gap in BURST_GAPS:
        start_times, duration = find_bursts(times, min_gap)
        if len(start_times) <= MIN_GAP_COUNT:
            break
        if len(start_times) == previous_count:
            continue
        previous_count = len(start_times)
        periodicity = _test_periodicity(start_times, timeline)
        if periodicity and periodicity.period >= 4 * max(min_gap, duration // len(start_times)):
            if periodicity.is_continuous:
                return periodicity
            if not intermittent and periodicity.period < HOUR:
                intermittent = periodicity
    return intermittent


def _test_periodicity(start_times: Timestamps, timeline: ActiveTimeline) -> Periodicity | None:
    """Return the periodicity of bursts with these `start_times`, or None if their gaps are too irregular."""
    indexes = sample_evenly(range(len(start_times) - 1), SAMPLE_SIZE)
    gaps = timeline.get_gaps([time for index in indexes for time in (start_times[index], start_times[index + 1])])[::2]
    p_value, period = compute_periodicity(gaps)
    if p_value > MAX_P_VALUE:
        return None
    sorted_gaps = sorted(select_comparable_gaps(gaps))
    low_gap = sorted_gaps[len(sorted_gaps) // 6]
    high_gap = sorted_gaps[-1 - len(sorted_gaps) // 6]
    if high_gap > (MAX_REGULAR_GAP_RATIO if is_mostly_overnight(gaps) else MAX_GAP_RATIO) * low_gap:
        return None
    duration = timeline.get_duration(start_times[0], start_times[-1])
    pauses = find_long_gaps(start_times, 2 * high_gap)
    paused_duration = sum(max(0, timeline.get_duration(since, until) - period) for since, until in pauses)
    return Periodicity(
        period=period,
        low_gap=low_gap,
        high_gap=high_gap,
        occurrence_count=len(start_times),
        total_duration=duration - paused_duration,
        is_continuous=3 * paused_duration <= duration,
    )


def _find_hour_range(hours: dict[int, int], day_count: int, calendar: ActivityCalendar) -> tuple[int, int] | None:
    """Return the shortest daily range that holds nearly all `hours`, if the computer is often active outside it."""
    counts = [0] * 24
    for hour in hours:
        counts[hour % 24] += 1
    totals = [0, *accumulate(counts * 2)]  # two days, since a range may span midnight
    min_count = ceil(MIN_SHARE_IN_HOURS * len(hours))
    best_length, best_start = min(
        (bisect_left(totals, totals[start] + min_count, start) - start, start) for start in range(24)
    )
    share = calendar.compute_hour_share([(best_start + step) % 24 for step in range(best_length)])
    # The range was fitted to the data, so one of the days is no evidence.
    if share > MAX_ACTIVE_SHARE_IN_HOURS or share ** (day_count - 1) > MAX_P_VALUE:
        return None
    return best_start, (best_start + best_length) % 24
