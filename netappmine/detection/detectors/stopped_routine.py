"""Detect a periodic routine that has stopped: its next visit is overdue, in active time, by more than ever before.

A routine that runs only in working hours, and has never run on a weekend, is not expected during one.
"""

from msgspec.structs import replace

from netappmine.concepts.clock import get_local_hour, is_weekend
from netappmine.concepts.destinations import ZONE_DESTINATIONS
from netappmine.concepts.periodicity import WINDOW_SIZES, find_recent_periodicity
from netappmine.concepts.time_units import MINUTE
from netappmine.detection.baseline import AppBaseline, RoutineAbsence
from netappmine.detection.counters import DestinationStats, VisitSeries
from netappmine.detection.detectors.detector import Detector
from netappmine.model.evidence import Evidence
from netappmine.model.findings import StoppedRoutine

CHECKS_PER_DAY = 30
MAX_ACTORS_PER_CHECK = 256
"""A check loads each due actor's baseline, so further ones wait for the next check, in round-robin order."""
MIN_ROUTINE_DAYS = 3
"""A routine must have run for this many days to be reported as stopped."""
MAX_P_VALUE = 1e-5
"""For the periodicity of the routine's longest window of gaps."""
OVERDUE_FACTOR = 2.2
"""A routine is overdue after this multiple of its longest interval."""
MIN_IDLE_DURATION = 2 * MINUTE
MIN_ALL_DAY_HOURS = 12
"""A routine that has run in this many hours of the day is not limited to working hours."""
MAX_INACTIVE_DAYS = 30
"""An actor's routines are no longer checked after this many days without a connection of the actor."""
MEDIAN_WINDOW_SIZE = 5


class StoppedRoutineDetector(Detector):
    def on_tick(self, now: int) -> None:
        host = self.host
        active_time = self.clock.active_time
        previous_check_time = host.routine_check_time
        if active_time - previous_check_time < self.day_duration // CHECKS_PER_DAY:
            return
        host.routine_check_time = active_time
        deadlines = host.routine_deadlines
        due_keys = [key for key, deadline in deadlines.items() if deadline < active_time]
        for actor_key in due_keys[:MAX_ACTORS_PER_CHECK]:
            app = self.get_app_baseline(actor_key)
            if app is None or self.clock.day_count - app.activity.last_day > MAX_INACTIVE_DAYS:
                del deadlines[actor_key]
            else:
                # A nonzero deadline precedes the previous check only if that check skipped the actor.
                elapsed = active_time - min(previous_check_time, deadlines.pop(actor_key) or previous_check_time)
                deadlines[actor_key] = max(active_time, self._check_routines(app, elapsed, now))

    def on_new_day(self, app: AppBaseline) -> None:
        app.absences = {name: absence for name, absence in app.absences.items() if name in app.destinations}
        if app.absences:
            self.host.routine_deadlines[app.actor.key] = 0

    def _check_routines(self, app: AppBaseline, elapsed: int, now: int) -> int:
        """Check the actor's routines, `elapsed` active time after the last check. Return its next deadline."""
        active_time = self.clock.active_time
        deadline = active_time + self.day_duration
        for name, absence in app.absences.items():
            destination = app.destinations.get(name)
            if destination is None or (series := app.series.get(destination.series_name)) is None:
                continue
            if series.finding_id:  # a reported periodicity is not a normal routine
                continue
            idle_duration = active_time - series.last_active_time
            if series.last_seen != absence.last_visit_time:
                self._record_visit(app, series, absence)
            elif not absence.finding_id and idle_duration > series.longest_interval:
                if self._is_absence_expected(app, destination, series, absence, now):
                    absence.excused_duration += elapsed
                if self._is_overdue(series, idle_duration - absence.excused_duration):
                    self._report_absence(app, destination, series, absence, now)
            if not absence.finding_id:
                deadline = min(deadline, series.last_active_time + series.longest_interval)
        return deadline

    def _record_visit(self, app: AppBaseline, series: VisitSeries, absence: RoutineAbsence) -> None:
        """Reset `absence`. Its finding is resolved once all the routines that it lists have resumed."""
        finding = app.findings.get(absence.finding_id)
        absence_duration = series.last_seen - absence.last_visit_time
        absence.last_visit_time = series.last_seen
        absence.excused_duration = 0
        absence.finding_id = ""
        if finding and isinstance(indicator := finding.indicators[0], StoppedRoutine):
            self.aggregator.extend_finding(finding, series.last_seen, added_connections=0)
            if not any(other.finding_id == finding.id for other in app.absences.values()):
                self.aggregator.add_indicator(finding, replace(indicator, resumed_after=absence_duration))
                self.aggregator.has_significant_change = True
        if not absence.runs_on_weekends:
            day, hour = divmod(get_local_hour(series.last_seen), 24)
            absence.hours.add(hour)
            absence.runs_on_weekends = is_weekend(day)

    def _is_absence_expected(
        self, app: AppBaseline, destination: DestinationStats, series: VisitSeries, absence: RoutineAbsence, now: int
    ) -> bool:
        if destination.name == ZONE_DESTINATIONS["lan"]:  # a local device is unreachable from another network
            return self.host.network_change_time > series.last_seen
        group_series = app.series.get(destination.name)
        if group_series and group_series is not series and self._is_continued_by_group(series, group_series):
            return True
        is_app_running = app.activity.last_seen - series.last_seen > series.longest_interval
        runs_all_day = len(absence.hours) >= MIN_ALL_DAY_HOURS
        is_workday_routine = not (absence.runs_on_weekends or is_app_running or runs_all_day)
        return is_workday_routine and is_weekend(get_local_hour(now) // 24)

    def _is_continued_by_group(self, series: VisitSeries, group_series: VisitSeries) -> bool:
        """Return whether other hosts of the destination are visited at about the period of the absent host."""
        recent_gaps = sorted(map(abs, group_series.get_recent_gaps(MEDIAN_WINDOW_SIZE)))
        is_current = self.clock.active_time - group_series.last_active_time <= series.longest_interval
        return is_current and bool(recent_gaps) and recent_gaps[len(recent_gaps) // 2] < 1.5 * series.usual_period

    def _is_overdue(self, series: VisitSeries, idle_duration: int) -> bool:
        max_idle_duration = max(OVERDUE_FACTOR * series.longest_interval, self.day_duration / 6, MIN_IDLE_DURATION)
        if self.host.is_learning or idle_duration <= max_idle_duration:
            return False
        if not series.is_continuous() or series.last_seen - series.first_seen < MIN_ROUTINE_DAYS * self.day_duration:
            return False
        p_value, _, _ = find_recent_periodicity(series.get_recent_gaps(), WINDOW_SIZES[-1:])
        return p_value < MAX_P_VALUE

    def _report_absence(
        self, app: AppBaseline, destination: DestinationStats, series: VisitSeries, absence: RoutineAbsence, now: int
    ) -> None:
        """Report the routine. An actor's routines that are reported within one day share a finding."""
        open_findings = (app.findings.get(other.finding_id) for other in app.absences.values())
        finding = next((other for other in open_findings if other and now - other.time < self.day_duration), None)
        if finding is None:
            indicator = StoppedRoutine(series.usual_period, series.longest_interval, evidence=Evidence("stopped"))
            finding = self.aggregator.create_finding(app, indicator, now, series.last_seen, connection_count=0)
        absence.finding_id = finding.id
        self.aggregator.add_destinations(finding, destination.name, destination.series_name)
