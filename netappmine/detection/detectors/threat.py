"""Detect a connection to, or a lookup of, a host that is on one of the user's threat lists."""

from typing import override

from capture.hostnames.resolved_names import SYSTEM_RESOLVERS
from netappmine.concepts.services import MAX_REFUSAL_BYTES
from netappmine.concepts.time_units import MINUTE, SECOND
from netappmine.detection.baseline import AppBaseline, ThreatLookup
from netappmine.detection.counters import DestinationStats
from netappmine.detection.detectors.detector import Detector
from netappmine.detection.events import QueriedName, TrafficEvent
from netappmine.model.evidence import Evidence
from netappmine.model.findings import ListedThreat

ATTRIBUTION_TIMEOUT = 5 * SECOND
"""How long after the system resolver's query an application may connect to that name."""
FORWARDING_WINDOW = MINUTE
"""Another actor's query for the same name within this time is assumed to come from a forwarding resolver."""


class ListedThreatDetector(Detector):
    @override
    def on_threat_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats) -> None:
        target = event.target
        if target.is_inbound and event.bytes_sent <= MAX_REFUSAL_BYTES:  # listed scanners probe every address
            return
        self.host.resolver_lookups.pop(target.name, None)
        indicator = ListedThreat(target.name, target.threat_list, evidence=Evidence("threat", target.name))
        cause = f"threat {target.network_group if target.host else target.ip}"
        if finding := app.get_finding_by_cause(cause):
            self.aggregator.extend_finding(finding, event.time, added_connections=finding.id != destination.finding_id)
            if (previous := finding.get_indicator(ListedThreat)) and previous.is_lookup:
                self.aggregator.add_indicator(finding, indicator)
        else:
            finding = self.aggregator.merge_or_create_finding(
                app, destination, indicator, event.time, event.time, connection_count=1
            )
        app.finding_ids_by_cause[cause] = finding.id
        if target.host:
            destination.finding_id = finding.id
        self.aggregator.add_destinations(finding, destination.name, target.to_endpoint())

    @override
    def on_dns_query(self, event: TrafficEvent, app: AppBaseline, query: QueriedName) -> None:
        if not query.threat_list:
            return
        actor_key = app.actor.key
        last_name, last_actor_key, last_time = self.host.last_threat_lookup
        if last_name == query.name and last_actor_key != actor_key and event.time - last_time < FORWARDING_WINDOW:
            return
        lookup = ThreatLookup(
            time=event.time, actor_key=actor_key, name=query.name, domain=query.domain, list_name=query.threat_list
        )
        if (app.actor.app.base_name or app.actor.app.name).lower() in SYSTEM_RESOLVERS:
            self.host.resolver_lookups.setdefault(query.name, lookup)
            return
        self.host.resolver_lookups.pop(query.name, None)
        self.host.last_threat_lookup = (query.name, actor_key, event.time)
        self._report_lookup(app, lookup)

    @override
    def on_tick(self, now: int) -> None:
        """Report the system resolver's queries that no connection followed.

        Applications can query the resolver over a Unix socket, so its query may be the only trace of theirs.
        """
        for lookup in list(self.host.resolver_lookups.values()):
            if abs(now - lookup.time) >= ATTRIBUTION_TIMEOUT:
                del self.host.resolver_lookups[lookup.name]
                if app := self.get_app_baseline(lookup.actor_key):
                    self._report_lookup(app, lookup)

    def _report_lookup(self, app: AppBaseline, lookup: ThreatLookup) -> None:
        cause = f"threat {lookup.domain}"
        if finding := app.get_finding_by_cause(cause):
            self.aggregator.extend_finding(finding, lookup.time, added_connections=0)
        else:
            code = "threat-prefetch" if app.is_browsing else "threat-lookup"  # a browser prefetches the links on a page
            indicator = ListedThreat(
                lookup.name, lookup.list_name, is_lookup=True, evidence=Evidence(code, lookup.name)
            )
            finding = self.aggregator.create_finding(app, indicator, lookup.time, lookup.time, connection_count=0)
        app.finding_ids_by_cause[cause] = finding.id
        self.aggregator.add_destinations(finding, lookup.domain, lookup.name)
