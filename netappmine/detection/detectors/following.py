"""Detect a new pattern across applications: one actor's traffic starts to follow that of another, the leader.

Each unscheduled visit is paired with the visits that other actors have just made. A pair is significant once most
of the leader's visits are followed, far more often than chance allows. A scheduler starts its jobs together, so
following a leader that is not browsing is reported only at a new destination.
"""

from netappmine.concepts.significance import compute_binomial_tail_bound
from netappmine.concepts.time_units import MINUTE, SECOND
from netappmine.detection.baseline import VISIT_GAP, AppBaseline, FollowingKey, FollowingStats, RecentVisit
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import VISIT_LEVEL, Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.detection.program_evidence import assess_program
from netappmine.model.applications import Program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import Following

MAX_LAG = 12 * SECOND
"""The longest delay at which a visit counts as following another."""
MIN_IDLE_DURATION = VISIT_GAP // 4
"""An actor that was active more recently is continuing its own work, as when a page loads its resources."""
WAKE_GRACE_PERIOD = 2 * MINUTE
MIN_HITS = 5
MIN_HIT_RATE = 0.5
MAX_LEADER_VISITS_PER_HIT = 4
"""If the leader makes more visits than this between two hits, counting starts again."""
MAX_TESTED_HITS = 60
MIN_LEARNING_HITS = 2
"""A pair with this many hits in the learning period is normal, even if it becomes significant only later."""
MAX_LEARNING_P_VALUE = 1e-6
MAX_REPORTING_P_VALUE = 1e-8
MAX_SIMULTANEOUS_ACTORS = 8
MAX_RECENT_VISITS = 80
MAX_PAIRS = 3000


class FollowingDetector(Detector):
    min_level = VISIT_LEVEL

    def handles_target(self, target: EventTarget, program: Program) -> bool:
        return bool(target.actor_key) and not target.is_dns

    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        target = event.target
        now = event.time
        if now - self.clock.wake_time < min(WAKE_GRACE_PERIOD, self.day_duration // 10):  # all programs reconnect
            return
        if destination.visit_count == 1 or _is_on_schedule(app, destination):  # two timers can align by accident
            return
        destination.unscheduled_count += 1
        recent_visits = self.host.recent_visits
        activity = app.activity
        if activity.idle_duration > MIN_IDLE_DURATION:
            for _, leader_key, leader_host, leader_count in _select_leading_visits(recent_visits, now):
                is_usual_leader = app.leaders.get(leader_key) == ""
                if leader_key != target.actor_key and not is_usual_leader:
                    self._count_hit(event, app, destination, (leader_key, leader_host, destination.name), leader_count)
        if series := app.series.get(target.name):
            series.unscheduled_count += 1
            recent_visits.append((now, target.actor_key, target.name, series.unscheduled_count))
            if len(recent_visits) > MAX_RECENT_VISITS:
                del recent_visits[: MAX_RECENT_VISITS // 2]

    def on_new_day(self, app: AppBaseline) -> None:
        app.following = {key: stats for key, stats in app.following.items() if self._is_pair_current(key, stats)}

    def _is_pair_current(self, key: FollowingKey, stats: FollowingStats) -> bool:
        leader_key, leader_host, _ = key
        leader = self.get_app_baseline(leader_key)
        series = leader.series.get(leader_host) if leader else None
        return series is not None and _has_recent_hit(stats, series.unscheduled_count)

    def _count_hit(
        self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, key: FollowingKey, leader_count: int
    ) -> None:
        """Record that `event` followed the leader's unscheduled visit number `leader_count`."""
        stats = app.following.get(key)
        if stats is None or not _has_recent_hit(stats, leader_count):
            if len(app.following) >= MAX_PAIRS:
                ranked = sorted(app.following.items(), key=lambda item: item[1].hit_count)
                app.following = dict(ranked[MAX_PAIRS // 2 :])
            app.following[key] = FollowingStats(
                first_seen=event.time,
                first_active_time=self.clock.active_time,
                first_unscheduled_count=destination.unscheduled_count,
                first_leader_count=leader_count,
                last_leader_count=leader_count,
            )
        elif stats.last_leader_count != leader_count:
            stats.last_leader_count = leader_count
            stats.hit_count += 1
            if self.host.is_learning:
                stats.learning_hit_count += 1
            has_enough_hits = stats.hit_count >= max(MIN_HITS, MIN_HIT_RATE * stats.trial_count)
            if has_enough_hits and self._is_significant(stats, destination):
                self._handle_significant_pair(event, app, destination, key, stats)

    def _is_significant(self, stats: FollowingStats, destination: DestinationStats) -> bool:
        """Apply a binomial test. The follower's rate is doubled, because both may be busy in the same hours."""
        visit_count = destination.unscheduled_count - stats.first_unscheduled_count + 1
        unrelated_visit_count = max(0, visit_count - stats.hit_count) + 1
        duration = self.clock.active_time - stats.first_active_time + MAX_LAG
        hit_probability = min(1.0, 2 * MAX_LAG * unrelated_visit_count / duration)
        hit_count = min(stats.hit_count, MAX_TESTED_HITS)
        trial_count = min(stats.trial_count, MAX_TESTED_HITS * stats.trial_count // stats.hit_count)
        # The first hit selected the pair, so it is not evidence.
        p_value = compute_binomial_tail_bound(hit_count - 1, trial_count - 1, hit_probability)
        return p_value < (MAX_LEARNING_P_VALUE if self.host.is_learning else MAX_REPORTING_P_VALUE)

    def _handle_significant_pair(
        self,
        event: TrafficEvent,
        app: AppBaseline,
        destination: DestinationStats,
        key: FollowingKey,
        stats: FollowingStats,
    ) -> None:
        """Learn the leader as normal, ignore the pair, or report it."""
        host = self.host
        leader_key, leader_host, _ = key
        leader = self.get_app_baseline(leader_key)
        if leader is None:
            return
        has_new_actor = host.is_new_actor(leader) or host.is_new_actor(app)
        began_while_learning = host.is_learning or stats.learning_hit_count >= MIN_LEARNING_HITS
        if began_while_learning or (has_new_actor and not leader.is_browsing):
            app.leaders[leader_key] = ""
            return
        is_new_destination = destination.first_seen >= host.learning.end_time and not self.is_familiar(
            destination.name, app.actor.key
        )
        if not (leader.is_browsing or is_new_destination) or (
            host.is_new_actor(app) and assess_program(app.actor, app.program).is_installed
        ):
            return

        indicator = Following(
            destination=event.target.name,
            leader=leader.actor.app.name,
            leader_key=leader_key,
            leader_destination=leader_host,
            hit_count=stats.hit_count,
            trial_count=stats.trial_count,
            evidence=Evidence("following"),
        )
        finding = app.findings.get(app.leaders.get(leader_key, ""))
        if finding is None:
            finding = self.aggregator.merge_or_create_finding(
                app, destination, indicator, event.time, stats.first_seen, stats.hit_count
            )
            app.leaders[leader_key] = finding.id
        elif (previous := finding.get_indicator(Following)) and previous.leader_destination == leader_host:
            self.aggregator.add_indicator(finding, indicator)
            self.aggregator.extend_finding(finding, event.time, added_connections=finding.id != destination.finding_id)
        self.aggregator.add_destinations(finding, destination.name, event.target.name, leader_host)


def _has_recent_hit(stats: FollowingStats, leader_count: int) -> bool:
    return 0 <= leader_count - stats.last_leader_count <= MAX_LEADER_VISITS_PER_HIT


def _select_leading_visits(recent_visits: list[RecentVisit], now: int) -> list[RecentVisit]:
    """Return the visits within `MAX_LAG` before `now`, or none if too many actors made them to identify a leader."""
    start_index = len(recent_visits)
    while start_index and now - recent_visits[start_index - 1][0] <= MAX_LAG:
        start_index -= 1
    visits = recent_visits[start_index:]
    actor_keys = {actor_key for _, actor_key, _, _ in visits}
    return visits if len(actor_keys) <= MAX_SIMULTANEOUS_ACTORS else []


def _is_on_schedule(app: AppBaseline, destination: DestinationStats) -> bool:
    """Return whether the latest visit came one period after either of the two before it, within a sixth."""
    series = app.series.get(destination.series_name)
    if series is None:
        return False
    period = series.period or series.usual_period
    gap = destination.last_gap
    return min(abs(gap - period), abs(gap + destination.previous_gap - period)) < period // 6
