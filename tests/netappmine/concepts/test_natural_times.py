import random
import time
from datetime import datetime, timedelta

import pytest

from netappmine.concepts.natural_times import parse_natural_time

WEDNESDAY_NOON = datetime(2026, 3, 11, 12, 30, 15)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_local_time(text, now=WEDNESDAY_NOON):
    return datetime.fromtimestamp(parse_natural_time(text, now).time.timestamp())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", "2026-03-11 12:30:15"),
        ("today", "2026-03-11 00:00"),
        ("midnight", "2026-03-11 00:00"),
        (" Yesterday ", "2026-03-10 00:00"),
        ("yesterday 15:37", "2026-03-10 15:37"),
        ("last night", "2026-03-10 20:00"),
        ("09:05", "2026-03-11 09:05"),
        ("15:37", "2026-03-10 15:37"),
        ("3pm", "2026-03-10 15:00"),
        ("last monday", "2026-03-09 00:00"),
        ("last wednesday", "2026-03-04 00:00"),
        ("wednesday", "2026-03-11 00:00"),
        ("thursday 9am", "2026-03-05 09:00"),
        ("2 hours ago", "2026-03-11 10:30:15"),
        ("90 minutes", "2026-03-11 11:00:15"),
        ("march 3", "2026-03-03 00:00"),
        ("april 3", "2025-04-03 00:00"),
        ("2026-03-02 3pm", "2026-03-02 15:00"),
        ("tomorrow", "2026-03-12 00:00"),
    ],
)
def test_english_time_is_resolved(text, expected):
    assert parse_local_time(text) == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    "text",
    [
        "a",
        "the",
        "yesterday foo",
        "monday to friday",
        "feb 30",
        "24:00",
        "3.4.2026",
        "9" * 20 + " years ago",
        "1 " * 99,
    ],
)
def test_text_that_is_not_exactly_one_time_is_rejected(text):
    assert parse_natural_time(text, WEDNESDAY_NOON) is None


def test_month_is_subtracted_on_a_day_that_the_previous_month_lacks():
    assert parse_local_time("1 month ago", datetime(2026, 7, 31, 12)) == datetime(2026, 7, 1, 12)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be changed")
def test_offset_is_elapsed_time_across_a_daylight_saving_transition(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        result = parse_local_time("2 hours ago", datetime(2026, 3, 29, 3, 30))
    time.tzset()
    assert result == datetime(2026, 3, 29, 0, 30)


@pytest.mark.parametrize(
    ("text", "may_mean_earlier", "may_mean_later"),
    [
        ("yesterday", False, False),
        ("09:05", False, False),
        ("an hour ago", False, False),
        ("15:37", False, True),
        ("last monday", True, False),
        ("last week", True, True),
        ("last night", True, True),
        ("a few days ago", True, True),
    ],
)
def test_other_interpretations_are_reported(text, may_mean_earlier, may_mean_later):
    assert parse_natural_time(text, WEDNESDAY_NOON)[1:] == (may_mean_earlier, may_mean_later)


def test_clock_times_and_weekdays_are_their_latest_past_occurrence():
    rng = random.Random(1)
    for _ in range(200):
        now = datetime(2026, 1, 1) + timedelta(minutes=rng.randrange(500_000))
        hour = rng.randrange(24)
        minute = rng.randrange(60)
        weekday = rng.randrange(7)
        clock_time = parse_natural_time(f"{hour:02}:{minute:02}", now).time
        assert (clock_time.hour, clock_time.minute) == (hour, minute)
        assert timedelta(0) <= now - clock_time < timedelta(days=1)
        day = parse_natural_time(f"{WEEKDAYS[weekday]} {hour:02}:{minute:02}", now).time
        assert (day.weekday(), day.hour) == (weekday, hour)
        assert timedelta(0) <= now - day < timedelta(days=7)
