"""Detect an inbound connection on a port, or from a zone, that is new for the application."""

from typing import override

from capture.zones import Zone
from netappmine.concepts.services import MAX_REFUSAL_BYTES
from netappmine.concepts.time_units import MINUTE
from netappmine.detection.baseline import AppBaseline, InboundStats
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import CONNECTION_LEVEL, Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.model.applications import Program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import Finding, NewInbound

FIRST_DYNAMIC_PORT = 32768
"""Ports from here on are usually assigned by the operating system, and differ between runs."""
ANY_PORT = 0
"""Stands for all the ports of a program that does not use a fixed one."""
MAX_TRACKED_DYNAMIC_PORTS = 5
"""Once an actor has this many accepted services, further dynamic TCP ports count as `ANY_PORT`."""
MAX_TRACKED_PORTS = 50
"""Once an actor has this many accepted services, all further ports count as `ANY_PORT`."""
MAX_LISTED_SERVICES = 8
MAX_RECENT_PEERS = 300
MERGE_WINDOW = 10 * MINUTE
"""New inbound services from one zone share a finding within this time of its detection."""


class NewInboundDetector(Detector):
    min_level = CONNECTION_LEVEL

    @override
    def handles_target(self, target: EventTarget, program: Program) -> bool:
        return target.is_inbound or target.host is None or target.proto == "udp"

    @override
    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        target = event.target
        if not target.is_inbound:
            _record_peer(app.inbound, target.ip)
            return
        if _should_ignore(event, app):
            return
        accepted_services = app.inbound.accepted_services
        service = _resolve_service(app.inbound, target)
        if service not in accepted_services:
            # Replies to a broadcast come from local hosts that were never contacted directly.
            is_broadcast_reply = not target.is_public and target.proto == "udp" and target.port >= FIRST_DYNAMIC_PORT
            is_normal = self.host.is_learning or is_broadcast_reply
            accepted_services[service] = "" if is_normal else self._report_connection(event, app, destination).id
        elif finding := app.findings.get(accepted_services[service]):
            self.aggregator.extend_finding(finding, event.time, added_connections=finding.id != destination.finding_id)
            self.aggregator.add_destinations(finding, None, target.ip)

    def _report_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats) -> Finding:
        target = event.target
        accepted_services = app.inbound.accepted_services
        for finding in map(app.findings.get, accepted_services.values()):
            if finding and destination.name in finding.stored_groups and event.time - finding.time < MERGE_WINDOW:
                break
        else:
            known_services = [service for service, finding_id in accepted_services.items() if not finding_id]
            indicator = NewInbound(
                endpoint=target.to_endpoint(),
                zone=target.zone,
                known_services=known_services[:MAX_LISTED_SERVICES],
                evidence=Evidence("inbound-internet" if target.is_public else "inbound-local"),
            )
            finding = self.aggregator.merge_or_create_finding(
                app, destination, indicator, event.time, event.time, connection_count=1
            )
        self.aggregator.add_destinations(finding, destination.name, target.to_endpoint())
        return finding


def _record_peer(stats: InboundStats, ip: str) -> None:
    if len(stats.recent_peers) >= MAX_RECENT_PEERS:
        stats.recent_peers.clear()
    stats.recent_peers[ip] = None


def _should_ignore(event: TrafficEvent, app: AppBaseline) -> bool:
    """Return whether an inbound event is loopback, ICMP, a probe that no program accepted, or a late reply."""
    target = event.target
    is_unattributed = not app.actor.key or app.actor.app.is_inferred
    is_unanswered = event.bytes_sent <= (MAX_REFUSAL_BYTES if target.proto == "tcp" else 0)
    is_late_reply = target.ip in app.inbound.recent_peers and (
        target.port >= FIRST_DYNAMIC_PORT or target.proto == "udp"
    )
    return target.zone == "loopback" or target.proto == "icmp" or (is_unattributed and is_unanswered) or is_late_reply


def _resolve_service(stats: InboundStats, target: EventTarget) -> tuple[Zone, str, int]:
    """Return the key of `target` in `stats.accepted_services`, with `ANY_PORT` if the actor's ports vary.

    A new `ANY_PORT` key is recorded as normal if the actor has accepted connections from that zone before.
    """
    accepted_services = stats.accepted_services
    service = (target.zone, target.proto, target.port)
    if target.port >= FIRST_DYNAMIC_PORT:
        has_varying_ports = target.proto == "udp" or len(accepted_services) >= MAX_TRACKED_DYNAMIC_PORTS
    else:
        has_varying_ports = len(accepted_services) >= MAX_TRACKED_PORTS
    if service in accepted_services or not has_varying_ports:
        return service
    service = (target.zone, target.proto, ANY_PORT)
    if any(zone == target.zone for zone, _, _ in accepted_services):
        accepted_services.setdefault(service, "")
    return service
