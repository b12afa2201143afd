"""Compare the findings for a simulated workstation with the changes that were planted in it."""

from typing import NamedTuple

from netappmine.attribution.identity import identify_application
from netappmine.concepts.dns import DNS_PORT
from netappmine.concepts.hostnames import is_in_domain
from netappmine.concepts.time_units import SECOND
from netappmine.enrichment.domains import get_registrable_domain
from netappmine.model.findings import Finding
from sample_pcaps.make_samples import DAY
from tests.support.simulated_traffic import detect_findings
from tests.support.workstation import LEARNING_DAYS, PlantedChange, Workstation


class DetectionScore(NamedTuple):
    delays: dict[PlantedChange, float | None]
    """Seconds until each change was reported with the expected severity. None if it never was."""
    findings: list[Finding]
    false_findings: list[Finding]
    """The findings that match no planted change."""
    first_contact_alert_counts: tuple[int, int]
    """How many changes an alert on each first contact would find, and how many false alerts it would give."""


def score_detection(seed):
    workstation = Workstation(seed)
    findings = detect_findings(workstation.connections, LEARNING_DAYS * DAY)
    delays = {}
    matched_ids = set()
    for change in workstation.planted_changes:
        matches = [
            finding
            for finding in findings
            if _matches_change(change, finding.app, finding.destinations, finding.time / SECOND)
        ]
        matched_ids.update(finding.id for finding in matches)
        delays[change] = _compute_delay(change, matches)
    return DetectionScore(
        delays=delays,
        findings=findings,
        false_findings=[finding for finding in findings if finding.id not in matched_ids],
        first_contact_alert_counts=_count_first_contact_alerts(workstation),
    )


def _matches_change(change, app, destinations, time):
    names_destination = any(is_in_domain(destination, change.destination) for destination in destinations)
    return names_destination and change.app in app and time >= change.start - 1


def _compute_delay(change, findings):
    if change.expects_alarm:
        report_times = [finding.alarm_time for finding in findings if finding.is_alarm]
    else:
        report_times = [finding.time for finding in findings]
    return min(report_times) / SECOND - change.start if report_times else None


def _count_first_contact_alerts(workstation):
    """Simulate a prompting firewall, which alerts on each new (application, domain) after the learning period."""
    first_contact_times = {}
    for planned in workstation.connections:
        if planned.port != DNS_PORT:
            destination = get_registrable_domain(planned.host) if planned.host else planned.ip
            first_contact_times.setdefault((identify_application(planned.process).name, destination), planned.start)
    alerts = [
        (app, [destination], time)
        for (app, destination), time in first_contact_times.items()
        if time > workstation.learning_end
    ]
    changes = workstation.planted_changes
    detected_count = sum(any(_matches_change(change, *alert) for alert in alerts) for change in changes)
    false_count = sum(not any(_matches_change(change, *alert) for change in changes) for alert in alerts)
    return detected_count, false_count
