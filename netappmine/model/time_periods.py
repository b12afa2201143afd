"""A half-open interval of time."""

from collections.abc import Iterable
from typing import NamedTuple

from netappmine.concepts.time_units import MAX_TIMESTAMP, SLICE


class Period(NamedTuple):
    """The timestamps from `since`, inclusive, to `until`, exclusive."""

    since: int = 0
    until: int = MAX_TIMESTAMP

    def intersect(self, other: Period) -> Period | None:
        """Return the part that `other` also covers, or None if that is empty."""
        intersection = Period(max(self.since, other.since), min(self.until, other.until))
        return intersection if intersection.since < intersection.until else None

    def expand_to_slices(self) -> Period:
        """Return the smallest period of whole 10-second slices that contains this one."""
        return Period(self.since - self.since % SLICE, self.until + -self.until % SLICE)


ALL_TIME = Period()


def merge_periods(periods: Iterable[Period], max_gap: int) -> list[Period]:
    """Return `periods` in order, with those merged that are at most `max_gap` apart."""
    merged: list[Period] = []
    for period in sorted(periods):
        if merged and period.since - merged[-1].until <= max_gap:
            merged[-1] = Period(merged[-1].since, max(period.until, merged[-1].until))
        else:
            merged.append(period)
    return merged
