"""Combine indicators into findings, with one finding for each cause.

A finding stays attached to its destination, and later connections only extend it. Reported behavior therefore
never becomes normal by continuing. A finding is *latent*, and only in the baseline, until it scores enough for a note.
"""

import zlib
from collections.abc import Callable, Iterator

from netappmine.concepts.time_units import HOUR
from netappmine.detection.baseline import AppBaseline, HostBaseline
from netappmine.detection.counters import DestinationStats
from netappmine.detection.destination_evidence import DomainHistory, assess_destination
from netappmine.detection.program_evidence import assess_program
from netappmine.detection.severity import compute_score, get_severity, is_reportable
from netappmine.model.evidence import Evidence
from netappmine.model.findings import MAX_DESTINATIONS, Endpoint, Finding, FindingContext, Indicator

MAX_FINDINGS_PER_ACTOR = 200
"""Beyond this, the oldest finding of the lowest severity stays stored, but is no longer updated."""
MAX_MERGE_DELAY = HOUR
"""An indicator whose evidence starts this long after a finding's has a different cause."""
_CONTEXT_FREE_KINDS = ("stopped",)
"""What a program has stopped doing is never an alarm, whatever the program is."""


def generate_finding_ids(seed: str) -> Iterator[str]:
    """Yield an endless, reproducible sequence of candidate ids."""
    while True:
        yield f"{zlib.crc32(seed.encode()) >> 8:06x}"
        seed += "'"


class FindingAggregator:
    def __init__(
        self,
        host: HostBaseline,
        get_app_baseline: Callable[[str], AppBaseline | None],
        is_familiar: Callable[[str, str], bool],
    ) -> None:
        """`is_familiar` takes a destination and an actor key: see `DetectionEngine.is_familiar`."""
        self._host = host
        self._get_app_baseline = get_app_baseline
        self._is_familiar = is_familiar
        self.updated_findings: dict[str, Finding] = {}
        """By id: the findings that the current event or tick has changed. See `publish_updates`."""
        self.changed_findings: dict[str, Finding] = {}
        """By id. The caller clears this after storing them."""
        self.new_findings: list[Finding] = []
        """The findings that have not yet been matched against the stored ones."""
        self.has_significant_change = False
        """A finding has changed in more than its counts and timestamps."""
        self.reserved_ids: dict[str, tuple[str, int]] = {}
        """Maps each id in use to the actor key and `first_seen` of its finding."""

    def create_finding(
        self, app: AppBaseline, indicator: Indicator, time: int, first_seen: int, connection_count: int
    ) -> Finding:
        """Add a finding to `app`. `time` is when it was detected, and `first_seen` is when its evidence began."""
        finding_id = self._reserve_id(app, indicator.kind, first_seen)
        if len(app.findings) >= MAX_FINDINGS_PER_ACTOR:
            evicted = min(
                app.findings.values(), key=lambda finding: (not finding.is_latent, finding.severity, finding.last_seen)
            )
            del app.findings[evicted.id]
        application, behalf = app.actor
        finding = Finding(
            id=finding_id,
            app=application.name,
            app_key=application.key,
            time=time,
            first_seen=first_seen,
            last_seen=time,
            connection_count=connection_count,
            path=app.program.path or application.path,
            on_behalf_of=behalf.name if behalf else None,
            behalf_key=behalf.key if behalf else None,
            context=self._build_context(app, has_evidence=indicator.kind not in _CONTEXT_FREE_KINDS),
            is_latent=True,
        )
        app.findings[finding_id] = finding
        self.add_indicator(finding, indicator)
        return finding

    def merge_or_create_finding(
        self,
        app: AppBaseline,
        destination: DestinationStats,
        indicator: Indicator,
        time: int,
        first_seen: int,
        connection_count: int,
    ) -> Finding:
        """Add `indicator` to the finding of `destination` if both have the same cause, or else create a finding.

        The cause is the same if that finding lacks this kind, began recently, and concerns no other destination or
        else a suspect program.
        """
        finding = app.findings.get(destination.finding_id)
        if (
            finding
            and (len(finding.stored_groups) == 1 or "program" in finding.kinds)
            and indicator.kind not in finding.kinds
            and first_seen - finding.first_seen < MAX_MERGE_DELAY
        ):
            self.add_indicator(finding, indicator)
            return finding
        return self.create_finding(app, indicator, time, first_seen, connection_count)

    def add_indicator(self, finding: Finding, indicator: Indicator) -> None:
        """Add `indicator` to `finding`, replacing any indicator of the same kind."""
        self.has_significant_change |= not finding.is_latent and indicator.kind not in finding.kinds
        indicators_by_kind = {existing.kind: existing for existing in finding.indicators} | {indicator.kind: indicator}
        finding.indicators = sorted(indicators_by_kind.values(), key=lambda candidate: -candidate.weight)
        self._update_severity(finding)

    def add_destinations(self, finding: Finding, network_group: str | None, *destinations: str | Endpoint) -> None:
        """List `destinations`, and the `network_group` that contains them, in `finding`.

        An `Endpoint` that is new to `finding` is also assessed.
        """
        groups = finding.stored_groups
        if network_group is not None and network_group not in groups and len(groups) < MAX_DESTINATIONS:
            groups.append(network_group)
        for destination in destinations:
            name = destination if isinstance(destination, str) else destination.name
            if name not in finding.destinations and len(finding.destinations) < MAX_DESTINATIONS:
                if isinstance(destination, Endpoint):
                    self.assess_connection(finding, destination, network_group or "")
                finding.destinations.append(name)
                self.has_significant_change |= not finding.is_latent
        self.updated_findings[finding.id] = finding

    def assess_connection(
        self, finding: Finding, endpoint: Endpoint, network_group: str, *extra_evidence: Evidence
    ) -> bool:
        """Assess the actor's current program and `endpoint`, with any `extra_evidence` about this connection.

        They become the context of `finding` if it has none yet, or if they raise its score. Return whether they did.
        """
        app = self._get_app_baseline(finding.actor_key)
        if app is None:
            return False
        context = self._build_context(app, has_evidence=True)
        context.ip = endpoint.ip
        context.zone = endpoint.zone
        assessment = assess_program(app.actor, app.program)
        is_browsed = assessment.is_suspect and self._is_browsed(network_group)  # it can load many baselines
        history = DomainHistory(self._is_familiar(network_group, app.actor.key), is_browsed)
        context.evidence += [*assess_destination(endpoint, network_group, app, assessment, history), *extra_evidence]
        indicator_evidence = (indicator.evidence for indicator in finding.indicators)
        behavior = [item for item in indicator_evidence if item and item.type.family == "behavior"]
        previous_score = compute_score(behavior + finding.context.evidence)
        if finding.context.ip and compute_score(behavior + context.evidence) <= previous_score:
            return False
        finding.context = context
        finding.path = app.program.path or finding.path
        self._update_severity(finding)
        return True

    def publish_updates(self) -> None:
        """Move `updated_findings` to `changed_findings`, except those that stay latent.

        A detector adds a finding's mitigations after it creates the finding, so this must wait until it has returned.
        """
        for finding in self.updated_findings.values():
            if finding.is_latent:
                if not is_reportable(finding.evidence):
                    continue
                finding.is_latent = False
                self.new_findings.append(finding)
                self.has_significant_change = True
            self.changed_findings[finding.id] = finding
        self.updated_findings = {}

    def extend_finding(self, finding: Finding, time: int, added_connections: int = 1) -> None:
        """Record that the reported behavior continued at `time`.

        The engine already counts each connection to a destination in the finding that is attached to it.
        """
        finding.last_seen = max(finding.last_seen, time)
        finding.connection_count += added_connections
        if not finding.is_latent:
            self.changed_findings[finding.id] = finding

    def _is_browsed(self, domain: str) -> bool:
        browsers = map(self._get_app_baseline, self._host.browser_keys)
        return any(browser and domain in browser.destinations for browser in browsers)

    def _reserve_id(self, app: AppBaseline, kind: str, first_seen: int) -> str:
        """Return an id that depends only on the cause, unless it collides, so that a second run gives the same id."""
        owner = (app.actor.key, first_seen)
        return next(
            candidate
            for candidate in generate_finding_ids(f"{app.actor.key} {kind} {first_seen}")
            if candidate not in app.findings and self.reserved_ids.setdefault(candidate, owner) == owner
        )

    def _build_context(self, app: AppBaseline, has_evidence: bool) -> FindingContext:
        program = app.program
        context = FindingContext(program.origin, program.package, program.ancestor_names, program.unit)
        if has_evidence:
            assessment = assess_program(app.actor, program)
            context.evidence += assessment.evidence
            if assessment.has_evidence("unpackaged") and not assessment.is_suspect and self._host.is_established(app):
                context.evidence.append(Evidence("established"))
        return context

    def _update_severity(self, finding: Finding) -> None:
        """A reported finding's severity never falls, because it may have been notified."""
        severity = get_severity(compute_score(finding.evidence))
        if finding.is_latent:
            finding.time = max(finding.time, self._host.clock.now) if finding.destinations else finding.time
            finding.severity = severity
        elif severity > finding.severity:
            finding.severity = severity
            self.has_significant_change = True
        if not finding.is_alarm:
            finding.alarm_time = 0
        elif not finding.alarm_time:
            finding.alarm_time = max(finding.time, self._host.clock.now)
        self.updated_findings[finding.id] = finding
