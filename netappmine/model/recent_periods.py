"""The period whose applications and destinations count as new, if the user has not chosen one."""

from netappmine.concepts.time_units import DAY
from netappmine.model.time_periods import Period

DEFAULT_DURATION = DAY


def get_recent_period(span: Period, viewed_until: int = 0) -> Period:
    """Return the last day of `span`, extended back to `viewed_until` unless that is 0.

    It is at most the second half of `span`, so that there is an earlier history to compare it with.
    """
    since = span.until - DEFAULT_DURATION
    if viewed_until:
        since = min(since, viewed_until)
    return Period(max(since, (span.since + span.until) // 2), span.until)
