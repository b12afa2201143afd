"""Detect the first connection to each destination that a lock blocks. Blocked connections are never learned."""

from typing import override

from netappmine.catalog.destinations import classify_destination
from netappmine.detection.baseline import AppBaseline
from netappmine.detection.detectors.detector import Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.model.evidence import Evidence
from netappmine.model.findings import LockViolation
from netappmine.model.rules import Rule

MAX_CAUSES = 500
"""Further destinations are not reported once `AppBaseline.finding_ids_by_cause` has this many entries."""


class LockViolationDetector(Detector):
    @override
    def on_blocked_connection(self, event: TrafficEvent, app: AppBaseline) -> None:
        target = event.target
        app.absences.pop(target.network_group, None)  # a blocked routine must not be reported as stopped
        lock = event.blocking_lock
        if lock is None or _has_excluded_purpose(target, lock):
            return
        lock_entry = target.get_lock_entry(lock.lock_by_host)
        cause = f"refused {lock_entry}"
        if finding := app.get_finding_by_cause(cause):
            self.aggregator.extend_finding(finding, event.time)
        elif len(app.finding_ids_by_cause) < MAX_CAUSES:
            indicator = LockViolation(
                target.to_endpoint(), lock.app or "", lock_entry, evidence=Evidence("lock-violation")
            )
            finding = self.aggregator.create_finding(app, indicator, event.time, event.time, connection_count=1)
            app.finding_ids_by_cause[cause] = finding.id
            self.aggregator.add_destinations(finding, target.network_group, target.to_endpoint())


def _has_excluded_purpose(target: EventTarget, lock: Rule) -> bool:
    """The user expects such connections to be blocked, so they are not reported."""
    return classify_destination(target.host, target.proto, target.port).purpose in lock.excluded_purposes
