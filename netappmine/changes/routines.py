"""Decide whether a series is a routine that began, changed its interval, or stopped.

Each test requires that the reference has no precedent. A silence counts only if it is much longer than every earlier
one, so an application that is often closed is not reported when it is closed again. Silences are measured in observed
time, which excludes sleep and pauses in monitoring.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from netappmine.changes.observed_time import ObservedTime
from netappmine.changes.series import Series
from netappmine.concepts.clock import get_local_hour, is_weekend
from netappmine.concepts.periodicity import MIN_GAP_COUNT
from netappmine.concepts.time_units import DAY, HOUR
from netappmine.detection.detectors.stopped_routine import MIN_ALL_DAY_HOURS, MIN_ROUTINE_DAYS, OVERDUE_FACTOR
from netappmine.model.changes import ChangedDestination
from netappmine.model.patterns import MAX_REGULAR_GAP_RATIO, Periodicity
from netappmine.model.purposes import get_group_purposes
from netappmine.model.time_periods import Period
from netappmine.patterns.timing import find_periodicity

MIN_ROUTINE_DURATION = HOUR
"""A shorter run of periodic connections is an episode, unless it fills half of the period."""
MIN_SILENCE = 4 * HOUR
MIN_SILENCE_DIVISOR = 6
"""For a routine that ran for under a day, this fraction of its run replaces `MIN_SILENCE`."""
MAX_STOP_AGE_IN_PERIODS = 2
"""A routine that stopped before the period is reported for this many times the period's length."""
MIN_RATE_INCREASE = 3
MAX_PRECEDENT_SHARE = 0.1
"""An interval has a precedent if more than this fraction of the earlier gaps had that length."""


class ActorState(NamedTuple):
    last_seen: int
    """The actor's last activity in any series."""
    is_browsing: bool
    update_time: int | None


class RoutineComparison:
    def __init__(self, period: Period, observed_time: ObservedTime) -> None:
        self._period = period
        self._observed_time = observed_time
        self._reference_duration = observed_time.get_offset(period.since)
        self._min_earlier_duration = min(MIN_ROUTINE_DURATION, self._reference_duration // 2)

    def describe_new_series(self, series: Series, actor: ActorState) -> ChangedDestination:
        since = series.times[0]
        periodicity = self._find_current_periodicity(series, actor)
        return series.build_destination("new", since)._replace(
            interval=periodicity and periodicity.period,
            is_persistent=not actor.is_browsing and self._is_persistent(series, Period(since, self._period.until)),
        )

    def compare_series(self, series: Series, actor: ActorState) -> ChangedDestination | None:
        """Return what has changed about a series whose destination was known before the period."""
        return self._detect_stop(series, actor) or self._detect_new_interval(series, actor)

    def _detect_new_interval(self, series: Series, actor: ActorState) -> ChangedDestination | None:
        current = self._find_current_periodicity(series, actor)
        if current is None or self._has_precedent(series, current):
            return None
        previous = self._find_periodicity(series.earlier_times)
        time = next(
            (start for start, end in pairwise(series.period_times) if _is_typical_gap(end - start, current)),
            series.period_times[0],
        )
        if not (previous and previous.is_continuous and previous.total_duration >= self._min_earlier_duration):
            destination = series.build_destination("began", time)._replace(interval=current.period)
            return destination if self._has_rate_increased(series, time) else None
        if max(current.period, previous.period) <= MAX_REGULAR_GAP_RATIO * min(current.period, previous.period):
            return None
        destination = series.build_destination("changed-interval", time)
        return destination._replace(interval=current.period, previous_interval=previous.period)

    def _find_current_periodicity(self, series: Series, actor: ActorState) -> Periodicity | None:
        """Test the period's connections, and also their later half, since the interval may change within it."""
        times = series.period_times
        if len(times) <= MIN_GAP_COUNT:
            return None
        middle_time = (times[0] + times[-1]) // 2
        later_times = array("q", (time for time in times if time >= middle_time))
        min_duration = min(MIN_ROUTINE_DURATION, self._observed_time.get_duration(*self._period) // 2)
        for periodicity in map(self._find_periodicity, (later_times, times)):
            if periodicity and periodicity.is_continuous and periodicity.total_duration >= min_duration:
                break
        else:
            return None
        # A page polls for as long as it is open, so a browser's routine must continue.
        silence = self._observed_time.get_duration(times[-1], self._period.until)
        return None if actor.is_browsing and silence > OVERDUE_FACTOR * periodicity.high_gap else periodicity

    def _has_precedent(self, series: Series, periodicity: Periodicity) -> bool:
        typical_count = sum(_is_typical_gap(end - start, periodicity) for start, end in pairwise(series.earlier_times))
        min_count = min(periodicity.occurrence_count, MAX_PRECEDENT_SHARE * len(series.earlier_times))
        is_frequent = typical_count >= max(MIN_GAP_COUNT, min_count)
        return is_frequent and typical_count * periodicity.period >= self._min_earlier_duration

    def _has_rate_increased(self, series: Series, since: int) -> bool:
        """Irregular traffic sometimes passes the periodicity test, so a routine that began must also add traffic."""
        recent_count = len(series.times) - bisect_left(series.times, since)
        recent_rate = recent_count / max(1, self._observed_time.get_duration(since, series.times[-1]))
        return recent_rate > MIN_RATE_INCREASE * len(series.earlier_times) / max(1, self._reference_duration)

    def _detect_stop(self, series: Series, actor: ActorState) -> ChangedDestination | None:
        """After an update, any destination that was in regular use can be dropped. Otherwise only a routine can."""
        if (
            not series.earlier_times
            or len(series.times) + MIN_GAP_COUNT * len(series.long_connections) <= MIN_GAP_COUNT
        ):
            return None
        run = Period(series.times[0], series.last_seen)
        is_replaced = actor.update_time is not None and run.until <= actor.update_time and not actor.is_browsing
        silence_end = actor.last_seen if is_replaced else self._period.until
        overdue_time = self._find_overdue_time(series, run, silence_end, needs_min_silence=not is_replaced)
        if overdue_time is None or not self._is_established(run):
            return None
        is_persistent = self._is_persistent(series, run)
        periodicity = None if is_persistent else self._find_periodicity(series.times)
        interval = periodicity.period if periodicity and periodicity.is_continuous else None
        is_dropped_by_update = is_replaced and overdue_time >= (actor.update_time or 0)
        if not is_dropped_by_update and not ((interval or is_persistent) and self._was_expected(series, actor)):
            return None
        destination = series.build_destination("dropped", overdue_time)
        if actor.is_browsing and destination.purpose not in get_group_purposes("maintenance"):  # a page was closed
            return None
        return destination._replace(previous_interval=interval, is_persistent=is_persistent)

    def _find_overdue_time(self, series: Series, run: Period, until: int, needs_min_silence: bool) -> int | None:
        """Return when the silence from the end of `run` became unprecedented, if it was by `until` and is recent."""
        get_duration = self._observed_time.get_duration
        silence = get_duration(run.until, until)
        min_silence = min(MIN_SILENCE, get_duration(*run) // MIN_SILENCE_DIVISOR) if needs_min_silence else 0
        if silence <= min_silence:
            return None
        max_silence = max(min_silence, round(OVERDUE_FACTOR * max(self._iter_silences(series), default=0)))
        if silence <= max_silence:
            return None
        overdue_time = self._observed_time.add_duration(run.until, max_silence)
        since = self._period.since
        if overdue_time >= since:
            return overdue_time
        is_recent = since - overdue_time <= MAX_STOP_AGE_IN_PERIODS * (self._period.until - since)
        return overdue_time if is_recent and get_duration(since, until) > max_silence else None

    def _iter_silences(self, series: Series) -> Iterator[int]:
        """Yield the observed durations between the connections of `series`."""
        end_times = dict(series.long_connections)
        get_offset = self._observed_time.get_offset
        busy_until = get_offset(series.times[0])
        for time in series.times:
            offset = get_offset(time)
            yield offset - busy_until
            busy_until = max(busy_until, get_offset(end_times[time]) if time in end_times else offset)

    def _is_established(self, run: Period) -> bool:
        """Return whether `run` lasted for several days, or for most of a shorter reference."""
        observed_time = self._observed_time
        is_long = run.until - run.since >= MIN_ROUTINE_DAYS * DAY
        return is_long or 2 * observed_time.get_duration(*run) >= self._reference_duration > 0

    def _is_persistent(self, series: Series, run: Period) -> bool:
        """Return whether long connections cover most of `run`, and at least `MIN_ROUTINE_DURATION`."""
        connected_duration = 0
        covered_until = run.since
        for since, until in series.long_connections:
            if until > covered_until:
                connected_duration += self._observed_time.get_duration(max(since, covered_until), until)
                covered_until = until
        return connected_duration >= max(MIN_ROUTINE_DURATION, self._observed_time.get_duration(*run) // 2)

    def _was_expected(self, series: Series, actor: ActorState) -> bool:
        """Return False if the time of day, a weekend or another local network can explain the silence of `series`."""
        if self._observed_time.get_duration(series.last_seen, actor.last_seen) > MIN_SILENCE:  # the actor still runs
            return series.is_internet
        if series.last_seen - series.times[0] < DAY:
            return True
        run_hours = {*map(get_local_hour, series.times), *_iter_local_hours(series.long_connections)}
        hours_of_day = {hour % 24 for hour in run_hours}
        runs_on_weekends = len(hours_of_day) >= MIN_ALL_DAY_HOURS or any(is_weekend(hour // 24) for hour in run_hours)
        silent_periods = self._observed_time.select_periods(Period(series.last_seen, self._period.until))
        missed_hours = {
            hour
            for hour in _iter_local_hours(silent_periods)
            if hour not in run_hours and hour % 24 in hours_of_day and (runs_on_weekends or not is_weekend(hour // 24))
        }
        return len(missed_hours) >= min(MIN_SILENCE // HOUR, 2 * len(hours_of_day))

    def _find_periodicity(self, times: array[int]) -> Periodicity | None:
        return find_periodicity(memoryview(times), self._observed_time.timeline) if len(times) > MIN_GAP_COUNT else None


def _is_typical_gap(gap: int, periodicity: Periodicity) -> bool:
    """The band has a minimum width, because a gap between bursts is a little shorter than their period."""
    margin = periodicity.period // 10
    return periodicity.low_gap - margin <= gap <= periodicity.high_gap + margin


def _iter_local_hours(periods: list[Period]) -> Iterator[int]:
    for since, until in periods:
        yield from range(get_local_hour(since), get_local_hour(until) + 1)
