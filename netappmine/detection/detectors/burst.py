"""Detect a burst: a great many connections to one destination within minutes. This needs no baseline."""

from netappmine.concepts.services import MAX_REFUSAL_BYTES
from netappmine.concepts.time_units import MINUTE
from netappmine.detection.baseline import AppBaseline
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import CONNECTION_LEVEL, Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.detection.program_evidence import assess_program
from netappmine.model.applications import Program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import ConnectionBurst

MIN_BURST_CONNECTIONS = 100
BURST_WINDOW = 10 * MINUTE
_BURSTY_CLASSES = ("browser", "calls", "peer-to-peer", "package-manager", "build-tool", "server", "diagnostic")


class BurstDetector(Detector):
    min_level = CONNECTION_LEVEL

    def handles_target(self, target: EventTarget, program: Program) -> bool:
        return target.is_external and target.proto == "tcp" and not target.is_inbound

    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        """A destination is a domain or a network, so a majority vote selects the one peer and port that are counted."""
        target = event.target
        if not destination.burst_count or abs(event.time - destination.burst_start) > BURST_WINDOW:
            destination.burst_start = event.time
            destination.burst_key = target.burst_key
            destination.burst_count = 0
        is_same_peer = destination.burst_key == target.burst_key
        destination.burst_count += 1 if is_same_peer else -1
        if is_same_peer and destination.burst_count == MIN_BURST_CONNECTIONS and not _is_expected(event, app):
            self._report_burst(event, app, destination)

    def _report_burst(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats) -> None:
        """All bursts of an actor to one destination share a finding."""
        cause = f"burst {destination.name}"
        endpoint = event.target.to_endpoint()
        finding = app.get_finding_by_cause(cause)
        if finding is None:
            duration = abs(event.time - destination.burst_start)
            indicator = ConnectionBurst(endpoint, MIN_BURST_CONNECTIONS, duration, evidence=Evidence("burst"))
            finding = self.aggregator.merge_or_create_finding(
                app, destination, indicator, event.time, destination.burst_start, MIN_BURST_CONNECTIONS
            )
            app.finding_ids_by_cause[cause] = finding.id
            destination.finding_id = destination.finding_id or finding.id
        self.aggregator.add_destinations(finding, destination.name, endpoint)


def _is_expected(event: TrafficEvent, app: AppBaseline) -> bool:
    """Return whether an ordinary program's kind of work, the user's command or a server's failure explains a burst."""
    assessment = assess_program(app.actor, event.program)
    if assessment.is_suspect:
        return False
    return (
        not app.actor.app.path
        or assessment.program_class in _BURSTY_CLASSES
        or app.is_browsing
        or event.target.has_known_operator
        or "typed" in event.program.invocation_traits
        or event.bytes_received <= MAX_REFUSAL_BYTES
    )
