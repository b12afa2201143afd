"""The progress of the learning period, and the routines that were learned in it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from netappmine.concepts.time_units import HOUR, MAX_MONITORING_GAP, MAX_TIMESTAMP
from netappmine.model.patterns import Pattern
from netappmine.model.time_periods import Period

MIN_BASELINE_DURATION = 6 * HOUR
"""A shorter history gives no baseline, unless the user sets a learning period."""
MIN_MONITORED_SHARE = 0.15
"""The learning period is extended until the monitored time is this share of its duration."""

RoutineTrait = Literal[
    "threat",
    "location_anomaly",
    "inbound",
    "unnamed_address",
    "upload",
    "tracker",
    "script",
    "unpackaged",
    "automatic",
]
"""A property that makes a learned routine worth reviewing. `detection.learned_routines` defines each."""


class LearnedRoutine(NamedTuple):
    routine: Pattern
    traits: tuple[RoutineTrait, ...]


class LearningProgress(NamedTuple):
    """Running totals, which stay valid if the history that they count is erased.

    The host baseline stores them as an array, so field order matters.
    """

    duration: int
    """The configured length of the learning period."""
    elapsed: int = 0
    """The monitored time, plus the gaps between monitored periods that are within `MAX_MONITORING_GAP`."""
    monitored: int = 0
    counted_until: int = 0
    """The end of the last monitored period that the totals include."""
    end_time: int = MAX_TIMESTAMP
    """`MAX_TIMESTAMP` until learning has ended."""

    @property
    def completed_share(self) -> float:
        if self.end_time != MAX_TIMESTAMP:
            return 1
        return min(self.elapsed / max(1, self.duration), self.monitored / max(1, self._min_monitored))

    @property
    def earliest_end_time(self) -> int:
        """When learning ended, or when it will end if monitoring is continuous. 0 if it has not begun."""
        if self.end_time != MAX_TIMESTAMP:
            return self.end_time
        return self.counted_until + self._remaining if self.counted_until else 0

    def add_monitored_periods(self, periods: Iterable[Period]) -> LearningProgress:
        """Return the progress after `periods`, given oldest first. Time that is already counted is skipped."""
        progress = self
        for since, until in periods:
            if progress.end_time == MAX_TIMESTAMP and until > progress.counted_until:
                progress = progress._add_period(max(since, progress.counted_until), until)
        return progress

    @property
    def _min_monitored(self) -> int:
        return int(MIN_MONITORED_SHARE * self.duration)

    @property
    def _remaining(self) -> int:
        return max(0, self.duration - self.elapsed, self._min_monitored - self.monitored)

    def _add_period(self, since: int, until: int) -> LearningProgress:
        gap = since - self.counted_until if self.monitored else 0
        progress = self._replace(elapsed=self.elapsed + (gap if gap <= MAX_MONITORING_GAP else 0), counted_until=until)
        period_duration = until - since
        if period_duration >= progress._remaining:
            return progress._replace(end_time=since + progress._remaining)
        return progress._replace(
            elapsed=progress.elapsed + period_duration, monitored=progress.monitored + period_duration
        )
