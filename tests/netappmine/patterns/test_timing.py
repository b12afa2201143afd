"""A routine's text claims only what the history supports."""

import pytest

from netappmine.detection.verdict_matching import build_routine_subject
from netappmine.model.patterns import HourlyOccurrences
from netappmine.presentation.patterns import format_pattern
from netappmine.presentation.routines import format_night_share, format_unexplained_traffic
from tests.netappmine.patterns.traffic_plans import (
    DAY,
    HOUR,
    MINUTE,
    build_connection,
    build_curl_process,
    generate_times,
    mine_app_patterns,
    mine_routines_by_leader,
)
from tests.support.captures import MAILER

pytestmark = pytest.mark.usefixtures("utc")


def list_hours(day_count, hours_of_day):
    return [24 * day + hour for day in range(day_count) for hour in hours_of_day]


@pytest.mark.parametrize(
    ("active_hours", "monitored_hours", "expected"),
    [
        ([15], [15], None),
        ([2], [2], None),
        (list_hours(30, range(9, 18)), list_hours(30, range(8, 23)), None),
        ([15], range(24), None),
        (list_hours(7, range(9, 18)), range(7 * 24), "never between midnight and 06:00"),
        (list_hours(2, [3, 9, 15, 21]), range(48), "25% of it is between midnight and 06:00"),
    ],
)
def test_night_share_needs_monitored_nights(active_hours, monitored_hours, expected):
    assert format_night_share(HourlyOccurrences(dict.fromkeys(active_hours, 1), set(monitored_hours))) == expected


def test_persistent_connection_occurs_in_every_hour_while_open(create_history):
    plan = [build_connection(12 * HOUR, "gate.example", duration=DAY)]
    plan += [build_connection(time, "b.example", MAILER) for time in range(12 * HOUR, 36 * HOUR, 5 * MINUTE)]
    timing = mine_routines_by_leader(create_history(plan))["gate.example"].timing
    assert (len(timing.hourly_counts), timing.day_count) == (24, 2)


@pytest.mark.parametrize(
    ("days", "monitored_duration", "expected"),
    [
        ([0, 1, 2, 3], 8 * MINUTE, " times on 4 days, "),
        ([0, 9, 15, 30], 10 * HOUR, " times a day on 4 of 4 days, "),
        ([0, 1, 2, 3], 10 * HOUR, " times a day, "),
    ],
)
def test_daily_rate_needs_monitored_days(create_history, days, monitored_duration, expected):
    plan = [
        build_connection(day * DAY + 9 * HOUR + time, "a.example")
        for day in days
        for time in generate_times(day, monitored_duration / 12, monitored_duration)
    ]
    assert expected in format_pattern(mine_routines_by_leader(create_history(plan))["a.example"], "browser")


def test_three_visits_at_the_same_hour_give_no_hour_range(create_history):
    plan = [build_connection(time, "b.example", MAILER) for time in range(0, 12 * DAY, 10 * MINUTE)]
    plan += [build_connection(day * DAY + 14 * HOUR + 100, "a.example") for day in (1, 3, 10)]
    assert mine_routines_by_leader(create_history(plan))["a.example"].timing.hour_range is None


def test_unexplained_traffic_names_each_destination_once(create_history):
    plan = [
        build_connection(index, "a.example", build_curl_process(f"/opt/{name}.sh")) for index, name in enumerate("xyz")
    ]
    plan += [build_connection(9, "b.example", build_curl_process("/opt/x.sh"), port=port) for port in (443, 22)]
    unexplained = mine_app_patterns(create_history(plan), "curl").unexplained
    assert [part.destination for part in unexplained.top_parts] == ["a.example", "b.example"]
    assert unexplained.destination_count == 2
    assert format_unexplained_traffic(unexplained, False).count("a.example") == 1


def test_verdict_on_a_routine_names_the_host_that_was_shown(create_history):
    host = "win10.ipv6.microsoft.com"
    routine = mine_routines_by_leader(
        create_history([build_connection(time, host) for time in range(0, HOUR, MINUTE)])
    )[host]
    assert build_routine_subject(routine).build_verdict("accepted", "destination").destinations == (host,)
