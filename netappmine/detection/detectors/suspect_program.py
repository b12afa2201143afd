"""Detect network use by a suspect program, and a shell at the end of a connection. This needs no baseline."""

from typing import override

from netappmine.concepts.services import MAX_REFUSAL_BYTES
from netappmine.concepts.time_units import MINUTE
from netappmine.detection.baseline import AppBaseline
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import SLOT_LEVEL, Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.detection.program_evidence import ProgramAssessment, assess_program
from netappmine.model.applications import Program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import RemoteShell, SuspectProgram

MIN_SESSION_DURATION = 10 * MINUTE
MAX_SESSION_SLOT_BYTES = 100_000
"""A slot that receives more belongs to a download, which may take long."""


class SuspectProgramDetector(Detector):
    min_level = SLOT_LEVEL

    @override
    def handles_target(self, target: EventTarget, program: Program) -> bool:
        if not target.is_external or target.is_group_address:
            return False
        assessment = assess_program(target.actor, program)
        return assessment.program_class == "shell" or _find_leading_evidence(target, assessment) is not None

    @override
    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        target = event.target
        assessment = assess_program(target.actor, event.program)
        is_shell = assessment.program_class == "shell"
        evidence = _find_leading_evidence(target, assessment)
        if event.program.is_shell_on_socket:
            indicator = RemoteShell(target.to_endpoint(), evidence=Evidence("socket-shell"))
            self._report_indicator(event, app, destination, indicator)
        elif is_shell and _has_exchanged_data(event):  # a capture does not say whether standard input is a socket
            indicator = RemoteShell(target.to_endpoint(), evidence=Evidence("shell-session"))
            self._report_indicator(event, app, destination, indicator)
        if evidence and evidence.code != "socket-shell":
            self._report_indicator(event, app, destination, SuspectProgram(target.to_endpoint(), evidence=evidence))
        for finding_id in {app.finding_ids_by_cause.get(kind, "") for kind in ("shell", "program")}:
            if finding := app.findings.get(finding_id):
                finding.bytes_sent += event.bytes_sent

    def _report_indicator(
        self,
        event: TrafficEvent,
        app: AppBaseline,
        destination: DestinationStats,
        indicator: RemoteShell | SuspectProgram,
    ) -> None:
        """Keep one finding of each kind for the actor. It describes the connection that has the most evidence."""
        finding = app.get_finding_by_cause(indicator.kind)
        if finding is None:
            finding = self.aggregator.merge_or_create_finding(
                app, destination, indicator, event.time, event.time - event.connection_age, connection_count=1
            )
            app.finding_ids_by_cause[indicator.kind] = finding.id
        else:
            is_uncounted = event.is_opening and finding.id != destination.finding_id
            self.aggregator.extend_finding(finding, event.time, added_connections=is_uncounted)
        extra_evidence = [Evidence("long-session", event.target.name)] if _is_long_session(event) else []
        if self.aggregator.assess_connection(finding, indicator.endpoint, destination.name, *extra_evidence):
            self.aggregator.add_indicator(finding, indicator)
        if destination.first_seen == event.time or finding.is_alarm:
            destination.finding_id = destination.finding_id or finding.id
        self.aggregator.add_destinations(finding, destination.name, event.target.name)


def _find_leading_evidence(target: EventTarget, assessment: ProgramAssessment) -> Evidence | None:
    """Return the strongest evidence about the program, if the connection is worth a finding of its own."""
    if assessment.is_suspect or (target.is_abusable_service and assessment.has_evidence("unpackaged")):
        return assessment.evidence[0]
    if assessment.program_class == "admin-tool" and not target.is_inbound:
        if target.is_public:
            return Evidence("admin-tool-online")
        return Evidence("admin-tool") if assessment.has_evidence("remote-argument") else None
    return None


def _is_long_session(event: TrafficEvent) -> bool:
    """Return whether a suspect program holds a connection open, which can replace polling as a command channel."""
    target = event.target
    return (
        event.connection_age >= MIN_SESSION_DURATION
        and event.bytes_received <= MAX_SESSION_SLOT_BYTES
        and target.is_generic_service
        and not target.has_known_operator
        and assess_program(target.actor, event.program).is_suspect
    )


def _has_exchanged_data(event: TrafficEvent) -> bool:
    """A probe of a port receives at most a banner, and ends within its first slot."""
    return event.bytes_received > (MAX_REFUSAL_BYTES if event.is_opening else 0)
