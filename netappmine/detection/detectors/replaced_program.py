"""Detect a known program whose executable changed, without a package update or a download of its own."""

from typing import override

from netappmine.detection.baseline import AppBaseline, ExecutableVersion
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import Detector
from netappmine.detection.events import TrafficEvent
from netappmine.model.evidence import Evidence
from netappmine.model.findings import ReplacedProgram

MAX_COMPRESSION_RATIO = 5
"""A download can explain an executable that is up to this many times its size."""
MAX_PREVIOUS_HASHES = 6


class ReplacedProgramDetector(Detector):
    @override
    def on_program_change(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats) -> None:
        program = event.program
        previous = app.version
        if not program.sha256 or program.path != program.executable:  # a script has its interpreter's hash
            return
        if program.sha256 == previous.sha256 or program.sha256 in previous.previous_hashes:
            return
        previous_hashes = [*previous.previous_hashes, previous.sha256] if previous.sha256 else []
        app.version = ExecutableVersion(
            sha256=program.sha256,
            package=program.package,
            size=program.executable_size,
            first_seen=event.time,
            previous_hashes=previous_hashes[-MAX_PREVIOUS_HASHES:],
        )
        max_size = max(1, previous.size, program.executable_size)
        is_self_update = not previous.package and MAX_COMPRESSION_RATIO * previous.max_daily_download >= max_size
        # `SuspectProgramDetector` reports a modified file of a package.
        if previous.sha256 and program.origin not in ("packaged", "modified") and not is_self_update:
            self._report_replacement(event, app, destination, previous)

    @override
    def on_new_day(self, app: AppBaseline) -> None:
        app.version.downloaded_today = 0

    def _report_replacement(
        self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, previous: ExecutableVersion
    ) -> None:
        """Create a finding. The replacements of a frequently rebuilt program share one note instead."""
        known_duration = event.time - previous.first_seen
        is_rebuild = not previous.package and (bool(previous.previous_hashes) or known_duration < self.day_duration)
        endpoint = event.target.to_endpoint()
        evidence = Evidence("rebuilt" if is_rebuild else "replaced")
        indicator = ReplacedProgram(endpoint, previous.package, known_duration, evidence=evidence)
        finding = app.get_finding_by_cause(indicator.kind)
        if finding and not finding.is_alarm and is_rebuild:
            self.aggregator.extend_finding(finding, event.time)
        else:
            finding = self.aggregator.create_finding(app, indicator, event.time, event.time, connection_count=1)
        app.finding_ids_by_cause[indicator.kind] = finding.id
        self.aggregator.add_destinations(finding, destination.name, endpoint.name if is_rebuild else endpoint)
