"""Detect a program that starts to listen for other computers on a port that is new for it."""

from typing import override

from netappmine.detection.baseline import AppBaseline
from netappmine.detection.detectors.detector import Detector
from netappmine.detection.detectors.inbound import ANY_PORT, FIRST_DYNAMIC_PORT
from netappmine.detection.events import TrafficEvent
from netappmine.detection.program_evidence import assess_program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import NewListener

MAX_PORTS = 20
"""A program that has listened on this many ports chooses them dynamically, so further ones are not reported."""
MAX_LISTED_PORTS = 8


class NewListenerDetector(Detector):
    @override
    def on_listen(self, event: TrafficEvent, app: AppBaseline) -> None:
        target = event.target
        if target.proto == "udp" and target.is_infrastructure_service:
            return
        known_ports = list(app.listening_ports)
        port = target.port if target.port < FIRST_DYNAMIC_PORT else ANY_PORT
        if (target.proto, port) in known_ports or len(known_ports) >= MAX_PORTS:
            return
        app.listening_ports[target.proto, port] = None
        if self.host.is_learning and not assess_program(app.actor, event.program).is_suspect:
            return

        is_client_turned_server = self.host.is_established(app) and not known_ports and target.proto == "tcp"
        evidence = Evidence("first-listener" if is_client_turned_server else "new-listener")
        indicator = NewListener(target.to_endpoint(), known_ports[:MAX_LISTED_PORTS], evidence=evidence)
        finding = app.get_finding_by_cause(indicator.kind)
        if finding is None or event.time - finding.last_seen > self.day_duration:
            finding = self.aggregator.create_finding(app, indicator, event.time, event.time, connection_count=0)
        self.aggregator.extend_finding(finding, event.time, added_connections=0)
        app.finding_ids_by_cause[indicator.kind] = finding.id
        port_group = f"{target.proto} {'any' if port == ANY_PORT else port}"
        self.aggregator.add_destinations(finding, port_group, f"{target.proto.upper()} {target.port}")
