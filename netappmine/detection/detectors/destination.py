"""Detect a new destination or service of an established application.

A new site is normal for a browser, and unusual for a time client. They are distinguished by how often each has
used a new destination or service since its first day.
"""

from operator import itemgetter

from capture.constants import FIRST_EPHEMERAL_PORT
from netappmine.attribution.identity import is_script
from netappmine.catalog.destinations import classify_destination
from netappmine.concepts.dns import is_dns_connection
from netappmine.concepts.services import MAX_REFUSAL_BYTES
from netappmine.concepts.time_units import MINUTE
from netappmine.detection.baseline import AppBaseline, NoveltyHistory, PendingFirstContact
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import CONNECTION_LEVEL, FIRST_VISIT_LEVEL, Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.model.applications import AGGREGATE_APP_KEYS, Program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import Indicator, NewDestination, NewService

EPISODE_DURATION = 10 * MINUTE
"""First contacts within this time of each other are one episode, and share a finding."""
SWEEP_DELAY = MINUTE
"""How long a first contact that could be the start of a sweep is held before it is reported."""
NETWORK_CHANGE_GRACE_PERIOD = 15 * MINUTE
MIN_DAYS_PER_EPISODE = 4
MIN_VISITS_PER_SINGLE_VISIT = 25
MAX_STABLE_DESTINATIONS = 500
MAX_STABLE_AGGREGATE_DESTINATIONS = 5
"""The lower limit on destinations for an actor that combines many unidentified programs."""
INFRASTRUCTURE_PURPOSES = ("certificates", "time", "connectivity")
"""Any program may use these, so a first contact does not count as novelty."""
MAX_SERVICES = 200
MAX_LISTED_SERVICES = 8
MAX_EPISODES = 30
MAX_PENDING_FIRST_CONTACTS = 1000


class NewDestinationDetector(Detector):
    min_level = CONNECTION_LEVEL

    def handles_target(self, target: EventTarget, program: Program) -> bool:
        return not target.is_inbound and target.proto != "icmp"

    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        target = event.target
        is_new_destination = level == FIRST_VISIT_LEVEL
        is_new_service = _count_service(event, app)
        if not (is_new_destination or is_new_service):
            return
        if len(app.service_counts) > MAX_SERVICES:  # evict the least used, so that a scan displaces only itself
            ranked = sorted(app.service_counts.items(), key=itemgetter(1))
            app.service_counts = dict(ranked[MAX_SERVICES // 4 :])
        if not is_new_service and self._is_expected_destination(event):
            return

        is_established = self.host.is_established(app)
        reports_destination = (
            is_new_destination
            and is_established
            and self._is_novelty_rare(app, app.new_destinations)
            and _has_stable_destinations(app, destination)
        )
        reports_service = (
            is_new_service
            and is_established
            and self._is_novelty_rare(app, app.new_services)
            and (app.actor.key not in AGGREGATE_APP_KEYS or _has_stable_destinations(app, destination))
        )
        if is_new_destination:
            self._record_episode(app, app.new_destinations, event.time)
        if is_new_service:
            self._record_episode(app, app.new_services, event.time)

        pending_contacts = self.host.pending_first_contacts
        if (reports_destination or reports_service) and len(pending_contacts) < MAX_PENDING_FIRST_CONTACTS:
            contact = PendingFirstContact(
                time=event.time,
                actor_key=target.actor_key,
                destination=destination.name,
                endpoint=target.to_endpoint(),
                is_new_service=not reports_destination,
            )
            is_real_server = target.is_public and (target.host or event.bytes_received > MAX_REFUSAL_BYTES)
            if reports_destination and is_real_server:  # a sweep does not start with a named or answering host
                self._report_first_contact(app, destination, contact, event.time)
            else:
                pending_contacts.append(contact)

    def on_tick(self, now: int) -> None:
        """Report the pending first contacts that neither a sweep nor another recent finding explains."""
        pending_contacts = self.host.pending_first_contacts
        while pending_contacts and abs(now - pending_contacts[0].time) >= SWEEP_DELAY:
            contact = pending_contacts.pop(0)
            app = self.get_app_baseline(contact.actor_key)
            if app is None or app.sweeps.last_sweep_time >= contact.time:
                continue
            if destination := app.destinations.get(contact.destination):
                finding = app.findings.get(destination.finding_id)
                if not (finding and finding.time > contact.time - EPISODE_DURATION):
                    self._report_first_contact(app, destination, contact, now)

    def _is_expected_destination(self, event: TrafficEvent) -> bool:
        """Return whether a new destination is shared infrastructure, or may be a new network's gateway or resolver."""
        if event.target.host is None:
            return event.time - self.host.network_change_time < NETWORK_CHANGE_GRACE_PERIOD
        return classify_destination(event.target.host).purpose in INFRASTRUCTURE_PURPOSES

    def _record_episode(self, app: AppBaseline, history: NoveltyHistory, now: int) -> None:
        """Record a new episode, unless this is the actor's first day or the previous episode is still open."""
        episode_duration = min(EPISODE_DURATION, self.day_duration // 4)
        is_episode_open = history.episode_times and now - history.episode_times[-1] < episode_duration
        if now - app.first_seen > self.day_duration and not is_episode_open:
            history.episode_times = [*history.episode_times, now][-MAX_EPISODES:]

    def _is_novelty_rare(self, app: AppBaseline, history: NoveltyHistory) -> bool:
        """Return whether there was at most one episode in `MIN_DAYS_PER_EPISODE` active days, before this one."""
        since = app.active_days[0] * self.day_duration
        until = self.clock.now - EPISODE_DURATION
        episode_count = sum(since <= time < until for time in history.episode_times)
        return MIN_DAYS_PER_EPISODE * episode_count <= len(app.active_days) - 1

    def _report_first_contact(
        self, app: AppBaseline, destination: DestinationStats, contact: PendingFirstContact, now: int
    ) -> None:
        history = app.new_services if contact.is_new_service else app.new_destinations
        finding = app.findings.get(history.finding_id)
        if finding and contact.time - finding.first_seen < EPISODE_DURATION:
            self.aggregator.extend_finding(finding, contact.time)
        else:
            connection_count = 1 if contact.is_new_service else destination.visit_count
            indicator = _build_indicator(app, contact)
            finding = self.aggregator.create_finding(app, indicator, now, contact.time, connection_count)
            finding.last_seen = max(contact.time, destination.last_seen)  # excludes `SWEEP_DELAY`
            history.finding_id = finding.id
        if not contact.is_new_service:
            destination.finding_id = finding.id
        self.aggregator.add_destinations(finding, destination.name, contact.endpoint)


def _count_service(event: TrafficEvent, app: AppBaseline) -> bool:
    """Count the connection in `app.service_counts`, and return whether its service is new.

    A TFTP server or a peer answers from a new UDP port each time, so all ephemeral UDP ports are one service.
    """
    service = event.target.service
    service_counts = app.service_counts
    previous_count = service_counts.get(service, 0)
    if not previous_count and (
        event.is_receive_only or (_is_ephemeral_udp(service) and any(map(_is_ephemeral_udp, service_counts)))
    ):
        return False
    service_counts[service] = previous_count + 1
    return not previous_count


def _is_ephemeral_udp(service: tuple[str, int]) -> bool:
    proto, port = service
    return proto == "udp" and port >= FIRST_EPHEMERAL_PORT


def _has_stable_destinations(app: AppBaseline, newest: DestinationStats) -> bool:
    """Return whether the actor's next visit is unlikely to be to a new destination.

    The share of visits that went to a destination only once is the Good-Turing estimate of that probability.
    """
    is_aggregate = app.actor.key in AGGREGATE_APP_KEYS
    if len(app.destinations) > (MAX_STABLE_AGGREGATE_DESTINATIONS if is_aggregate else MAX_STABLE_DESTINATIONS):
        return False
    single_visit_count = sum(
        stats.visit_count == 1 and not stats.finding_id and stats.first_seen < newest.first_seen - EPISODE_DURATION
        for stats in app.destinations.values()
    )
    return single_visit_count <= app.activity.visit_count // MIN_VISITS_PER_SINGLE_VISIT


def _build_indicator(app: AppBaseline, contact: PendingFirstContact) -> Indicator:
    endpoint = contact.endpoint
    if not contact.is_new_service:
        is_scripted = app.actor.behalf is not None and is_script(app.actor.behalf)
        evidence = Evidence("new-script-destination" if is_scripted else "new-destination")
        return NewDestination(endpoint, known_duration=contact.time - app.first_seen, evidence=evidence)
    known_services = [
        (proto, port)
        for proto, port in sorted(app.service_counts, key=lambda service: -app.service_counts[service])
        if (proto, port) != (endpoint.proto, endpoint.port) and not is_dns_connection(port)
    ]
    return NewService(endpoint, known_services[:MAX_LISTED_SERVICES], evidence=Evidence("new-service"))
