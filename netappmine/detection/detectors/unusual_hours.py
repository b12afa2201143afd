"""Detect activity at unusual hours.

This applies only to an actor that has been idle for part of each day while the computer was active. If several
actors leave their usual hours together, the user is up late or has changed time zone, and nothing is reported.
"""

from collections import Counter
from itertools import chain

from netappmine.concepts.clock import get_local_hour
from netappmine.concepts.time_units import DAY, HOUR, MINUTE
from netappmine.detection.baseline import ActiveHoursStats, AppBaseline, OffHoursEpisode
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import VISIT_LEVEL, Detector
from netappmine.detection.events import TrafficEvent
from netappmine.model.evidence import Evidence
from netappmine.model.findings import UnusualHours

QUARTER_HOUR = HOUR // 4
"""The local hour can change only at multiples of this, in every time zone."""
EVALUATION_DELAY = 20 * MINUTE
"""How long after an episode's start other actors have to become active too."""
EPISODE_TIMEOUT = 2 * HOUR
MIN_CONCURRENT_EPISODES = 2
"""With this many episodes of other actors, the user is assumed to be present."""
MIN_EPISODE_VISITS = 3
MIN_ACTIVE_HOURS = 12
"""The total active hours after which an actor's usual hours are known."""
MIN_IDLE_HOURS = 6
"""The shortest idle range of the day in which activity is unusual."""
MIN_USUAL_DAYS = 3
"""An hour of the day is usual for an actor that has used it on this many days."""
MIN_ALL_DAY_HOURS = 20
"""An actor that has used this many hours of the day has no usual hours."""
MIN_ALWAYS_ON_SHARE = 0.92
"""An actor that is active in this share of the computer's active hours runs whenever the computer does."""
MAX_ACTOR_SHARE = 0.25
"""If an hour is usual for a larger share of the other actors that have usual hours, the user is present in it."""
NIGHT_HOURS = range(1, 6)


class UnusualHoursDetector(Detector):
    min_level = VISIT_LEVEL

    def _create_caches(self) -> None:
        self._actor_counts_by_hour = Counter(chain.from_iterable(self.host.usual_hours.values()))
        """For each hour of the day, the number of actors in `HostBaseline.usual_hours` that use it."""

    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        if event.target.is_dns and len(app.destinations) > 1:
            return
        host = self.host
        if event.time // QUARTER_HOUR != host.quarter_hour:
            self._update_local_hour(event.time)
        stats = app.hours
        if stats.last_hour == host.local_hour and not stats.episode:  # this hour has been counted as usual
            return
        hour = host.local_hour % 24
        if hour not in stats.day_counts_by_hour and not event.target.is_inbound and self._is_unusual_hour(app, hour):
            stats.episode = stats.episode or OffHoursEpisode(first_seen=event.time, last_seen=event.time)
            host.off_hours_actors[app.actor.key] = None
            self._extend_episode(stats.episode, event, app, destination)
        elif stats.last_hour != host.local_hour:
            stats.first_host_hour_count = stats.first_host_hour_count or host.active_hour_count
            stats.last_hour = host.local_hour
            stats.active_hour_count += 1
            if not stats.episode:  # otherwise a long episode would widen the usual hours from both ends
                self._record_usual_hours(app, event.target.actor_key, {hour})

    def on_tick(self, now: int) -> None:
        """Evaluate the episodes that are old enough, and close the idle ones. An unreported one becomes normal."""
        if not self.host.off_hours_actors:
            return
        apps = map(self.get_app_baseline, self.host.off_hours_actors)
        episodes = [(app, app.hours.episode) for app in apps if app and app.hours.episode]
        for app, episode in episodes:
            if not episode.is_evaluated and now - episode.first_seen >= EVALUATION_DELAY:
                concurrent_count = sum([other.last_seen > episode.first_seen - HOUR for _, other in episodes]) - 1
                if concurrent_count >= MIN_CONCURRENT_EPISODES:
                    episode.is_evaluated = True
                elif sum(episode.visit_counts.values()) >= MIN_EPISODE_VISITS:
                    episode.is_evaluated = True
                    self._report_episode(app, episode, now)
            if abs(now - episode.last_seen) > EPISODE_TIMEOUT:
                app.hours.episode = None
                if not episode.finding_id:
                    self._record_usual_hours(app, app.actor.key, episode.hours)
        self.host.off_hours_actors = {app.actor.key: None for app, _ in episodes if app.hours.episode}

    def _update_local_hour(self, timestamp: int) -> None:
        host = self.host
        host.quarter_hour = timestamp // QUARTER_HOUR
        local_hour = get_local_hour(timestamp)
        if local_hour != host.local_hour:
            host.local_hour = local_hour
            host.active_hour_count += 1

    def _record_usual_hours(self, app: AppBaseline, actor_key: str, hours: set[int]) -> None:
        """Count one more day for each of `hours`, and update the actor's entry in `HostBaseline.usual_hours`."""
        day_counts = app.hours.day_counts_by_hour
        were_all_usual = True
        for hour in hours:
            day_counts[hour] = day_counts.get(hour, 0) + 1
            were_all_usual = were_all_usual and day_counts[hour] > MIN_USUAL_DAYS
        if were_all_usual and actor_key in self.host.usual_hours:
            return
        previous_hours = self.host.usual_hours.pop(actor_key, set())
        usual_hours: set[int] = set()
        if app.hours.active_hour_count >= MIN_ACTIVE_HOURS and len(day_counts) < MIN_ALL_DAY_HOURS:
            usual_hours = {hour for hour, day_count in day_counts.items() if day_count >= MIN_USUAL_DAYS}
            self.host.usual_hours[actor_key] = usual_hours
        if usual_hours != previous_hours:
            self._actor_counts_by_hour.subtract(previous_hours)
            self._actor_counts_by_hour.update(usual_hours)

    def _extend_episode(
        self, episode: OffHoursEpisode, event: TrafficEvent, app: AppBaseline, destination: DestinationStats
    ) -> None:
        episode.last_seen = event.time
        episode.hours.add(self.host.local_hour % 24)
        if finding := app.findings.get(episode.finding_id):
            self.aggregator.extend_finding(finding, event.time, added_connections=finding.id != destination.finding_id)
            self.aggregator.add_destinations(finding, None, event.target.name)
        elif not episode.is_evaluated:
            episode.visit_counts[destination.name] = episode.visit_counts.get(destination.name, 0) + 1
            episode.peers[event.target.name] = None

    def _is_unusual_hour(self, app: AppBaseline, hour: int) -> bool:
        """Return whether activity in `hour`, which the actor has never used, starts or extends an episode."""
        stats = app.hours
        has_usual_hours = stats.active_hour_count >= MIN_ACTIVE_HOURS and bool(stats.day_counts_by_hour)
        if self.day_duration < DAY or not has_usual_hours or not self.host.is_established(app):
            return False
        if stats.episode:
            return True
        if app.is_browsing and hour not in NIGHT_HOURS:  # the user can browse at any other hour
            return False
        idle_start, idle_end = _find_idle_range(stats, hour)
        if idle_end - idle_start < MIN_IDLE_HOURS or hour in (idle_start, idle_end - 1):
            return False
        host_hour_count = self.host.active_hour_count - stats.first_host_hour_count + 1
        if stats.active_hour_count >= MIN_ALWAYS_ON_SHARE * host_hour_count:
            return False
        other_actor_count = max(0, len(self.host.usual_hours) - 1)
        return self._actor_counts_by_hour[hour] <= MAX_ACTOR_SHARE * other_actor_count

    def _report_episode(self, app: AppBaseline, episode: OffHoursEpisode, now: int) -> None:
        busiest_name = max(episode.visit_counts, key=episode.visit_counts.__getitem__)
        idle_start, idle_end = _find_idle_range(app.hours, min(episode.hours))
        indicator = UnusualHours(
            hour=get_local_hour(episode.first_seen) % 24,
            idle_hours=(idle_start % 24, idle_end % 24),
            evidence=Evidence("unusual-hours"),
        )
        finding = app.findings.get(app.hours.finding_id)
        if finding and busiest_name in finding.stored_groups:
            self.aggregator.add_indicator(finding, indicator)
        else:
            destination = app.destinations.get(busiest_name) or DestinationStats(busiest_name, now)
            finding = self.aggregator.merge_or_create_finding(
                app, destination, indicator, now, episode.first_seen, sum(episode.visit_counts.values())
            )
        self.aggregator.add_destinations(finding, busiest_name, *episode.peers)
        episode.finding_id = finding.id
        app.hours.finding_id = finding.id


def _find_idle_range(stats: ActiveHoursStats, hour: int) -> tuple[int, int]:
    """Return the start and the exclusive end of the unused hours around `hour`. They may lie outside 0 to 23."""
    used_hours = stats.day_counts_by_hour
    previous_used = next(hour - offset for offset in range(1, 25) if (hour - offset) % 24 in used_hours)
    next_used = next(hour + offset for offset in range(1, 25) if (hour + offset) % 24 in used_hours)
    return previous_used + 1, next_used
