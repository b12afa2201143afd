from array import array

from netappmine.concepts.active_time import ActiveTimeline
from netappmine.concepts.time_units import DAY, HOUR, MINUTE


def build_timeline(times):
    return ActiveTimeline(memoryview(array("q", times)), max(times, default=0))


def test_night_counts_as_one_minute():
    times = [day * DAY + minute * MINUTE for day in (1, 2) for minute in range(481)]
    timeline = build_timeline(times)
    assert timeline.active_duration == 16 * HOUR + MINUTE
    assert timeline.get_gaps(times[479:483]) == [MINUTE, -16 * HOUR, MINUTE]


def test_hourly_connections_are_active_time_from_the_first_gap():
    times = [DAY + hour * HOUR for hour in range(25)]
    assert build_timeline(times).active_duration == DAY


def test_empty_timeline_has_no_active_time():
    assert build_timeline([]).active_duration == 0
