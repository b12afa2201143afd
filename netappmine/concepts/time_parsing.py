"""Parse the durations and times that a user types in options and settings."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.time_units import DAY, HOUR, MAX_TIMESTAMP, MINUTE, SECOND, WEEK

_UNITS_BY_SUFFIX = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}


class ParsedTime(NamedTuple):
    timestamp: int
    may_mean_earlier: bool = False
    """The text has another common interpretation that is earlier, as `last monday` has."""
    may_mean_later: bool = False


def parse_duration(text: str) -> int:
    """Return the microseconds in `text`, such as `90s` or `1.5d`. Raise `ValueError` for any other format."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 90s, 30m, 12h, 5d or 2w")
    return min(round(float(match[1]) * _UNITS_BY_SUFFIX[match[2]]), MAX_TIMESTAMP)


def parse_timestamp(text: str) -> int:
    return parse_time(text).timestamp


def parse_time(text: str) -> ParsedTime:
    """Parse a numeric time, or else an English one. Raise `ValueError` for any other text."""
    now = get_current_timestamp()
    with suppress(ValueError, OverflowError):
        return ParsedTime(max(0, _parse_numeric_time(text, now)))
    from netappmine.concepts.natural_times import parse_natural_time  # takes 60 ms

    with suppress(ValueError, OverflowError, OSError):
        if result := parse_natural_time(text, datetime.fromtimestamp(now / SECOND)):
            timestamp = max(0, round(result.time.timestamp() * SECOND))
            return ParsedTime(timestamp, result.may_mean_earlier, result.may_mean_later)
    raise ValueError(
        f"{text!r} is not a time such as yesterday, 15:37, 'last monday', '2 hours ago', 12h or '2026-03-02 14:30'"
    )


def _parse_numeric_time(text: str, now: int) -> int:
    """Parse seconds since the epoch, a duration before `now`, or an ISO 8601 time, which is local without an offset."""
    is_compact_date = re.fullmatch(r"(19|20)\d{6}", text)
    if re.fullmatch(r"\d{1,11}(\.\d+)?", text) and not is_compact_date:
        return round(float(text) * SECOND)
    if text[-1:].lower() in _UNITS_BY_SUFFIX:
        return now - parse_duration(text)
    return round(datetime.fromisoformat(text).timestamp() * SECOND)
