"""Detect new periodicity (the finding kind `rhythm`): visits that are too evenly spaced to be random.

Each host has a series of visits, and so has each domain, because a beacon may change its host name every time.
A period must last longer before it is reported for an actor whose periodic traffic comes and goes, as a browser's
does with its tabs. The same applies to a browsing actor: a user can click at a steady rate, but not for hours.
"""

from msgspec.structs import replace

from netappmine.attribution.identity import is_script
from netappmine.attribution.lineage import is_general_purpose
from netappmine.concepts.periodicity import find_recent_periodicity
from netappmine.concepts.time_units import DAY, SECOND
from netappmine.detection.baseline import VISIT_GAP, AppBaseline, RoutineAbsence
from netappmine.detection.counters import DestinationStats, VisitSeries
from netappmine.detection.destination_evidence import is_vendor_domain
from netappmine.detection.detectors.detector import CONNECTION_LEVEL, FIRST_VISIT_LEVEL, VISIT_LEVEL, Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.detection.program_evidence import assess_program
from netappmine.model.applications import Program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import NewPeriodicity

MAX_LEARNING_P_VALUE = 1e-3
"""For learning a series that has been periodic from its start."""
MAX_NEW_SERIES_P_VALUE = 3e-5
MAX_OLD_SERIES_P_VALUE = 1e-7
"""Stricter, because a series that began in the learning period is tested many more times."""
MAX_MISSED_PERIODS = 5
"""A periodic run has ended after this many periods of active time without a visit."""
MIN_ALARMING_SPEEDUP = 5
"""A period that is this many times shorter than the usual one is strong evidence, even at a known destination."""
MAX_NEW_DESTINATION_DAYS = 14
"""A destination that has been used for longer is known, although a slow routine there is recognized only later."""
MAX_RESET_BYTES = 64
"""The size of one packet without payload. A connection that opens and closes normally receives more."""
BURST_GAP = SECOND
"""Connections that follow each other within this time count as one visit in a series."""
MAX_TEST_INTERVAL = 16
"""The most visits between two tests of a series."""
VISITS_BEFORE_RETEST = 6
"""The visits between the end of a periodic run and the next test."""
MEDIAN_WINDOW_SIZE = 9
MAX_EXACT_PERIOD_ERROR = 0.25
"""An interval that differs from the period by a larger fraction is not "about" that period."""
MAX_SERIES = 1500
SERIES_RETENTION = 30 * DAY
BROWSING_SERIES_RETENTION = 3 * DAY
MAX_RARE_SERIES_VISITS = 20


class PeriodicityDetector(Detector):
    min_level = CONNECTION_LEVEL

    def handles_target(self, target: EventTarget, program: Program) -> bool:
        return not (target.is_dns or target.is_inbound)

    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        target = event.target
        if event.bytes_received > MAX_RESET_BYTES:
            destination.has_answered = True
        if level != FIRST_VISIT_LEVEL:  # most of a browser's destinations are never visited again
            self._record_visit(target.name, event, app, destination)
        if level >= VISIT_LEVEL and destination.name != target.name:
            self._record_visit(destination.name, event, app, destination)

    def on_new_day(self, app: AppBaseline) -> None:
        retention = BROWSING_SERIES_RETENTION if app.is_browsing else SERIES_RETENTION
        self._prune_series(
            app,
            rare_cutoff=app.activity.last_seen - retention,
            regular_cutoff=app.activity.last_seen - SERIES_RETENTION,
        )

    def _record_visit(self, name: str, event: TrafficEvent, app: AppBaseline, destination: DestinationStats) -> None:
        """Add the event to the series `name`, and test the series at growing intervals."""
        series = app.series.get(name)
        now = event.time
        if series is None:
            self._add_series(name, app, now)
            return
        gap = abs(now - series.last_seen)
        is_same_burst = abs(now - series.last_connection_time) <= BURST_GAP
        series.last_connection_time = now
        if is_same_burst or (
            event.bytes_received <= MAX_RESET_BYTES and _is_retry(event.target, series, destination, gap)
        ):
            return
        if self.clock.is_learning_actor(app.first_seen, self.host.learning):
            series.count_learning_visit(now // self.day_duration)
        self._end_overdue_run(app, series)
        series.add_visit(self.clock)
        if series.visit_count >= series.next_test_count:
            series.next_test_count += min(1 + series.visit_count // 6, MAX_TEST_INTERVAL)
            if not _is_at_usual_period(series):
                self._test_series(name, series, event, app, destination)

    def _add_series(self, name: str, app: AppBaseline, now: int) -> None:
        if len(app.series) >= MAX_SERIES:
            median_last_seen = sorted(series.last_seen for series in app.series.values())[MAX_SERIES // 2]
            self._prune_series(app, rare_cutoff=median_last_seen + 1, regular_cutoff=now - DAY)
        app.series[name] = VisitSeries(now, self.clock.active_time)

    def _end_overdue_run(self, app: AppBaseline, series: VisitSeries) -> None:
        if not series.period or self.clock.active_time - series.last_active_time <= MAX_MISSED_PERIODS * series.period:
            return
        if series.is_certain and not series.finding_id:
            duration = series.last_active_time - series.periodic_since
            app.max_transient_duration = max(app.max_transient_duration, duration)
        series.period = 0
        series.next_test_count = series.visit_count + VISITS_BEFORE_RETEST

    def _test_series(
        self, name: str, series: VisitSeries, event: TrafficEvent, app: AppBaseline, destination: DestinationStats
    ) -> None:
        """If the latest gaps are periodic, record the period, and either learn it as normal or report it."""
        p_value, period, gap_count = find_recent_periodicity(series.get_recent_gaps())
        if p_value > MAX_LEARNING_P_VALUE:  # the most lenient threshold
            return
        host = self.host
        is_learning_actor = host.is_learning_actor(app)
        is_suspect = app.has_alarm(destination) or (
            is_learning_actor and self._is_suspect_without_baseline(event.target, app, destination)
        )
        can_learn = is_learning_actor and not is_suspect
        actor_learning_end = max(host.learning.end_time, app.first_seen + host.learning.duration)
        is_old_series = not is_suspect and series.first_seen < actor_learning_end
        is_slow_routine = destination.first_seen < actor_learning_end <= series.first_seen and _began_with_destination(
            series, destination, period
        )
        if can_learn and _is_periodic_from_start(series, gap_count):
            max_p_value = MAX_LEARNING_P_VALUE
        else:
            max_p_value = MAX_OLD_SERIES_P_VALUE if is_old_series else MAX_NEW_SERIES_P_VALUE
        if p_value > max_p_value:
            return
        if name != event.target.name and period < 2 * VISIT_GAP:  # an artifact of grouping connections into visits
            return
        if series.last_interval > MAX_MISSED_PERIODS * period:  # the gaps show a run that has ended
            return

        series.is_certain = p_value < MAX_OLD_SERIES_P_VALUE
        is_same_run = period // 2 < series.period < period * 2
        if not is_same_run:
            series.periodic_since = self.clock.active_time - gap_count * period
        series.period = period
        _select_representative_series(name, series, app, destination)
        group_series = app.series.get(destination.name)
        is_usual_for_group = group_series is not None and _is_within_usual_period(period, group_series)
        if not series.finding_id and (
            can_learn
            or is_usual_for_group
            or (is_slow_routine and not is_suspect)
            or self._is_unchanged_since_learning(series, is_old_series)
        ):
            series.usual_period = min(series.usual_period or period, period)
            app.absences.setdefault(destination.name, RoutineAbsence())
            host.routine_deadlines[event.target.actor_key] = 0
        elif self.clock.active_time - series.periodic_since > self._get_min_duration(app, destination):
            self._report_periodicity(name, series, event, app, destination, gap_count)

    def _is_suspect_without_baseline(
        self, target: EventTarget, app: AppBaseline, destination: DestinationStats
    ) -> bool:
        """Return whether periodic visits to `target` are reported even during the actor's learning period."""
        application = app.actor.app
        assessment = assess_program(app.actor, app.program)
        if target.is_infrastructure_service or application.is_tunnel or not application.path:
            return False
        if assessment.is_suspect:
            return target.is_external and not (
                target.is_group_address or target.has_known_operator or target.is_local_service
            )
        if not target.is_public:
            return False
        if target.is_abusable_service and is_general_purpose(application) and assessment.is_installed:
            return True
        if destination.name == target.network_group and not target.host:
            # An installed client of a specific protocol, such as IMAP, can be configured with an address.
            is_own_traffic = not (is_general_purpose(application) or is_script(application))
            return not (assessment.is_installed and is_own_traffic and not target.is_generic_service)
        is_expected = (
            assessment.is_installed
            or is_script(app.actor.behalf or application)  # polling is what most scripts are for
            or target.has_known_operator
            or is_vendor_domain(app, destination.name)
            or self.is_familiar(destination.name, app.actor.key)
        )
        return not (self.host.is_learning or is_expected)

    def _get_min_duration(self, app: AppBaseline, destination: DestinationStats) -> float:
        """Return the active time for which a period must last to be reported. The comments assume 24-hour days."""
        if assess_program(app.actor, app.program).is_suspect:
            return 0
        if app.is_browsing and not is_general_purpose(app.actor.app):
            min_duration = self.day_duration / 8  # 3 hours
        elif self._is_new_destination(destination):
            min_duration = self.day_duration / 288  # 5 minutes
        else:
            min_duration = self.day_duration / 48  # 30 minutes
        return max(min_duration, min(1.5 * app.max_transient_duration, self.day_duration / 3))

    def _is_new_destination(self, destination: DestinationStats) -> bool:
        host = self.host
        is_recent = self.clock.now - destination.first_seen < MAX_NEW_DESTINATION_DAYS * self.day_duration
        return host.is_learning or (is_recent and destination.first_seen >= host.learning.end_time)

    def _is_unchanged_since_learning(self, series: VisitSeries, is_old_series: bool) -> bool:
        """Return whether the period of `series` is consistent with the learning period.

        A slow routine can become significant only after learning. It is still normal if its run began during
        learning, or if it had at least half as many visits on one day then.
        """
        if _is_within_usual_period(series.period, series):
            return True
        if not is_old_series:
            return False
        host = self.host
        daily_active_time = (
            self.clock.active_time // self.clock.day_count if self.day_duration == DAY else self.day_duration
        )
        if daily_active_time <= 2 * series.max_daily_visits * series.period:
            return True
        mean_interval = (series.last_active_time - series.first_active_time) / series.visit_count
        has_run_throughout = 0.8 < mean_interval / series.period < 1.2
        if has_run_throughout and not series.usual_period and series.first_seen < host.learning.end_time:
            return True
        sleep_duration = -sum(gap for gap in series.get_recent_gaps() if gap < 0)
        run_start = self.clock.now - sleep_duration - (self.clock.active_time - series.periodic_since)
        return not series.usual_period and run_start <= host.learning.end_time - series.period

    def _report_periodicity(
        self,
        name: str,
        series: VisitSeries,
        event: TrafficEvent,
        app: AppBaseline,
        destination: DestinationStats,
        gap_count: int,
    ) -> None:
        """Create or update the finding for `series`, whose last `gap_count` gaps are periodic."""
        target = event.target
        window_start = event.time - sum(map(abs, series.get_recent_gaps(gap_count)))
        host_series = app.series.get(target.name)
        finding = app.findings.get(series.finding_id)
        if finding is None:
            # A host and its domain share one cause, and the probes of a sweep are evenly spaced too.
            related_series = app.series.get(destination.name) if name == target.name else host_series
            is_reported = related_series and related_series.period and related_series.finding_id in app.findings
            if is_reported or _has_reported_period(app, destination, series.period):
                return
            if app.sweeps.last_sweep_time > window_start:
                return
        is_single_host = host_series is not None and _has_visits_since(host_series, gap_count - 1, window_start)
        is_new_destination = self._is_new_destination(destination)
        began_with_destination = _is_periodic_from_start(series, gap_count) and (
            is_new_destination or _began_with_destination(series, destination, series.period)
        )
        indicator = NewPeriodicity(
            destination=target.name if is_single_host else name,
            period=series.period,
            usual_period=series.usual_period,
            is_new_destination=is_new_destination,
            known_duration=None if began_with_destination else abs(event.time - destination.first_seen),
            interval_range=_find_interval_range(series.get_recent_gaps(gap_count), series.period),
            evidence=self._select_evidence(series, app, is_new_destination),
        )
        if finding is None:
            first_seen = destination.first_seen if began_with_destination else window_start
            finding = self.aggregator.merge_or_create_finding(
                app, destination, indicator, event.time, first_seen, connection_count=gap_count + 1
            )
            series.finding_id = finding.id
            destination.finding_id = finding.id
        elif not _is_within_usual_period(series.period, series):
            previous = finding.get_indicator(NewPeriodicity)
            if previous and previous.weight >= indicator.weight:  # the destination has aged, but the cause has not
                indicator = replace(
                    previous,
                    destination=indicator.destination,
                    period=indicator.period,
                    interval_range=indicator.interval_range,
                )
            self.aggregator.add_indicator(finding, indicator)
        self.aggregator.add_destinations(finding, destination.name, target.to_endpoint())

    def _select_evidence(self, series: VisitSeries, app: AppBaseline, is_new_destination: bool) -> Evidence:
        """At a known destination the evidence is weak, because an update or an open page often starts to poll."""
        if self.host.is_learning_actor(app):
            return Evidence("periodic")
        if is_new_destination:
            return Evidence("new-periodic-destination")
        is_much_faster = series.usual_period >= MIN_ALARMING_SPEEDUP * series.period and not app.is_browsing
        return Evidence("shorter-period" if is_much_faster else "new-period")

    def _prune_series(self, app: AppBaseline, rare_cutoff: int, regular_cutoff: int) -> None:
        """End the overdue periodic runs, and delete each series whose last visit was before its cutoff.

        A series is regular if it has a usual period or more than `MAX_RARE_SERIES_VISITS` visits.
        """
        retained_series = {}
        for name, series in app.series.items():
            self._end_overdue_run(app, series)
            is_regular = series.usual_period or series.visit_count > MAX_RARE_SERIES_VISITS
            if series.last_seen >= (regular_cutoff if is_regular else rare_cutoff):
                retained_series[name] = series
        app.series = retained_series


def _is_at_usual_period(series: VisitSeries) -> bool:
    """Return whether a certainly periodic, unreported series has not sped up, so that its test can be skipped."""
    if not (series.period and series.is_certain) or series.finding_id:
        return False
    recent_gaps = series.get_recent_gaps(MEDIAN_WINDOW_SIZE)
    return 2 * len([gap for gap in recent_gaps if _is_within_usual_period(gap, series)]) >= len(recent_gaps)


def _is_within_usual_period(period: int, series: VisitSeries) -> bool:
    """Return whether `series` has a usual period, and `period` is longer than half of it."""
    return 0 < series.usual_period // 2 < period


def _has_reported_period(app: AppBaseline, destination: DestinationStats, period: int) -> bool:
    """Return whether the finding of `destination` reports about `period`, for any of its hosts."""
    finding = app.findings.get(destination.finding_id)
    indicator = finding.get_indicator(NewPeriodicity) if finding else None
    return indicator is not None and indicator.period // 2 < period < indicator.period * 2


def _has_visits_since(series: VisitSeries, visit_count: int, since: int) -> bool:
    """Return whether the last `visit_count` visits of `series` all came at or after the timestamp `since`."""
    gaps = series.get_recent_gaps(visit_count - 1)
    return len(gaps) == visit_count - 1 and series.last_seen - sum(map(abs, gaps)) >= since


def _is_periodic_from_start(series: VisitSeries, gap_count: int) -> bool:
    """Return whether the last `gap_count` gaps, which are periodic, make up at least half of the series."""
    return series.visit_count <= 2 * gap_count


def _began_with_destination(series: VisitSeries, destination: DestinationStats, period: int) -> bool:
    """Return whether the visits have had about `period` since the first one, which no series includes."""
    mean_interval = (series.last_seen - destination.first_seen) / series.visit_count
    return destination.visit_count <= series.visit_count + 1 and 0.8 < mean_interval / period < 1.2


def _find_interval_range(gaps: list[int], period: int) -> tuple[int, int] | None:
    """Return the range of the usual `gaps` if many are far from `period`. Bursts and pauses are not usual gaps."""
    usual_gaps = [gap for gap in gaps if period // 12 < gap < 2 * period]
    distant_count = sum([abs(gap - period) > MAX_EXACT_PERIOD_ERROR * period for gap in usual_gaps])
    is_varying = 2 * len(usual_gaps) > len(gaps) and 4 * distant_count > len(usual_gaps)
    return (min(usual_gaps), max(usual_gaps)) if is_varying else None


def _select_representative_series(
    name: str, series: VisitSeries, app: AppBaseline, destination: DestinationStats
) -> None:
    """Prefer a host's series, unless the series of the whole destination has a clearly shorter period."""
    current = app.series.get(destination.series_name)
    max_period_ratio = 0.75 if name == destination.name else 1.3
    if not (current and current.period) or series.period < current.period * max_period_ratio:
        destination.series_name = name


def _is_retry(target: EventTarget, series: VisitSeries, destination: DestinationStats, gap: int) -> bool:
    """Return whether an unanswered connection is an early retry to a server that used to answer."""
    is_early = not series.usual_period or gap < series.usual_period // 2
    return target.proto == "tcp" and destination.has_answered and is_early and not series.finding_id
