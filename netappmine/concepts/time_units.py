"""Units of time. Timestamps are integer microseconds since the epoch, and durations are integer microseconds."""

from capture import constants

SECOND = constants.SECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

SLICE = 10 * SECOND
"""The duration that one record covers."""
MAX_TIMESTAMP = 1 << 60
"""Later than any real timestamp. It is the end of an unbounded period."""
MAX_MONITORING_GAP = 3 * DAY
"""Longer gaps in the history (power-off or a clock change) are excluded from its elapsed time."""
