"""Process events in time order: update the baseline with each, and then pass it to the detectors."""

from collections.abc import Callable, Iterable

from netappmine.concepts.time_units import MAX_TIMESTAMP, MINUTE, SECOND
from netappmine.detection.aggregator import FindingAggregator
from netappmine.detection.baseline import (
    DESTINATION_RETENTION_DAYS,
    MIN_REGULAR_VISITS,
    VISIT_GAP,
    AppBaseline,
    HostBaseline,
)
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors import DETECTOR_TYPES
from netappmine.detection.detectors.detector import (
    CONNECTION_LEVEL,
    EVENT_LEVELS,
    FIRST_VISIT_LEVEL,
    SLOT_LEVEL,
    VISIT_LEVEL,
)
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.detection.program_evidence import assess_program

TICK_INTERVAL = 30 * SECOND
MAX_IDLE_TICK_DURATION = MINUTE
"""Ticks continue for this long after the last event, so that detectors can finish their delayed decisions."""
MIN_DOWNLOAD_BYTES = 100_000
"""Minimum bytes received in one 5-second slot to count as a download."""
MAX_DESTINATIONS_PER_ACTOR = 2500
MAX_ACTIVE_DAYS = 28
MAX_ADDRESS_DOMAINS = 4000
MAX_REGULAR_DESTINATIONS = 4000
MAX_REGULAR_ACTORS_PER_DESTINATION = 3
MAX_LOCAL_ADDRESSES = 21
MAX_RECENT_KEYS = 100


class DetectionEngine:
    def __init__(self, host: HostBaseline, load_app_baseline: Callable[[str], AppBaseline | None]) -> None:
        """`load_app_baseline` returns the stored baseline for an actor key that is not in `apps`."""
        self.host = host
        self.clock = host.clock
        self.aggregator = FindingAggregator(host, self.get_app_baseline, self.is_familiar)
        self.apps: dict[str, AppBaseline] = {}
        """The baselines in memory, by actor key. The caller may clear this after storing them."""
        self._load_app_baseline = load_app_baseline
        self._day_duration = host.day_duration
        self._local_address_hash = 0
        self._detectors = [
            detector_type(host, self.aggregator, self.get_app_baseline, self.is_familiar)
            for detector_type in DETECTOR_TYPES
        ]
        # `on_connection` is the hot path, so its receivers are selected in advance, as bit masks over `_detectors`.
        self._level_masks = [
            _build_mask(detector.min_level <= level for detector in self._detectors) for level in EVENT_LEVELS
        ]
        self._tick_detectors = [detector for detector in self._detectors if "on_tick" in vars(type(detector))]
        self._named_server_mask = _build_mask(detector.handles_named_servers for detector in self._detectors)

    def get_app_baseline(self, actor_key: str) -> AppBaseline | None:
        app = self.apps.get(actor_key)
        if app is None and (app := self._load_app_baseline(actor_key)):
            self.apps[actor_key] = app
        return app

    def is_familiar(self, destination_name: str, actor_key: str) -> bool:
        """Return whether an actor other than `actor_key` uses a destination regularly.

        That actor must not be browsing, must have used the destination for over a day, and must have no alarm there.
        """
        other_keys = [key for key in self.host.regular_actors.get(destination_name, ()) if key != actor_key]
        for app in map(self.get_app_baseline, other_keys):
            if app is None or app.is_browsing or (destination := app.destinations.get(destination_name)) is None:
                continue
            if self.clock.now - destination.first_seen > self._day_duration and not app.has_alarm(destination):
                return True
        return False

    def process_events(self, events: Iterable[TrafficEvent]) -> None:
        aggregator = self.aggregator
        for event in events:
            if event.time >= self.clock.next_tick:
                self.advance_to(event.time)
            if self.clock.next_tick == MAX_TIMESTAMP:
                self.clock.next_tick = event.time - event.time % TICK_INTERVAL + TICK_INTERVAL
            self.clock.advance_to(event.time)
            actor_key = event.target.actor_key
            app = self.apps.get(actor_key) or self.get_app_baseline(actor_key) or self._create_app_baseline(event)
            if event.is_listening:
                app.program = event.program
                for detector in self._detectors:
                    detector.on_listen(event, app)
            elif event.is_blocked:
                app.program = event.program
                for detector in self._detectors:
                    detector.on_blocked_connection(event, app)
            else:
                self._process_connection(event, app)
            if aggregator.updated_findings:
                aggregator.publish_updates()

    def advance_to(self, timestamp: int) -> None:
        """Run the ticks up to `timestamp`. All events before it must have been processed."""
        host = self.host
        while self.clock.next_tick <= timestamp and self.clock.next_tick != MAX_TIMESTAMP:
            for detector in self._tick_detectors:
                detector.on_tick(self.clock.next_tick)
            if self.aggregator.updated_findings:
                self.aggregator.publish_updates()
            is_idle = self.clock.next_tick - self.clock.now >= MAX_IDLE_TICK_DURATION
            self.clock.next_tick = MAX_TIMESTAMP if is_idle else self.clock.next_tick + TICK_INTERVAL
        host.until = timestamp

    def rewind_to(self, timestamp: int) -> None:
        """Continue from `timestamp` after the system clock was set back. The baseline is kept."""
        host = self.host
        end_time = host.learning.end_time
        if end_time != MAX_TIMESTAMP:
            end_time = min(end_time, timestamp)
        host.learning = host.learning._replace(counted_until=timestamp, end_time=end_time)
        host.until = timestamp
        self.clock.next_tick = MAX_TIMESTAMP

    def _process_connection(self, event: TrafficEvent, app: AppBaseline) -> None:
        target = event.target
        destination_name = self._resolve_destination_name(target)
        destinations = app.destinations
        destination = destinations.get(destination_name)
        level = SLOT_LEVEL
        if event.is_opening:
            level = self._count_connection(event, app, destination)
            if destination is None or app.destinations is not destinations:  # a new day deletes the expired ones
                destination = app.destinations.get(destination_name) or self._add_destination(app, destination_name)
            if destination.finding_id and (finding := app.findings.get(destination.finding_id)):
                self.aggregator.extend_finding(finding, event.time)
                if target.host is None and "/" in destination_name:  # a verdict covers only the listed addresses
                    self.aggregator.add_destinations(finding, None, target.ip)
        elif destination is None:  # the connection has outlived its entry in the baseline
            destination = DestinationStats(destination_name, event.time, self.clock.day_count)
        elif destination.finding_id and (finding := app.findings.get(destination.finding_id)):
            self.aggregator.extend_finding(finding, event.time, added_connections=0)

        previous_program = app.program
        if target.is_external:
            app.program = event.program
        if event.bytes_received >= MIN_DOWNLOAD_BYTES:
            app.version.add_download(event.bytes_received)

        self._dispatch_connection(event, app, destination, level)
        if app.program is not previous_program and app.program != previous_program:
            for detector in self._detectors:
                detector.on_program_change(event, app, destination)
        if target.threat_list and event.is_opening:
            for detector in self._detectors:
                detector.on_threat_connection(event, app, destination)
        if event.queried_name:
            for detector in self._detectors:
                detector.on_dns_query(event, app, event.queried_name)

    def _dispatch_connection(
        self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int
    ) -> None:
        """Call `on_connection` of each detector that handles the event's target, program and level."""
        target = event.target
        if target.latest_program is not event.program:
            target.latest_program = event.program
            target.detector_mask = _build_mask(
                [detector.handles_target(target, event.program) for detector in self._detectors]
            )
        mask = target.detector_mask & self._level_masks[level]
        if event.is_answered_by_named_server():
            mask &= self._named_server_mask
        for index in range(len(self._detectors)):
            if mask >> index & 1:
                detector = self._detectors[index]
                detector.on_connection(event, app, destination, level)

    def _create_app_baseline(self, event: TrafficEvent) -> AppBaseline:
        # Without the hash, the first external connection triggers `on_program_change`, which records the version.
        program = event.program._replace(sha256=None)
        app = AppBaseline(actor=event.target.actor, first_seen=event.time, program=program)
        self.apps[event.target.actor_key] = app
        self.host.actor_count += 1
        assessment = assess_program(app.actor, event.program)
        if assessment.program_class == "browser" and not assessment.is_suspect:
            _add_recent_key(self.host.browser_keys, event.target.actor_key)
        self.host.first_seen = self.host.first_seen or event.time
        return app

    def _count_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats | None) -> int:
        """Count a new connection in the baseline, and return its event level."""
        host = self.host
        now = event.time
        activity = app.activity
        if event.local_address_hash != self._local_address_hash:
            self._record_local_address(event.local_address_hash)
        if activity.last_day != self.clock.day_count:
            self._start_day(app, event.target)
        if host.routine_deadlines.get(event.target.actor_key) and app.absences:
            host.routine_deadlines[event.target.actor_key] = 0
        activity.idle_duration = abs(now - activity.last_seen)
        activity.last_seen = now
        if activity.idle_duration > VISIT_GAP:
            activity.visit_count += 1
            day = now // self._day_duration
            active_days = app.active_days
            if not active_days or active_days[-1] != day:
                app.active_days = [*active_days, day][-MAX_ACTIVE_DAYS:]
        _record_network(event.target, app)
        if destination is None:
            return FIRST_VISIT_LEVEL
        if abs(now - destination.last_seen) <= VISIT_GAP:
            return CONNECTION_LEVEL
        destination.add_visit(self.clock)
        if destination.visit_count == MIN_REGULAR_VISITS:
            self._record_regular_actor(destination.name, event.target.actor_key)
        return VISIT_LEVEL

    def _record_regular_actor(self, destination_name: str, actor_key: str) -> None:
        regular_actors = self.host.regular_actors
        if len(regular_actors) >= MAX_REGULAR_DESTINATIONS:
            # Browsers fill the table with destinations that no other actor uses, so the newest of those are evicted.
            unshared_names = [name for name, actor_keys in regular_actors.items() if len(actor_keys) == 1]
            for name in unshared_names[MAX_REGULAR_DESTINATIONS // 2 :]:
                del regular_actors[name]
        if len(regular_actors) < MAX_REGULAR_DESTINATIONS:
            actor_keys = regular_actors.setdefault(destination_name, [])
            if len(actor_keys) < MAX_REGULAR_ACTORS_PER_DESTINATION:
                actor_keys.append(actor_key)

    def _add_destination(self, app: AppBaseline, name: str) -> DestinationStats:
        if len(app.destinations) >= MAX_DESTINATIONS_PER_ACTOR:
            ranked = sorted(app.destinations.values(), key=_get_retention_priority)
            app.destinations = {stats.name: stats for stats in ranked[MAX_DESTINATIONS_PER_ACTOR // 4 :]}
        destination = DestinationStats(name, self.clock.now, self.clock.day_count)
        app.destinations[name] = destination
        return destination

    def _start_day(self, app: AppBaseline, target: EventTarget) -> None:
        app.actor = target.actor
        app.activity.last_day = self.clock.day_count
        oldest_day = app.activity.last_day - DESTINATION_RETENTION_DAYS
        app.destinations = {name: stats for name, stats in app.destinations.items() if stats.last_day >= oldest_day}
        for detector in self._detectors:
            detector.on_new_day(app)

    def _record_local_address(self, address_hash: int) -> None:
        host = self.host
        self._local_address_hash = address_hash
        if address_hash not in host.local_address_hashes:
            host.local_address_hashes = [*host.local_address_hashes, address_hash][-MAX_LOCAL_ADDRESSES:]
            host.network_change_time = self.clock.now

    def _resolve_destination_name(self, target: EventTarget) -> str:
        """Return the target's network group, or the domain last seen at its address if it has no host name.

        A host name can be missing because its lookup happened before monitoring started.
        """
        if target.is_inbound or not target.is_public:
            return target.network_group
        domains_by_address = self.host.domains_by_address
        if target.host is None:
            return domains_by_address.get(target.ip, target.network_group)
        domains_by_address[target.ip] = target.network_group
        if len(domains_by_address) > MAX_ADDRESS_DOMAINS:
            self.host.domains_by_address = dict(list(domains_by_address.items())[MAX_ADDRESS_DOMAINS // 2 :])
        return target.network_group


def _build_mask(flags: Iterable[bool]) -> int:
    mask = 0
    for index, flag in enumerate(flags):
        mask |= flag << index
    return mask


def _record_network(target: EventTarget, app: AppBaseline) -> None:
    """Record the facts that can later explain a connection to an address without a host name."""
    if target.is_stun:
        app.last_stun_time = app.activity.last_seen
    if target.named_network and target.named_network not in app.named_networks:
        _add_recent_key(app.named_networks, target.named_network)
    if target.company and target.company not in app.companies:
        _add_recent_key(app.companies, target.company)


def _add_recent_key(keys: dict[str, None], key: str) -> None:
    keys[key] = None
    if len(keys) > MAX_RECENT_KEYS:
        del keys[next(iter(keys))]


def _get_retention_priority(destination: DestinationStats) -> tuple[bool, int, int]:
    """Return a sort key that puts destinations with a finding, then regular ones, then recent ones last."""
    return bool(destination.finding_id), min(destination.visit_count, MIN_REGULAR_VISITS), destination.last_seen
