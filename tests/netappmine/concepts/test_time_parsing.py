from datetime import datetime

import pytest

from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.time_parsing import parse_duration, parse_timestamp
from netappmine.concepts.time_units import HOUR, MAX_TIMESTAMP, SECOND, WEEK


@pytest.mark.parametrize(
    ("text", "expected"),
    [("90s", 90 * SECOND), (" 1.5 D ", 36 * HOUR), ("2w", 2 * WEEK), ("999999999w", MAX_TIMESTAMP)],
)
def test_parse_duration_returns_microseconds(text, expected):
    assert parse_duration(text) == expected


@pytest.mark.parametrize("text", ["", "5", "-1d", "1y", "1h30m"])
def test_parse_duration_rejects_other_formats(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "expected_seconds"),
    [("86400.5", 86_400.5), ("1970-01-02T01:00+01:00", 86_400), ("20260302", datetime(2026, 3, 2).timestamp())],
)
def test_parse_timestamp_accepts_epoch_seconds_and_iso_8601(text, expected_seconds):
    assert parse_timestamp(text) == expected_seconds * SECOND


def test_parse_timestamp_subtracts_a_duration_from_the_current_time():
    assert get_current_timestamp() <= parse_timestamp("12h") + 12 * HOUR <= get_current_timestamp()


@pytest.mark.parametrize("text", ["", "yesterdya", "2026-13-01", "1x", "-5", "25:00", "03/04/2026"])
def test_parse_timestamp_rejects_other_formats(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_timestamp(text)
