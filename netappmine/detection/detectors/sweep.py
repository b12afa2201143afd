"""Detect a sweep: probes of many hosts of one network, one port of many hosts, or many ports of one host.

Probes are counted for a whole day, so that a slow sweep is detected too. The count is compared with the actor's
highest count on any earlier day.
"""

from typing import override

from capture.constants import FIRST_EPHEMERAL_PORT
from netappmine.concepts.addresses import get_subnet
from netappmine.concepts.services import MAX_REFUSAL_BYTES
from netappmine.concepts.time_units import HOUR
from netappmine.detection.baseline import AppBaseline, ProbeGroup
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import CONNECTION_LEVEL, Detector
from netappmine.detection.events import TrafficEvent
from netappmine.detection.program_evidence import assess_program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import Sweep, SweepShape

MIN_PROBE_COUNTS: dict[SweepShape, int] = {"network": 16, "port": 30, "host": 20}
USUAL_COUNT_FACTOR = 3
HIGH_USUAL_COUNT_FACTOR = 10
"""For an actor that normally exceeds `MIN_PROBE_COUNTS`, as peer-to-peer clients do, whose counts vary widely."""
MERGE_WINDOW = HOUR
"""A group that reaches its threshold within this time of the actor's last sweep joins that finding."""
MAX_PROBE_BYTES = 20_000
"""A connection that sends or receives more in its first slot is a session, and not a probe."""
MAX_GROUPS = 2000
MAX_GROUP_MEMBERS = 5000


class SweepDetector(Detector):
    min_level = CONNECTION_LEVEL
    handles_named_servers = False

    @override
    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        target = event.target
        if target.is_dns or event.is_receive_only:
            return
        if target.host and target.is_public and event.bytes_received > MAX_REFUSAL_BYTES:
            return
        if max(event.bytes_received, event.bytes_sent) > MAX_PROBE_BYTES:
            return
        is_outbound_unicast = not (target.is_group_address or target.is_inbound)
        is_address_probe = is_outbound_unicast and (target.host is None or target.zone == "lan")
        if is_address_probe:
            self._count_probe("network", get_subnet(target.ip), target.ip, event, app, destination)
        response_bytes = event.bytes_sent if target.is_inbound else event.bytes_received
        if response_bytes <= MAX_REFUSAL_BYTES:
            if is_address_probe:
                self._count_probe("port", f"{target.proto} {target.port}", target.ip, event, app, destination)
            if target.proto == "tcp" or (target.port < FIRST_EPHEMERAL_PORT and not target.is_group_address):
                self._count_probe("host", target.ip, str(target.port), event, app, destination)

    @override
    def on_new_day(self, app: AppBaseline) -> None:
        sweeps = app.sweeps
        for (shape, _, _), group in sweeps.groups.items():
            if not group.finding_id:
                sweeps.max_counts[shape] = max(sweeps.max_counts.get(shape, 0), len(group.members))
        sweeps.groups = {}
        sweeps.primary_group = None

    def _count_probe(
        self,
        shape: SweepShape,
        subject: str,
        member: str,
        event: TrafficEvent,
        app: AppBaseline,
        destination: DestinationStats,
    ) -> None:
        """Add `member`, an address or a port, to the group of `subject`, which is a network, a service or a host."""
        sweeps = app.sweeps
        key = (shape, subject, event.target.is_inbound)
        group = sweeps.groups.get(key)
        if group is None:
            if len(sweeps.groups) >= MAX_GROUPS:
                ranked = sorted(sweeps.groups.items(), key=lambda item: len(item[1].members))
                sweeps.groups = dict(ranked[MAX_GROUPS // 2 :])
            group = ProbeGroup(first_seen=event.time)
            sweeps.groups[key] = group
        if member in group.members or len(group.members) >= MAX_GROUP_MEMBERS:
            return
        group.members[member] = None
        usual_max_count = sweeps.max_counts.get(shape, 0)
        if self.host.is_learning and not assess_program(app.actor, event.program).is_suspect:
            sweeps.max_counts[shape] = max(usual_max_count, len(group.members))
        elif group.finding_id or len(group.members) >= _compute_threshold(shape, usual_max_count):
            self._report_sweep(shape, subject, group, event, app, destination)

    def _report_sweep(
        self,
        shape: SweepShape,
        subject: str,
        group: ProbeGroup,
        event: TrafficEvent,
        app: AppBaseline,
        destination: DestinationStats,
    ) -> None:
        """One sweep fills several groups. They share a finding, whose indicator describes the first to be reported."""
        target = event.target
        sweeps = app.sweeps
        key = (shape, subject, target.is_inbound)
        probe_count = len(group.members)
        indicator = Sweep(
            shape=shape,
            subject=subject,
            latest_endpoint=target.to_endpoint(),
            probe_count=probe_count,
            duration=event.time - group.first_seen,
            usual_max_count=sweeps.max_counts.get(shape, 0),
            evidence=Evidence("sweep"),
        )
        finding = app.findings.get(group.finding_id)
        if finding is None:
            finding = app.findings.get(sweeps.finding_id)
            if finding is None or event.time - finding.last_seen >= MERGE_WINDOW:
                finding = self.aggregator.merge_or_create_finding(
                    app, destination, indicator, event.time, group.first_seen, probe_count
                )
                sweeps.finding_id = finding.id
                sweeps.primary_group = key
            group.finding_id = finding.id
            names_by_shape = {
                "network": [subject, *group.members],
                "port": [*group.members],
                "host": [subject, target.name],
            }
            self.aggregator.assess_connection(finding, indicator.latest_endpoint, destination.name)
            self.aggregator.add_destinations(finding, destination.name, *names_by_shape[shape])
            if destination.first_seen >= group.first_seen:
                destination.finding_id = finding.id
        sweeps.last_sweep_time = event.time
        if key == sweeps.primary_group:
            self.aggregator.add_indicator(finding, indicator)
            self.aggregator.extend_finding(
                finding, event.time, added_connections=finding.connection_count < probe_count
            )
        if shape != "host":
            self.aggregator.add_destinations(finding, None, target.ip)


def _compute_threshold(shape: SweepShape, usual_max_count: int) -> int:
    """Return the number of distinct members at which a group is reported."""
    min_count = MIN_PROBE_COUNTS[shape]
    if usual_max_count >= min_count:
        return HIGH_USUAL_COUNT_FACTOR * usual_max_count
    return max(min_count, USUAL_COUNT_FACTOR * usual_max_count)
