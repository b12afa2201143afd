"""Detect a new application, or a different executable under a known application's name.

The first appearance of installed software is not a finding: the stored first-seen times list it.
"""

from typing import override

from netappmine.concepts.time_units import HOUR, MINUTE
from netappmine.detection.baseline import AppBaseline
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import FIRST_VISIT_LEVEL, Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.detection.program_evidence import assess_program
from netappmine.model.applications import AGGREGATE_APP_KEYS
from netappmine.model.evidence import Evidence
from netappmine.model.findings import Impostor, Indicator, NewApplication

ARRIVAL_DURATION = 10 * MINUTE
"""The destinations that a new actor contacts within this time are listed in its finding."""


class NewApplicationDetector(Detector):
    min_level = FIRST_VISIT_LEVEL

    @override
    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        if event.time - app.first_seen > ARRIVAL_DURATION or app.actor.key in AGGREGATE_APP_KEYS:
            return
        host = self.host
        if host.is_learning:
            host.last_learning_arrival = app.first_seen
            return
        if not event.target.is_external:  # the DNS lookup comes first, but the next connection is more informative
            return
        finding = app.findings.get(app.arrival_finding_id)
        if finding:
            self.aggregator.extend_finding(finding, event.time)
        elif app.first_seen >= host.learning.end_time and self._should_report(app, event.target):
            indicator = self._build_indicator(app, event.target)
            finding = self.aggregator.create_finding(app, indicator, event.time, event.time, connection_count=1)
        else:
            return
        app.arrival_finding_id = finding.id
        destination.finding_id = finding.id
        self.aggregator.add_destinations(finding, destination.name, event.target.to_endpoint())

    def _should_report(self, app: AppBaseline, target: EventTarget) -> bool:
        if app.actor.app.is_inferred:
            return not (target.is_infrastructure_service or self._is_learning_incomplete())
        assessment = assess_program(app.actor, app.program)
        return assessment.is_suspect or not assessment.is_installed or target.is_abusable_service

    def _is_learning_incomplete(self) -> bool:
        """Return whether the learning period was short, and new actors still appeared in its second half."""
        learning = self.host.learning
        midpoint = learning.end_time - learning.duration // 2
        return self.day_duration < HOUR and self.host.last_learning_arrival > midpoint

    def _build_indicator(self, app: AppBaseline, target: EventTarget) -> Indicator:
        application = app.actor.app
        if application.base_name and application.path and not (application.is_tunnel or app.actor.behalf):
            return Impostor(
                target.to_endpoint(), application.base_name, evidence=Evidence("duplicate-name", application.base_name)
            )
        return NewApplication(
            target.to_endpoint(), known_app_count=self.host.actor_count - 1, evidence=Evidence("new-application")
        )
