"""The current time, and timestamps in the local time zone."""

import time

from netappmine.concepts.time_units import DAY, HOUR, MINUTE, SECOND, SLICE, WEEK

STEP_DURATIONS = (SECOND, SLICE, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, WEEK)
TARGET_STEP_COUNT = 200
_EPOCH_WEEKDAY = 3  # Thursday, where Monday is 0
_SATURDAY = 5


def get_current_timestamp() -> int:
    return time.time_ns() // 1000


def get_utc_offset(timestamp: int) -> int:
    """Return the local time zone's offset from UTC at `timestamp`, in microseconds."""
    return time.localtime(timestamp // SECOND).tm_gmtoff * SECOND


def get_local_hour(timestamp: int) -> int:
    """Return the hours since the epoch in local time. `divmod(result, 24)` is the day and the hour of the day."""
    return (timestamp + get_utc_offset(timestamp)) // HOUR


def is_weekend(days_since_epoch: int) -> bool:
    return (days_since_epoch + _EPOCH_WEEKDAY) % 7 >= _SATURDAY


def compute_time_steps(period: tuple[int, int]) -> tuple[int, int, int]:
    """Divide `period` into equal steps that are aligned to local time, for a chart's axis.

    The step is the shortest of `STEP_DURATIONS` that gives at most about `TARGET_STEP_COUNT` steps. Return the start
    of the first step, the step duration and the step count.
    """
    since, until = period
    min_duration = (until - since) // TARGET_STEP_COUNT
    step_duration = next((duration for duration in STEP_DURATIONS if duration >= min_duration), min_duration)
    start = since - (since + get_utc_offset(since)) % min(step_duration, DAY)
    return start, step_duration, -((start - until) // step_duration)
